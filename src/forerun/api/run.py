"""What every job shares: load the study, note what went in, and finish the result."""

import hashlib
import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral
from pathlib import Path
from typing import Any, Self

from forerun import __version__
from forerun.api import output
from forerun.api.result import Result
from forerun.core.errors import InputError
from forerun.core.files import sha256
from forerun.study import result as stored
from forerun.study.building import BuildingStudy
from forerun.study.load import load_study
from forerun.study.spec import Source, StudyFile

Out = str | Path | None
MAX_SEED = 2**32 - 1


@dataclass(frozen=True)
class Run:
    study: Any  # a BuildingStudy or a ProcessStudy
    options: Mapping[str, Any]  # those that were given, so that each job keeps its own defaults
    provenance: stored.Provenance
    out: Path | None

    @classmethod
    def start(
        cls,
        job: str,
        source: Source,
        log: Any = None,
        policies: Mapping[str, Any] | None = None,
        out: Out = None,
        seed: int = 0,
        **options: Any,
    ) -> Self:
        check_seed(seed)
        file = open_study(source)
        folder = checked(out)
        if policies is not None and not isinstance(policies, Mapping):
            raise InputError('policies: give each one a name, as in {"gentle": controller}.')
        own = file.data.get("policies", {})
        together = {**own, **policies} if policies and isinstance(own, Mapping) else None
        study = load_study(source, log, together)
        options = {name: value for name, value in options.items() if value is not None}
        if "weather" in options:
            options["weather"] = Path(options["weather"]).expanduser()
        files = [*study.inputs, *filter(None, [options.get("weather")])]
        if folder:
            output.check_apart(folder, job, files)
        provenance = record(file, files, log, {**options, **_labelled(policies or {})}, seed)
        return cls(study, {**options, "seed": int(seed)}, provenance, folder)

    @property
    def is_building(self) -> bool:
        return isinstance(self.study, BuildingStudy)

    def refuse(self, *names: str) -> None:
        """Refuse options that mean nothing for this kind of study, instead of ignoring them."""
        kind = "[transitions]" if self.is_building else "a building's [log]"
        for name in names:
            if name in self.options:
                raise InputError(f"{name} applies only to a study of {kind}. Leave it out.")

    def finish(
        self, result: stored.Result, controller: Any = None, files: output.Files | None = None
    ) -> Result:
        outputs = {
            name: hashlib.sha256(content).hexdigest()
            for name, content in (files or {}).items()
            if not name.startswith("checkpoints/")
        }
        result.provenance = self.provenance.model_copy(update={"outputs": outputs})
        if self.is_building:
            costs, actions = self.study.costs, self.study.log.signals.actions
            result.definitions = {name: cost.expression.text for name, cost in costs.items()}
            for name in result.policies.keys() & self.study.rules.keys() - {"learned"}:
                pairs = zip(actions, self.study.rules[name], strict=True)
                result.policies[name].rule = [f"{action} = {rule.text}" for action, rule in pairs]
        made = Result.of(result, controller, files)
        return made.save(self.out) if self.out else made


def open_study(source: Source) -> StudyFile:
    if not isinstance(source, str | os.PathLike | Mapping):
        raise InputError(
            f"study: give a study file, its folder or a dict, not a {type(source).__name__}. A "
            "data frame goes second, as `log`. For many studies, use evaluate_many or learn_many."
        )
    return StudyFile.open(source)


def checked(out: Out) -> Path | None:
    if out is None:
        return None
    folder = Path(out).expanduser()
    output.check_writable(folder)
    return folder


def check_seed(seed: Any) -> None:
    if not isinstance(seed, Integral) or not 0 <= int(seed) <= MAX_SEED:
        raise InputError(f"seed: give a whole number from 0 to {MAX_SEED:,}, not {seed!r}.")


def record(
    file: StudyFile, files: list[Path], log: Any, options: Mapping[str, Any], seed: int
) -> stored.Provenance:
    """Names are relative to the study, so a result is the same wherever its study lies."""
    inputs = {}
    if file.path is None:
        text = json.dumps(file.data, default=_describe)
        inputs["(study, given as a dict)"] = hashlib.sha256(text.encode()).hexdigest()
    if log is not None and not isinstance(log, str | os.PathLike | list | tuple):
        inputs["(log, given in memory)"] = _hash_data(log)
    base = os.path.abspath(file.folder)
    for path in files:
        if not path.exists():
            raise InputError(f"{path}: there is no such file. Check the path.")
        whole = Path(os.path.abspath(path))
        # A report is passed on, so it does not spell out folders beyond the study's own.
        name = whole.relative_to(base).as_posix() if whole.is_relative_to(base) else whole.name
        while name in inputs:
            name += "'"
        inputs[name] = sha256(path)
    given = {name: _describe(value) for name, value in sorted(options.items())}
    return stored.Provenance(version=__version__, seed=int(seed), inputs=inputs, options=given)


def _labelled(policies: Mapping[str, Any]) -> dict[str, Any]:
    return {f"policies.{name}": policy for name, policy in policies.items()}


def _describe(value: Any) -> str:
    """Text that is the same in every run, which an object's address is not."""
    if isinstance(value, Path):
        return value.name
    if isinstance(value, Mapping):
        return json.dumps(dict(value), default=_describe)
    if isinstance(value, str | int | float | Integral) or hasattr(value, "isoformat"):
        return str(value)
    return getattr(value, "__qualname__", type(value).__qualname__)


def _hash_data(log: Any) -> str:
    """Of a frame, a dict of arrays or a Minari data set."""
    import numpy as np

    digest = hashlib.sha256()
    if hasattr(log, "iterate_episodes"):
        log = {"rewards": np.concatenate([each.rewards for each in log.iterate_episodes()])}
    columns = {name: log[name] for name in (log.columns if hasattr(log, "columns") else log)}
    if hasattr(log, "index"):
        columns["(index)"] = log.index
    for name, column in columns.items():
        values = np.asarray(column)
        content = repr(values.tolist()).encode() if values.dtype == object else values.tobytes()
        digest.update(str(name).encode() + content)
    return digest.hexdigest()
