"""A cost under today's controller, from the time of week and the present and recent weather.

It is a ridge regression in two stages. The first finds the demand, which may be below zero while
the plant is off. The second bends that into the cost, and lets a surplus serve the hours after it.
"""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy.linalg import solve
from scipy.signal import lfilter

from forerun.core.costs import Cost
from forerun.estimators.building.baseline import step_costs
from forerun.logs.log import Log

LAG_HOURS = (0, 2, 6, 18, 60)
MOST_SIGNALS = 10  # more are reduced to so many principal components
FOLDS, RIDGE = 6, 10.0
KNOTS = (0.2, 0.4, 0.6, 0.8, 0.93)  # quantiles of the demand


@dataclass(frozen=True)
class Expected:
    """No day is predicted by a fit that saw it."""

    daily: Float[np.ndarray, " days"]  # each day's sum or peak
    by_fold: Float[np.ndarray, "days folds"]  # the same from each fit
    day: Int[np.ndarray, " hours"]
    hourly: Float[np.ndarray, " hours"]
    measured: Float[np.ndarray, " hours"]


def standard(values: np.ndarray) -> np.ndarray:
    """Columns with mean 0 and standard deviation 1, or all 0 where they hardly move."""
    moves = values.std(0) > 1e-9 * np.abs(values).max(0)
    return moves * (values - values.mean(0)) / np.where(moves, values.std(0), 1.0)


def lagged(values: np.ndarray, steps: float) -> np.ndarray:
    """A first-order lag along the first axis, from the mean of the opening values."""
    keep, start = np.exp(-1 / max(steps, 1e-3)), values[: int(steps) + 1].mean(0)
    return start + lfilter([1 - keep], [1, -keep], values - start, axis=0)


def conditions(log: Log, names: tuple[str, ...]) -> Float[np.ndarray, "rows signals"]:
    """Those of the signals that move, each once, on one scale."""
    if not names:
        return np.zeros((len(log), 0))
    values = standard(log.matrix(names))
    likeness = np.abs(values.T @ values) / len(values)
    values = values[:, (likeness.diagonal() > 0) & ~np.triu(likeness > 0.9999, 1).any(0)]
    if values.shape[1] > MOST_SIGNALS:
        values = standard(values @ np.linalg.eigh(values.T @ values)[1][:, -MOST_SIGNALS:])
    return values


