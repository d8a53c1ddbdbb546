"""Safe best responses for a discrete process, learned and judged on the whole log."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from forerun.estimators.process.direct import Evaluator
from forerun.estimators.process.figures import Figure, towards
from forerun.estimators.process.fqe import DivergenceError, fqe, state_values
from forerun.estimators.process.tabular import Tabular
from forerun.learning.process.fqi import fqi, greedy
from forerun.learning.process.response import Response, fallback, worst_figure
from forerun.logs.transitions.steps import Batch

# Each state and action is taken to have had the worst outcome this many extra times.
CAUTION = (0.0, 0.03, 0.15, 0.6, 2.5)
_RESAMPLES = 16


class TableSearch:
    """With `safe`, a response is the one of several cautious policies with the best bounds."""

    known: tuple[Response, ...] = ()
    local = False

    def __init__(self, evaluator: Evaluator, safe: bool) -> None:
        self.evaluator, self.data, self.safe = evaluator, evaluator.data, safe
        self.starts = np.bincount(self.data.state[self.data.first], None, len(self.data.points))
        self._figures: dict[bytes, Figure] = {}
        self._bounds: dict[bytes, np.ndarray] = {}
        self._responses: dict[bytes, Response] = {}

    def respond(self, prices: np.ndarray) -> Response:
        """The best policy for the sum of the costs at `prices`."""
        levels = CAUTION if self.safe else CAUTION[:1]
        options = [(self._solve(self.data.merged, prices, each), each) for each in levels]
        policy, caution = min(options, key=lambda each: self._bound(each[0]) @ prices)
        if (name := policy.tobytes()) not in self._responses:
            figure = self._figures[name]
            # Between tied policies the bootstrap sees 1/sqrt(2) of the gain from luck.
            luck = np.sqrt(2) * self._optimism(policy, prices, caution)
            otherwise = fallback(self.data, prices)
            slack = figure.slack + towards(0 * luck, luck, luck)
            slack += self._new_starts * towards(figure.value, *self._reach(policy, otherwise))
            self._responses[name] = Response(policy, replace(figure, slack=slack), otherwise)
        return self._responses[name]

    @cached_property
    def _new_starts(self) -> float:
        """The chance of starting in a state that the log lacks: the share of episodes that start
        where no other episode goes (Good 1953). The logged starts say nothing of what follows."""
        data = self.data
        states = np.unique(data.state * data.episodes + data.episode) // data.episodes
        return float(np.mean(np.bincount(states)[data.state[data.first]] == 1))

    def _reach(self, policy: np.ndarray, otherwise: np.ndarray) -> np.ndarray:
        """The range of values of the steps that a controller may take, from any state."""
        data = self.data
        taken = (policy.ravel()[data.pair] + otherwise[data.action] > 0)[:, None]
        usual = data.cost[taken.argmax()]
        return replace(data, cost=np.where(taken, data.cost, usual)).value_range

    def _bound(self, policy: np.ndarray) -> np.ndarray:
        if (name := policy.tobytes()) not in self._figures:
            try:
                self._figures[name] = self.evaluator.fit(policy).figure
            except DivergenceError:
                self._figures[name] = worst_figure(self.data)
            self._bounds[name] = self._figures[name].interval()[1]
        return self._bounds[name]

    def _solve(self, batch: Batch, prices: np.ndarray, caution: float) -> np.ndarray:
        worst, allowed = self.data.value_range[1:] @ prices, batch.counts > 0
        state, action = np.nonzero(allowed & (caution > 0))
        rows = Batch(
            points=batch.points,
            state=np.append(batch.state, state),
            action=np.append(batch.action, action),
            cost=np.append(batch.cost @ prices, np.full(len(state), worst))[:, None],
            next_state=np.append(batch.next_state, state),
            terminal=np.append(batch.terminal, np.ones(len(state), bool)),
            weight=np.append(batch.weight, np.full(len(state), caution)),
            # With no discount at all, a policy that never ends would have no value to improve on.
            discount=min(batch.discount, 1 - 1e-6),
            actions=batch.actions,
        )
        return greedy(fqi(rows, Tabular(worst), allowed)(rows.points)[..., 0], allowed)

    def _optimism(self, policy: np.ndarray, prices: np.ndarray, caution: float) -> np.ndarray:
        """How much better a policy looks on the log that it was learned from (Efron 1983).

        Each resample learns again, and the whole log stands in for the truth. The same difference
        for the fixed `policy` has mean zero, and subtracting it removes most of the noise.
        """
        whole, gains = self.data.merged, []
        try:
            own = self._value(whole, policy)
            for resample in self._resamples:
                other = self._solve(resample, prices, caution)
                seeming = self._value(resample, other) - self._value(resample, policy)
                gains.append(self._value(whole, other) - own - seeming)
        except DivergenceError:
            return np.diff(self.data.value_range, axis=0)[0]
        return np.mean(gains, axis=0)

    def _value(self, batch: Batch, policy: np.ndarray) -> np.ndarray:
        q = fqe(batch, policy, self.evaluator.regressor)
        return self.starts @ state_values(q, batch, policy) / self.data.episodes

    @cached_property
    def _resamples(self) -> list[Batch]:
        """Random weights on the rows, so that no state or action drops out."""
        random = np.random.default_rng(self.evaluator.seed)
        weights = (random.exponential(size=len(self.data)) for _ in range(_RESAMPLES))
        return [replace(self.data, weight=each).merged for each in weights]
