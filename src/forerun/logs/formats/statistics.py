"""Home Assistant's statistics. Where it has purged a sensor's history, its export has a mean for
each hour instead, stamped at the hour's end, with nothing to mark the change."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from forerun.logs.notes import Notes
from forerun.logs.points.trend import Trend
from forerun.logs.time.clock import HOUR

FEWEST_HOURS = 6


def history_start(times: Iterable[np.ndarray]) -> float:
    """The first reading off the hour, of any sensor: one purge cuts them all at the same time."""
    return min((time[time % HOUR != 0].min(initial=2**62) for time in times), default=0)


def from_hour_ends(trend: Trend, history: float, name: str, notes: Notes) -> Trend:
    """With each hourly mean stamped at the start of its hour."""
    means = (trend.time < history + HOUR) & (trend.time % HOUR == 0)
    means &= trend.time < history_start([trend.time])
    means[1:] &= np.diff(trend.time) != 0  # the history can begin at the last mean's own stamp
    hours = trend.time[means]
    if len(hours) < FEWEST_HOURS or np.mean(np.abs(np.diff(hours)) == HOUR) < 0.9:
        return trend
    message = (
        "Home Assistant's older readings are hourly means, stamped at the hour's end, and were "
        'moved to its start: {}. If they are not, set the point\'s stamps = "start".'
    )
    notes.count("hourly-means", message, name, len(hours))
    return replace(trend, time=trend.time - HOUR * means, means_until=int(hours.max()))


def at_instants(trend: Trend, start: int, step: int) -> Trend:
    """A state's hourly means as its values on the grid. Each stands for the middle of its hour."""
    if trend.means_until is None:
        return trend
    means = trend.time < trend.means_until
    middles, first = trend.time[means] + HOUR // 2, trend.time[0]
    time = np.arange(first + (start - first) % step, trend.means_until, step)
    covered = np.isin(time - time % HOUR, trend.time[means])
    values = np.where(covered, np.interp(time, middles, trend.values[means]), np.nan)
    return replace(
        trend, time=np.r_[time, trend.time[~means]], values=np.r_[values, trend.values[~means]]
    )
