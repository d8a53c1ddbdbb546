"""The weather that a testbed runs under, step by step as EnergyPlus applies it."""

from pathlib import Path

import numpy as np

from forerun.core.errors import InputError, suggest
from forerun.logs.formats.epw import read_epw
from forerun.testbeds.energyplus.engine import wheel_data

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


def weather_columns(file: Path, starts: np.ndarray, step: int) -> dict[str, np.ndarray]:
    """Through each step, EnergyPlus applies the weather of the step's end."""
    weather, columns = read_epw(file), {}
    around_ends = starts.astype(np.int64) + step / 2
    for name, (field, decimals) in _FIELDS.items():
        values = weather.on_steps(field, around_ends, step)
        known = np.isfinite(values)
        if 1 - known.mean() > MOST_MISSING:
            raise InputError(
                f"{file}: {field} is missing from {starts[known.argmin()].item():%d %B} on. "
                f"The run needs weather from {starts[0].item():%d %B} to {starts[-1].item():%d %B}."
            )
        columns[name] = np.interp(around_ends, around_ends[known], values[known]).round(decimals)
    return columns
