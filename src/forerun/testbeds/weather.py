"""The weather that a testbed runs under, step by step as EnergyPlus applies it."""

from collections.abc import Collection
from datetime import date
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from forerun.core.errors import InputError, suggest
from forerun.logs.formats.epw import Weather, read_epw
from forerun.testbeds.energyplus.engine import wheel_data
from forerun.testbeds.energyplus.model import STEP

CITIES = (
    *("boulder", "chicago", "colorado-springs", "denver", "fresno", "golden", "illinois"),
    *("las-vegas", "miami", "newark", "oklahoma-city", "orlando", "phoenix", "san-francisco"),
    *("sterling", "tampa"),
)
# Each signal's field in the file, and its decimals in a log.
_FIELDS = {
    "outdoor_temp": ("dry_bulb", 2),
    "diffuse_solar": ("diffuse_horizontal", 0),
    "direct_solar": ("direct_normal", 0),
    "wind": ("wind_speed", 2),
    "outdoor_rh": ("relative_humidity", 0),
}
MOST_MISSING = 0.05
SOLAR = ("diffuse_solar", "direct_solar")


def weather_file(name: str) -> Path:
    """An EPW file's path, or one of the CITIES whose weather comes with EnergyPlus."""
    if name.lower() in CITIES:
        start = name.lower().replace("-", ".").replace("illinois", "university")
        files = (wheel_data() / "weather").glob("*.epw")
        return next(file for file in files if file.name.lower().split("_")[2].startswith(start))
    if not Path(name).is_file():
        raise InputError(f"weather: {name!r} is neither a file nor a city. {suggest(name, CITIES)}")
    return Path(name)


class Design(NamedTuple):
    """The weather for which plant is sized, in °C and Pa."""

    coldest: float
    hottest: float
    dew_point: float  # on the hottest hours
    pressure: float


def design_conditions(file: Path) -> Design:
    """As ASHRAE's: the temperatures that 0.4% of the year's hours pass, at either end."""
    fields = _read(file).fields
    coldest, hottest = np.nanquantile(fields["dry_bulb"], [0.004, 0.996])
    dew_point = np.nanmean(fields["dew_point"][fields["dry_bulb"] >= hottest - 1])
    figures = coldest, hottest, dew_point, np.nanmean(fields["pressure"])
    return Design(*(round(float(figure), 1) for figure in figures))


def mean_temperature(file: Path, first: date, days: int) -> float:
    hours = np.datetime64(first, "s") + np.arange(24 * days) * np.timedelta64(1, "h")
    return float(weather_columns(file, hours, 3600, ["outdoor_temp"])["outdoor_temp"].mean())


def weather_columns(
    file: Path, starts: np.ndarray, step: int, names: Collection[str]
) -> dict[str, np.ndarray]:
    """Through each of its own steps, EnergyPlus applies the weather of that step's end."""
    weather, columns = _read(file), {}
    around_ends = starts.astype(np.int64) + STEP / 2
    for name in filter(names.__contains__, _FIELDS):
        field, decimals = _FIELDS[name]
        values = weather.on_steps(field, around_ends, step)
        known = np.isfinite(values)
        if 1 - known.mean() > MOST_MISSING:
            raise InputError(
                f"{file}: {field} is missing from {starts[known.argmin()].item():%d %B} on. "
                f"The run needs weather from {starts[0].item():%d %B} to {starts[-1].item():%d %B}."
            )
        columns[name] = np.interp(around_ends, around_ends[known], values[known]).round(decimals)
    return columns


def _read(file: Path) -> Weather:
    return _read_version(file, file.stat().st_mtime_ns)


@lru_cache(maxsize=4)
def _read_version(file: Path, modified: int) -> Weather:
    return read_epw(file)
