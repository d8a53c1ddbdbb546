"""The online baseline for the car: double DQN on the main cost alone."""

from collections.abc import Callable
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax

from forerun.core.arrays import Array
from forerun.core.progress import track
from forerun.testbeds.process.car.track import ACTIONS, FEATURES, STEPS, Car, drive

_BLOCK, _UPDATES, _BATCH = 250, 125, 128  # steps driven, then gradient steps of this batch size
_CHECKPOINTS, _CHECK_TRACKS = 8, range(4)
Driver = Callable[[np.ndarray], int]
Layers = list[tuple[np.ndarray, np.ndarray]]


def driver(layers: Layers) -> Driver:
    """The greedy driver, in NumPy, where one call is far quicker than in JAX."""

    def act(state: np.ndarray) -> int:
        for weight, bias in layers[:-1]:
            state = np.maximum(weight @ state + bias, 0)
        return int(np.argmin(layers[-1][0] @ state + layers[-1][1]))

    return act


def train_dqn(car: Car, steps: int, discount: float, seed: int) -> Layers:
    """Drive and learn for `steps`, and return the checkpoint that drives best."""
    random, blocks = np.random.default_rng(seed), steps // _BLOCK
    network = eqx.nn.MLP(FEATURES, len(ACTIONS), 128, 2, key=jax.random.key(seed))
    optimiser = optax.adam(optax.linear_schedule(1e-3, 1e-4, blocks * _UPDATES))
    weights, shape = eqx.partition(network, eqx.is_array)
    moments = optimiser.init(weights)

    def values(weights: Any, states: Array) -> Array:
        return jax.vmap(eqx.combine(weights, shape))(states)

    @jax.jit
    def learn(frozen: Any, moments: Any, batches: Any) -> tuple[Any, Any]:
        def update(carried: tuple, batch: Any) -> tuple[tuple, None]:
            (weights, moments), rows = carried, jnp.arange(_BATCH)
            state, after = batch[:, :FEATURES], batch[:, FEATURES:-3]
            action, cost, carry = batch[:, -3:].T
            target = cost + carry * values(frozen, after)[rows, values(weights, after).argmin(1)]

            def loss(weights: Any) -> Array:
                taken = values(weights, state)[rows, action.astype(int)]
                return optax.huber_loss(taken, target).mean()

            change, moments = optimiser.update(jax.grad(loss)(weights), moments)
            return (optax.apply_updates(weights, change), moments), None

        return jax.lax.scan(update, (frozen, moments), batches)[0]

    replay = np.zeros((steps, 2 * FEATURES + 3), np.float32)
    checkpoints, state, age = [], car.reset(int(random.integers(1000, 2**31))), 0
    for block in track(range(blocks), "Training the online DQN"):
        layers = [(np.asarray(each.weight), np.asarray(each.bias)) for each in weights.layers]
        act, noise = driver(layers), max(0.03, 1 - 5 * block / blocks)
        if (blocks - block) % max(1, blocks // (2 * _CHECKPOINTS)) == 0:
            checkpoints.append(layers)
        for row in range(block * _BLOCK, (block + 1) * _BLOCK):
            action = random.integers(len(ACTIONS)) if random.random() < noise else act(state)
            after, costs, over = car.step(int(action))
            # A lap's end is a cut-off, since the features do not show it coming.
            replay[row] = [*state, *after, action, costs[0] / 10, discount * (not car.lost)]
            state, age = after, age + 1
            if over or car.lost or age == STEPS:
                state, age = car.reset(int(random.integers(1000, 2**31))), 0
        batches = replay[random.integers(row + 1, size=(_UPDATES, _BATCH))]
        weights, moments = learn(weights, moments, batches)
    return min(
        checkpoints[-_CHECKPOINTS:],
        key=lambda layers: drive(car, driver(layers), _CHECK_TRACKS)[:, 0].mean(),
    )
