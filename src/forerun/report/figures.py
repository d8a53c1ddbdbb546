"""Numbers and names as a reader wants to see them."""

import math
from collections.abc import Sequence

from forerun.core.estimates import Estimate
from forerun.study.result import CostResult, Measure, Result

MISSING = "\N{EN DASH}"
TONES = {"better": "pass", "worse": "undecided"}
_BEFORE = set("$£€¥₹")  # currencies that stand before their figure


def number(value: float | None, like: float | None = None, sign: str = "") -> str:
    """Four significant digits, or as many decimals as `like` would get."""
    if value is None or not math.isfinite(value):
        return MISSING
    value = round(value, 13)  # what is left of a zero after a solver's rounding
    size = abs(round(like or 0, 13) or value)
    if size and not 1e-5 <= size < 1e10:
        return f"{value:{sign}.3g}"
    decimals = max(3 - math.floor(math.log10(size)), 0) if size else 0
    return f"{value:{sign}z,.{decimals}f}"


def amount(value: float, unit: str = "") -> str:
    """Three significant digits, for a total whose range is given beside it."""
    rounded = float(f"{value:.3g}") if abs(value) >= 0.01 else 0.0
    decimals = 0 if abs(rounded) >= 100 or not rounded else 1 if abs(rounded) >= 10 else 2
    if unit in _BEFORE:
        return with_unit(f"{rounded:z,.{2 * bool(rounded % 1)}f}", unit)
    text = f"{rounded:z,.{decimals}f}"
    return with_unit(text.rstrip("0").rstrip(".") if decimals else text, unit)


def amounts(low: float, high: float, unit: str) -> str:
    return f"{amount(low, unit * (unit in _BEFORE))} to {amount(high, unit)}"


def with_unit(figure: str, unit: str) -> str:
    if unit in _BEFORE:
        return "-" * figure.startswith("-") + unit + figure.removeprefix("-")
    return f"{figure} {unit}".strip()


def measure(result: Result, cost: str) -> Measure:
    return result.measures.get(cost) or Measure()


def per(result: Result, cost: str) -> str:
    if result.kind != "building":
        return "for an episode"
    return "on the average day" if measure(result, cost).kind == "peak" else "a day"


def labelled(result: Result, cost: str) -> str:
    """A cost's name with its unit, for a column or an axis."""
    unit = measure(result, cost).unit
    return f"{cost}, {unit}" if unit else cost


def cell(value: float | str | None) -> str:
    """A table's cell. Whole numbers are counts, so they get no decimals."""
    if isinstance(value, str):
        return value
    whole = value is not None and abs(value) < 1e10 and abs(value - round(value)) < 1e-10
    return f"{value:z,.0f}" if whole else number(value)


def numeric_columns(rows: Sequence[Sequence[float | str | None]]) -> set[int]:
    return {at for row in rows for at, value in enumerate(row) if isinstance(value, int | float)}


def percent(share: float | None, sign: str = "") -> str:
    if share is None:
        return MISSING
    decimals = 0 if abs(share) >= 1 else 2 if 0 < abs(share) < 0.001 else 1
    return f"{share:{sign}z,.{decimals}%}"


def interval(cost: CostResult | Estimate) -> str:
    if cost.low is None or cost.high is None:
        return ""
    return f"{number(cost.low, cost.estimate)} to {number(cost.high, cost.estimate)}"


def relative(amount: float | None, base: float | None, sign: str = "+") -> str:
    """A change as a percentage, or in the cost's own units where the base is too near zero."""
    if amount is None or not base or abs(amount) > 10 * abs(base):
        return number(amount, sign=sign)
    return percent(amount / abs(base), sign)


def change_interval(change: Estimate, base: float | None, sign: str = "+") -> str:
    if change.low is None or change.high is None:
        return ""
    if base and max(abs(change.low), abs(change.high)) > 10 * abs(base):
        base = None
    return f"{relative(change.low, base, sign)} to {relative(change.high, base, sign)}"


def direction(change: Estimate, base: float | None) -> str:
    """Better or worse only if the whole interval says so, beyond rounding."""
    noise = 1e-6 * abs(base or 0)
    if change.low is None or change.high is None:
        return "no clear change"
    if max(abs(change.low), abs(change.high)) <= noise:
        return "unchanged"
    return (
        "better" if change.high < -noise else "worse" if change.low > noise else "no clear change"
    )


def sized(change: Estimate, base: float | None) -> tuple[str, str]:
    """A change and its interval. They have signs only if no word can say which way it goes."""
    if direction(change, base) not in TONES:
        return relative(change.estimate, base), change_interval(change, base)
    low, high = sorted(abs(each or 0) for each in (change.low, change.high))
    span = change_interval(Estimate(None, low, high), base, "")
    return relative(abs(change.estimate or 0), base, ""), span


def judged(change: Estimate, base: float | None) -> tuple[str, str]:
    """With the word for it, since less of a cost named comfort is more comfort."""
    way, (size, span) = direction(change, base), sized(change, base)
    return (way, "") if way == "unchanged" else (f"{size} {way}" if way in TONES else size, span)


def miss(cost: CostResult) -> float | None:
    """How far the estimate is above what was measured."""
    if cost.estimate is None or cost.measured is None:
        return None
    return cost.estimate - cost.measured


def holds(cost: CostResult) -> bool:
    """Whether the interval contains what was measured."""
    if cost.low is None or cost.high is None or cost.measured is None:
        return False
    slack = 1e-9 * abs(cost.measured)
    return cost.low - slack <= cost.measured <= cost.high + slack


def count(amount: int, noun: str) -> str:
    return f"{amount:,} {noun}{'' if amount == 1 else 's'}"


def listed(items: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def some(names: Sequence[str], most: int = 6) -> str:
    rest = len(names) - most
    return listed([*names[:most], f"{rest:,} more"] if rest > 1 else names)
