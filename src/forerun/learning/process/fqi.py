"""Fitted Q iteration: the best response for a logged process."""

from dataclasses import replace

import numpy as np

from forerun.estimators.process.fqe import Q, Regressor, fitted_q
from forerun.logs.transitions.steps import Batch

_FITTING_NOISE = 0.1  # a fitted chance below this cannot be told from none


def fqi(batch: Batch, regressor: Regressor, allowed: np.ndarray, start: Q | None = None) -> Q:
    """The best Q for the batch's one cost, among the `allowed` actions at each point."""
    if hasattr(regressor, "improver"):
        regressor = regressor.improver()
    return fitted_q(
        batch, lambda q: greedy(q(batch.points)[..., 0], allowed), regressor, start, improving=True
    )


def greedy(values: np.ndarray, allowed: np.ndarray) -> np.ndarray:
    """The policy that takes the cheapest allowed action, and none where none is allowed."""
    best = np.where(allowed, values, np.inf).argmin(1)
    return (np.arange(values.shape[1]) == best[:, None]) * allowed.astype(float)


def fit_habits(batch: Batch, regressor: Regressor) -> tuple[Q, float] | None:
    """The logger's chance of each action, as if each were a cost, and the least that counts.

    An action that the logger does not take in a state has no evidence there, and a regressor's
    guess at its value would be exploited. None where the logger often takes unlikely actions.
    """
    taken = np.eye(batch.actions)[batch.action]
    blind = replace(batch, action=np.zeros(len(batch), int), actions=1, cost=taken)
    habits = regressor.fit(blind, taken, None)
    for _ in range(2):  # a network gains from more steps
        habits = regressor.fit(blind, taken, habits)
    least = float(np.quantile(habits(batch.points)[batch.state, 0, batch.action], 0.02))
    return (habits, least / 2) if least > _FITTING_NOISE else None
