"""A study's `[policies.NAME]` table. Checking it needs no JAX."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field, FiniteFloat, model_validator

from forerun.core.errors import InputError, suggest
from forerun.core.expressions import Expression
from forerun.core.parser import parse
from forerun.core.policy import check_reads
from forerun.core.signals import CLOCK, Signals
from forerun.core.strict import Strict
from forerun.study.file import validated

KINDS = ("rule", "python", "onnx", "controller", "table")
_VECTOR_KEYS = ("inputs", "mean", "std", "clip", "output", "slice", "output_range", "choices")
_OPTIONS = {
    "python": {*_VECTOR_KEYS, "args", "horizon", "sample"},
    "onnx": {*_VECTOR_KEYS, "state", "sample"},
}

Formula = str | FiniteFloat
Position = Annotated[int, Field(ge=0)]


class PolicySpec(Strict):
    """Exactly one of `rule`, `python`, `onnx`, `controller` and `table`, with its options."""

    rule: dict[str, Formula] | None = None
    python: Any = None  # "file.py:object", or through the API the object itself
    onnx: str | Path | None = None
    controller: str | Path | None = None
    table: str | Path | None = None
    description: Annotated[str, Field(max_length=500)] = ""

    args: dict[str, Any] = Field(default_factory=dict)
    horizon: Position | None = None

    inputs: list[Formula] | dict[str, list[Formula] | Formula] | None = None
    mean: list[FiniteFloat] | None = None
    std: list[Annotated[FiniteFloat, Field(gt=0)]] | None = None
    clip: Annotated[FiniteFloat, Field(gt=0)] | None = None
    output: str | Position | None = None
    slice: tuple[Position, Position] | None = None
    output_range: tuple[FiniteFloat, FiniteFloat] | None = None
    choices: list[FiniteFloat] | list[list[FiniteFloat]] | None = None
    state: dict[str, str] = Field(default_factory=dict)
    sample: bool | None = None  # whether a number for each choice is drawn from, or its top taken

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        kinds = [kind for kind in KINDS if getattr(self, kind) is not None]
        if len(kinds) != 1:
            found = f"not {' and '.join(kinds)}" if kinds else "but none is given"
            raise ValueError(f"a policy takes exactly one of {', '.join(KINDS)}, {found}")
        if stray := self.model_fields_set - {*KINDS, "description", *_OPTIONS.get(kinds[0], ())}:
            raise ValueError(f"{min(stray)!r} does not apply to a {kinds[0]} policy: remove it")
        if isinstance(self.python, str) and not self.python.rpartition(":")[0].endswith(".py"):
            raise ValueError(f'write python = "file.py:object", not {self.python!r}')
        if self.output_range and self.output_range[0] == self.output_range[1]:
            raise ValueError("output_range needs two different ends, such as [-1, 1]")
        if self.choices is not None and self.output_range is not None:
            raise ValueError("give choices or output_range, not both")
        return self

    @property
    def kind(self) -> str:
        return next(kind for kind in KINDS if getattr(self, kind) is not None)

    @property
    def is_network(self) -> bool:
        return not self.model_fields_set.isdisjoint(_VECTOR_KEYS)

    def path(self, folder: Path) -> Path | None:
        """The file or folder that holds the policy, if there is one."""
        source = getattr(self, self.kind)
        if self.kind == "python" and isinstance(source, str):
            source = source.rpartition(":")[0]
        return folder / Path(source).expanduser() if isinstance(source, str | Path) else None

    def files(self, folder: Path) -> tuple[Path, ...]:
        """The files that are read, for the result's provenance."""
        path = self.path(folder)
        if path is None:
            return ()
        if path.is_dir():
            return tuple(sorted(filter(Path.is_file, path.iterdir())))
        weights = path.with_name(f"{path.name}.data")  # where PyTorch's exporter puts them
        return (path, weights) if self.kind == "onnx" and weights.is_file() else (path,)

    def expressions(
        self, signals: Signals, place: str, step: float | None = None
    ) -> tuple[Expression, ...]:
        """A rule's expression for each action, in the study's order. Empty for other kinds."""
        if self.rule is None:
            return ()
        for name in self.rule:
            if name not in signals.actions:
                hint = suggest(name, signals.actions)
                raise InputError(f"{place}.rule: {name!r} is not an action. {hint}")
        if missing := [name for name in signals.actions if name not in self.rule]:
            raise InputError(
                f"{place}.rule: every action needs an expression. Add one for {missing[0]!r}."
            )
        logged = (*signals.actions, *signals.states)
        return tuple(
            _parse(self.rule[name], f"{place}.rule.{name}", signals, step, logged)
            for name in signals.actions
        )

    def features(
        self, signals: Signals, place: str, step: float | None = None
    ) -> dict[str, tuple[Expression, ...]]:
        """The expressions that fill each input of a network. A lone input has the name ""."""
        named = {"": self.inputs} if isinstance(self.inputs, list) else self.inputs or {}
        return {
            name: tuple(
                _parse(text, f"{place}.inputs", signals, step)
                for text in (texts if isinstance(texts, list) else [texts])
            )
            for name, texts in named.items()
        }

    def check(self, signals: Signals, place: str, folder: Path | None = None) -> None:
        """Raise for what is wrong before any log is read. `place` is "FILE: policies.NAME"."""
        self.expressions(signals, place)
        self.features(signals, place)
        if folder is not None and (path := self.path(folder)) and not path.exists():
            raise InputError(
                f"{place}: {path} does not exist. Give its path from the study file's folder."
            )


def _parse(
    text: Formula, place: str, signals: Signals, step: float | None, logged: tuple[str, ...] = ()
) -> Expression:
    values = {"step_hours": (step or 3600) / 3600}
    expression = parse(str(text), place, (*signals.names, *CLOCK), step, values, logged)
    check_reads(expression.reads, signals, place)
    return expression


def as_spec(source: object, signals: Signals, place: str) -> PolicySpec:
    """A policy as the API takes it: a table's keys, action to expression, or a Python object."""
    if isinstance(source, PolicySpec):
        return source
    if isinstance(source, str) and len(signals.actions) == 1:
        source = dict.fromkeys(signals.actions, source)
    if not isinstance(source, Mapping):
        source = {"python": source}
    elif not any(kind in source and kind not in signals.actions for kind in KINDS):
        source = {"rule": source}
    return validated(PolicySpec, source, place)
