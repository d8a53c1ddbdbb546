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
from forerun.estimators.process.visits import Neighbours, Visits, table_visits
from forerun.logs.transitions.steps import Transitions, total

NEGLIGIBLE_TAIL = 1e-4
_ENOUGH_EPISODES = 20
_MANY_PAIRS, _WELL_TRIED = 100, 20
_ENDLESS = 1e8  # expected steps


@dataclass(frozen=True)
class Fit:
    value: np.ndarray  # by point
    residual: np.ndarray  # by row: the cost and the next state's value, less Q
    visits: Visits
    figure: Figure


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
        return 0.05 if self.countable else 0.1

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

    def model(self, fit: Fit) -> Figure:
        """The value in the Markov chain itself. With a table, FQE converges to just this."""
        value = fit.visits.weight @ self.data.cost
        if self.countable:
            value = value + fit.visits.outside * self.typical
        gap = towards(value, fit.figure.value, fit.figure.value)
        return replace(fit.figure, value=value, slack=fit.figure.slack + gap)

    def baseline(self) -> np.ndarray:
        """The logging policy's costs: its mean return, with fitted values after any cut-off."""
        data = self.data
        if data.tail.mean() <= NEGLIGIBLE_TAIL:
            return data.returns.mean(0)
        rows = rows_for(self.regressor, data)
        blind = replace(rows, action=np.zeros(len(rows), int), actions=1)
        always = np.ones((len(data.points), 1))
        try:
            value = state_values(fqe(blind, always, self.regressor), blind, always)
        except DivergenceError:
            return data.returns.mean(0)
        return data.returns.mean(0) + data.tail @ value[data.next_state[data.last]] / data.episodes

    @cached_property
    def _may_surprise(self) -> np.ndarray:
        """For each row and cost, whether its state and action may have an outcome yet unseen.

        Any may, unless a hundred well-tried pairs show that this process has no rare outcomes.
        Then only those tried too seldom to have shown an outcome half as likely as the rarest.
        """
        data, rows = self.data, self.data.merged
        tried = rows.counts.ravel()[rows.pair]
        if (rows.counts >= _WELL_TRIED).sum() < _MANY_PAIRS:
            return np.ones((1, data.cost.shape[1]), bool)
        rarest = (rows.weight / tried)[tried >= _WELL_TRIED].min()
        thin = data.counts.ravel() * rarest / (2 - rarest) < 3.7  # exp(-3.7) is 2.5%
        squares = np.einsum("nk,nk->k", data.cost, data.cost)
        noisy = ~np.isclose(squares, rows.weight @ rows.cost**2, rtol=1e-10, atol=0)
        return thin[data.pair, None] | noisy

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

    def _assess(self, q: Q, policy: np.ndarray, visits: Visits) -> Fit:
        data, weight = self.data, visits.weight
        by_point = state_values(q, data, policy)
        target, fitted = targets(data, by_point), row_values(q, data)
        starts, residual = by_point[data.state[data.first]], target - fitted
        value, (low, high) = starts.mean(0), data.value_range
        room = 0.1 * np.abs(data.value_range).max(0) + 1e-9
        if not np.all((low - room <= value) & (value <= high + room)):
            raise DivergenceError("the value is past anything that the logged costs can add up to")
        terms = residual * (weight * self._leverage)[:, None]
        terms[data.first] += (starts - value) / data.episodes
        if data.episodes >= _ENOUGH_EPISODES:  # else rows, whose residuals are uncorrelated
            terms = total(data.episode, terms, data.episodes)
        corrected = value + weight @ residual
        slack = towards(value, corrected, corrected)
        if self.countable:
            slack += visits.outside * towards(self.typical, low, high)
            jump = jumps(weight[:, None] * self._may_surprise, fitted, target)
        else:
            slack += visits.outside * towards(value, *np.quantile(target, [0.01, 0.99], axis=0))
            jump = jumps(weight @ weight / weight.sum(), 0 * residual[:1], residual[weight > 0])
        return Fit(by_point, residual, visits, Figure(value, terms, jump, slack, visits.outside))
