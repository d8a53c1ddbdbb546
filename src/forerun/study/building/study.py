"""A study of a building with its log read and its expressions parsed: what the jobs work on."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from forerun.core.costs import Cost
from forerun.core.expressions import Expression
from forerun.core.findings import Finding
from forerun.core.policy import Policy
from forerun.core.safeguards import Safeguards
from forerun.core.signals import Read
from forerun.logs.log import Log
from forerun.study.result import Measure

if TYPE_CHECKING:
    from forerun.logs.other_weather import OtherWeather
    from forerun.logs.read import Reading


@dataclass(frozen=True)
class Learning:
    """The options in `[learn]`."""

    also: tuple[str, ...] = ()  # costs that are added to the study's `minimise`
    tune: str | None = None  # a rule whose free constants are tuned, in place of a search
    rate_limit: Mapping[str, float] = field(default_factory=dict)  # an action's most in a step
    fallback: Mapping[str, float] = field(default_factory=dict)
    network: bool = True  # whether one is trained beside the rule
    safety: Safeguards = field(default_factory=Safeguards)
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
    descriptions: Mapping[str, str] = field(default_factory=dict)  # of policies, by their author
    reading: "Reading | None" = None  # how the log was made, if it came from exports

    @property
    def definitions(self) -> dict[str, str]:
        return {name: cost.expression.text for name, cost in self.costs.items()}

    @property
    def measures(self) -> dict[str, Measure]:
        """Two costs of one kind on one meter are two views of it, so only one is in totals."""
        meters = {
            name: {signal for signal, _ in cost.expression.reads} & {*self.log.signals.simulated}
            for name, cost in self.costs.items()
        }
        found: dict[str, Measure] = {}
        counted: set[tuple] = set()
        for name, cost in sorted(self.costs.items(), key=lambda item: -len(meters[item[0]])):
            parts = {(cost.measure, cost.monthly, meter) for meter in meters[name]}
            total = cost.adds_up and cost.measure in ("energy", "money") and not parts & counted
            counted |= parts if total else set()
            found[name] = Measure(
                kind=cost.measure, unit=cost.unit, adds_up=cost.adds_up, in_totals=total
            )
        return {name: found[name] for name in self.costs}

    @property
    def main_cost(self) -> str:
        """The cost that candidates are ranked by."""
        unlimited = [cost for cost in self.costs if cost not in self.limits]
        return self.minimise or next(iter(unlimited or self.costs))

    def limits_for(self, baseline: Mapping[str, float]) -> dict[str, float]:
        return {
            name: float(limit.evaluate({Read("baseline"): baseline[name]}))
            for name, limit in self.limits.items()
        }
