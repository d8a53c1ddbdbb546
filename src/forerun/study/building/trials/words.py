"""Figures and dates in the sentences of a trial."""

from datetime import date, datetime

import numpy as np

from forerun.core.costs import Cost
from forerun.core.errors import InputError
from forerun.core.estimates import Estimate


def local_time(value: str | date, what: str) -> np.datetime64:
    """An option's date or time, on the log's own clock."""
    try:
        moment = datetime.fromisoformat(str(value).strip())
    except ValueError:
        raise InputError(
            f"The {what} {value!r} is not a time. Write it as 2024-02-15 or '2024-02-15 06:00'."
        ) from None
    if str(value).strip().endswith("Z"):
        raise InputError(f"The {what} {value!r} is in UTC. Write it on the building's own clock.")
    return np.datetime64(moment.replace(tzinfo=None), "s")


def stamp(time: np.datetime64) -> str:
    return str(time.astype("datetime64[s]")).replace("T", " ").removesuffix(":00")


def amount(value: float, baseline: float, sign: str = "+") -> str:
    """As a percentage, or in the cost's own units where the baseline is too near zero."""
    if abs(value) < 10 * abs(baseline):
        return f"{value / abs(baseline):{sign}z.1%}"
    return f"{value:{sign}z.3g}"


def in_units(value: float, cost: Cost, sign: str = "") -> str:
    """Three significant digits, in the cost's own unit."""
    return f"{float(f'{value:.3g}'):{sign}z,.10g} {cost.unit}".strip()


def with_interval(change: Estimate | None, baseline: float) -> str:
    if change is None or change.estimate is None or change.low is None or change.high is None:
        return "not known"
    size, span = _sized(change, baseline)
    way = (" better" if change.high < 0 else " worse") * is_clear(change)
    return f"{size}{way} ({span})"


def _sized(change: Estimate, baseline: float) -> tuple[str, str]:
    """A change and its interval. They have signs only if no word can say which way it goes."""
    values, sign = [each or 0.0 for each in (change.estimate, change.low, change.high)], "+"
    if is_clear(change):
        values, sign = [abs(values[0]), *sorted(map(abs, values[1:]))], ""
    middle, low, high = (amount(each, baseline, sign) for each in values)
    return middle, f"{low} to {high}"


def is_clear(change: Estimate) -> bool:
    """Whether the interval leaves out zero."""
    return (change.low or 0) > 0 or (change.high or 0) < 0


def effect(name: str, cost: str, change: Estimate, baseline: float) -> str:
    assert change.estimate is not None and change.low is not None and change.high is not None
    size, span = _sized(change, baseline)
    if not is_clear(change):
        return f"{name} is not shown to change {cost} ({size}, 95% interval {span})."
    way = "cut" if change.estimate < 0 else "raised"
    return f"{name} {way} {cost} by {size} (95% interval {span})."
