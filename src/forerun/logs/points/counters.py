"""Running counts, such as a meter's kWh, and the rate at which they rise."""

from dataclasses import replace

import numpy as np

from forerun.logs.log import DAY
from forerun.logs.notes import Notes
from forerun.logs.points.trend import Trend


def is_counter(trend: Trend) -> bool:
    """Whether a point keeps rising, as a running count does and no power can."""
    change = np.diff(trend.known().values)
    return bool((change > 0).sum() >= max(24, 100 * (change < 0).sum()))


def counter_rate(trend: Trend, hold: float | None, name: str, notes: Notes) -> Trend:
    """The rise an hour, from each reading to the next."""
    known = trend.known()
    time, apart, used = known.time, np.diff(known.time), np.diff(known.values)
    # A counter that drops out reads 0 and then leaps back, so the next rise is false too.
    reset = (used < 0) | (np.r_[False, used[:-1] < 0] & (used >= -np.r_[0, used[:-1]]))
    notes.count("counter-reset", "Counters that fell back leave gaps: {}.", name, (used < 0).sum())
    rising = apart if trend.period or len(apart) < 3 else _rising(apart, used)
    lost = reset | (rising > (1.5 * trend.period if trend.period else hold or DAY))
    # A format that marks outages vouches for the silence after its last reading.
    last = 0 if trend.on_change and np.isfinite(trend.values[-1:]).all() else np.nan
    rate = np.r_[np.where(lost, np.nan, used * 3600 / rising), last][: len(time)]
    still = np.flatnonzero((rising < apart) & ~lost)
    time = np.insert(time, still + 1, time[still + 1] - rising[still])
    return replace(known, time=time, values=np.insert(rate, still, 0), ends=False)


def _rising(apart: np.ndarray, used: np.ndarray) -> np.ndarray:
    """For a count logged on change: how long it rose before each reading. It stood still until
    then, unless it rose by more than between two prompt readings, which means that some were lost.
    """
    poll = np.quantile(apart, 0.1, method="lower")
    prompt = apart <= 1.5 * poll
    one_tick = (used > 0) & (used <= 1.5 * np.quantile(used[prompt], 0.99))
    if prompt.mean() >= 0.5:  # it moves at every poll while the load is on
        return np.where(one_tick & ~prompt, poll, apart)
    following = np.r_[apart[1:], apart[-1]]  # slow pulses: only the next one shows the pace
    return np.where(one_tick & (apart > 4 * following), following, apart)
