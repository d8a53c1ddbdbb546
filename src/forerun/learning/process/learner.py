"""Batch policy learning under constraints for a logged process: the game, and who responds."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from forerun.estimators.process.direct import Evaluator
from forerun.estimators.process.figures import Figure, mix
from forerun.estimators.process.tabular import Tabular
from forerun.estimators.process.visits import WIDEST
from forerun.learning.game import Outcome, play
from forerun.learning.multipliers import best_mixture, player
from forerun.learning.process.fitted import FittedSearch
from forerun.learning.process.response import Response
from forerun.learning.process.table import TableSearch
from forerun.logs.transitions.steps import Transitions
from forerun.policies.process.mixture import Member, Mixture
from forerun.policies.process.table import Key, Table, key

_GENTLE, _MOST_STEPS, _CLOSING_STEPS = 0.25, 8, 3


@dataclass(frozen=True)
class Settings:
    """`gap`, `bound` and `rate` apply to costs divided by their typical logged size."""

    update: str = "columns"
    safe: bool = True
    gap: float | None = None
    rounds: int | None = None
    bound: float = 30.0
    rate: float = 1.0


class Learner:
    """Minimises the cost at index `costs[0]` within limits on those at the other indices."""

    def __init__(
        self, evaluator: Evaluator, logged: Figure, costs: Sequence[int], settings: Settings
    ) -> None:
        self.data, self.costs, self.settings = evaluator.data, list(costs), settings
        self.exact = isinstance(evaluator.regressor, Tabular)
        self.search = _search(evaluator, logged, settings.safe)
        size = np.sqrt(np.mean(self.data.returns**2, axis=0))[self.costs]
        self.scale = np.where(size > 0, size, 1.0)

    def play(
        self, limits: np.ndarray, bounded: np.ndarray, known: Sequence[Response] = ()
    ) -> Outcome[Response]:
        """A limit that is `bounded` applies to the top of its cost's interval.

        An interval's top is convex in the mixture, so a mixture whose members' tops average
        within a limit has its own top within it.
        """

        def respond(multipliers: np.ndarray) -> Response:
            shares = np.append(1.0, multipliers) / (1 + multipliers.sum()) / self.scale
            return self.search.respond(np.bincount(self.costs, shares, self.data.cost.shape[1]))

        def evaluate(response: Response) -> np.ndarray:
            figure = response.figure
            top = figure.interval()[1] if bounded.any() else figure.value
            chosen = np.where(np.append(False, bounded), top[self.costs], figure.value[self.costs])
            return chosen / self.scale

        settings = self.settings
        rounds = 4 if self.search.local else 10
        if self.exact:
            rounds = 60 if settings.update == "columns" else 2000
        gap = settings.gap or (1e-3 if self.exact else 1e-2)
        setter = player(settings.update, len(limits), settings.bound, settings.rate)
        limits, known = limits / self.scale[1:], [*self.search.known, *known]
        if self.search.local and len(limits):
            known += _approach(respond, lambda each: evaluate(each)[1:] > limits, len(limits))
            if settings.update == "columns":
                setter.update(np.array([*map(evaluate, known)]) - np.append(0.0, limits), 0)
        outcome = play(
            respond,
            evaluate,
            limits,
            setter,
            gap=gap,
            rounds=settings.rounds or rounds,
            patience=1 if self.exact or self.search.local or not len(limits) else 2,
            known=known,
        )
        single = outcome.best_single
        near = single is not None and outcome.costs[single, 0] <= outcome.mixture_costs[0] + gap
        if near and self.search.local:  # a lottery that gains less than the gap is not worth it
            return replace(outcome, weights=np.eye(len(outcome.costs))[single])
        if outcome.met:
            return outcome
        # An online player's average may end just past a limit that its policies can meet.
        weights, _ = best_mixture(outcome.costs - np.append(0.0, outcome.limits), 1e6)
        return replace(outcome, weights=weights)


def _approach(
    respond: Callable[[np.ndarray], Response], broken: Callable[[Response], np.ndarray], limits: int
) -> list[Response]:
    """Responses to multipliers that start small, double while their limit is broken, and then
    close in on it by steps that halve at each turn.

    The game's own first multiplier for a broken limit is its bound. A local search answers that
    by giving up the task, as a lander that never fires does, and does not find its way back.
    """
    powers, steps, found = np.zeros(limits), np.ones(limits), []
    last, left = np.ones(limits, bool), _MOST_STEPS
    while left:
        found.append(respond(_GENTLE * 2**powers))
        over, left = broken(found[-1]), left - 1
        if not over.any():
            left = min(left, _CLOSING_STEPS) if powers.any() else 0
        steps, last = np.where(over == last, steps, np.maximum(steps / 2, 0.25)), over
        powers = np.maximum(powers + np.where(over, steps, -steps), 0)
    return found


class Search(Protocol):
    local: bool  # whether a response only improves on an earlier one

    @property
    def known(self) -> Sequence[Response]:
        """Policies that the game starts with."""

    def respond(self, prices: np.ndarray) -> Response:
        """The best policy for the sum of the costs at `prices`."""


def simulates(evaluator: Evaluator) -> bool:
    """Whether best responses come from a learned simulator."""
    data, default_network = evaluator.data, getattr(evaluator.regressor, "module", True) is None
    vectors = data.points.ndim == 2 and data.points.shape[1] <= WIDEST
    return default_network and vectors and data.actions != 1 and not evaluator.countable


def _search(evaluator: Evaluator, logged: Figure, safe: bool) -> Search:
    if isinstance(evaluator.regressor, Tabular):
        return TableSearch(evaluator, safe)
    if simulates(evaluator):
        from forerun.learning.process.simulated import SimulatedSearch

        return SimulatedSearch(evaluator.data, logged, evaluator.seed)
    return FittedSearch(evaluator)


def figure_of(members: Sequence[tuple[float, Response]]) -> Figure:
    return mix([weight for weight, _ in members], [each.figure for _, each in members])


def mixture_of(members: Sequence[tuple[float, Response]], data: Transitions) -> Mixture:
    return Mixture(data.space, [(weight, _member(each, data)) for weight, each in members])


def _member(response: Response, data: Transitions) -> Member:
    if not isinstance(response.policy, np.ndarray):
        return response.policy
    space = data.space
    assert space.choices is not None and response.otherwise is not None
    choices = [key(each) for each in space.labels(space.actions, space.choices)]

    def row(chances: np.ndarray) -> dict[Key, float]:
        return {choices[index]: float(chances[index]) for index in np.flatnonzero(chances)}

    otherwise, states = row(response.otherwise), space.labels(space.states, data.points)
    rows = {key(it): row(own) or otherwise for it, own in zip(states, response.policy, strict=True)}
    return Table(rows, otherwise)
