"""What heats or cools a zone besides its plant: weather, people, and unlogged habits."""

import re
from dataclasses import dataclass

import numpy as np

from forerun.dynamics.fit.least_squares import Terms
from forerun.dynamics.zones.lags import bank, in_series, within
from forerun.logs.log import Log

_OUTDOOR = re.compile(r"out(?!let)|amb|ext(?!ract)|(^|_)oat?(_|$)|dry.?bulb|weather|^t_?[ao]$")
_MOISTURE = re.compile(r"hum|(^|_)rh(_|$)|dew|wet")
_OTHER_QUANTITY = re.compile(r"co2|voc|wind(?!ow)|sol|rad|sun|press|flow")


def is_temperature(log: Log, name: str) -> bool:
    values, name = log.column(name), name.lower()
    if _MOISTURE.search(name) or (_OTHER_QUANTITY.search(name) and "temp" not in name):
        return False
    return bool(np.abs(values).max() < 130 or 220 < values.min() < values.max() < 340)


@dataclass(frozen=True)
class Weather:
    """The part that each disturbance plays, told from its name and its shape."""

    outdoor: str | None
    sunny: tuple[str, ...]
    others: dict[str, float]  # each with its mean

    @classmethod
    def of(cls, log: Log) -> "Weather":
        names = [name for name in log.signals.disturbances if np.ptp(log.column(name)) > 0]
        sunny = tuple(name for name in names if _is_sunny(log, name))
        scores = {name: _outdoor_score(log, name) for name in names if name not in sunny}
        outdoor = max(scores, key=scores.__getitem__) if any(scores.values()) else None
        others = {name: log.column(name).mean() for name in scores if name != outdoor}
        return cls(outdoor, sunny, others)

    def without_outdoor(self) -> "Weather":
        """For a state that is no temperature, and so has no loss to outdoors."""
        return Weather(
            None, self.sunny, self.others | dict.fromkeys(filter(None, [self.outdoor]), 0)
        )

    def draughts(self, log: Log) -> np.ndarray:
        """What may open a zone to outdoors, such as wind or people, about its mean."""
        others = self.others if self.outdoor else {}
        return log.matrix(tuple(others)) - list(others.values())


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
    named = bool(_OUTDOOR.search(name.lower()))
    return (1 + named) / (1 + rough) * (is_temperature(log, name) and (named or rough < 0.1))


def harmonics(log: Log, count: int, first: int = 1) -> np.ndarray:
    """Sines and cosines of the time of day, from `first` to `count` cycles a day."""
    count = min(count, int(log.steps_per_day / 4))
    angle = np.outer(log.column("hour") * np.pi / 12, np.arange(first, count + 1))
    return np.column_stack([np.cos(angle), np.sin(angle)])


def add_gains(terms: Terms, log: Log, weather: Weather) -> None:
    """Logged gains through short lags, and unlogged ones as daily cycles."""
    slow, quick = (within(log.step, hours) for hours in (10, 4))
    turning = sorted({min(within(log.step, hours), quick - 1) for hours in (0.4, 2)})
    for name in weather.sunny:
        values = log.column(name)
        terms.add(("sun", name), bank(log, values) @ in_series(log.step)[:, :slow], positive=True)
        # The sun moves round the windows during the day.
        angles = [bank(log, values * each)[:, turning] for each in harmonics(log, 1).T]
        terms.add(("angle", name), np.column_stack([np.zeros((len(log), 0)), *angles]))
    for name in weather.others:
        terms.add(("gain", name), bank(log, log.column(name))[:, :quick])
    working = log.column("weekday")[:, None] < 5
    terms.add("constant", np.ones(len(log)))
    terms.add("daily", harmonics(log, 2))
    terms.add("finer", harmonics(log, 5, 3))
    terms.add("workdays", np.column_stack([working, working * harmonics(log, 2)]))
