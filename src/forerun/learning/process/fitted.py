"""Best responses by any regressor: learned on some episodes, and judged on the others."""

from dataclasses import replace
from typing import Any

import numpy as np

from forerun.core.errors import InputError
from forerun.estimators.process.direct import Evaluator
from forerun.estimators.process.fqe import DivergenceError, Q, Regressor
from forerun.estimators.process.linear import LinearQ
from forerun.estimators.process.regressors import rows_for
from forerun.learning.process.fqi import fit_habits, fqi, greedy
from forerun.learning.process.response import Response, fallback, worst_figure
from forerun.logs.transitions.steps import Transitions
from forerun.policies.process.networks import Greedy, Outputs, habitual

HELD_OUT = 1 / 3
MIN_EPISODES = 6


class FittedSearch:
    """`judge` is a regressor for the held-out episodes, where the one that learns is too slow."""

    known: tuple[Response, ...] = ()
    local = False

    def __init__(self, whole: Evaluator, judge: Regressor | None = None) -> None:
        data, self.regressor = whole.data, whole.regressor
        held = held_out(data, whole.seed)
        self.rows = rows_for(self.regressor, data.select(~held))
        self.evaluator = Evaluator(data.select(held), judge or self.regressor, whole.seed)
        self.habits: Outputs | None = None
        self.least, self.allowed = 0.0, np.ones((len(self.rows.points), data.actions), bool)
        if data.discrete:
            self.allowed = self.rows.counts > 0
        elif fitted := fit_habits(self.rows, self.regressor):
            self.habits, self.least = _kept(fitted[0]), fitted[1]
            self.allowed = habitual(self.habits(self.rows.points), self.least)
        self._last: Q | None = None

    def respond(self, prices: np.ndarray) -> Response:
        rows = replace(self.rows, cost=self.rows.cost @ prices[:, None])
        self._last = q = fqi(rows, self.regressor, self.allowed, self._last)
        general = None if rows.discrete else Greedy(_kept(q), self.habits, self.least)
        if general is None:
            policy = greedy(q(rows.points)[..., 0], self.allowed)
        else:
            policy = np.eye(rows.actions)[general(self.evaluator.data.points)]
        try:
            figure = self.evaluator.fit(policy).figure
        except DivergenceError:
            figure = worst_figure(self.evaluator.data)
        return Response(general or policy, figure, fallback(self.evaluator.data, prices))


def held_out(data: Transitions, seed: int) -> np.ndarray:
    """The episodes to judge on, and not to learn from."""
    if data.episodes < MIN_EPISODES:
        raise InputError(
            f"Learning needs {MIN_EPISODES} episodes, so that some can be held out, and the "
            f"log has {data.episodes}. Log more, or cut long episodes into pieces."
        )
    return np.random.default_rng(seed).permutation(data.episodes) < HELD_OUT * data.episodes


def _kept(q: Any) -> Outputs:
    if not isinstance(q, LinearQ):
        return q
    return q.dense() or q.light()
