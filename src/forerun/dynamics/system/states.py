"""What each state measures, and on which scale the building's temperatures are."""

import numpy as np

from forerun.core.signals import Quantity
from forerun.dynamics.system.evidence import changes, correlation, means_by
from forerun.logs.log import Log
from forerun.logs.points.units import convert
from forerun.logs.points.vocabulary import suggests

SCALES = ("°C", "°F", "K")
ROOM = (8.0, 35.0)  # °C: a room's usual temperature lies within these
CO2 = (330.0, 5000.0)  # ppm
WANDER = 1.5  # K: from day to day, a room's mean seldom has a wider spread, and humidity does


def temperature_scale(log: Log) -> str:
    """The states' unit, or the scale on which they look most like rooms."""
    signals = log.signals
    names = [n for n in signals.states if signals.quantities.get(n) == "temperature"] or [
        name for name in signals.states if name not in signals.quantities
    ]
    if units := [unit for name in names if (unit := signals.units.get(name)) in SCALES]:
        return min(units, key=SCALES.index)

    def oddness(name: str, scale: str) -> float:
        values = convert(log.column(name), scale, "°C")
        return float(np.abs(values - 21).mean() + 2 * values.std() + suggests(name, "moisture"))

    return min(SCALES, key=lambda scale: min((oddness(name, scale) for name in names), default=0))


def state_quantities(log: Log, scale: str) -> dict[str, Quantity]:
    signals = log.signals
    rooms = [
        name
        for name in signals.states
        if signals.quantities.get(name, "temperature") == "temperature"
        and ROOM[0] < np.median(convert(log.column(name), scale, "°C")) < ROOM[1]
    ]
    steadiest = min(rooms, key=lambda name: _wander(log, log.column(name)), default=None)
    return {
        name: signals.quantities.get(name) or _quantity(log, name, scale, steadiest)
        for name in signals.states
    }


def is_co2(values: np.ndarray) -> bool:
    """In ppm, it never falls far below the outdoor air's."""
    low, middle = np.quantile(values, [0.02, 0.5])
    return bool(250 < low < 900 and CO2[0] < middle < CO2[1])


def _wander(log: Log, values: np.ndarray) -> float:
    return float(means_by(log.day, values).std())


def _quantity(log: Log, name: str, scale: str, room: str | None) -> Quantity:
    values, unit = log.column(name), log.signals.units.get(name)
    celsius = convert(values, scale, "°C")
    low, middle, high = np.quantile(celsius, [0.01, 0.5, 0.99])
    if unit in ("°C", "K") or name == room:  # °F may be only the reader's guess from its level
        return "temperature"
    if is_co2(values) and not (scale == "K" and high < 100 and low > 70):
        return "co2"
    # Warming the air dries it, so relative humidity moves against a room's temperature.
    along = correlation(changes(log, values), changes(log, log.column(room))) if room else 0.0
    like_a_room = ROOM[0] < middle < ROOM[1] and _wander(log, celsius) < WANDER
    swings = room is not None and values.std() > 1.5 * log.column(room).std()
    if values.min() >= 0 and values.max() <= 101:
        if values.max() <= 1:
            return "humidity" if along < -0.15 or suggests(name, "moisture") else "other"
        # A pipe or a tank is as far above a room as humidity is, but warms with it.
        unlike = along < -0.15 or (along < 0.15 and middle > ROOM[1])
        if swings and unlike and not suggests(name, "temperature"):
            return "humidity"
        if suggests(name, "moisture") and (along < 0 or (along < 0.5 and not like_a_room)):
            return "humidity"
    if unit not in (None, "°F") or not -45 < low <= high < 130:
        return "other"
    if like_a_room or along > 0.25:
        return "temperature"
    return "other" if suggests(name, "other quantity") else "temperature"
