"""From the ensemble's figures for a cost to an estimate and a 95% interval."""

import numpy as np

from forerun.core.costs import Cost, whole_days
from forerun.core.estimates import Estimate

# The ensemble's members share assumptions, so their spread understates the error. These two
# numbers were set on the benchmark suite's tuning buildings; docs/accuracy.md has the outcome.
SPREAD = 1.2  # times the members' standard deviation
DISTANCE = 0.08  # of the change from the log, for what no member's form captures


def interval(
    cost: Cost, daily: np.ndarray, logged: np.ndarray, share: np.ndarray, doubt: float = 1.0
) -> Estimate:
    """`daily` is (days, models) and `logged` is (days,). `doubt` scales the distance term."""
    values = cost.figure(daily, share)
    days = whole_days(share)
    changes = np.median(cost.by_day(daily, share)[days], axis=1) - cost.by_day(logged, share)[days]
    # Savings on some days and losses on others are each uncertain, even where they cancel.
    distance = max(np.abs(changes).mean(), abs(np.median(values) - cost.figure(logged, share)))
    half = 1.96 * np.hypot(SPREAD * values.std(), DISTANCE * doubt * distance)
    middle = float(np.median(values))
    never_negative = min(daily[days].min(), logged[days].min()) >= 0
    return Estimate(middle, max(middle - half, 0.0 if never_negative else -np.inf), middle + half)
