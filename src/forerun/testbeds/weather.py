"""The weather that a testbed runs under, step by step as EnergyPlus applies it."""

from pathlib import Path

import numpy as np

from forerun.core.errors import InputError, suggest
from forerun.testbeds.energyplus.engine import wheel_data

CITIES = (
    *("boulder", "chicago", "colorado-springs", "denver", "fresno", "golden", "illinois"),
    *("las-vegas", "miami", "newark", "oklahoma-city", "orlando", "phoenix", "san-francisco"),
    *("sterling", "tampa"),
)
# A signal's column in the file, its decimals in a log, and how many hours before the end of its
# hour the value holds: sunshine is the hour's mean, the rest are readings at its end.
_FIELDS = {
    "outdoor_temp": (6, 2, 0.0),
    "diffuse_solar": (15, 0, 0.5),
    "direct_solar": (14, 0, 0.5),
    "wind": (21, 2, 0.0),
}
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


def weather_columns(file: Path, ends: np.ndarray) -> dict[str, np.ndarray]:
    """The weather of the steps that end at the times `ends`, in years with no leap day."""
    try:
        columns = (1, 2, *(column for column, _, _ in _FIELDS.values()))
        rows = np.loadtxt(
            file, delimiter=",", skiprows=8, usecols=columns, encoding="latin-1", ndmin=2
        )
    except ValueError as error:
        raise InputError(f"{file}: this is not an EPW weather file ({error})") from None
    rows = rows[(rows[:, 0] != 2) | (rows[:, 1] != 29)]
    if len(rows) != 8760:
        raise InputError(f"{file}: a testbed needs a year of hourly weather, not {len(rows)} rows.")
    hours = (ends - ends.astype("datetime64[Y]")) / np.timedelta64(1, "h")
    return {
        name: np.interp(hours, np.arange(1, 8761) - early, values, period=8760).round(decimals)
        for (name, (_, decimals, early)), values in zip(_FIELDS.items(), rows.T[2:], strict=True)
    }
