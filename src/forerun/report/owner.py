"""The first screen, for whoever pays: savings with their units, comfort, and what they rest on."""

from dataclasses import dataclass, replace

from forerun.report import figures, summary, totals
from forerun.report.figures import TONES, amount, with_unit
from forerun.study.result import CostResult, Measure, Outside, Result

_ORDER = ("money", "energy", "comfort", "emissions", "peak", "other")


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
    """One for each cost, but that bills or energies which add up share one."""
    costs = result.policies[policy].costs
    names = [name for name in summary.cost_names(result) if name in costs]
    names.sort(key=lambda name: _ORDER.index(figures.measure(result, name).kind))
    found = {name: _card(result, [name], costs[name]) for name in names}
    for parts in totals.groups(result, policy).values():
        if parts[1:] and result.period and all(found[name].total for name in parts):
            whole = _card(result, parts, totals.together([costs[name] for name in parts]))
            each = " ".join(f"{name}: {found[name].figure} {found[name].way}." for name in parts)
            found[parts[0]] = replace(whole, small=each)
            found = {name: card for name, card in found.items() if name not in parts[1:]}
    return list(found.values())


def lead(result: Result, answer: summary.Summary) -> str:
    """What the cards are of, where the answer above them does not make it plain."""
    name = "the best attempt" if result.learned else answer.featured
    if result.job == "trial":
        return f"What {name} is predicted to do over the log's days, which the trial will test:"
    if result.job in ("backtest", "reproduce"):
        return f"The prediction for {name}:"
    if result.learned and answer.tone == "fail" and _within_limits(result, answer.featured):
        return (
            "The best attempt keeps within the limits over the whole log, but a certificate asks "
            "for more, such as the same on days kept from the learner. It is not cleared for use:"
        )
    if answer.tone in ("fail", "undecided"):
        return f"The figures for {name}, which is not cleared for use:"
    return f"The figures for {name}:" * (len(result.policies) > 1 and not result.learned)


def _within_limits(result: Result, policy: str | None) -> bool:
    costs = result.policies[policy].costs if policy else {}
    return bool(result.limits) and all(
        name in costs and (high := costs[name].high) is not None and high <= limit
        for name, limit in result.limits.items()
    )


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
        assumes += (
            " No figure is given for a year. That takes a log of every month, or a weather file"
            " and six months from its coldest days to its hottest."
        )
    texts = {"How sure": sure, "What it assumes": assumes, "To see more": _lacking(result)}
    return {heading: text for heading, text in texts.items() if text}


def _lacking(result: Result) -> str:
    """What the study must say before a figure can be given in an owner's terms."""
    kinds = {each.kind for each in result.measures.values()}
    wanted = {
        "energy": 'kind = "kwh" gives energy',
        "money": 'kind = "tariff" gives money',
        "comfort": 'kind = "discomfort" gives the hours and degrees outside a band',
    }
    hints = [text for kind, text in wanted.items() if kinds and kind not in kinds]
    return f"Under [costs], {figures.listed(hints)}." if hints else ""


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


def _card(result: Result, names: list[str], cost: CostResult) -> Card:
    """`cost` is the sum of those named."""
    name, measure = " + ".join(names), figures.measure(result, names[0])
    base = sum(result.baseline[it] for it in names) if names[0] in result.baseline else None
    today, per = summary.baseline_label(result), figures.per(result, names[0])
    if cost.estimate is None:
        return Card(name, "Withheld", lines=("The log cannot answer.",))
    figure = with_unit(figures.number(cost.estimate), measure.unit)
    beside = (today, base) if cost.measured is None else ("Measured", cost.measured)
    limit = "Limit", result.limits.get(name)
    others = [f"{word}: {figures.number(it)}." for word, it in (beside, limit) if it is not None]
    if cost.measured is not None or not cost.change or cost.change.estimate is None:
        spans = (f"95% interval {figures.interval(cost)}",) * (cost.low is not None)
        return Card(name, figure, per, lines=spans, small=" ".join(others))
    own = ", in the cost's own units" * (not measure.unit and measure.kind != "money")
    way, small = (
        figures.direction(cost.change, base),
        " ".join([f"New: {figure} {per}{own}.", *others]),
    )
    tone, words = TONES.get(way, "note"), f"{way} than {today.lower()}" if way in TONES else way
    if result.period and measure.kind == "comfort" and measure.adds_up and measure.unit:
        days = result.period.days
        if cost.outside and measure.outside:
            figure = f"{amount(cost.outside.hours)} h"
            lines = _comfort(cost.outside, measure.outside, days)
        else:
            figure = amount(cost.estimate * days, measure.unit)
            lines = (
                f"In {period(days)}, against {amount((base or 0) * days, measure.unit)} today",
            )
        small = f"In degrees and hours together, {words}. {small}"
        return Card(name, figure, "outside the band", tone, lines, small, True)
    if result.period and measure.adds_up and measure.kind in ("money", "energy"):
        return _total(name, cost, base, measure, result.period.days, result.job, small)
    size, span = figures.sized(cost.change, base)
    words = {"better": "lower, which is better", "worse": "higher, which is worse"}.get(way, way)
    return Card(name, size, words, tone, (f"Likely {span}",), small)


def _total(
    name: str,
    cost: CostResult,
    base: float | None,
    measure: Measure,
    days: float,
    job: str,
    small: str,
) -> Card:
    assert cost.change and cost.change.estimate is not None
    said = totals.said(totals.added([cost.change], days), measure.unit, base and base * days)
    throughout = ", had it run throughout" * (job == "verify")
    lines = [f"In {period(days)}{throughout}; likely {said.span}"]
    if base:
        share = figures.percent(abs(cost.change.estimate / base))
        lines.append(f"{share} of today's {amount(base * days, measure.unit)}")
    if cost.year and abs(days - 365) > 1:
        yearly = totals.said(cost.year.change, measure.unit, cost.year.baseline)
        lines.append(f"A year: {yearly}; likely {yearly.span}")
    if measure.kind == "money" and not measure.unit:
        lines.append("In the prices' currency, which the study does not name")
    return Card(name, said.figure, said.way, said.tone, tuple(lines), small, True)


def period(days: float) -> str:
    if abs(days - 365) <= 1:
        return "a year"
    return f"{amount(days)} day{'s' * (amount(days) != '1')}"


def _comfort(new: Outside, today: Outside, days: float) -> tuple[str, ...]:
    def depth(each: Outside) -> str:
        return f"{each.mean:,.1f} {each.unit} on average and {each.worst:,.1f} at worst"

    lines = [f"In {period(days)}, against {amount(today.hours)} h today"]
    if new.hours:
        lines.append(f"By {depth(new)}" + f"; today {depth(today)}" * bool(today.hours))
    return tuple(lines)
