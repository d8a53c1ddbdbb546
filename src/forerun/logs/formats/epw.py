"""EnergyPlus weather files, and their values on the steps of a log."""

import re
from calendar import isleap, timegm
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from forerun.core.errors import InputError
from forerun.logs.notes import moment

MAX_BYTES = 50 * 10**6
HOUR = 3600
DAY = 24 * HOUR
LEAP_YEAR = np.datetime64("2000-01")


class Field(NamedTuple):
    """From the EPW data dictionary. Its code for a missing value lies beyond each range."""

    column: int
    unit: str
    lowest: float
    highest: float


FIELDS = {
    "dry_bulb": Field(6, "°C", -70, 70),
    "dew_point": Field(7, "°C", -70, 70),
    "relative_humidity": Field(8, "%", 0, 110),
    "pressure": Field(9, "Pa", 31_000, 120_000),
    "infrared": Field(12, "W/m2", 0, 9998),
    "global_horizontal": Field(13, "W/m2", 0, 9998),
    "direct_normal": Field(14, "W/m2", 0, 9998),
    "diffuse_horizontal": Field(15, "W/m2", 0, 9998),
    "wind_direction": Field(20, "°", 0, 360),
    "wind_speed": Field(21, "m/s", 0, 40),
    "sky_cover": Field(22, "tenths", 0, 10),
}


