"""Best responses that start from a copy of the logger, and move from it in small steps.

Fitted Q iteration takes the least of many noisy values, and over a long horizon it ends by choosing
actions for their noise. Here each step evaluates a policy that the log covers, and tilts it towards
its cheaper actions, which is mirror descent.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from forerun.estimators.process.direct import Evaluator
from forerun.estimators.process.fqe import DivergenceError, Q, fqe, state_values
from forerun.estimators.process.habits import Habits
from forerun.estimators.process.supervised import cross_entropy, fit_network
from forerun.learning.process.fitted import split
from forerun.learning.process.response import Response, worst_figure
from forerun.policies.networks.dense import Dense
from forerun.policies.process.mixture import Greedy

_STEPS = 2  # for each response
_TILT = 1.0  # the change in log-odds for an advantage of typical size
_MOST_TILT = 3.0
_EXPLORE = 0.1  # the share of the logger that is kept in a policy while it is evaluated


@dataclass(frozen=True, eq=False)
class _Iterate:
    logits: Dense
    q: Q
    value: np.ndarray


class NearSearch:
    """Learns on some episodes. Each policy's likeliest actions are judged on the others."""

    def __init__(self, whole: Evaluator) -> None:
        self.rows, held = split(whole)
        self.regressor, self.seed = whole.regressor, whole.seed
        self.evaluator = Evaluator(held, whole.regressor, whole.seed)
        rows = self.rows
        habits = Habits.of(rows.points[rows.state], rows.action, rows.actions, self.seed)
        self.untried = habits.untried(rows.points)
        self.logger = softmax(habits.logits(rows.points), axis=1)
        self.iterates = [self._evaluated(habits.logits, None)]
        self.known = [self._response(habits.logits)]

    def respond(self, prices: np.ndarray) -> Response:
        latest = min(self.iterates, key=lambda each: each.value @ prices)
        for _ in range(_STEPS):
            logits = self._tilted(latest, prices)
            try:
                latest = self._evaluated(logits, latest.q)
            except DivergenceError:
                break
            self.iterates.append(latest)
        return self._response(logits)

    def _tilted(self, old: _Iterate, prices: np.ndarray) -> Dense:
        points = self.rows.points
        values = old.q(points) @ prices
        advantage = values - (self.logger * values).sum(1, keepdims=True)
        typical = np.mean((self.logger * np.abs(advantage)).sum(1)) or 1.0
        tilt = np.clip(_TILT * advantage / typical, -_MOST_TILT, _MOST_TILT)
        wanted = softmax(old.logits(points) - tilt - 30 * self.untried, axis=1)
        checked = np.arange(len(points)) % 10 == 0
        return fit_network(points, wanted, checked, cross_entropy, self.seed, old.logits)

    def _evaluated(self, logits: Dense, start: Q | None) -> _Iterate:
        rows = self.rows
        policy = (1 - _EXPLORE) * softmax(logits(rows.points), axis=1) + _EXPLORE * self.logger
        q = fqe(rows, policy, self.regressor, start)
        return _Iterate(logits, q, state_values(q, rows, policy)[rows.state[rows.first]].mean(0))

    def _response(self, logits: Dense) -> Response:
        *hidden, (weight, bias) = logits.layers
        greedy = Greedy(Dense([*hidden, (-weight, -bias)], logits.scaler))
        policy = np.eye(self.rows.actions)[greedy(self.evaluator.data.points)]
        try:
            figure = self.evaluator.unflattered(self.evaluator.fit(policy), policy).figure
        except DivergenceError:
            figure = worst_figure(self.evaluator.data)
        return Response(policy, figure, greedy)
