"""Signals from a weather file, on the log's clock and in its units."""

from collections.abc import Mapping, Sequence

import numpy as np

from forerun.core.errors import InputError
from forerun.logs.formats.epw import FIELDS, Weather
from forerun.logs.notes import Notes, moment
from forerun.logs.points.units import convert, quantity
from forerun.logs.time.clock import ADD_ZONE, HOUR

FARTHEST_NOON = 3.5  # hours between the sun's noon and the clock's, anywhere that people live


def on_its_clock(
    weather: Weather, standard: np.ndarray, lead: int | None, same_site: bool
) -> np.ndarray:
    """A log's standard times, whose `lead` on UTC may be unknown, as times in a weather file.

    Another town's weather keeps its time of day, unless its sun shows that the file is in UTC.
    """
    shift = 0 if lead is None else weather.lead - lead

    def off_noon(seconds: int) -> float:
        return 0 if weather.noon is None else abs((weather.noon - seconds / HOUR) % 24 - 12)

    if not same_site and off_noon(0) <= off_noon(shift):
        shift = 0
    if off_noon(shift) > FARTHEST_NOON:
        fix = "Correct the zone in its LOCATION line, or [log] timezone."
        raise InputError(
            f"{weather.path}: its zone is UTC{weather.lead / HOUR:+g}, and its sun would peak "
            f"{off_noon(shift):.0f} hours from the log's noon. {ADD_ZONE if lead is None else fix}"
        )
    return standard + shift


def note_fit(weather: Weather, starts: np.ndarray, zone: str | None, notes: Notes) -> None:
    """Say where the file may not be the weather that the log saw."""
    span = weather.span
    if span is None or starts[0] < span[0] - HOUR or starts[-1] > span[1] + HOUR:
        period = " to ".join(moment(each)[:10] for each in (span[0], span[1] - 1)) if span else ""
        message = (
            f"The weather file is of {period or 'a typical year'}, so not all of it is the weather "
            "that this log saw. Unless the log is a simulation under that file, use measured "
            "weather."
        )
        notes.say("weather-year", message, "warning")
    if zone is None:
        message = (
            "Weather files keep standard time. If the log has daylight saving, set [log] timezone."
        )
        notes.say("weather-clock", message)


def weather_columns(
    weather: Weather,
    fields: Mapping[str, str],
    starts: np.ndarray,
    step: float,
    unit_of: Mapping[str, str],
    states: Sequence[str],
) -> dict[str, np.ndarray]:
    """Each name's field, in the name's own unit. A temperature with none takes the states'."""
    indoors = [unit_of[name] for name in states if quantity(unit_of.get(name)) == "temperature"]
    columns = {}
    for name, field in fields.items():
        values, unit = weather.on_steps(field, starts, step), FIELDS[field].unit
        if np.isnan(weather.fields[field]).all():
            raise InputError(
                f"{weather.path}: {field}, which {name} needs, is marked as missing throughout. "
                "Give a weather file that has it."
            )
        wanted = unit_of.get(name) or (indoors[0] if indoors and unit == "°C" else unit)
        if quantity(wanted) != quantity(unit):
            raise InputError(
                f"{weather.path}: {field} is in {unit}, but {name} is in {wanted}. "
                "Correct the point's `epw` or `unit`."
            )
        columns[name] = convert(values, unit, wanted) if quantity(unit) else values
    return columns
