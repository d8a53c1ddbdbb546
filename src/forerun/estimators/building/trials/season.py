"""The season of a trial that is still to come: the logged days nearest to it, and its weather."""

from dataclasses import replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from forerun.dynamics.system.system import System
from forerun.estimators.building.trials.assignment import day_means
from forerun.logs.log import Log

YEAR = 365.25
WARMEST, SUNNIEST = 200, 172  # days of the year, north of the tropics
# Priors in °C, as a mean and a standard deviation: of the year's mean temperature, and of July's
# lead over it, which is below zero in the south.
MEAN, SWING = (14.0, 7.0), (0.0, 10.0)
SPELLS = 8.0  # K: a day's scatter about the year's curve, were no spell to outlast a day
SUN_SWING, MOST_SUN_SWING = 0.04, 0.6  # as a share of the year's mean, for each K of SWING


def nearest(dates: np.ndarray, count: int, middle: np.datetime64) -> np.ndarray:
    """The run of `count` dates that is nearest to `middle` in the year, and then in time."""
    years = (middle - dates) / np.timedelta64(1, "D") / YEAR
    apart = abs(years - years.round()) + 0.01 * abs(years)
    first = sliding_window_view(apart, count).mean(1).argmin()
    return dates[first : first + count]


def moved_on(log: Log, system: System, days: float) -> Log:
    """The log with the outdoor temperature and the sun that are likely `days` later.

    A few weeks of log give the year's swing only through how far they lie from a usual mean.
    """
    if not (outdoor := system.weather.outdoor):
        return log
    date = log.column("@date")

    def wave(peak: int, later: float = 0) -> np.ndarray:
        return np.cos(2 * np.pi * (date + later - peak) / YEAR)

    causes = np.column_stack([np.ones(len(log.dates)), day_means(log, wave(WARMEST))])
    means, doubts = np.transpose([MEAN, SWING])
    temperatures = day_means(log, system.celsius(log.column(outdoor)))
    rows, values = np.r_[causes / SPELLS, np.diag(1 / doubts)], temperatures / SPELLS
    swing = np.linalg.lstsq(rows, np.r_[values, means / doubts])[0][1]
    warmer = swing * system.degree * (wave(WARMEST, days) - wave(WARMEST))
    sun = np.clip(SUN_SWING * swing, -MOST_SUN_SWING, MOST_SUN_SWING)
    brighter = (1 + sun * wave(SUNNIEST, days)) / (1 + sun * wave(SUNNIEST))
    columns = {name: log.column(name) * brighter for name in system.weather.sunny}
    return replace(log, columns={**log.columns, **columns, outdoor: log.column(outdoor) + warmer})
