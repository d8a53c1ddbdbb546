"""The `fqe` and `model` estimates, with their intervals.

For any Q, the true value is Q's own plus the policy's discounted sum of Q's Bellman residuals.
Weighting the logged residuals by the policy's visits therefore gives both the sampling error and
an estimate of the regressor's bias.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from forerun.estimators.process.figures import Figure, jumps, towards
from forerun.estimators.process.fqe import (
    DivergenceError,
    Q,
    Regressor,
    fqe,
    row_values,
    state_values,
    targets,
)
from forerun.estimators.process.regressors import rows_for
from forerun.estimators.process.tabular import Tabular
from forerun.estimators.process.visits import DIMENSIONS, Neighbours, Visits, table_visits
from forerun.estimators.process.weights import MOST_OUTSIDE
from forerun.logs.transitions.steps import Batch, Transitions, total

NEGLIGIBLE_TAIL = 1e-4
_ENOUGH_EPISODES = 20
_TABLE_FOLDS, _FOLDS = 10, 2
_ENDLESS = 1e8  # expected steps


@dataclass(frozen=True)
class Fit:
    q: Q
    value: np.ndarray  # by point
    residual: np.ndarray  # by row: the cost and the next state's value, less Q
    visits: Visits
    figure: Figure


@dataclass(frozen=True, eq=False)
class _Bounded:
    """A Q that is held to possible values, as it is read where it was not fitted."""

    q: Q
    ends: np.ndarray
    unknown: np.ndarray

    def __call__(self, points: np.ndarray, action: np.ndarray | None = None) -> np.ndarray:
        return np.clip(self.q(points, action), *self.ends)

    def sweep(self, batch: Batch, policy: np.ndarray, times: int) -> "_Bounded":
        return self


class Evaluator:
    """Evaluates any number of policies on one log."""

    def __init__(self, data: Transitions, regressor: Regressor, seed: int = 0) -> None:
        self.data, self.regressor, self.seed = data, regressor, seed
        self.countable = bool(data.discrete and data.actions)
        # The estimate needs some value for what was never logged. The interval allows for any.
        self.typical = np.clip(data.returns.mean(0), *data.value_range)
        if isinstance(regressor, Tabular):
            self.regressor = Tabular(self.typical)

    @property
    def most_outside(self) -> float:
        """The largest `outside` at which a figure is still given."""
        return MOST_OUTSIDE if self.countable else 0.1

    def covers(self, visits: Visits) -> bool:
        return visits.outside <= self.most_outside and visits.untried <= MOST_OUTSIDE

    def visits(self, policy: np.ndarray) -> Visits:
        if self.countable:
            return table_visits(self.data, policy)
        return self._neighbours.visits(policy)

    def fit(self, policy: np.ndarray, visits: Visits | None = None) -> Fit:
        data, visits = self.data, visits or self.visits(policy)
        if visits.weight.sum() > _ENDLESS:
            raise DivergenceError("some of its episodes never end, and there is no discount")
        q = fqe(rows_for(self.regressor, data), policy, self.regressor)
        return self._assess(q, policy, visits)

    def unflattered(self, fit: Fit, policy: np.ndarray) -> Fit:
        """On a wide state a regressor fits its own rows' noise, so their residuals understate the
        sampling error. Those of a Q that never saw them take their place."""
        data = self.data
        if self.countable or data.points.ndim > 2 or data.points.shape[1] <= DIMENSIONS:
            return fit
        residual, starts = self.cross_fit(policy)
        terms = self._terms(residual, starts, fit.visits.weight)
        return replace(fit, figure=replace(fit.figure, terms=terms))

    def model(self, fit: Fit) -> Figure:
        """The value in the Markov chain itself. With a table, FQE converges to just this."""
        value = fit.visits.weight @ self.data.cost
        if self.countable:
            value = value + fit.visits.outside * self.typical
        gap = towards(value, fit.figure.value, fit.figure.value)
        return replace(fit.figure, value=value, slack=fit.figure.slack + gap)

    def cross_fit(self, policy: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's Bellman residual and each episode's first value, by a Q that never saw it.

        A Q from the same episodes has no residual where it has few rows, which is where it errs.
        """
        data = self.data
        folds = min(_TABLE_FOLDS if isinstance(self.regressor, Tabular) else _FOLDS, data.episodes)
        fold = np.random.default_rng(self.seed).permutation(data.episodes) % folds
        residual, starts = np.zeros_like(data.cost), np.zeros_like(data.returns)
        for held in fold == np.arange(folds)[:, None]:
            taught = ~held if folds > 1 else held
            others, kept = data.select(taught), data.points_in(taught)
            q = fqe(rows_for(self.regressor, others), policy[kept], self.regressor)
            q = _Bounded(q, data.value_range, self.typical)
            by_point, rows = state_values(q, data, policy), held[data.episode]
            residual[rows] = (targets(data, by_point) - row_values(q, data))[rows]
            starts[held] = by_point[data.state[data.first[held]]]
        return residual, starts

    def drawing_error(self, policy: np.ndarray, draws: np.ndarray) -> np.ndarray:
        """The standard error from counting a policy's chances in `draws` at each point."""
        data = self.data
        try:
            fit = Evaluator(data, Tabular()).fit(policy)
        except DivergenceError:
            return np.ptp(data.value_range, axis=0)
        spread = np.einsum("pa,pak->pk", policy, (fit.q(data.points) - fit.value[:, None]) ** 2)
        visits = np.bincount(data.state, fit.visits.weight, len(data.points))
        return np.sqrt(visits**2 / draws @ spread)

    @cached_property
    def _neighbours(self) -> Neighbours:
        return Neighbours(self.data, self.seed)

    @cached_property
    def _leverage(self) -> np.ndarray | float:
        """A pair's residuals are measured from their own mean, which shrinks them."""
        if not isinstance(self.regressor, Tabular):
            return 1.0
        counts = np.maximum(self.data.counts.ravel(), 2)
        return np.sqrt(counts / (counts - 1))[self.data.pair]

    def _terms(self, residual: np.ndarray, starts: np.ndarray, weight: np.ndarray) -> np.ndarray:
        data = self.data
        terms = residual * (weight * self._leverage)[:, None]
        terms[data.first] += (starts - starts.mean(0)) / data.episodes
        if data.episodes < _ENOUGH_EPISODES:  # by row, whose residuals are uncorrelated
            return terms
        return total(data.episode, terms, data.episodes)

    def _assess(self, q: Q, policy: np.ndarray, visits: Visits) -> Fit:
        data, weight = self.data, visits.weight
        by_point = state_values(q, data, policy)
        target, fitted = targets(data, by_point), row_values(q, data)
        starts, residual = by_point[data.state[data.first]], target - fitted
        value, (low, high) = starts.mean(0), data.value_range
        room = 0.1 * np.abs(data.value_range).max(0) + 1e-9
        if not np.all((low - room <= value) & (value <= high + room)):
            raise DivergenceError("the value is past anything that the logged costs can add up to")
        corrected = value + weight @ residual
        slack = towards(value, corrected, corrected)
        if self.countable:
            slack += visits.outside * towards(self.typical, low, high)
            jump = jumps(weight, fitted, target)
        else:
            slack += visits.outside * towards(value, *np.quantile(target, [0.01, 0.99], axis=0))
            jump = jumps(weight @ weight / weight.sum(), 0 * residual[:1], residual[weight > 0])
        figure = Figure(value, self._terms(residual, starts, weight), jump, slack, visits.outside)
        return Fit(q, by_point, residual, visits, figure)
