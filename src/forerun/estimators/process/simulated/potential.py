"""Costs that are a change in some function of the state, as progress and shaped rewards are.

A small error in a step's cost can be collected for ever by a policy that lingers. The errors of a
potential cancel along the way.
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

from forerun.core.arrays import Array
from forerun.estimators.process.supervised import (
    ADAM,
    WIDTHS,
    descend,
    forward,
    fresh_layers,
    zeros_like,
)

_STEPS, _BATCH, _RATES = 2500, 64, (1e-2, 1e-2, 1e-2, 5e-3, 2e-3)
_FEWEST_ROWS, _CHECKED = 2000, 2000
_LEFT = 0.15  # the most of a cost's mean deviation that its potential may leave


def fit_potential(
    state: np.ndarray, action: np.ndarray, after: np.ndarray, cost: np.ndarray, seed: int
) -> Any:
    """Layers with an output for each cost, or None. It is 0 for a cost that is no such change."""
    if len(state) < _FEWEST_ROWS:
        return None
    random, design = np.random.default_rng(seed), np.column_stack([action, np.ones(len(action))])
    rest = cost - design @ np.linalg.lstsq(design, cost, rcond=None)[0]
    size, stride = np.abs(rest).mean(0), np.median(np.linalg.norm(after - state, axis=1))
    varies = size > 1e-6 * np.abs(cost).mean(0)
    if not varies.any() or not stride:
        return None
    target = np.divide(rest, size, out=0 * rest, where=varies)
    columns = [each.astype("f") for each in (np.stack([state, after], 1), design, target)]

    def part(rows: np.ndarray) -> list[np.ndarray]:
        return [each[rows] for each in columns]

    checked, taught = np.split(np.arange(len(state)), [min(_CHECKED, len(state) // 5)])
    layers = fresh_layers([state.shape[1], *WIDTHS, len(size)], random)
    weights, check = (layers, np.zeros((design.shape[1], len(size)), "f")), part(checked)
    moments = zeros_like(ADAM.init, weights)
    for rate in np.array(_RATES, "f"):
        given = part(random.choice(taught, (_STEPS, _BATCH)))
        weights, left = jax.device_get(_fit(weights, moments, given, check, rate, stride))
        if not (kept := varies & (left < _LEFT)).any():
            return None
    *hidden, (weight, bias) = weights[0]
    scale = (size / stride * kept).astype("f")
    return [*hidden, (weight * scale[:, None], bias * scale)]


@jax.jit
def _fit(weights: Any, moments: Any, given: Any, check: Any, rate: Array, stride: Array) -> Any:
    def misses(weights: Any, states: Array, design: Array, target: Array) -> Array:
        levels = forward(weights[0], states)
        return (levels[:, 1] - levels[:, 0]) / stride + design @ weights[1] - target

    def loss(weights: Any, *minibatch: Array) -> Array:
        return optax.huber_loss(misses(weights, *minibatch), delta=0.02).sum(1).mean()

    weights, _ = descend(loss, weights, moments, given, jnp.linspace(rate, 0, _STEPS))
    return weights, jnp.abs(misses(weights, *check)).mean(0)
