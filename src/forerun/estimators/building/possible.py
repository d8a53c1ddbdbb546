"""What a cost can be at all: no meter below zero or past its plant's capacity, and so on."""

from collections.abc import Mapping

import numpy as np

from forerun.core.costs import Cost
from forerun.core.ranges import ENDLESS, extremes
from forerun.core.signals import Read
from forerun.dynamics.fit.building import Building
from forerun.estimators.building.baseline import by_date
from forerun.logs.log import Log

Span = tuple[float, float]
NOISE = 0.02  # of a meter's highest reading
PLATEAU_DAYS, PLATEAU_SHARE = 4, 0.01  # on which, and of all rows, a capacity must show


def signal_ranges(building: Building) -> dict[str, Span]:
    """For each signal that a candidate can change."""
    log, ranges = building.log, dict(building.log.signals.actions)
    for name in log.signals.states:
        moist = (0.0, 100.0 if log.column(name).max() > 1.5 else 1.0)
        known = {"humidity": moist, "co2": (0.0, ENDLESS)}
        ranges[name] = known.get(building.system.quantities.get(name, ""), (-ENDLESS, ENDLESS))
    for name in log.signals.meters:
        low, high = log.column(name).min(), log.column(name).max()
        floor = min(low, 0) if low >= -NOISE * high else -ENDLESS
        ranges[name] = floor, high if _seen_at_capacity(building, name) else ENDLESS
    # What was logged was possible, even if it lies past an action's bound.
    return {
        name: (min(low, log.column(name).min()), max(high, log.column(name).max()))
        for name, (low, high) in ranges.items()
    }


def _seen_at_capacity(building: Building, meter: str) -> bool:
    """Whether the meter often stays at its highest, with all that it measures asked for more."""
    log, values = building.log, building.log.column(meter)
    full = values > (1 - NOISE) * values.max()
    own = [each for each in building.emitters if each.meter == meter]
    sources = [s for each in building.system.parts for s in (each.heating, each.cooling) if s]
    if not own or any(source.backup and source.meter == meter for source in sources):
        return False
    if full.mean() < PLATEAU_SHARE or len(set(log.day[full])) < PLATEAU_DAYS:
        return False
    return all(
        (each.heat[full] > 0).mean() > 0.9 if each.part.thermostatic else each.most is not None
        for each in own
    )


def possible(log: Log, cost: Cost, ranges: Mapping[str, Span]) -> np.ndarray:
    """The least and the most that the cost can be on each date, with shape (dates, 2)."""

    def seen(read: Read) -> tuple[np.ndarray | float, np.ndarray | float]:
        return ranges.get(read.signal) or (log.read(read),) * 2

    ends = extremes(cost.expression, {read: seen(read) for read in cost.expression.reads})
    return np.column_stack([by_date(log, cost, np.broadcast_to(end, len(log))) for end in ends])
