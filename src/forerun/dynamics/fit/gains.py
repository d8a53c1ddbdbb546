"""What heats or cools a zone besides its plant: weather, people, and unlogged habits."""

import numpy as np

from forerun.dynamics.fit.least_squares import Terms
from forerun.dynamics.system.system import Weather
from forerun.dynamics.zones.lags import bank, in_series, within
from forerun.logs.log import Log


def harmonics(log: Log, count: int, first: int = 1) -> np.ndarray:
    """Sines and cosines of the time of day, from `first` to `count` cycles a day."""
    count = min(count, int(log.steps_per_day / 4))
    angle = np.outer(log.column("hour") * np.pi / 12, np.arange(first, count + 1))
    return np.column_stack([np.cos(angle), np.sin(angle)])


def timer_slots(log: Log, parts: int = 1) -> np.ndarray:
    """Each row's slot among so many parts of each hour, on workdays, Saturdays and Sundays."""
    hours = log.column("hour") + 24 * np.maximum(log.column("weekday") - 4, 0)
    return (parts * hours + 1e-6).astype(int)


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
