"""Which rows a log has: its span, and the gaps within it."""

from collections.abc import Mapping
from datetime import datetime

import numpy as np

from forerun.core.errors import InputError
from forerun.logs.log import DAY
from forerun.logs.notes import Notes, Severity, length, listed, moment
from forerun.logs.points.trend import Trend
from forerun.logs.settings import LogSettings
from forerun.logs.time.clock import HOUR, Clock
from forerun.logs.time.grid import Grid, spanning

NEVER = 2**62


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
            f"{lost.sum():,} of {asked.sum():,} steps lack a signal, in {len(edges):,} gap(s) that "
            f"split the log. The longest is {steps.max() * step / HOUR:.3g} h from "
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
