"""The constrained game for a building, and the ladder of controllers that it leaves to certify."""

from collections.abc import Callable
from itertools import pairwise

import jax
import numpy as np

from forerun.core.policy import Policy
from forerun.learning.building.problem import Problem
from forerun.learning.game import play
from forerun.learning.multipliers import best_mixture

ROUNDS = 2
LONGEST_STRIDE = 0.6  # of a multiplier's logarithm, in a round
ROOM = 0.05  # the share of each limit that the game leaves unused
FURTHER = (3.0, 4.0)  # the factors on the multipliers, from each further response to the next
CAUTIOUS, BOLD = -0.15, -0.03  # the excesses over the limits that a ladder should reach
BETWEEN = 4  # rungs from one response to the next


class Steady:
    """Exponentiated gradient with a step for each limit, which shrinks each time it overshoots.

    Column generation's duals start at zero, where the best response is to switch the plant off.
    A response that goes on from there has no slope to come back by.
    """

    bound = 30.0

    def __init__(self, multipliers: np.ndarray) -> None:
        self.multipliers, limits = multipliers, len(multipliers)
        self._stride, self._heading = np.full(limits, LONGEST_STRIDE), np.zeros(limits)

    def update(self, pool: np.ndarray, latest: int) -> tuple[np.ndarray, np.ndarray]:
        heading = np.sign(pool[latest, 1:])
        change = np.where(heading * self._heading < 0, 0.5, 1.15)
        self._stride, self._heading = np.minimum(change * self._stride, LONGEST_STRIDE), heading
        moved = np.minimum(self.multipliers * np.exp(heading * self._stride), self.bound)
        self.multipliers = np.maximum(moved, 0.02 * moved.max())  # a slack limit may bind again
        return best_mixture(pool, self.bound)[0], self.multipliers

    def raise_bound(self) -> bool:
        return False


def climb(
    problem: Problem, respond: Callable[[np.ndarray], Policy], start: Policy, first: np.ndarray
) -> list[Policy]:
    """Controllers from the most cautious to the boldest.

    Play the game from the multipliers `first`, then respond to higher or lower ones, whichever end
    the ladder lacks, and fill in between.
    """
    player = Steady(first)
    game = play(
        respond,
        lambda policy: problem.evaluate(policy).costs[0],
        problem.aimed(ROOM),
        player,
        rounds=ROUNDS,
        patience=ROUNDS,
        known=[start],
    )
    anchors, multipliers = [game.policies[-1]], player.multipliers
    reached = []
    for factor in FURTHER:
        excess = problem.evaluate(anchors[-1]).excess[0]
        reached.append(excess.max())
        # Limits pull against each other, so the one with least room gains most.
        multipliers = multipliers * np.exp(3 * np.maximum(excess - excess.max(), -0.5))
        if min(reached) > CAUTIOUS:
            # A limit with room on these days may have none on others, so caution covers them all.
            multipliers = factor * np.maximum(multipliers, 0.5 * multipliers.max())
        elif max(reached) < BOLD:
            multipliers = multipliers / factor
        else:
            break
        anchors.append(respond(multipliers))
    shares = np.arange(BETWEEN) / BETWEEN
    rungs = [blend(a, b, share) for a, b in pairwise(anchors) for share in shares]
    # One at a time, as in the game, so that nothing more is compiled.
    return sorted([*rungs, anchors[-1]], key=lambda rung: problem.evaluate(rung).excess.max())


def blend(first: Policy, second: Policy, share: float) -> Policy:
    """One deterministic policy in place of a lottery between two that were trained in sequence."""
    return jax.tree.map(lambda a, b: (a + share * (b - a)).astype(a.dtype), first, second)
