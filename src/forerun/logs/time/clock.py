"""One time line for all of a log's files, and the building's local clock along it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
import polars as pl

from forerun.core.errors import InputError
from forerun.logs.log import DAY
from forerun.logs.notes import Notes
from forerun.logs.settings import LogSettings
from forerun.logs.time.stamps import Stamps

HOUR = 3600
ADD_ZONE = 'Under [log], add the building\'s zone, such as timezone = "America/Chicago".'


@dataclass(frozen=True)
class Clock:
    """The study's zone or else, from each of `changes` on, the offset that the stamps gave."""

    zone: str | None
    changes: np.ndarray
    offsets: np.ndarray

    @classmethod
    def of(
        cls,
        stamps: Sequence[Stamps],
        settings: LogSettings,
        needed: bool,
        source: str,
        notes: Notes,
    ) -> Self:
        """`needed` says that the study depends on the local time of day."""
        steady = cls(settings.timezone, np.zeros(1), np.zeros(1))
        if settings.timezone:
            return steady
        universal = any(each.universal for each in stamps)
        plain = any(each.offset is None or np.isnan(each.offset).any() for each in stamps)
        local = [(s.clock, s.offset) for s in stamps if s.offset is not None and not s.universal]
        clock, offset = np.concatenate([np.zeros((2, 0)), *map(np.array, local)], axis=1)
        clock, offset = clock[np.isfinite(offset)], offset[np.isfinite(offset)]
        if not offset.any():
            if (universal or len(offset)) and plain:
                raise InputError(
                    f"{source}: some stamps are in UTC and some have no zone. {ADD_ZONE}"
                )
            if universal and needed:
                raise InputError(
                    f"{source}: the stamps are in UTC, but the study needs the "
                    f"local time. {ADD_ZONE}"
                )
            if universal or len(offset):
                message = (
                    f"The stamps are in UTC, so `hour`, `weekday` and days are too. {ADD_ZONE}"
                )
                notes.say("utc-clock", message, "warning" if needed else "note")
            return steady
        order = np.argsort(clock - offset, kind="stable")
        instants, offset = (clock - offset)[order], offset[order]
        turns = np.flatnonzero(np.diff(offset, prepend=np.inf))
        if np.ptp(offset) > HOUR or (np.diff(instants[turns[1:]]) < 20 * DAY).any():
            raise InputError(f"{source}: the stamps are in more than one time zone. {ADD_ZONE}")
        if plain:
            message = (
                "Stamps with no time zone were taken to share the zone of those that have one."
            )
            notes.say("zone-guessed", f"{message} To confirm it, set [log] timezone.")
        return cls(None, instants[turns], offset[turns])

    def local(self, instants: np.ndarray) -> np.ndarray:
        """Seconds on the local clock."""
        if self.zone:
            times = _datetimes(instants).dt.replace_time_zone("UTC").dt.convert_time_zone(self.zone)
            return times.dt.replace_time_zone(None).dt.epoch("s").to_numpy()
        return instants + self._offset(self.changes, instants).astype(np.int64)

    def standard_lead(self, instant: int) -> int | None:
        """The local clock's lead on UTC without daylight saving, if the log or study gives it."""
        if self.zone is None:
            return int(self.offsets.min()) if self.offsets.any() else None
        # Not the zone's base offset: Ireland's is that of summer, with a negative saving in winter.
        year = self.local(instant + np.arange(12) * 30 * DAY) - np.arange(12) * 30 * DAY
        return int(year.min() - instant)

    def instants(
        self, stamps: Stamps, logged_zone: str | None, place: str, notes: Notes
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each stamp on the time line, and which of them could be either of two hours."""
        clock = stamps.clock
        if stamps.offset is None and not (logged_zone or self.zone or self.offsets.any()):
            return clock, self._noted(_repeated_hour(clock), place, notes)
        instants = clock - (np.nan if stamps.offset is None else stamps.offset)
        plain, doubtful = np.isnan(instants), np.zeros(len(clock), bool)
        if plain.any() and (zone := logged_zone or self.zone):
            instants[plain], doubtful[plain] = _in_zone(clock[plain], zone)
            message = (
                f"Rows stamped in the hour that {zone} skips in spring were dropped: {{}}. If the "
                'logger keeps standard time, say so, as in [log] logged_timezone = "Etc/GMT+5".'
            )
            notes.count("skipped-hour", message, place, np.isnan(instants).sum(), "warning")
        elif plain.any():
            instants[plain] = (clock - self._offset(self.changes + self.offsets, clock))[plain]
            doubtful[plain] = _repeated_hour(clock[plain])
        return instants, self._noted(doubtful, place, notes)

    def _noted(self, doubtful: np.ndarray, place: str, notes: Notes) -> np.ndarray:
        message = (
            "Rows in the hour that repeats in autumn could not be placed, and leave a gap: {}."
        )
        advice = "" if self.zone else " To keep them, set [log] timezone."
        notes.count("repeated-hour", message + advice, place, doubtful.sum())
        return doubtful

    def _offset(self, changes: np.ndarray, times: np.ndarray) -> np.ndarray:
        return self.offsets[np.searchsorted(changes[1:], times, side="right")]


def _datetimes(seconds: np.ndarray) -> pl.Series:
    return (pl.Series(seconds).cast(pl.Int64) * 1000).cast(pl.Datetime("ms"))


def _in_zone(clock: np.ndarray, zone: str) -> tuple[np.ndarray, np.ndarray]:
    """In the repeated hour, only the order of the rows tells the first pass from the second."""

    def placed(which: Literal["earliest", "latest"]) -> np.ndarray:
        times = _datetimes(clock).dt.replace_time_zone(zone, ambiguous=which, non_existent="null")
        return times.dt.epoch("s").cast(pl.Float64).to_numpy(writable=True)

    instants, late = placed("earliest"), placed("latest")
    twice = np.flatnonzero(late > instants)[:: _direction(clock)]
    doubtful = np.zeros(len(clock), bool)
    for day in np.unique(clock[twice] // DAY):
        rows = twice[clock[twice] // DAY == day]
        back = np.flatnonzero(np.diff(clock[rows]) <= 0)
        if len(back) == 1:
            second = rows[back[0] + 1 :]
            instants[second] = late[second]
        else:
            doubtful[rows] = True
    return instants, doubtful


def _repeated_hour(clock: np.ndarray) -> np.ndarray:
    """With no zone known: the hour in which the clock turns back, early on an autumn Sunday."""
    if (clock[1:] >= clock[:-1]).all():
        return np.zeros(len(clock), bool)
    ordered = clock[:: _direction(clock)]
    change = np.diff(ordered)
    again = ordered[1:][(change < 0) & (change >= -HOUR)].astype(np.int64)
    month = again.astype("datetime64[s]").astype("datetime64[M]").astype(np.int64) % 12 + 1
    night = (again // DAY % 7 == 3) & np.isin(again % DAY // HOUR, (1, 2, 3))
    return np.isin(clock // HOUR, again[night & np.isin(month, (4, 10, 11))] // HOUR)


def _direction(clock: np.ndarray) -> int:
    """-1 for an export that starts with its newest row."""
    return -1 if np.sign(np.diff(clock)).sum() < 0 else 1
