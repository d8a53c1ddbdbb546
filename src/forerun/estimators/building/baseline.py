"""What the logging controller cost: arithmetic on the log, with no model."""

from collections.abc import Mapping

import numpy as np

from forerun.core.costs import Cost
from forerun.core.errors import InputError
from forerun.logs.log import Log


def step_costs(log: Log, name: str, cost: Cost) -> np.ndarray:
    """The cost of each logged row."""
    seen = {read: log.read(read) for read in cost.expression.reads}
    values = np.broadcast_to(cost.expression.evaluate(seen), len(log))
    if (bad := log.usable & ~np.isfinite(values)).any():
        raise InputError(
            f"The cost {name!r} is not a finite number at {log.time[bad.argmax()]}. Look for a "
            "division by zero, or a root or logarithm of a negative number."
        )
    return values


def logged_days(
    log: Log, costs: Mapping[str, Cost], discount: float = 1.0
) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """Each cost's sum or peak on each of the log's dates, and the part of each date that counts."""
    weights = discount ** (log.column("hour") * 3600 // log.step)
    daily = {n: by_date(log, cost, step_costs(log, n, cost), weights) for n, cost in costs.items()}
    return daily, date_shares(log)


def date_shares(log: Log) -> np.ndarray:
    return np.bincount(log.day, log.usable) / log.steps_per_day


def by_date(
    log: Log, cost: Cost, values: np.ndarray, weights: np.ndarray | float = 1.0
) -> np.ndarray:
    """The sum or the peak of the steps' `values` on each of the log's dates."""
    day, count = log.day[log.usable], len(log.dates)
    if cost.within_day == "sum":
        return np.bincount(day, (weights * values)[log.usable], count)
    peaks = np.full(count, -np.inf)
    np.maximum.at(peaks, day, values[log.usable])
    return cost.settled(peaks, log.dates)


def baseline(log: Log, costs: Mapping[str, Cost], discount: float = 1.0) -> dict[str, float]:
    daily, share = logged_days(log, costs, discount)
    return {name: float(cost.figure(daily[name], share)) for name, cost in costs.items()}
