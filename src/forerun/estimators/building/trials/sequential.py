"""Intervals that may be looked at every week, for as long as a trial goes on."""

import numpy as np
from scipy.special import ndtr, stdtrit

USUAL_DAYS = 28  # the length for which the intervals are narrowest
FITTED = 5  # about the degrees of freedom that the adjustment takes from a trial's days


def critical(days: float, compared: float | None = None) -> float:
    """Standard errors in the half-width, after `days` of which `compared` could be used.

    With weekly looks for a year, the chance that any of them misses is under 5%. That holds
    whenever the trial is stopped, and however often it is extended.
    """
    normal = np.sqrt(5.6 + 3 * abs(np.log(days / USUAL_DAYS)))
    compared = days if compared is None else compared
    return float(stdtrit(max(compared - FITTED, 0.7 * compared), ndtr(normal)))


def half_width(error: float, days: float, after: float) -> float:
    """What a standard error from `days` becomes, as a half-width, `after` so many."""
    return critical(after) * error * float(np.sqrt(days / after))


def chance(effect: float, error: float, days: float, after: float) -> float:
    """That the interval will exclude zero, on the right side, if `effect` is true."""
    return float(ndtr(critical(after) * (abs(effect) / half_width(error, days, after) - 1)))


def days_needed(effect: float, error: float, days: float, least: float = 14) -> int | None:
    """Whole weeks for an 80% chance to show `effect`, or None if a year would not do."""
    lengths = range(7 * int(np.ceil(least / 7)), 365, 7)
    return next((n for n in lengths if not error or chance(effect, error, days, n) >= 0.8), None)
