"""EnergyPlus weather files, and their values on the steps of a log."""

import csv
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from forerun.core.errors import InputError
from forerun.logs.points.units import convert, quantity

MAX_BYTES = 50 * 10**6
HOUR = 3600
HOURS = 366 * 24
# Column, unit, and the code for "missing", from the EPW data dictionary.
FIELDS = {
    "dry_bulb": (6, "°C", 99.9),
    "dew_point": (7, "°C", 99.9),
    "relative_humidity": (8, "%", 999),
    "pressure": (9, "Pa", 999_999),
    "infrared": (12, "W/m2", 9999),
    "global_horizontal": (13, "W/m2", 9999),
    "direct_normal": (14, "W/m2", 9999),
    "diffuse_horizontal": (15, "W/m2", 9999),
    "wind_direction": (20, "°", 999),
    "wind_speed": (21, "m/s", 999),
    "sky_cover": (22, "tenths", 99),
}


@dataclass(frozen=True)
class Weather:
    """Hour i ends i + 1 hours into a leap year, in local standard time."""

    path: Path
    year: int | None  # None for a typical year, whose months come from different years
    fields: Mapping[str, np.ndarray]

    def on_steps(self, field: str, standard: np.ndarray, step: float) -> np.ndarray:
        """The mean over each step that starts at these seconds on the standard-time clock."""
        parts = int(np.ceil(step / 900))
        middles = (np.arange(parts) + 0.5) * step / parts
        return np.mean([self._at(field, standard + middle) for middle in middles], axis=0)

    def _at(self, field: str, seconds: np.ndarray) -> np.ndarray:
        # Radiation is the mean over the hour before its stamp. The rest is read at the stamp.
        hours = seconds / HOUR + (0.5 if FIELDS[field][1] == "W/m2" else 0)
        before = np.floor(hours).astype(np.int64)
        low, high = (self.fields[field][_hour_of_year(before + i)] for i in (-1, 0))
        low, high = np.where(np.isnan(low), high, low), np.where(np.isnan(high), low, high)
        if field == "wind_direction":
            return (low + (hours - before) * ((high - low + 180) % 360 - 180)) % 360
        return low + (hours - before) * (high - low)


def _hour_of_year(hours: np.ndarray) -> np.ndarray:
    """For hours since 1970, the same month, day and hour in a leap year."""
    time = hours.astype("datetime64[h]")
    month = time.astype("datetime64[M]")
    start = np.datetime64("2000-01") + month.astype(np.int64) % 12
    return (start + (time - month) - np.datetime64("2000-01-01T00")).astype(np.int64)


def read_epw(path: Path) -> Weather:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path}: a weather file may have 50 MB. Give one year of hours.")
        lines = path.read_text(encoding="utf-8-sig", errors="replace").splitlines()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Check the weather file's path.") from None
    if not lines or not lines[0].upper().startswith("LOCATION,"):
        raise InputError(f"{path}: an EPW file starts with `LOCATION,`. Download it again.")
    columns = [0, 1, 2, 3, *(column for column, _, _ in FIELDS.values())]
    table = []
    for number, row in enumerate(csv.reader(lines[8:], quoting=csv.QUOTE_NONE), start=9):
        try:
            if any(row):
                table.append([float(row[column] or "nan") for column in columns])
                hour = np.datetime64(f"2000-{int(row[1]):02}-{int(row[2]):02}T{int(row[3]) - 1:02}")
                table[-1][1] = (hour - np.datetime64("2000-01-01T00")).astype(float)
        except (ValueError, IndexError):
            raise InputError(
                f"{path}: line {number} is not an hour of weather. Restore it."
            ) from None
    if not table:
        raise InputError(f"{path}: there are no hours of weather in it. Download it again.")
    rows = np.array(table)
    hours = rows[:, 1].astype(int)
    if (np.diff(np.flatnonzero(np.diff(hours, prepend=-1))).size + 1) > len(np.unique(hours)):
        raise InputError(f"{path}: it holds more than a year of weather. Give a single year.")
    fields = {}
    for values, (name, (_, _, missing)) in zip(rows[:, 4:].T, FIELDS.items(), strict=True):
        known = values < missing
        counts = np.bincount(hours[known], minlength=HOURS)
        field = np.bincount(hours[known], values[known], HOURS) / np.where(counts, counts, np.nan)
        leap_day = slice(59 * 24, 60 * 24)
        if not counts[leap_day].any():  # 29 February repeats the 28th
            field[leap_day] = field[58 * 24 : 59 * 24]
        fields[name] = field
    years = np.unique(rows[:, 0])
    return Weather(path, int(years[0]) if len(years) == 1 else None, fields)


def weather_columns(
    weather: Weather,
    fields: Mapping[str, str],
    standard: np.ndarray,
    step: float,
    unit_of: Mapping[str, str],
    states: Sequence[str],
) -> dict[str, np.ndarray]:
    """Each name's field, in the name's own unit. A temperature with none takes the states'."""
    indoors = [unit_of[name] for name in states if quantity(unit_of.get(name)) == "temperature"]
    columns = {}
    for name, field in fields.items():
        values, unit = weather.on_steps(field, standard, step), FIELDS[field][1]
        wanted = unit_of.get(name) or (indoors[0] if indoors and unit == "°C" else unit)
        if quantity(wanted) != quantity(unit):
            raise InputError(
                f"{weather.path}: {field} is in {unit}, but {name} is in {wanted}. "
                "Correct the point's `epw` or `unit`."
            )
        columns[name] = convert(values, unit, wanted) if quantity(unit) else values
    return columns
