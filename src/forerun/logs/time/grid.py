"""The rows of a log: their step, their times, their span and the gaps within it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property

import numpy as np

from forerun.core.errors import InputError
from forerun.logs import limits
from forerun.logs.log import DAY
from forerun.logs.notes import Notes, Severity, length, listed, moment
from forerun.logs.points.trend import Trend
from forerun.logs.settings import LogSettings
from forerun.logs.time.clock import HOUR, Clock

DEFAULT_STEP = 900
YEAR = 366 * DAY
NEVER = 2**62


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
    for name, trend in trends.items():
        if trend.means_until and 2 * trend.means_until > trend.time[0] + trend.time[-1]:
            periods[name] = HOUR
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
        leaps = np.diff(trend.time) > YEAR
        if not leaps.any():
            continue
        era = np.cumsum(np.r_[False, leaps])
        if trend.period:
            sizes = np.bincount(era)
            stray = ((sizes <= max(2, 0.02 * len(era))) & (sizes < sizes.max()))[era]
        else:  # a setpoint may truly stand for years, but not for decades
            stray = np.abs(trend.time - np.median(trend.time)) > 10 * YEAR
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
    since = trend.time - start
    if np.array_equal(since // lattice * lattice, since):  # several times faster than %
        return trend
    error = (since + lattice // 2) % lattice - lattice // 2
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


def shared_grid(
    trends: Mapping[str, Trend],
    start: int,
    step: int,
    clock: Clock,
    settings: LogSettings,
    study: str,
    notes: Notes,
) -> Grid:
    """The rows of the period that every point covers."""
    known = {name: trend.known().time for name, trend in trends.items()}
    latest = max(trend.time[-1] for trend in trends.values())
    firsts = {name: time[0] for name, time in known.items()}

    def last_row(name: str) -> int:
        period, ends = trends[name].period, trends[name].ends
        if period is None:  # it has simply not changed since its last reading
            return latest
        return min(latest, known[name][-1] + (-step if ends else max(period - step, 0)))

    lasts = {name: last_row(name) for name in trends}
    late, early = max(firsts, key=firsts.__getitem__), min(lasts, key=lasts.__getitem__)
    first, last = firsts[late], lasts[early]

    def at(instant: int) -> str:
        return moment(clock.local(np.array([instant]))[0])

    if first >= last and late != early:
        raise InputError(
            f"{study}: {early} ends at {at(last)}, before {late} starts at "
            f"{at(first)}. Export both "
            "for the same period, or leave one out of [signals]."
        )
    steady = [name for name in trends if trends[name].period] or list(trends)
    before, after = first - min(firsts[x] for x in steady), max(lasts[x] for x in steady) - last
    chosen = _seconds(settings.start, first + DAY) - DAY, _seconds(settings.end, last - DAY) + DAY
    for lost, cause in (
        (before * (chosen[0] <= first), f"before {late} starts at {at(first)}"),
        (after * (chosen[1] >= last), f"after {early} ends at {at(last)}"),
    ):
        message = "Only the period that every signal covers is used. Steps left out: {}."
        if lost >= step:
            severity: Severity = "warning" if lost > (last - first) / 4 else "note"
            notes.name("partial-overlap", message, f"{lost // step:,} {cause}", severity)
    if chosen[0] > last or chosen[1] < first:
        raise InputError(
            f"{study}: [log] start and end leave nothing of a log from {at(first)} to {at(last)}."
        )
    return spanning(max(first, chosen[0]), min(last, chosen[1]), start, step, len(trends), study)


def complete_rows(
    columns: Mapping[str, np.ndarray],
    local: np.ndarray,
    step: int,
    settings: LogSettings,
    study: str,
    notes: Notes,
) -> np.ndarray:
    """The rows that the study asks for and in which every signal is known."""
    asked = (local >= _seconds(settings.start, -NEVER)) & (local <= _seconds(settings.end, NEVER))
    excluded = np.zeros(len(local), bool)
    for start, end in settings.exclude:
        excluded |= asked & (local >= _seconds(start, 0)) & (local < _seconds(end, 0))
    notes.count("excluded", "Steps left out: {}.", "[log] exclude", excluded.sum())
    asked &= ~excluded
    lacking = {name: np.isnan(values) & asked for name, values in columns.items()}
    keep = asked & ~np.logical_or.reduce(list(lacking.values()))
    counts = sorted(((int(rows.sum()), name) for name, rows in lacking.items()), reverse=True)
    causes = listed(f"{name} {count:,}" for count, name in counts if count)
    if len(counts) > 1 and counts[0][0] == counts[-1][0] > 0:
        causes = f"{counts[0][0]:,} in every signal"
    if not (keep[1:] & keep[:-1]).any():
        raise InputError(
            f"{study}: no two neighbouring steps of {length(step)} have every signal, out of "
            f"{asked.sum():,}. Steps missing: {causes or 'none'}. Export a longer period, set a "
            "longer [log] step or, for a point that is logged on change, set its `hold`."
        )
    if causes:
        lost = asked & ~keep
        edges = np.flatnonzero(np.diff(lost, prepend=False, append=False)).reshape(-1, 2)
        steps = edges[:, 1] - edges[:, 0]
        message = (
            f"{lost.sum():,} of {asked.sum():,} steps lack a signal, in {len(edges):,} "
            f"{'gaps that split' if len(edges) > 1 else 'gap that splits'} the log. "
            f"The longest is {steps.max() * step / HOUR:.3g} h from "
            f"{moment(local[edges[steps.argmax(), 0]])}. Steps missing: {causes}."
        )
        if not settings.timezone and any(map(_is_spring, local[edges[steps * step == HOUR, 0]])):
            message += (
                " One is the hour that clocks skip in spring: to close it, set [log] timezone."
            )
        notes.say("gaps", message, "warning" if lost.sum() > asked.sum() / 10 else "note")
    return keep


def _is_spring(start: int) -> bool:
    month = moment(start)[5:7]
    return (
        start // DAY % 7 == 3 and start % DAY // HOUR in (1, 2, 3) and month in ("03", "09", "10")
    )


def _seconds(time: datetime | None, otherwise: int) -> int:
    return otherwise if time is None else int(np.datetime64(time, "s").astype(np.int64))
