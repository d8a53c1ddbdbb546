"""From the ensemble's figures for a cost to an estimate and a 95% interval.

The members share assumptions, so their spread understates the error. Two more terms, which grow as
a candidate leaves the log, stand for what no member's form captures. The three sizes were set on
tuning buildings; docs/accuracy.md has the coverage on others.
"""

from typing import NamedTuple

import numpy as np

from forerun.core.costs import Cost, whole_days
from forerun.core.estimates import Estimate

SPREAD = 1.2  # times the members' standard deviation
DISTANCE = 0.035  # of the cost's change
DEPARTURE = 0.025  # of the cost, times the root of the actions' change as a share of their range


class Doubt(NamedTuple):
    factor: float = 1.0  # on the whole interval; 0 for a figure that needs no model
    departure: float = 0.0


def _half_width(
    cost: Cost, daily: np.ndarray, other: np.ndarray, share: np.ndarray, doubt: Doubt
) -> tuple[float, float]:
    """The median change from `other`, and the half-width of its interval."""
    values, others = cost.figure(daily, share), cost.figure(other, share)
    days, middle = whole_days(share), float(np.median(values - others))
    by_day = np.median(cost.by_day(daily, share)[days] - cost.by_day(other, share)[days], axis=1)
    # Savings on some days and losses on others are each uncertain, even where they cancel.
    distance = max(np.abs(by_day).mean(), abs(middle))
    size, before = abs(np.median(values)), abs(np.median(others))
    if min(daily.min(), other.min()) >= 0 and size < before:
        # A cost that has all but vanished is far less uncertain than the size of its fall.
        distance *= max(2 / (1 + np.sqrt(before / max(size, 1e-300))), 0.2)
    errors = [
        SPREAD * np.std(values - others),
        DISTANCE * distance,
        DEPARTURE * np.sqrt(doubt.departure) * size,
    ]
    return middle, float(1.96 * doubt.factor * np.linalg.norm(errors) + 1e-10 * size)


def interval(
    cost: Cost, daily: np.ndarray, logged: np.ndarray, share: np.ndarray, doubt: Doubt
) -> Estimate:
    """`daily` is (days, models) and `logged` is (days,)."""
    middle, half = _half_width(cost, daily, logged[:, None], share, doubt)
    middle += float(cost.figure(logged, share))
    floor = 0.0 if min(daily.min(), logged.min()) >= 0 else -np.inf
    return Estimate(middle, max(middle - half, min(floor, middle)), middle + half)


def change(
    cost: Cost, daily: np.ndarray, other: np.ndarray, share: np.ndarray, doubt: Doubt
) -> Estimate:
    """The difference between two simulations on the same models."""
    middle, half = _half_width(cost, daily, other[:, : daily.shape[1]], share, doubt)
    return Estimate(middle, middle - half, middle + half)
