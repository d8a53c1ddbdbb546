"""Least squares for a balance, Σ θⱼ termⱼ(t) = noise(t), with some θⱼ kept non-negative.

Which term counts as the output is a choice of scale, `unit · θ = 1`, so one solver fits a heat
balance for the temperature or for the heat.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import nnls

from forerun.core.arrays import Array
from forerun.logs.log import Log

MAX_BLOCKS = 24
FOLDS = 4  # runs of blocks, each held out in turn


@dataclass
class Terms:
    """Named groups of columns."""

    columns: list[np.ndarray] = field(default_factory=list)
    places: dict[object, slice] = field(default_factory=dict)
    positive: list[bool] = field(default_factory=list)

    def add(self, name: object, values: Array, positive: bool = False) -> None:
        columns = np.reshape(values, (len(values), -1))
        self.places[name] = slice(len(self.positive), len(self.positive) + columns.shape[1])
        self.columns.append(columns)
        self.positive += [positive] * columns.shape[1]

    def copy(self) -> "Terms":
        return Terms(list(self.columns), dict(self.places), list(self.positive))

    def matrix(self) -> np.ndarray:
        return np.concatenate([each.T for each in self.columns]).T  # column by column in memory

    def pick(self, *names: object) -> np.ndarray:
        """One on the columns of those groups, and zero elsewhere."""
        mask = np.zeros(len(self.positive))
        for name in names:
            mask[self.places.get(name, slice(0))] = 1
        return mask


def solve(gram: np.ndarray, positive: np.ndarray | list[bool], unit: np.ndarray) -> np.ndarray:
    """Minimise θ'·gram·θ with unit·θ = 1. Terms past the end of `positive` are free."""
    bounded = np.zeros(len(gram), bool)
    bounded[: len(positive)] = positive
    order = np.argsort(bounded, kind="stable")
    free = len(gram) - int(bounded.sum())
    scale = np.sqrt(np.maximum(np.diag(gram), 1e-300))
    scale = np.where(scale > 1e-10 * scale.max(), scale, scale.max())[order]
    target = np.r_[unit, np.zeros(len(gram) - len(unit))][order] / scale
    scaled = gram[np.ix_(order, order)] / np.outer(scale, scale)
    root = cholesky(scaled + 1e-13 * np.eye(len(gram)), check_finite=False)
    # The problem is homogeneous, so a soft constraint of any weight has the same solution, scaled.
    rows = np.vstack([root[free:, free:], target[free:] / np.linalg.norm(target)])
    solution = np.zeros(len(gram))
    solution[free:] = nnls(rows, np.eye(len(rows))[-1], maxiter=50 * len(rows))[0]
    if free:
        pushed = root[:free, free:] @ solution[free:]
        solution[:free] = -solve_triangular(root[:free, :free], pushed, check_finite=False)
    theta = np.empty(len(gram))
    theta[order] = solution / scale / (target @ solution)
    return theta


def blocks(log: Log) -> np.ndarray:
    """The edges of runs of rows, a few days each, that are resampled and held out whole."""
    count = int(np.clip(len(log) / log.steps_per_day, 4, MAX_BLOCKS))
    return np.linspace(0, len(log), count + 1).astype(int)


def block_grams(log: Log, matrix: np.ndarray) -> np.ndarray:
    """Each block's Gram matrix. A refit is then a weighted sum of them, not a pass over the log."""
    return np.array([part.T @ part for part in np.split(matrix, blocks(log)[1:-1])])


def held_out(
    matrix: np.ndarray,
    grams: np.ndarray,
    edges: np.ndarray,
    solver: Callable[[np.ndarray], np.ndarray],
) -> np.ndarray:
    """matrix @ θ on each row, with θ from the Gram matrices of the other folds' blocks."""
    folds = np.arange(len(grams)) * FOLDS // len(grams)
    # A trace of the fold itself keeps the terms that act in no other from being left open.
    thetas = [solver(np.tensordot((folds != f) + 1e-6, grams, 1)) for f in range(FOLDS)]
    return (matrix @ np.transpose(thetas))[np.arange(len(matrix)), folds.repeat(np.diff(edges))]
