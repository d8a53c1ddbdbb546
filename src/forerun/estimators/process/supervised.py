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

WIDTHS = (64, 64)
_STAGES, _STEPS, _BATCH, _RATE = 10, 120, 128, 1e-2
_CHECKED = 4096
ADAM = optax.scale_by_adam()


def forward(layers: Any, values: Array, activation: Any = jax.nn.relu) -> Array:
    for weight, bias in layers[:-1]:
        values = activation(values @ weight.T + bias)
    return values @ layers[-1][0].T + layers[-1][1]


def fresh_layers(sizes: list[int], random: np.random.Generator) -> list[tuple[Any, Any]]:
    """In NumPy, since each JAX operation would have to be compiled."""
    pairs = pairwise(sizes)
    return [(random.normal(0, n**-0.5, (m, n)).astype("f"), np.zeros(m, "f")) for n, m in pairs]


def zeros_like(function: Callable[..., Any], *given: Any) -> Any:
    return jax.tree.map(lambda x: np.zeros(x.shape, x.dtype), jax.eval_shape(function, *given))


def descend(
    loss: Callable[..., Array], weights: Any, moments: Any, minibatches: Any, rates: Array
) -> tuple[Any, Any]:
    """A step of Adam on `loss(weights, *minibatch)` for each minibatch and rate."""

    def step(carried: Any, given: Any) -> tuple[Any, None]:
        (weights, moments), (minibatch, rate) = carried, given
        change, moments = ADAM.update(jax.grad(loss)(weights, *minibatch), moments)
        return (jax.tree.map(lambda old, by: old - rate * by, weights, change), moments), None

    return jax.lax.scan(step, (weights, moments), (minibatches, rates))[0]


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
    fresh = fresh_layers([seen.shape[1], *WIDTHS, targets.shape[1]], random)
    layers = start.layers if start else fresh
    moments = zeros_like(ADAM.init, layers)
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
        return loss(forward(layers, values), targets)

    def penalised(layers: Any, *minibatch: Array) -> Array:
        by_input = jnp.sqrt((layers[0][0] ** 2).sum(0) + 1e-8)
        return error(layers, *minibatch) + sparsity * by_input.sum()

    layers, moments = descend(penalised, layers, moments, given, jnp.full(_STEPS, rate))
    return layers, moments, error(layers, *check)
