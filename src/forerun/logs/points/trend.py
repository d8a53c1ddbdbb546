"""One point's readings in time order, and the rate at which they were logged."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from forerun.core.errors import InputError
from forerun.logs.log import DAY
from forerun.logs.notes import Notes, moment
from forerun.logs.points import units

_MINUTES = (1, 2, 3, 4, 5, 6, 10, 12, 15, 20, 30, 60, 120, 180, 240, 360, 720, 1440)
ROUND_PERIODS = np.array([1, 2, 5, 10, 15, 20, 30, *(60 * each for each in _MINUTES)])


@dataclass(frozen=True)
class Trend:
    time: np.ndarray  # whole seconds along the log's time line
    values: np.ndarray  # NaN where the point was marked as missing
    unit: str | None = None
    period: int | None = None  # None for a point that is logged when it changes
    ends: bool = False  # a stamp marks the end of its interval
    on_change: bool = False  # the export's format says so

    def take(self, rows: np.ndarray) -> "Trend":
        return replace(self, time=self.time[rows], values=self.values[rows])

    def known(self) -> "Trend":
        """Without the readings that are marked as missing."""
        finite = np.isfinite(self.values)
        return self if finite.all() else self.take(finite)


def joined(parts: Sequence[Trend], name: str, place: str, notes: Notes) -> Trend:
    """One point's parts from several files, in the first one's unit."""
    unit = next((part.unit for part in parts if part.unit), None)
    if len(parts) == 1:
        return parts[0]
    values = []
    for part in parts:
        if part.unit and unit and part.unit != unit:
            if not units.quantity(unit) or units.quantity(unit) != units.quantity(part.unit):
                raise InputError(
                    f"{place}: {name} is in {unit} in one file and in {part.unit} in another. "
                    f'Under [points], choose one with {name} = {{ file = "NAME" }}.'
                )
            message = f"Cells in {part.unit} were converted to {unit}, like the rest: {{}}."
            notes.count("unit-converted", message, name, len(part.values))
            part = replace(part, values=units.convert(part.values, part.unit, unit))
        values.append(part.values)
    time = np.concatenate([part.time for part in parts])
    owner = np.repeat(np.arange(len(parts)), [len(part.time) for part in parts])
    turns = np.count_nonzero(np.diff(owner[np.unique(time, return_index=True)[1]]))
    if turns > max(2 * len(parts) + 24, len(time) / 4):
        raise InputError(
            f"{place}: several files have a {name} for the same period. Choose one with "
            "`file` under [points]."
        )
    return replace(parts[0], time=time, values=np.concatenate(values), unit=unit)


def tidy(trend: Trend, name: str, place: str, notes: Notes) -> Trend:
    """In order, with one reading at each time, and with its period where it has one."""
    apart = np.diff(trend.time)
    if (apart < 0).any():
        message = "Readings out of order were sorted: {}."
        notes.count("out-of-order", message, name, (apart < 0).sum())
        backwards = (apart < 0).sum() > (apart > 0).sum()
        trend = trend.take(np.arange(len(trend.time))[:: -1 if backwards else 1])
        trend = trend.take(np.argsort(trend.time, kind="stable"))
        apart = np.diff(trend.time)
    repeated = apart == 0
    if not repeated.any():
        return replace(trend, period=_period(trend))
    starts = np.flatnonzero(np.r_[True, ~repeated])
    low, high = np.fmin.reduceat(trend.values, starts), np.fmax.reduceat(trend.values, starts)
    clash = high - low > 1e-9 * np.abs(high)
    if np.diff(starts, append=len(trend.time))[clash].sum() > max(48, len(trend.time) / 3):
        raise InputError(
            f"{place}: {name} has different values at the same time, {clash.sum():,} times from "
            f"{moment(trend.time[starts][clash][0])}. If several points share the name, choose one "
            "with [log] point, or with `file` under [points]. Otherwise the stamps have lost their "
            "time of day, their seconds or AM and PM: export them again."
        )
    last = trend.values[np.r_[starts[1:], len(trend.time)] - 1]
    single = replace(trend, time=trend.time[starts], values=np.where(clash, last, high))
    period = _period(single)
    message = "Repeated readings were dropped: {}."
    notes.count("duplicates", message, name, repeated.sum() - clash.sum())
    if period is None:
        message = "Of several changes at one time, the last was kept: {}."
        notes.count("conflicting-readings", message, name, clash.sum())
        return single
    message = (
        "Times with two different readings were left as gaps: {}. If that is the hour that "
        "repeats in autumn, set [log] timezone."
    )
    notes.count("conflicting-readings", message, name, clash.sum(), "warning")
    return replace(single, values=np.where(clash, np.nan, high), period=period)


def _period(trend: Trend) -> int | None:
    """The time between readings, if they come at a steady rate."""
    known = trend.known()
    apart = np.diff(known.time)
    if trend.on_change or len(apart) == 0:
        return None
    if apart.min() == apart.max():
        return _rounded(apart[0], 0.02) if len(apart) > 1 or apart[0] <= 3600 else None
    usual = np.quantile(apart, 0.5, method="lower")
    late, punctual = apart > 1.5 * usual, np.mean(np.abs(apart - usual) <= 0.05 * usual)
    if slower := _slower_rate(apart, late):
        return slower
    # A record of changes never repeats a value, though it keeps coming back to the same few.
    changes = (np.diff(known.values) != 0).all() and punctual < 0.95
    if changes and len(np.unique(known.values)) <= max(2, len(apart) / 4):
        return None
    if usual > 3600:
        return _rounded(usual, 0.05) if usual <= DAY and punctual >= 0.8 else None
    if np.mean(~late & (apart > usual / 2)) >= 0.6:
        return _rounded(usual, 0.02 if punctual > 0.8 else 0.15)
    # Readings on a lattice, with many of them lost.
    shortest = _rounded(np.quantile(apart, 0.1, method="lower"), 0.02)
    lattice = np.mean(apart == shortest) > 0.25 and not (apart % shortest).any()
    return shortest if lattice and shortest >= 300 and len(apart) > 20 else None


def _slower_rate(apart: np.ndarray, late: np.ndarray) -> int | None:
    """A slower rate that the logger kept for a tenth of the time or more."""
    alike = late[1:] & (np.abs(np.diff(apart)) < 0.1 * apart[1:]) & (apart[1:] <= 3600)
    if alike.sum() < 12:
        return None
    steady = apart[1:][np.convolve(alike, np.ones(12), "same") == 12]
    return _rounded(np.median(steady), 0.15) if steady.sum() > apart[~late].sum() / 10 else None


def _rounded(seconds: float, tolerance: float) -> int:
    nearest = ROUND_PERIODS[np.abs(np.log(ROUND_PERIODS / seconds)).argmin()]
    return int(nearest if abs(nearest - seconds) <= tolerance * nearest else seconds)
