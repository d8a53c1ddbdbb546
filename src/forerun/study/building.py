"""A study of a building with its log read and its expressions parsed: what the jobs work on."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from forerun.core.costs import Cost
from forerun.core.expressions import Expression
from forerun.core.findings import Finding
from forerun.core.policy import Policy
from forerun.core.signals import Read
from forerun.logs.log import Log


@dataclass(frozen=True)
class BuildingStudy:
    title: str
    log: Log
    costs: Mapping[str, Cost]
    limits: Mapping[str, Expression]  # cost name to an expression of `baseline`
    policies: Mapping[str, Policy]
    rules: Mapping[str, tuple[Expression, ...]]  # the source of those policies that are rules
    minimise: str | None = None
    findings: tuple[Finding, ...] = ()  # from reading the log
    inputs: tuple[Path, ...] = ()  # every file that was read

    def limits_for(self, baseline: Mapping[str, float]) -> dict[str, float]:
        return {
            name: float(limit.evaluate({Read("baseline"): baseline[name]}))
            for name, limit in self.limits.items()
        }
