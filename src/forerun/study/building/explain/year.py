"""A year's figures, from a period that holds every season."""

import numpy as np

from forerun.core.costs import Cost
from forerun.core.estimates import Estimate
from forerun.dynamics.system.states import temperature_scale
from forerun.logs.log import Log
from forerun.study.building.explain.signals import outdoor
from forerun.study.result import Year

MONTH_DAYS = np.array([31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31])
LEAST_DAYS = 10  # of each calendar month
LEAST_MONTHS = 6  # for a weather file to give the others: one season is never enough
BEYOND, MOST_BEYOND = 3.0, 0.05  # K past the logged weather, and the share of such days


def weights(dates: np.ndarray, share: np.ndarray) -> np.ndarray | None:
    """The days of a year that each date stands for. A month speaks only for itself."""
    month = _month(dates)
    logged = np.bincount(month, share, 12)
    return share * (MONTH_DAYS / logged)[month] if logged.min() >= LEAST_DAYS else None


def stands_for(log: Log, weather: Log) -> bool:
    """Whether a log that lacks some months can answer for a year of that weather."""
    days = np.bincount(_month(log.time), minlength=12) / log.steps_per_day
    return LEAST_MONTHS <= (days >= LEAST_DAYS).sum() < 12 and was_met(log, weather)


def _month(times: np.ndarray) -> np.ndarray:
    return times.astype("datetime64[M]").astype(int) % 12


def was_met(log: Log, other: Log) -> bool:
    """Whether the building was logged in weather like the `other` period's."""
    if (name := outdoor(log)) is None:
        return False
    known, new = (np.bincount(x.day, x.column(name)) / np.bincount(x.day) for x in (log, other))
    margin = BEYOND * (1.8 if temperature_scale(log) == "°F" else 1)
    return ((new < known.min() - margin) | (new > known.max() + margin)).mean() <= MOST_BEYOND


def year(
    cost: Cost,
    change: Estimate,
    today: np.ndarray,
    candidate: np.ndarray,
    share: np.ndarray,
    days: np.ndarray,
) -> Year | None:
    """The period's `change` for a day, with its months given their weight in `days` of a year."""
    if not cost.adds_up or change.estimate is None or change.low is None or change.high is None:
        return None
    by_day = candidate - today
    shift = float(days @ by_day / 365 - share @ by_day / share.sum())
    # The error goes with the size of the change, which is greater if thin months had the most.
    growth = max(days @ np.abs(by_day) / 365 / (share @ np.abs(by_day) / share.sum() + 1e-300), 1)
    low, middle, high = (
        365 * float(change.estimate + shift + growth * (each - change.estimate))
        for each in (change.low, change.estimate, change.high)
    )
    return Year(baseline=float(days @ today), change=Estimate(middle, low, high))
