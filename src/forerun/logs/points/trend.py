"""One point's readings, joined from its files and put in time order."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from forerun.core.errors import InputError
from forerun.logs.notes import Notes, moment
from forerun.logs.points import units
from forerun.logs.time.rate import steady_period


@dataclass(frozen=True)
class Trend:
    time: np.ndarray  # whole seconds along the log's time line
    values: np.ndarray  # NaN where the point was marked as missing
    unit: str | None = None
    period: int | None = None  # None for a point that is logged when it changes
    ends: bool = False  # a stamp marks the end of its interval
    on_change: bool = False  # the export's format says so
    means_until: int | None = None  # before this time, each reading is the mean of the next hour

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
    means_until = max((part.means_until for part in parts if part.means_until), default=None)
    return replace(
        parts[0], time=time, values=np.concatenate(values), unit=unit, means_until=means_until
    )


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
    known = trend.known()
    return None if trend.on_change else steady_period(known.time, known.values)
