"""What each state and disturbance measures."""

import numpy as np

from forerun.dynamics.system.system import Weather
from forerun.logs.log import Log
from forerun.logs.points.vocabulary import suggests


def is_temperature(log: Log, name: str) -> bool:
    if stated := log.signals.quantities.get(name):
        return stated in ("temperature", "outdoor_temperature")
    values = log.column(name)
    if suggests(name, "moisture") or suggests(name, "other quantity"):
        return False
    return bool(np.abs(values).max() < 130 or 220 < values.min() < values.max() < 340)


def temperature_scale(log: Log, zones: tuple[str, ...]) -> str:
    """The zones' unit, or the one scale on which people could live in them."""
    if not zones:
        return "°C"
    middle, unit = np.median(log.column(zones[0])), log.signals.units.get(zones[0])
    return (
        unit
        if unit in ("°C", "°F", "K")
        else "K"
        if middle > 200
        else "°F"
        if middle > 45
        else "°C"
    )


def weather_of(log: Log) -> Weather:
    names = [name for name in log.signals.disturbances if np.ptp(log.column(name)) > 0]
    stated = log.signals.quantities
    sunny = tuple(
        name
        for name in names
        if stated.get(name) == "sun" or (name not in stated and _is_sunny(log, name))
    )
    scores = {name: _outdoor_score(log, name) for name in names if name not in sunny}
    outdoor = max(scores, key=scores.__getitem__) if any(scores.values()) else None
    others = {name: log.column(name).mean() for name in scores if name != outdoor}
    return Weather(outdoor, sunny, others)


def _is_sunny(log: Log, name: str) -> bool:
    """Many-valued, and at its floor for some hours of every day."""
    values, hour = log.column(name), log.column("hour").astype(int)
    lit = (values - np.quantile(values, 0.02)) / np.ptp(values)
    by_hour = np.bincount(hour, lit, 24) / np.maximum(np.bincount(hour, minlength=24), 1)
    return len(np.unique(values)) > 30 and int((by_hour < 0.01 * by_hour.max()).sum()) >= 4


def _outdoor_score(log: Log, name: str) -> float:
    """Outdoor air is smooth, many-valued and on the states' scale. A telling name counts most."""
    if stated := log.signals.quantities.get(name):
        return 10.0 * (stated == "outdoor_temperature")
    values = log.column(name)
    indoors = np.median(log.column(log.signals.states[0]))
    if len(np.unique(values)) < 8 or abs(np.median(values) - indoors) > 75:
        return 0.0
    rough = np.abs(np.diff(values))[log.usable[:-1]].mean() / values.std() / (log.step / 900)
    named = suggests(name, "outdoors")
    return (1 + named) / (1 + rough) * (is_temperature(log, name) and (named or rough < 0.1))
