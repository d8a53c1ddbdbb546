"""The player who sets the multipliers in the constrained game: three ways to choose them."""

from collections import Counter
from typing import Protocol

import numpy as np
from scipy.optimize import linprog
from scipy.special import softmax


class Player(Protocol):
    """Holds one multiplier for each limit. They are never negative and sum to at most `bound`."""

    bound: float
    multipliers: np.ndarray

    def update(self, pool: np.ndarray, latest: int) -> tuple[np.ndarray, np.ndarray]:
        """Move the multipliers, and return the answer so far: a mixture and its multipliers.

        `pool` has a row for each policy found: its main cost, then its excess over each limit.
        Row `latest` is the best response to the present multipliers.
        """

    def raise_bound(self) -> bool:
        """Allow larger multipliers, if this player can, since the limits are still broken."""


class ColumnGeneration:
    """The best mixture of the pool is a linear program, and its duals are the next multipliers."""

    RAISES = 4

    def __init__(self, limits: int, bound: float = 30.0) -> None:
        self.bound, self.multipliers, self._raised = bound, np.zeros(limits), 0

    def update(self, pool: np.ndarray, latest: int) -> tuple[np.ndarray, np.ndarray]:
        weights, self.multipliers = best_mixture(pool, self.bound)
        return weights, self.multipliers

    def raise_bound(self) -> bool:
        if self._raised == self.RAISES:
            return False
        self.bound, self._raised = 10 * self.bound, self._raised + 1
        return True


class _Online:
    """A no-regret learner. Its answer is the average over all rounds so far."""

    def __init__(self, limits: int, bound: float = 30.0, rate: float = 1.0) -> None:
        self.bound, self.rate = bound, rate
        self._plays: Counter[int] = Counter()
        self._played, self._excess = np.zeros(limits), np.zeros(limits)
        self.multipliers = np.zeros(limits)
        self.multipliers = self._step(np.zeros(limits))

    def update(self, pool: np.ndarray, latest: int) -> tuple[np.ndarray, np.ndarray]:
        self._plays[latest] += 1
        self._played += self.multipliers
        self._excess += pool[latest, 1:]
        self.multipliers = self._step(pool[latest, 1:])
        plays = np.array([self._plays[index] for index in range(len(pool))])
        return plays / plays.sum(), self._played / plays.sum()

    def raise_bound(self) -> bool:
        return False

    def _step(self, excess: np.ndarray) -> np.ndarray:
        raise NotImplementedError


class ExponentiatedGradient(_Online):
    """Le, Voloshin and Yue (2019), Algorithm 2. A spare coordinate takes up the rest of `bound`."""

    def _step(self, excess: np.ndarray) -> np.ndarray:
        # The product of every round's exp(rate * excess), in a form that cannot underflow.
        return self.bound * softmax(np.append(self.rate * self._excess, 0.0))[:-1]


class ProjectedGradient(_Online):
    """A gradient step, then the nearest point that is not negative and sums to at most `bound`."""

    def _step(self, excess: np.ndarray) -> np.ndarray:
        moved = self.multipliers + self.rate * excess
        cuts = (np.cumsum(np.sort(moved)[::-1]) - self.bound) / np.arange(1, len(moved) + 1)
        return np.maximum(moved - cuts.max(initial=0.0), 0.0)


def player(name: str, limits: int, bound: float = 30.0, rate: float = 1.0) -> Player:
    """The player for "columns", "exponentiated" or "projected"."""
    if name == "columns":
        return ColumnGeneration(limits, bound)
    online = {"exponentiated": ExponentiatedGradient, "projected": ProjectedGradient}
    return online[name](limits, bound, rate)


def best_mixture(pool: np.ndarray, bound: float) -> tuple[np.ndarray, np.ndarray]:
    """Weights that minimise the main cost plus `bound` times the worst excess, and the duals."""
    count, limits = len(pool), pool.shape[1] - 1
    solution = linprog(
        np.append(pool[:, 0], bound),
        A_ub=np.hstack([pool[:, 1:].T, -np.ones((limits, 1))]),
        b_ub=np.zeros(limits),
        A_eq=[[1.0] * count + [0.0]],
        b_eq=[1.0],
        options={"primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-10},
    )
    weights = np.where(solution.x[:count] > 1e-12, solution.x[:count], 0.0)
    return weights / weights.sum(), np.maximum(-solution.ineqlin.marginals, 0.0)
