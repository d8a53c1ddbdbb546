"""A study of a logged process with its transitions read: what the jobs work on."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from forerun.core.errors import InputError
from forerun.core.expressions import Expression
from forerun.core.findings import Finding
from forerun.core.signals import Read
from forerun.logs.transitions.steps import Transitions
from forerun.study.file import validated
from forerun.study.process.spec import ProcessLearning, ProcessSpec

if TYPE_CHECKING:
    from forerun.study.process.policies import Candidate


@dataclass(frozen=True)
class ProcessStudy:
    title: str
    source: str  # starts error messages
    data: Transitions
    costs: Mapping[str, Expression]
    limits: Mapping[str, Expression]
    policies: Mapping[str, "Candidate"]
    regressor: str | None = None
    learn: ProcessLearning = field(default_factory=ProcessLearning)
    findings: tuple[Finding, ...] = ()
    inputs: tuple[Path, ...] = ()

    def limits_for(self, baseline: Mapping[str, float]) -> dict[str, float]:
        limits = {
            name: float(limit.evaluate({Read("baseline"): baseline[name]}))
            for name, limit in self.limits.items()
        }
        if bad := [name for name, limit in limits.items() if not np.isfinite(limit)]:
            raise InputError(f"{self.source}: [limits] {bad[0]} is not finite. Correct it.")
        return limits


def load_process(
    data: Mapping[str, Any],
    source: str,
    folder: Path = Path(),
    log: Any = None,
    policies: Mapping[str, Any] | None = None,
) -> ProcessStudy:
    """`log` replaces the study's own transitions, and `policies` its own policies."""
    spec = validated(ProcessSpec, data if policies is None else {**data, "policies": {}}, source)
    costs, limits = spec.expressions(source)
    from forerun.logs.transitions.columns import Columns
    from forerun.logs.transitions.read import read_transitions
    from forerun.study.process.policies import load_candidate

    file = Path(source)
    log, path = _locate(spec, source, folder, log)
    columns = Columns(log, str(path or "log"))
    transitions, findings = read_transitions(columns, spec.transitions, costs)
    inputs = [*([file] if file.is_file() else []), *filter(None, [path])]
    candidates = {}
    for name, given in (spec.policies if policies is None else policies).items():
        place = f"{source}: policies.{name}"
        candidates[name], files = load_candidate(given, transitions, place, folder)
        inputs += files
    default = file.resolve().parent.name if file.name == "study.toml" else file.stem
    return ProcessStudy(
        title=spec.title or default,
        source=source,
        data=transitions,
        costs=costs,
        limits=limits,
        policies=candidates,
        regressor=spec.fit.regressor,
        learn=spec.learn,
        findings=tuple(findings),
        inputs=tuple(dict.fromkeys(inputs)),
    )


def _locate(spec: ProcessSpec, source: str, folder: Path, log: Any) -> tuple[Any, Path | None]:
    """The transitions, or where they are, and the path that they come from."""
    settings, place = spec.transitions, f"{source}: [transitions]"
    if isinstance(log, str | os.PathLike):
        path = Path(log).expanduser()
    elif log is not None:
        return log, None
    elif settings.minari:
        from forerun.logs.transitions.datasets import open_minari

        return open_minari(settings.minari, folder, place)
    elif settings.path:
        path = folder / Path(settings.path).expanduser()
    else:
        raise InputError(f'{place}: say where the steps are, as in path = "steps.csv".')
    if not path.is_file():
        raise InputError(f"{place}: {path} is not a file. Give its path from the study's folder.")
    return path, path
