"""What the logger does in continuous states, learned from its actions.

Nearest neighbours in many dimensions lie on both sides of any border, so they cannot find a region
where an action was never tried. A classifier finds the few directions that matter.
"""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool, Float
from scipy.optimize import isotonic_regression
from scipy.special import log_softmax

from forerun.estimators.process.supervised import cross_entropy, fit_network, squared_error
from forerun.policies.networks.dense import Dense, Scaler

_NEVER = 0.005  # a chance this small counts as never
_FEWEST, _ENOUGH = 20, 100  # rows without an action that show it to be untried


@dataclass(frozen=True, eq=False)
class Habits:
    logits: Dense
    least: np.ndarray  # for each action, the log-chance below which it was never tried

    @classmethod
    def of(cls, states: np.ndarray, action: np.ndarray, actions: int, seed: int) -> "Habits":
        """Half of the rows rank the states. The others say how far up that ranking an action
        stays untried, so a poor classifier finds less, and invents nothing."""
        held, taken = _half(len(states), seed), np.eye(actions)[action]
        logits = fit_network(states, taken, held, cross_entropy, seed)
        fewest = np.clip(held.sum() / 10, _FEWEST, _ENOUGH)
        least = np.full(actions, -np.inf)
        for index, score in enumerate(log_softmax(logits(states[held]), axis=1).T):
            ranks, group, sizes = np.unique(score, return_inverse=True, return_counts=True)
            shares = np.bincount(group, taken[held, index]) / sizes
            never = isotonic_regression(shares, weights=sizes).x < _NEVER
            if sizes[never].sum() >= fewest:
                least[index] = ranks[never][-1]
        return cls(logits, least)

    def untried(self, states: np.ndarray) -> Bool[np.ndarray, "states actions"]:
        return log_softmax(self.logits(states), axis=1) <= self.least


def usual_action(
    states: np.ndarray, action: np.ndarray, asked: np.ndarray, seed: int
) -> Float[np.ndarray, "asked dimensions"]:
    """The logger's mean continuous action: a linear rule, and a network for what that leaves."""
    design, wanted = (np.column_stack([each, np.ones(len(each))]) for each in (states, asked))
    trend = np.linalg.lstsq(design, action, rcond=None)[0]
    if len(states) < _FEWEST:
        return wanted @ trend
    units = Scaler.of(rest := action - design @ trend)
    network = fit_network(states, units(rest), _half(len(states), seed), squared_error, seed)
    return wanted @ trend + network(asked) * units.spread + units.mean


def _half(rows: int, seed: int) -> np.ndarray:
    return np.random.default_rng(seed).permutation(rows) % 2 == 1
