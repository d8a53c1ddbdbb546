"""The first screen, for whoever pays: savings with their units, comfort, and what they rest on."""

from dataclasses import dataclass

from forerun.core.estimates import Estimate
from forerun.report import figures, summary
from forerun.report.figures import amount
from forerun.study.result import CostResult, Measure, Outside, Result

_ORDER = ("money", "energy", "comfort", "emissions", "peak", "other")
_TONES = {"better": "pass", "worse": "undecided"}


@dataclass(frozen=True)
class Card:
    name: str
    figure: str
    way: str = ""
    tone: str = "note"
    lines: tuple[str, ...] = ()
    small: str = ""
    total: bool = False  # whether the figure is for the whole period


def cards(result: Result, policy: str) -> list[Card]:
    costs = result.policies[policy].costs
    names = [name for name in summary.cost_names(result) if name in costs]
    names.sort(key=lambda name: _ORDER.index(figures.measure(result, name).kind))
    return [_card(result, name, costs[name]) for name in names]


def basis(result: Result, policy: str) -> dict[str, str]:
    """How sure the figures are and what they assume, in plain words."""
    found = result.policies[policy]
    replayed = result.kind == "building" and result.method == "replay"
    if not replayed or result.job not in ("evaluate", "learn"):
        return {}
    sure = (
        "These are predictions from a model of this building, and not measurements. "
        "Each range is made to hold the true figure 19 times out of 20."
    )
    if (found.outside_range or 0) >= 0.01:
        sure += (
            f" For {found.outside_range:.0%} of the time it goes beyond anything in the log, "
            "and the ranges allow for that."
        )
    weather = result.provenance.options.get("weather") if result.provenance else None
    assumes = (
        f"The weather of {weather}, with the building used as it was logged."
        if weather
        else "The same weather, use and prices as in the log."
    )
    assumes += " The plant does what it is told. The cost of making the change is left out."
    if result.measures and not any(cost.year for cost in found.costs.values()):
        assumes += " No figure is given for a year, since that takes a log of every season."
    return {"How sure": sure, "What it assumes": assumes}


def handover(result: Result) -> dict[str, str]:
    """What to know of a learned controller, by heading."""
    if not (learned := result.learned):
        return {}
    texts = {
        "What it does differently": learned.does,
        "What it needs": learned.needs,
        "How to install it": learned.install,
        "What its certificate covers": learned.covers,
    }
    return {heading: text for heading, text in texts.items() if text}


def _card(result: Result, name: str, cost: CostResult) -> Card:
    base, measure = result.baseline.get(name), figures.measure(result, name)
    today, per = summary.baseline_label(result).lower(), figures.per(result, name)
    if cost.estimate is None:
        return Card(name, "Withheld", lines=("The log cannot answer.",))
    figure = f"{figures.number(cost.estimate)} {measure.unit}".strip()
    beside: dict[str, float | None] = (
        {today: base} if cost.measured is None else {"measured": cost.measured}
    )
    beside["limit"] = result.limits.get(name)
    others = [f"{word} {figures.number(it)}" for word, it in beside.items() if it is not None]
    if cost.measured is not None or not cost.change or cost.change.estimate is None:
        spans = (f"95% interval {figures.interval(cost)}",) * (cost.low is not None)
        return Card(name, figure, lines=spans, small="; ".join([per.capitalize(), *others]))
    way, small = figures.direction(cost.change, base), "; ".join([f"{figure} {per}", *others])
    tone = _TONES.get(way, "note")
    if cost.outside and measure.outside and result.period:
        lines = _comfort(cost.outside, measure.outside, result.period.days)
        words = f"{way} than {today}" if way in _TONES else way
        small = f"In degrees and hours together, {words}: {small}"
        return Card(
            name, f"{amount(cost.outside.hours)} h", "outside the band", tone, lines, small, True
        )
    if result.period and measure.adds_up and measure.kind in ("money", "energy"):
        figure, lines = _total(cost, base, measure, result.period.days, way, result.job)
        words = {"better": "saved", "worse": "more"}.get(way, way)
        return Card(name, figure, words, tone, lines, small, True)
    sign = "" if way in _TONES else "+"
    size = cost.change.estimate if sign else abs(cost.change.estimate)
    words = {"better": "lower, which is better", "worse": "higher, which is worse"}.get(way, way)
    span = f"Likely {figures.change_interval(_unsigned(cost.change, way), base, sign)}"
    return Card(name, figures.relative(size, base, sign), words, tone, (span,), small)


def _total(
    cost: CostResult, base: float | None, measure: Measure, days: float, way: str, job: str
) -> tuple[str, tuple[str, ...]]:
    assert cost.change
    figure, span = total(cost.change, days, measure.unit, way)
    throughout = ", had it run throughout" * (job == "verify")
    lines = [f"In {_days(days)}{throughout}; likely {span}"]
    if base:
        share = figures.relative(
            _unsigned(cost.change, way).estimate, base, "+" * (way not in _TONES)
        )
        lines.append(f"{share} of today's {amount(base * days, measure.unit)}")
    if cost.year and abs(days - 365) > 1:
        yearly = figures.direction(cost.year.change, cost.year.baseline)
        size, span = total(cost.year.change, 1, measure.unit, yearly)
        word = {"better": " saved", "worse": " more"}.get(yearly, "")
        lines.append(f"A year: {size}{word}; likely {span}")
    if measure.kind == "money" and not measure.unit:
        lines.append("In the prices' currency, which the study does not name")
    return figure, tuple(lines)


def total(change: Estimate, days: float, unit: str, way: str) -> tuple[str, str]:
    """A day's change over some days, and its range. It has a sign only if no word gives one."""
    change, sign = _unsigned(change, way), "" if way in _TONES else "+"
    middle, low, high = (days * (x or 0) for x in (change.estimate, change.low, change.high))
    return amount(middle, unit, sign), f"{amount(low, '', sign)} to {amount(high, unit, sign)}"


def _unsigned(change: Estimate, way: str) -> Estimate:
    if way != "better" or change.estimate is None or change.low is None or change.high is None:
        return change
    return Estimate(-change.estimate, -change.high, -change.low)


def _days(days: float) -> str:
    if abs(days - 365) <= 1:
        return "a year"
    return f"{amount(days)} day{'s' * (amount(days) != '1')}"


def _comfort(new: Outside, today: Outside, days: float) -> tuple[str, ...]:
    def depth(each: Outside) -> str:
        return f"{each.mean:,.1f} {each.unit} on average and {each.worst:,.1f} at worst"

    lines = [f"In {_days(days)}, against {amount(today.hours)} h today"]
    if new.hours:
        lines.append(f"By {depth(new)}" + f"; today {depth(today)}" * bool(today.hours))
    return tuple(lines)
