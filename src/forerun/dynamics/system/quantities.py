"""What each state and disturbance measures."""

import numpy as np

from forerun.dynamics.system.system import Weather
from forerun.logs.log import Log
from forerun.logs.points.vocabulary import suggests


def is_temperature(log: Log, name: str) -> bool:
    values = log.column(name)
    if suggests(name, "moisture") or suggests(name, "other quantity"):
        return False
    return bool(np.abs(values).max() < 130 or 220 < values.min() < values.max() < 340)


def weather_of(log: Log) -> Weather:
    names = [name for name in log.signals.disturbances if np.ptp(log.column(name)) > 0]
    sunny = tuple(name for name in names if _is_sunny(log, name))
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
    values = log.column(name)
    indoors = np.median(log.column(log.signals.states[0]))
    if len(np.unique(values)) < 8 or abs(np.median(values) - indoors) > 75:
        return 0.0
    rough = np.abs(np.diff(values))[log.usable[:-1]].mean() / values.std() / (log.step / 900)
    named = suggests(name, "outdoors")
    return (1 + named) / (1 + rough) * (is_temperature(log, name) and (named or rough < 0.1))
