"""The study file of a building, checked as far as it can be without its log or JAX."""

import keyword
import re
import unicodedata
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from forerun.core.errors import InputError, suggest
from forerun.core.safeguards import Safeguards
from forerun.core.signals import CLOCK, Quantity, Signals
from forerun.core.strict import Many, Strict
from forerun.logs.limits import MAX_SIGNALS
from forerun.logs.points.formulas import ingredients
from forerun.logs.settings import LogSettings, Point
from forerun.study.building.costs import Context, CostSpec, Discomfort, LimitSpec, build_costs
from forerun.study.building.equipment import EquipmentSpec, build_parts
from forerun.study.building.migrations import migrated
from forerun.study.file import read_toml, validated
from forerun.study.policies import PolicySpec

Source = Path | str | Mapping[str, Any]


class Action(Strict):
    min: float
    max: float
    kind: Literal["water", "valve", "power", "setpoint"] | None = None

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.min >= self.max:
            raise ValueError("min must be below max.")
        return self


class SignalsSpec(Strict):
    states: Many[str] = ()
    actions: dict[str, Action] = Field(default_factory=dict)
    meters: Many[str] = ()
    disturbances: Many[str] = ()
    schedules: Many[str] = ()

    @model_validator(mode="before")
    @classmethod
    def _actions_have_bounds(cls, data: Any) -> Any:
        if isinstance(data, Mapping) and isinstance(data.get("actions"), list | str):
            raise ValueError("write actions = { supply_temp = { min = 20, max = 65 } }.")
        return data

    @model_validator(mode="after")
    def _distinct_names(self) -> Self:
        names = Counter(self.resolved.names)
        if not 0 < len(names) <= MAX_SIGNALS:
            raise ValueError(f"name from 1 to {MAX_SIGNALS:,} signals, not {len(names):,}.")
        for name, count in names.items():
            if count > 1:
                raise ValueError(f"{name!r} is listed twice. Give each signal one part to play.")
        return self

    @cached_property
    def resolved(self) -> Signals:
        bounds = {name: (action.min, action.max) for name, action in self.actions.items()}
        kinds = {name: str(action.kind) for name, action in self.actions.items() if action.kind}
        return Signals(self.states, bounds, self.meters, self.disturbances, self.schedules, kinds)


class LearnSpec(Strict):
    minimise: Many[str] = ()
    tune: str | None = None
    rate_limit: dict[str, Annotated[float, Field(gt=0)]] = Field(default_factory=dict)
    fallback: dict[str, float] = Field(default_factory=dict)
    network: bool = True
    safety: Safeguards = Safeguards()


class BuildingSpec(Strict):
    format: Literal[1] = 1
    title: str | None = None
    currency: Annotated[str, Field(max_length=20)] = ""
    log: LogSettings = LogSettings()
    points: dict[str, Point] = Field(default_factory=dict)
    signals: SignalsSpec
    quantities: dict[str, Quantity] = Field(default_factory=dict)
    equipment: dict[str, EquipmentSpec] = Field(default_factory=dict)
    costs: dict[str, CostSpec] = Field(default_factory=dict)
    limits: dict[str, LimitSpec] = Field(default_factory=dict)
    learn: LearnSpec = LearnSpec()
    policies: dict[str, PolicySpec] = Field(default_factory=dict)


@dataclass(frozen=True)
class StudyFile:
    """A study's tables before they are checked, and where they came from."""

    data: Mapping[str, Any]
    path: Path | None

    @classmethod
    def open(cls, source: Source) -> Self:
        """From a file, a folder that holds study.toml, or the same tables as a dict."""
        if isinstance(source, Mapping):
            return cls(source, None)
        path = Path(source).expanduser()
        path = path / "study.toml" if path.is_dir() else path
        return cls(read_toml(path), path)

    @property
    def name(self) -> str:
        return str(self.path or "study")

    @property
    def folder(self) -> Path:
        return self.path.parent if self.path else Path()

    @property
    def title(self) -> str:
        if self.path is None:
            return "study"
        return self.path.resolve().parent.name if self.path.stem == "study" else self.path.stem

    @property
    def is_process(self) -> bool:
        return "transitions" in self.data


def read_spec(source: Source | StudyFile) -> BuildingSpec:
    """A building's study, with every name and expression checked."""
    file = source if isinstance(source, StudyFile) else StudyFile.open(source)
    if file.data.get("format", 1) != 1:
        raise InputError(f"{file.name}: this release reads studies of format 1. Upgrade forerun.")
    data, _ = migrated(file.data)
    spec = validated(BuildingSpec, data, file.name)
    signals = spec.signals.resolved
    for name in (*signals.names, *spec.points):
        if name in (*CLOCK, "step_hours", "@date", ""):
            raise InputError(
                f"{file.name}: the name {name!r} is built in. Under [points], give the column "
                f'another, as in my_{name} = "{name}".'
            )
    for name in spec.points:
        ingredients(name, spec.points, file.name)
    for name in (name for name in spec.quantities if name not in signals.names):
        hint = suggest(name, signals.names)
        raise InputError(f"{file.name}: [quantities]: {name!r} is not in [signals]. {hint}")
    _check_spelling(spec, file.name)
    build_parts(spec.equipment, signals, None, file.name)
    costs, _ = build_costs(spec.costs, spec.limits, Context(signals, None), file.name)
    for name, policy in spec.policies.items():
        policy.check(signals, f"{file.name}: policies.{name}", file.folder)
    _check_learn(spec, list(costs), f"{file.name}: [learn]")
    return spec


def _check_spelling(spec: BuildingSpec, source: str) -> None:
    """Any text can name a signal, but in an expression ZN-T would be ZN minus T."""
    signals = spec.signals.resolved
    texts = [str(each.model_dump(exclude={"kind"}).values()) for each in spec.costs.values()]
    texts += [str(text) for each in spec.policies.values() for text in (each.rule or {}).values()]
    texts += [text for each in spec.equipment.values() for text in each.controls.values()]
    if any(isinstance(each, Discomfort) and not each.zones for each in spec.costs.values()):
        texts += signals.states
    for name in signals.names:
        plain = unicodedata.normalize("NFKC", name) == name  # Python's parser would respell it
        usable = plain and name.isidentifier() and not keyword.iskeyword(name)
        if not usable and re.search(rf"(?<![\w.]){re.escape(name)}(?![\w.])", "\n".join(texts)):
            raise InputError(
                f"{source}: {name!r} cannot stand in an expression. Use a name of letters, digits "
                f"and _, and say what it means under [points]: short_name = {name!r}."
            )


def _check_learn(spec: BuildingSpec, costs: list[str], place: str) -> None:
    learn, actions = spec.learn, spec.signals.actions
    for name in (name for name in learn.minimise if name not in costs):
        raise InputError(f"{place} minimise: {name!r} is not a cost. {suggest(name, costs)}")
    rules = [name for name, policy in spec.policies.items() if policy.kind == "rule"]
    if learn.tune is not None and learn.tune not in rules:
        raise InputError(
            f"{place} tune: {learn.tune!r} is not a rule. {suggest(learn.tune, rules)}"
        )
    for name in (*learn.rate_limit, *learn.fallback):
        if name not in actions:
            raise InputError(f"{place}: {name!r} is not an action. {suggest(name, actions)}")
    for name, value in learn.fallback.items():
        low, high = actions[name].min, actions[name].max
        if not low <= value <= high:
            raise InputError(f"{place} fallback.{name}: give a value from {low:g} to {high:g}.")