@dataclass(frozen=True)
class Weather:
    """Times are seconds since 1970 on the file's clock, which has no daylight saving."""

    path: Path
    lead: int  # of that clock on UTC
    interval: int  # seconds from one record to the next
    starts: np.ndarray  # of the interval that each record ends
    fields: Mapping[str, np.ndarray]

    @cached_property
    def span(self) -> tuple[int, int] | None:
        """When it was measured. None for a typical year, whose months are of different years."""
        apart = np.diff(self.starts)
        measured = ((apart > 0) & (apart < 200 * DAY)).all()
        return (int(self.starts[0]), int(self.starts[-1]) + self.interval) if measured else None

    @cached_property
    def noon(self) -> float | None:
        """The hour on which the sun centres, if the file has any."""
        sun = np.nansum([self.fields[x] for x in ("global_horizontal", "direct_normal")], axis=0)
        turn = np.sum(sun * np.exp(2j * np.pi * ((self.starts + self.interval / 2) % DAY) / DAY))
        return (
            float(np.angle(turn) / (2 * np.pi) * 24 % 24) if abs(turn) > 0.2 * sun.sum() else None
        )

    def on_steps(self, field: str, starts: np.ndarray, step: float) -> np.ndarray:
        """The mean over each step that starts at these times."""
        parts = int(np.ceil(step / min(self.interval, 900)))
        middles = (np.arange(parts) + 0.5) * step / parts
        return np.mean([self._at(field, starts + middle) for middle in middles], axis=0)

    def _at(self, field: str, seconds: np.ndarray) -> np.ndarray:
        # Radiation is the mean over the interval before its stamp. The rest is read at the stamp.
        place = seconds / self.interval + (0.5 if FIELDS[field].unit == "W/m2" else 0)
        before = np.floor(place).astype(np.int64)
        values = np.append(self.fields[field], np.nan)
        low, high = (values[self._record((before + i) * self.interval)] for i in (-1, 0))
        low, high = np.where(np.isnan(low), high, low), np.where(np.isnan(high), low, high)
        if field == "wind_direction":
            return (low + (place - before) * ((high - low + 180) % 360 - 180)) % 360
        return low + (place - before) * (high - low)

    def _record(self, starts: np.ndarray) -> np.ndarray:
        """The record of that very time, or else of that time of year, or -1."""
        seasonal = self._by_time_of_year[_time_of_year(starts) // self.interval]
        if self.span is None:
            return seasonal
        own = np.searchsorted(self.starts, starts).clip(max=len(self.starts) - 1)
        return np.where(self.starts[own] == starts, own, seasonal)

    @cached_property
    def _by_time_of_year(self) -> np.ndarray:
        records = np.full((366, DAY // self.interval), -1)
        records.flat[_time_of_year(self.starts) // self.interval] = np.arange(len(self.starts))
        if (records[59] < 0).all():  # 29 February repeats the 28th
            records[59] = records[58]
        return records.ravel()


def _time_of_year(seconds: np.ndarray) -> np.ndarray:
    """Seconds from 1 January to the same month, day and time in a leap year."""
    time = seconds.astype("datetime64[s]")
    month = time.astype("datetime64[M]")
    start = LEAP_YEAR + month.astype(np.int64) % 12
    return (start + (time - month) - LEAP_YEAR).astype(np.int64)


def read_epw(path: Path) -> Weather:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path}: a weather file may have 50 MB. Give a shorter period.")
        lines = path.read_text(encoding="utf-8-sig", errors="replace").splitlines()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Check the weather file's path.") from None
    if not lines or not lines[0].upper().startswith("LOCATION,"):
        raise InputError(f"{path}: an EPW file starts with `LOCATION,`. Download it again.")
    header = next((i for i, x in enumerate(lines[:30]) if x.upper().startswith("DATA PERIODS")), 7)
    hours, table = [], []
    for number, line in enumerate(lines[header + 1 :], start=header + 2):
        row = line.split(",")
        try:
            if any(row):
                hours.append(_hour(*map(int, row[:4])))
                table.append([float(row[x.column].strip() or "nan") for x in FIELDS.values()])
        except (ValueError, IndexError, TypeError, OverflowError):
            raise InputError(
                f"{path}: line {number} is not a weather record. Restore it."
            ) from None
    if not table:
        raise InputError(f"{path}: there are no hours of weather in it. Download it again.")
    interval, starts = _intervals(np.array(hours), lines[header], path)
    fields = {
        name: np.where((field.lowest <= values) & (values <= field.highest), values, np.nan)
        for values, (name, field) in zip(np.array(table).T, FIELDS.items(), strict=True)
    }
    weather = Weather(path, _lead(lines[0], path), interval, starts, fields)
    if weather.span is None and len(np.unique(_time_of_year(starts))) < len(starts):
        raise InputError(f"{path}: its dates repeat, out of order. Give a single year.")
    return weather


def _hour(year: int, month: int, day: int, hour: int) -> int:
    """The start of a record's hour. Hour 1 runs from midnight."""
    year = year if year >= 100 else year + (2000 if year < 50 else 1900)
    if (month, day) == (2, 29) and not isleap(year):  # a typical year that observes leap days
        year = 2000
    return timegm(datetime(year, month, day, hour - 1).timetuple())


def _lead(location: str, path: Path) -> int:
    """The zone is counted from the end, since a town's name can hold a comma."""
    zone = location.rstrip(", ").rsplit(",", 2)[-2:][0].strip()
    if not re.fullmatch(r"[-+]?\d+(\.\d*)?", zone) or not -12 <= float(zone) <= 14:
        raise InputError(
            f"{path}: LOCATION must end with the time zone, in hours from UTC, and the elevation. "
            f"Correct {zone!r}."
        )
    return round(float(zone) * HOUR)


def _intervals(hours: np.ndarray, periods: str, path: Path) -> tuple[int, np.ndarray]:
    """The records' length and starts. Their order places them, as writers differ on the minute."""
    stated = re.match(r"DATA PERIODS,[^,]*, *(\d+)", periods, re.IGNORECASE)
    each = int(stated[1]) if stated else 1
    firsts = np.flatnonzero(np.diff(hours, prepend=hours[0] - 1))
    counts = np.diff(firsts, append=len(hours))
    odd = counts != each
    odd[[0, -1]] = counts[[0, -1]] > each  # a file can start or end within an hour
    if each == 0 or 60 % each or odd.any():
        raise InputError(
            f"{path}: DATA PERIODS gives {each} record(s) an hour, but the hour from "
            f"{moment(hours[firsts[odd.argmax()]])} has {counts[odd.argmax()]}. Correct one."
        )
    order = np.arange(len(hours)) - np.repeat(firsts, counts)
    order[: counts[0]] += each - counts[0]
    return HOUR // each, hours + order * (HOUR // each)
