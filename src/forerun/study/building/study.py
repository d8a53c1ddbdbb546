"""A study of a building with its log read and its expressions parsed: what the jobs work on."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from forerun.core.costs import Cost
from forerun.core.expressions import Expression
from forerun.core.findings import Finding
from forerun.core.policy import Policy
from forerun.core.signals import Read
from forerun.logs.log import Log

if TYPE_CHECKING:
    from forerun.logs.other_weather import OtherWeather


@dataclass(frozen=True)
class Learning:
    """The options in `[learn]`."""

    tune: str | None = None  # a rule whose free constants are tuned, in place of a network
    rate_limit: Mapping[str, float] = field(default_factory=dict)  # an action's most in a step
    fallback: Mapping[str, float] = field(default_factory=dict)
    notes: tuple[Finding, ...] = ()  # on options of an earlier release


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
    learn: Learning = field(default_factory=Learning)
    other_weather: "Callable[[Path], OtherWeather] | None" = None  # from an EPW file or a log

    @property
    def definitions(self) -> dict[str, str]:
        return {name: cost.expression.text for name, cost in self.costs.items()}

    def limits_for(self, baseline: Mapping[str, float]) -> dict[str, float]:
        return {
            name: float(limit.evaluate({Read("baseline"): baseline[name]}))
            for name, limit in self.limits.items()
        }