class HourlyModel:
    def __init__(self, log: Log, names: tuple[str, ...], train: Bool[np.ndarray, " days"]) -> None:
        """`names` are the signals that it may read, and `train` the days that it learns from."""
        self.log = log
        hours = log.time[log.usable].astype("datetime64[h]").astype(np.int64)
        new = np.diff(hours, prepend=0) | np.diff(log.day[log.usable], prepend=-1)
        self.starts = np.flatnonzero(new)
        self.steps = np.diff(self.starts, append=len(hours))
        rows = np.flatnonzero(log.usable)[self.starts]
        self.day, self.train = log.day[rows], train[log.day[rows]]
        slot = (24 * log.column("weekday") + log.column("hour"))[rows].astype(int)
        self.hours = max(1.0, log.step / 3600)
        given = np.add.reduceat(conditions(log, names)[log.usable], self.starts)
        self.causes = self._causes(slot, given / self.steps[:, None])
        self.fold = self.day // int(np.clip(train.sum() // 24, 2, 7)) % FOLDS
        self.grams = self._grams(self.train)

    def expect(self, name: str, cost: Cost) -> Expected:
        values = step_costs(self.log, name, cost)[self.log.usable].astype(float)
        peak = cost.within_day == "max"
        steps = np.ones(len(self.steps)) if peak else self.steps
        measured = (np.maximum if peak else np.add).reduceat(values, self.starts)
        fits = self._predict(measured / steps) * steps[:, None]
        own = np.where(self.train, fits[np.arange(len(fits)), self.fold], fits.mean(1))
        daily = np.zeros((len(self.log.dates), FOLDS + 1))
        days, first = np.unique(self.day, return_index=True)
        daily[days] = (np.maximum if peak else np.add).reduceat(np.column_stack([own, fits]), first)
        return Expected(daily[:, 0], daily[:, 1:], self.day, own, measured)

    def _causes(self, slot: np.ndarray, given: np.ndarray) -> Float[np.ndarray, "hours causes"]:
        weekday, hour = np.divmod(np.arange(168), 24)
        # An hour is like the same hour of other days, and most of all of days of its own kind.
        kinds = (weekday > 4, np.where(weekday > 4, weekday, weekday == 0), weekday)
        alike = 9 + sum(w * (k == k[:, None]) for w, k in zip((9, 2, 0.5), kinds, strict=True))
        clock = np.linalg.cholesky(900 + alike * (hour == hour[:, None]))[slot]
        lags = [standard(lagged(given, each / self.hours)) for each in LAG_HOURS]
        angle, weekend = hour[slot] * np.pi / 12, weekday[slot] > 4
        working = ~weekend & (hour[slot] >= 7) & (hour[slot] < 18)
        times = [each[:, None] for each in (np.sin(angle), np.cos(angle), weekend, working)]
        many = [len(np.unique(each)) > 30 for each in given.T]
        bends = [
            np.maximum(lag[:, many] - knot, 0) * when
            for lag, when in ((lags[1], 0.5), (lags[1], 0.5 * times[3]), (lags[3], 0.5))
            for knot in (-1, -0.3, 0.3, 1)
        ]
        return np.column_stack([clock, *lags, *(0.5 * lags[2] * each for each in times), *bends])

    def _grams(self, rows: np.ndarray) -> Float[np.ndarray, "folds causes causes"]:
        parts = [self.causes[rows & (self.fold == fold)] for fold in range(FOLDS)]
        return np.array([part.T @ part for part in parts])

    def _predict(self, values: np.ndarray) -> Float[np.ndarray, "hours folds"]:
        causes, train, known = self.causes, self.train, values[self.train]
        if np.ptp(known) == 0:
            return np.full((len(values), FOLDS), known[0])
        floor, scale = np.quantile(known, 0.02), known.std()
        values, grams, idle = (values - floor) / scale, self.grams, np.zeros(len(values), bool)
        for _ in range(3):  # hours on which the plant is rightly off say nothing of the demand
            demand = causes @ _ridge(grams.sum(0), (values * (train & ~idle)) @ causes)
            idle = train & (demand < 0) & (values < 0.05)
            grams = self.grams - self._grams(idle)
        # The folds share each pass over the causes, which is what takes the time.
        seen = train & (self.fold != np.arange(FOLDS)[:, None])
        moments = (values * (seen & ~idle)) @ causes
        demand = np.array([*map(_ridge, grams.sum(0) - grams, moments)]) @ causes.T
        met, more = np.maximum(demand, 0), np.array([*map(self._bent, demand)])
        own = np.concatenate([more, (values - met)[:, None]], 1) * seen[:, None]
        across = (own.reshape(-1, len(values)) @ causes).reshape(*own.shape[:2], -1)
        weights = []
        for gram, cross, rows in zip(self.grams.sum(0) - self.grams, across, own, strict=True):
            whole = np.block([[gram, cross[:-1].T], [cross[:-1], rows[:-1] @ rows[:-1].T]])
            weights.append(_ridge(whole, np.r_[cross[-1], rows[:-1] @ rows[-1]]))
        first, second = np.split(np.array(weights), [causes.shape[1]], 1)
        fits = met + first @ causes.T + np.einsum("fb,fbh->fh", second, more)
        return floor + scale * np.maximum(fits, min(0, values[train].min())).T

    def _bent(self, demand: np.ndarray) -> Float[np.ndarray, "bends hours"]:
        met, knots = np.maximum(demand, 0), np.quantile(demand[self.train], KNOTS)
        surplus = [3 * lagged(met - demand, each / self.hours) for each in (3, 12, 36)]
        return np.array([2 * met, *(2 * np.maximum(demand - k, 0) for k in knots), *surplus])


def _ridge(gram: np.ndarray, moments: np.ndarray) -> np.ndarray:
    return solve(gram + RIDGE * np.eye(len(gram)), moments, assume_a="pos", check_finite=False)
