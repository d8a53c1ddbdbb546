"""How long a point that is logged on change keeps its value, before its silence is an outage."""

from collections.abc import Collection
from typing import Literal

import numpy as np

from forerun.logs.log import DAY
from forerun.logs.points.trend import Trend

Role = Literal["state", "driver", "disturbance", "schedule"]

HOLD = {"state": 6 * 3600, "disturbance": DAY, "driver": 7 * DAY, "schedule": 31 * DAY}
SWITCH_HOLD = 92 * DAY  # a mode or a setpoint with a few values can stand for a season
LONG_WEEKEND = 4 * DAY


def held_until(
    trend: Trend, role: Role, hold: float | None, outages: np.ndarray | None
) -> np.ndarray:
    """When each reading lapses. `hold` is the study's own limit."""
    time, following = trend.time, np.r_[trend.time[1:], np.inf]
    if hold:
        return np.minimum(following, time + max(hold, trend.period or 0))
    switch = role != "state" and len(np.unique(trend.known().values)) <= 5
    hold = SWITCH_HOLD if switch else HOLD[role]
    until = np.minimum(following, time + hold)
    # A steady room is silent night after night. A dead sensor or logger has no such habit.
    habit = np.sort(np.diff(time))[-3] if len(time) > 3 else 0
    if habit <= hold or outages is None:
        return until
    longest = max(1.5 * habit, min(5 * habit, LONG_WEEKEND))
    end = np.r_[time[1:], time[-1] + longest]
    alive = np.searchsorted(outages, time) == np.searchsorted(outages, end)
    return np.where(alive & (end - time <= longest), end, until)


def outages(trends: Collection[Trend]) -> np.ndarray:
    """The times after which no point at all is heard from, for longer than a state is held."""
    heard = np.sort(np.concatenate([trend.time for trend in trends]), kind="stable")
    return heard[:-1][np.diff(heard) > HOLD["state"]]
