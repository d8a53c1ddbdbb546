"""Batch policy learning under constraints for a logged process: the game, with FQI and FQE."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from forerun.estimators.process.direct import Evaluator
from forerun.estimators.process.figures import Figure, mix
from forerun.estimators.process.tabular import Tabular
from forerun.learning.game import Outcome, play
from forerun.learning.multipliers import best_mixture, player
from forerun.learning.process.fitted import FittedSearch
from forerun.learning.process.response import Response
from forerun.learning.process.table import TableSearch
from forerun.logs.transitions.steps import Transitions
from forerun.policies.process.mixture import Greedy, Mixture
from forerun.policies.process.table import Key, Table, key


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

    def __init__(self, evaluator: Evaluator, costs: Sequence[int], settings: Settings) -> None:
        self.data, self.costs, self.settings = evaluator.data, list(costs), settings
        self.exact = isinstance(evaluator.regressor, Tabular)
        self.search = _search(evaluator, settings.safe)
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
        rounds = (60 if settings.update == "columns" else 2000) if self.exact else 10
        outcome = play(
            respond,
            evaluate,
            limits / self.scale[1:],
            player(settings.update, len(limits), settings.bound, settings.rate),
            gap=settings.gap or (1e-3 if self.exact else 1e-2),
            rounds=settings.rounds or rounds,
            patience=1 if self.exact or not len(limits) else 2,
            known=[*self.search.known, *known],
        )
        if outcome.met:
            return outcome
        # An online player's average may end just past a limit that its policies can meet.
        weights, _ = best_mixture(outcome.costs - np.append(0.0, outcome.limits), 1e6)
        return replace(outcome, weights=weights)


class Search(Protocol):
    @property
    def known(self) -> Sequence[Response]:
        """Policies that the game starts with."""

    def respond(self, prices: np.ndarray) -> Response:
        """The best policy for the sum of the costs at `prices`."""


def _search(evaluator: Evaluator, safe: bool) -> Search:
    data, regressor = evaluator.data, evaluator.regressor
    if isinstance(regressor, Tabular):
        return TableSearch(evaluator, safe)
    default_network = getattr(regressor, "module", True) is None
    if default_network and data.points.ndim == 2 and not data.discrete and data.actions > 1:
        from forerun.learning.process.near import NearSearch

        return NearSearch(evaluator)
    return FittedSearch(evaluator)


def figure_of(members: Sequence[tuple[float, Response]]) -> Figure:
    return mix([weight for weight, _ in members], [each.figure for _, each in members])


def mixture_of(members: Sequence[tuple[float, Response]], data: Transitions) -> Mixture:
    built: list[tuple[float, Table | Greedy]] = [
        (weight, each.greedy or _table(each, data)) for weight, each in members
    ]
    return Mixture(data.space, built)


def _table(response: Response, data: Transitions) -> Table:
    space = data.space
    assert space.choices is not None and response.otherwise is not None
    choices = [key(each) for each in space.labels(space.actions, space.choices)]

    def row(chances: np.ndarray) -> dict[Key, float]:
        return {choices[index]: float(chances[index]) for index in np.flatnonzero(chances)}

    otherwise, states = row(response.otherwise), space.labels(space.states, data.points)
    rows = {key(it): row(own) or otherwise for it, own in zip(states, response.policy, strict=True)}
    return Table(rows, otherwise)
