"""Minimise one cost within limits on others, as the game of Le, Voloshin and Yue (2019)."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np

from forerun.core.progress import reporter
from forerun.learning.multipliers import ColumnGeneration, Player

P = TypeVar("P")

ROUNDING = 1e-9  # an excess this small is not a broken limit


@dataclass(frozen=True)
class Round:
    gap: float
    multipliers: np.ndarray  # those that this round's policy answered
    response: np.ndarray  # that policy's costs
    mixture: np.ndarray  # the costs of the answer so far


@dataclass(frozen=True)
class Outcome(Generic[P]):
    """Every vector of costs has the main cost first, then one for each limit."""

    policies: list[P]  # each distinct policy found
    costs: np.ndarray  # (policies, 1 + limits)
    weights: np.ndarray  # the mixture: draw one policy for each episode
    limits: np.ndarray
    history: list[Round]
    responses: int  # calls of the best response
    converged: bool

    @property
    def mixture(self) -> list[tuple[float, P]]:
        pairs = zip(self.weights.tolist(), self.policies, strict=True)
        return [(weight, policy) for weight, policy in pairs if weight > 0]

    @property
    def mixture_costs(self) -> np.ndarray:
        return self.weights @ self.costs

    @property
    def met(self) -> bool:
        """Whether the mixture is within every limit, by the evaluator."""
        return bool(np.all(self.mixture_costs[1:] <= self.limits + ROUNDING))

    @property
    def best_single(self) -> int | None:
        """The index of the cheapest policy that meets the limits on its own."""
        within = np.flatnonzero(np.all(self.costs[:, 1:] <= self.limits + ROUNDING, axis=1))
        return int(within[np.argmin(self.costs[within, 0])]) if len(within) else None


def play(
    best_response: Callable[[np.ndarray], P],
    evaluate: Callable[[P], np.ndarray],
    limits: Sequence[float] | np.ndarray,
    player: Player | None = None,
    *,
    gap: float = 1e-3,
    rounds: int = 50,
    patience: int = 1,
    known: Iterable[P] = (),
) -> Outcome[P]:
    """Play on L = C + λ·(G - τ) until the duality gap is at most `gap`, or for `rounds`.

    `best_response(λ)` minimises C + λ·G, and `evaluate` gives a policy's [C, *G]. Scale the
    costs to about 1, as `gap` and the player's bound are in their units.

    The best response may be approximate. L_min is taken over every policy found, so a poor
    response cannot make the gap negative or spoil column generation's mixture, and the gap must
    stay closed for `patience` rounds in a row. `known` policies join the pool at the start.
    """
    player = player or ColumnGeneration(len(limits))
    pool = _Pool(best_response, evaluate, np.asarray(limits, float), known)
    history: list[Round] = []
    closed, report = 0, reporter("Playing the constrained game")
    while len(history) < rounds and closed < patience:
        report(len(history), rounds)
        asked = player.multipliers
        latest = pool.respond(asked, reuse=True)
        weights, multipliers = player.update(pool.excess, latest)
        main, *excess = weights @ pool.excess
        upper = main + player.bound * max([0.0, *excess])
        pool.respond(multipliers)
        lower = np.min(pool.excess @ np.append(1.0, multipliers))
        closed = closed + 1 if upper - lower <= gap else 0
        if closed == patience and max([0.0, *excess]) > ROUNDING and player.raise_bound():
            closed = 0
        mixed = weights @ pool.costs[: len(weights)]
        history.append(Round(max(upper - lower, 0.0), asked, pool.costs[latest], mixed))
    report(rounds, rounds)
    weights = np.pad(weights, (0, len(pool.costs) - len(weights)))
    converged = closed == patience
    return Outcome(pool.policies, pool.costs, weights, pool.limits, history, pool.calls, converged)


class _Pool(Generic[P]):
    """The policies found so far. Two with the same costs count as one."""

    def __init__(
        self,
        best_response: Callable[[np.ndarray], P],
        evaluate: Callable[[P], np.ndarray],
        limits: np.ndarray,
        known: Iterable[P],
    ) -> None:
        self.best_response, self.evaluate, self.limits = best_response, evaluate, limits
        self.policies: list[P] = []
        self.costs = np.empty((0, 1 + len(limits)))
        self.calls = 0
        self._last: tuple[np.ndarray, int] | None = None
        for policy in known:
            self._add(policy)

    @property
    def excess(self) -> np.ndarray:
        return self.costs - np.append(0.0, self.limits)

    def respond(self, multipliers: np.ndarray, reuse: bool = False) -> int:
        """The index of the best response. With `reuse`, the last question is not asked again."""
        if not (reuse and self._last and np.array_equal(self._last[0], multipliers)):
            self.calls += 1
            self._last = multipliers, self._add(self.best_response(multipliers))
        return self._last[1]

    def _add(self, policy: P) -> int:
        costs = np.asarray(self.evaluate(policy), float)
        if not np.isfinite(costs).all():
            raise FloatingPointError("a policy's costs are not finite")
        if len(same := np.flatnonzero((self.costs == costs).all(axis=1))):
            return int(same[0])
        self.policies.append(policy)
        self.costs = np.vstack([self.costs, costs])
        return len(self.policies) - 1
