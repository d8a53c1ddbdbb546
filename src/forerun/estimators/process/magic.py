"""MAGIC (Thomas and Brunskill 2016): the blend of model and WDR with the least squared error."""

import numpy as np

from forerun.estimators.process.weights import Weights
from forerun.logs.transitions.steps import total

_RETURNS, _RESAMPLES = 25, 200


def magic(weights: Weights, paid: np.ndarray, starts: np.ndarray, seed: int) -> np.ndarray:
    """`paid` holds discounted Bellman residuals, and `starts` the model's value of each start."""
    data, steps = weights.data, len(weights.sums)
    lengths = np.unique(np.linspace(0, steps, _RETURNS).round())
    # Return j follows WDR for lengths[j] steps and the model after: the first is the model alone.
    cell = data.episode * len(lengths) + np.searchsorted(lengths, data.step, side="right")
    shares = (weights.row / weights.sums[data.step])[:, None]
    parts = total(cell, shares * paid, data.episodes * len(lengths))
    parts = parts.reshape(data.episodes, len(lengths), -1).cumsum(1)
    parts += starts[:, None] / data.episodes
    low, high = _wdr_interval(weights, paid, starts, seed)
    blends = []
    for k, each in enumerate(parts.transpose(2, 0, 1)):
        returns = each.sum(0)
        bias = np.abs(returns - np.clip(returns, low[k], high[k]))
        spread = (each - each.mean(0)) * np.sqrt(data.episodes / max(data.episodes - 1, 1))
        blends.append(_least_norm(np.vstack([spread, bias])) @ returns)
    return np.array(blends)


def _wdr_interval(weights: Weights, paid: np.ndarray, starts: np.ndarray, seed: int) -> np.ndarray:
    """The paper's 90% percentile bootstrap interval."""
    data, random, values = weights.data, np.random.default_rng(seed), []
    for _ in range(_RESAMPLES):
        drawn = np.bincount(random.integers(data.episodes, size=data.episodes), None, data.episodes)
        row = weights.row * drawn[data.episode]
        shares = row / np.maximum(weights.by_step(row), 1e-300)[data.step]
        values.append(drawn @ starts / data.episodes + shares @ paid)
    return np.quantile(values, [0.05, 0.95], axis=0)


def _least_norm(matrix: np.ndarray) -> np.ndarray:
    """The point x of the simplex with the shortest matrix @ x."""
    from scipy.optimize import nnls

    factor = np.linalg.qr(matrix / (np.abs(matrix).max() or 1.0)).R
    # Scaling x to sum to 1 afterwards makes this penalty exact.
    system = np.vstack([factor, np.ones(factor.shape[1])])
    x = nnls(system, np.append(np.zeros(len(factor)), 1.0), maxiter=10_000)[0]
    return x / x.sum()
