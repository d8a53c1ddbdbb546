"""A small network fitted to labels or numbers, and stopped where it does best on other rows."""

from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Float

from forerun.core.arrays import Array
from forerun.policies.networks.dense import Dense, Scaler

Loss = Callable[[Array, Array], Array]  # of the outputs and the targets

_WIDTHS, _STAGES, _STEPS, _BATCH, _RATE = (64, 64), 10, 120, 128, 1e-2
_CHECKED = 4096
_ADAM = optax.scale_by_adam()


def cross_entropy(logits: Array, chances: Array) -> Array:
    return optax.softmax_cross_entropy(logits, chances).mean()


def squared_error(outputs: Array, targets: Array) -> Array:
    return jnp.mean((outputs - targets) ** 2)


def fit_network(
    inputs: Float[np.ndarray, "rows inputs"],
    targets: Float[np.ndarray, "rows outputs"],
    held: np.ndarray,
    loss: Loss,
    seed: int,
    start: Dense | None = None,
) -> Dense:
    """Trains on the rows that are not `held`, and keeps the stage that best fits those that are."""
    random = np.random.default_rng(seed)
    scaler = start.scaler if start and start.scaler else Scaler.of(inputs)
    seen, targets = scaler(inputs), targets.astype(np.float32)
    sizes = pairwise([seen.shape[1], *_WIDTHS, targets.shape[1]])
    fresh = [(random.normal(0, n**-0.5, (m, n)).astype("f"), np.zeros(m, "f")) for n, m in sizes]
    layers = start.layers if start else fresh
    moments = jax.tree.map(lambda x: np.zeros(x.shape, x.dtype), jax.eval_shape(_ADAM.init, layers))
    taught, checked = np.flatnonzero(~held), np.resize(np.flatnonzero(held), _CHECKED)
    check = seen[checked], targets[checked]
    # Most inputs of a wide state say nothing of the label, and a short log cannot show that.
    sparsity = np.float32(0.0 if start else 2 / np.sqrt(len(taught)))
    stages = []
    for rate in np.linspace(_RATE, _RATE / 20, _STAGES, dtype=np.float32):
        rows = random.choice(taught, (_STEPS, _BATCH))
        given = seen[rows], targets[rows]
        layers, moments, error = _stage(loss, layers, moments, given, check, rate, sparsity)
        stages.append((float(error), jax.tree.map(np.asarray, layers)))
    return Dense(min(stages, key=lambda each: each[0])[1], scaler)


@partial(jax.jit, static_argnums=0)
def _stage(
    loss: Loss, layers: Any, moments: Any, given: Any, check: Any, rate: Array, sparsity: Array
) -> tuple[Any, Any, Array]:
    def error(layers: Any, values: Array, targets: Array) -> Array:
        for weight, bias in layers[:-1]:
            values = jax.nn.relu(values @ weight.T + bias)
        return loss(values @ layers[-1][0].T + layers[-1][1], targets)

    def penalised(layers: Any, *minibatch: Array) -> Array:
        by_input = jnp.sqrt((layers[0][0] ** 2).sum(0) + 1e-8)
        return error(layers, *minibatch) + sparsity * by_input.sum()

    def step(carried: Any, minibatch: Any) -> tuple[Any, None]:
        layers, moments = carried
        change, moments = _ADAM.update(jax.grad(penalised)(layers, *minibatch), moments)
        return (jax.tree.map(lambda old, by: old - rate * by, layers, change), moments), None

    layers, moments = jax.lax.scan(step, (layers, moments), given)[0]
    return layers, moments, error(layers, *check)
