"""The step of a log, and the times at which its rows start."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from forerun.core.errors import InputError
from forerun.logs import limits
from forerun.logs.log import DAY
from forerun.logs.notes import Notes, length, moment
from forerun.logs.points.trend import Trend
from forerun.logs.time.clock import Clock

DEFAULT_STEP = 900
YEAR = 366 * DAY


@dataclass(frozen=True)
class Grid:
    start: int
    step: int
    count: int

    @cached_property
    def times(self) -> np.ndarray:
        return self.start + self.step * np.arange(self.count)


def choose_step(trends: Mapping[str, Trend], states: tuple[str, ...], notes: Notes) -> int:
    """The slowest steady rate among these points, so that none of them has to be filled in."""
    periods = {name: trend.period for name, trend in trends.items() if trend.period}
    longest = max([3600, *(periods[name] for name in states if name in periods)])
    rates = {period for period in periods.values() if period <= longest}
    step = max(rates, default=DEFAULT_STEP)
    if not rates and periods and not states:
        step = min(periods.values())
    if len(rates) != 1:
        why = "the slowest rate among the states, actions and meters" if rates else "a guess"
        notes.say(
            "step-guessed", f"The step is {length(step)}, {why}. To change it, set [log] step."
        )
    return step


def without_strays(trends: Mapping[str, Trend], notes: Notes) -> dict[str, Trend]:
    """Without the few readings that lie over a year from the rest, as a reset clock leaves."""
    kept = dict(trends)
    for name, trend in trends.items():
        era = np.cumsum(np.diff(trend.time, prepend=trend.time[:1]) > YEAR)
        if trend.period and len(era) and era[-1]:
            sizes = np.bincount(era)
            stray = ((sizes <= max(2, 0.02 * len(era))) & (sizes < sizes.max()))[era]
        elif len(era) and era[-1]:  # a setpoint may truly stand for years, but not for decades
            stray = np.abs(trend.time - np.median(trend.time)) > 10 * YEAR
        else:
            continue
        if stray.any():
            message = "Readings stamped years from the rest were dropped: {}."
            where = f"{name} ({moment(trend.time[stray][0])})"
            notes.count("stray-stamps", message, where, stray.sum(), "warning")
            kept[name] = trend.take(~stray)
    return kept


def origin(anchor: Trend, step: int, clock: Clock) -> int:
    """A time that a row starts at: a round one, unless the readings all fall between those."""
    lead = int(clock.local(anchor.time[-1:])[0] - anchor.time[-1])
    if anchor.period is None:
        return -lead
    base = math.gcd(anchor.period, step)
    sample = anchor.time[:: max(1, len(anchor.time) // 2000)] + lead
    turn = np.exp(2j * np.pi * (sample % base) / base).mean()
    rough = round(np.angle(turn) / (2 * np.pi) * base)
    phase = rough + int(np.median((sample - rough + base // 2) % base - base // 2))
    round_enough = abs(turn) < 0.7 or abs(phase) <= min(base / 5, 60)
    return -lead if round_enough else phase - lead


def snapped(trend: Trend, start: int, step: int, name: str, notes: Notes) -> Trend:
    """Without the jitter of a logger that stamps a little early or late."""
    lattice = math.gcd(trend.period or step, step)
    error = (trend.time - start + lattice // 2) % lattice - lattice // 2
    if not error.any():
        return trend
    apart = np.diff(trend.time)
    room = np.minimum(np.r_[np.inf, apart], np.r_[apart, np.inf]) / 2.5
    reach = np.minimum(lattice / 5 if trend.period else min(lattice / 5, 60), room)
    error = np.where(np.abs(error) <= reach, error, 0)
    notes.count(
        "jitter", "Stamps a little off the step were rounded to it: {}.", name, (error != 0).sum()
    )
    return replace(trend, time=trend.time - error)


def spanning(first: int, last: int, start: int, step: int, signals: int, place: str) -> Grid:
    """The rows from `first` to `last`, unless that is more than forerun takes."""
    first += (start - first) % step
    count = max(0, (last - first) // step + 1)
    span = f"the log runs from {moment(first)} to {moment(last)}"
    if last - first > limits.MAX_YEARS * YEAR:
        raise InputError(
            f"{place}: {span}, and the limit is {limits.MAX_YEARS} years. Set [log] start and end."
        )
    if count > limits.MAX_STEPS or count * signals > limits.MAX_VALUES:
        raise InputError(
            f"{place}: {span}, which is {count:,} steps of {length(step)} for "
            f"{signals} signals. The "
            f"limits are {limits.MAX_STEPS:,} steps and {limits.MAX_VALUES:,} values. Under [log], "
            'set a longer step, such as step = "15min", or start and end.'
        )
    return Grid(int(first), step, int(count))
