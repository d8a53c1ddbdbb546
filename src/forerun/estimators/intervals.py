"""From the ensemble's figures for a cost to an estimate and a 95% interval."""

import numpy as np

from forerun.core.costs import Cost, whole_days
from forerun.core.estimates import Estimate

# The ensemble's members share assumptions, so their spread understates the error. These two
# numbers were set on the benchmark suite's tuning buildings; docs/accuracy.md has the outcome.
SPREAD = 1.2  # times the members' standard deviation
DISTANCE = 0.08  # of the change from the log, for what no member's form captures


def _half_width(
    cost: Cost, daily: np.ndarray, other: np.ndarray, share: np.ndarray, doubt: float
) -> tuple[float, float]:
    """The median change from `other`, and the half-width of its interval."""
    changes = cost.figure(daily, share) - cost.figure(other, share)
    days, middle = whole_days(share), float(np.median(changes))
    by_day = np.median(cost.by_day(daily, share)[days] - cost.by_day(other, share)[days], axis=1)
    # Savings on some days and losses on others are each uncertain, even where they cancel.
    distance = max(np.abs(by_day).mean(), abs(middle))
    return middle, 1.96 * doubt * float(np.hypot(SPREAD * changes.std(), DISTANCE * distance))


def interval(
    cost: Cost, daily: np.ndarray, logged: np.ndarray, share: np.ndarray, doubt: float = 1.0
) -> Estimate:
    """`daily` is (days, models) and `logged` is (days,). `doubt` widens the interval."""
    middle, half = _half_width(cost, daily, logged[:, None], share, doubt)
    middle += float(cost.figure(logged, share))
    floor = 0.0 if min(daily.min(), logged.min()) >= 0 else -np.inf
    return Estimate(middle, max(middle - half, min(floor, middle)), middle + half)


def change(
    cost: Cost, daily: np.ndarray, other: np.ndarray, share: np.ndarray, doubt: float
) -> Estimate:
    """The difference between two simulations on the same models."""
    middle, half = _half_width(cost, daily, other[:, : daily.shape[1]], share, doubt)
    return Estimate(middle, middle - half, middle + half)
