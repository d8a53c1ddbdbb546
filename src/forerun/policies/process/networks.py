"""Learned policies for continuous states."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from forerun.policies.networks.dense import Dense

Outputs = Callable[[np.ndarray], np.ndarray]  # from states to a number for each action


@dataclass(frozen=True, eq=False)
class Greedy:
    """Takes the cheapest action among those whose `habits` reach `least`, or else the likeliest."""

    values: Outputs
    habits: Outputs | None = None
    least: float = 0.0

    def __call__(self, points: np.ndarray) -> np.ndarray:
        values = self.values(points).reshape(len(points), -1)
        if self.habits is not None:
            values = np.where(habitual(self.habits(points), self.least), values, np.inf)
        return values.argmin(1)


def habitual(habits: np.ndarray, least: float) -> np.ndarray:
    habits = habits.reshape(len(habits), -1)
    return habits >= np.minimum(least, habits.max(1, keepdims=True))


@dataclass(frozen=True, eq=False)
class Continuous:
    """Continuous actions, held to the range that was logged."""

    values: Dense
    low: np.ndarray
    high: np.ndarray

    def __call__(self, points: np.ndarray) -> np.ndarray:
        return np.clip(self.values(points), self.low, self.high)
