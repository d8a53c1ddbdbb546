"""A bank of first-order lags, from which every model form builds its memory of the past."""

from functools import cache
from typing import TypeVar, cast

import numpy as np
from scipy.linalg.lapack import dtbtrs

from forerun.core.arrays import Array
from forerun.logs.log import Log

T = TypeVar("T", bound=Array)
LAGS = 9
DAY, WEEK = 24 * 3600.0, 200 * 3600.0  # seconds; a log cannot tell slower storage from steady loss


@cache
def time_constants(step: float) -> np.ndarray:
    """In seconds. The first lag is no lag at all, and the last is for deep mass."""
    day = max(DAY, 12 * step)
    return np.r_[0, np.geomspace(0.8 * step, day, LAGS - 2), max(WEEK, 4 * day)]


def within(step: float, hours: float) -> int:
    """How many lags are shorter than `hours`."""
    return int((time_constants(step) < hours * 3600).sum())


@cache
def decays(step: float) -> np.ndarray:
    """What each lag keeps from one step to the next: y(t) = r y(t-1) + (1 - r) input(t)."""
    return np.r_[0, np.exp(-step / time_constants(step)[1:])]


@cache
def in_series(step: float) -> np.ndarray:
    """Column k mixes the lags into the response of the first k of them, one after another.

    These responses are positive, and can rise before they fall, as a slab's does.
    """
    decay = decays(step)
    mix = np.eye(LAGS)
    for k in range(1, LAGS):
        for j in range(1, k + 1):
            others = np.delete(decay[1 : k + 1], j - 1)
            mix[j, k] = np.prod((1 - others) / (1 - others / decay[j]))
    return mix


def advance(lags: T, value: Array | float, decay: Array) -> T:
    """The lags one step on."""
    return cast(T, decay * lags + (1 - decay) * value)


def recur(values: np.ndarray, feedback: np.ndarray, age: np.ndarray) -> np.ndarray:
    """Solve y(t) + Σ feedback[i] y(t-1-i) = values(t), from rest in each segment.

    `age` counts each row's steps since its segment began.
    """
    band = np.zeros((len(feedback) + 1, len(age)), order="F")
    for lag, weight in enumerate(feedback, 1):
        band[lag, :-lag] = weight * (age[lag:] >= lag)
    solved, _ = dtbtrs(band, values.reshape(len(age), -1), uplo="L", diag="U")
    return solved.reshape(values.shape)


def delayed(values: np.ndarray, lag: int, age: np.ndarray) -> np.ndarray:
    """The values `lag` rows earlier, and zero where that is before the segment."""
    shifted = np.zeros_like(values)
    shifted[lag:] = values[:-lag]
    shifted[age < lag] = 0
    return shifted


def previous(log: Log, values: np.ndarray) -> np.ndarray:
    return values[np.maximum(np.arange(len(log)) - 1, log.first)]


def following(log: Log, values: np.ndarray) -> np.ndarray:
    return values[np.minimum(np.arange(len(log)) + 1, log.last)]


def bank(log: Log, values: np.ndarray) -> np.ndarray:
    """One signal through every lag, with shape (rows, lags).

    The time before a segment is unknown. Each lag starts from the segment's opening values,
    averaged over its own time constant.
    """
    starts = np.flatnonzero(log.age == 0)
    total = np.r_[0, np.cumsum(values)]
    out = np.empty((len(log), LAGS), order="F")
    for k, (tau, decay) in enumerate(zip(time_constants(log.step), decays(log.step), strict=True)):
        reach = np.minimum(starts + int(tau / log.step), log.last[starts]) + 1
        drive = (1 - decay) * values
        drive[starts] += decay * (total[reach] - total[starts]) / (reach - starts)
        out[:, k] = recur(drive, np.array([-decay]), log.age)
    return out
