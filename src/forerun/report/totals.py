"""Changes in energy and money, added up over days, costs and buildings, and put in words."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from forerun.core.estimates import Estimate
from forerun.report import figures
from forerun.report.figures import amount
from forerun.study.result import CostResult, Result, Year


class Said(NamedTuple):
    """A change with no sign, since a saving of -5 can be read both ways."""

    figure: str
    way: str
    span: str
    tone: str

    def __str__(self) -> str:
        return f"{self.figure} {self.way}"


def said(change: Estimate, unit: str, base: float | None = None) -> Said:
    middle, low, high = (each or 0.0 for each in (change.estimate, change.low, change.high))
    way, figure = figures.direction(change, base), amount(abs(middle), unit)
    word = "saved" if middle < 0 else "more"
    if way in figures.TONES:
        span = figures.amounts(min(abs(low), abs(high)), max(abs(low), abs(high)), unit)
        return Said(figure, word, span, figures.TONES[way])
    span = f"{amount(-low, unit)} saved to {amount(high, unit)} more"
    return Said(figure, way if way == "unchanged" else f"{word}, but not surely", span, "note")


def added(changes: Iterable[Estimate | CostResult], times: float = 1) -> Estimate:
    """The models' errors may well be shared, so the ends of the intervals are added."""
    ends = zip(*((each.estimate, each.low, each.high) for each in changes), strict=True)
    return Estimate(*(times * sum(each) for each in ends))


def groups(result: Result, policy: str) -> dict[tuple[str, str], list[str]]:
    """By kind and unit, the costs that make a total. One that is withheld leaves it unknown."""
    costs, found = result.policies[policy].costs, defaultdict(list)
    for name in costs:
        if (measure := figures.measure(result, name)).in_totals:
            found[measure.kind, measure.unit].append(name)
    known = {name for name, it in costs.items() if it.change and it.change.low is not None}
    return {key: names for key, names in found.items() if known.issuperset(names)}


def together(costs: list[CostResult]) -> CostResult:
    """A group's costs as one."""
    whole, years = added(costs), [cost.year for cost in costs if cost.year]
    year = None
    if len(years) == len(costs):
        year = Year(
            baseline=sum(it.baseline for it in years), change=added(it.change for it in years)
        )
    change = added(cost.change for cost in costs if cost.change)
    return CostResult(
        estimate=whole.estimate, low=whole.low, high=whole.high, change=change, year=year
    )
