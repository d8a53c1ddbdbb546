"""Pretraining by imitation of the logged actions: Chen et al. (2020), section 4.2."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.flatten_util import ravel_pytree
from jaxtyping import Float, Int

from forerun.core.arrays import Array
from forerun.core.errors import InputError
from forerun.core.progress import track
from forerun.logs.log import Log
from forerun.policies.networks.layers import single
from forerun.policies.networks.lstm import Lstm

SHORTEST, LONGEST = 4, 12  # planning horizons, in steps
BATCH = 32
_ADAM = optax.adam(1e-3)


class Epoch(NamedTuple):
    policy: Lstm
    loss: float  # the mean squared error of a planned action, as a share of the action's variance


def pretrain(log: Log, epochs: int = 30, seed: int = 0) -> list[Epoch]:
    """The policy after each epoch. An epoch starts one plan at each logged step."""
    rows = np.arange(len(log))
    starts = rows[rows + SHORTEST - 1 <= log.last]
    if len(starts) < BATCH:
        raise InputError(
            f"imitation needs at least {BATCH} runs of {SHORTEST} steps with no gap, and the log "
            f"has {len(starts)}. Give a longer log."
        )
    rng = np.random.default_rng(seed)
    policy = Lstm.untrained(log, rng)
    signals = log.signals
    coming = np.array([log.read(read) for read in policy.coming]).reshape(-1, len(log))
    data = (
        policy.state_scale.to_unit(single(log.matrix(signals.states).T)).T,
        policy.coming_scale.to_unit(single(coming)).T,
        policy.action_scale.to_unit(single(log.matrix(tuple(signals.actions)).T)).T,
    )
    adam = _ADAM.init(ravel_pytree(policy)[0])
    history = []
    for _ in track(range(epochs), "Imitating the log"):
        batches = rng.permutation(starts)[: len(starts) // BATCH * BATCH].reshape(-1, BATCH)
        drawn = rng.integers(SHORTEST, LONGEST + 1, batches.shape)
        horizons = np.minimum(drawn, log.last[batches] + 1 - batches)  # no plan crosses a gap
        policy, adam, loss = _epoch(policy, adam, data, batches, horizons)
        history.append(Epoch(jax.device_get(policy), float(loss)))
    return history


def imitation_loss(
    policy: Lstm, data: tuple, starts: Int[Array, " batch"], horizons: Int[Array, " batch"]
) -> Float[Array, ""]:
    """Equation 3: the squared error of the planned actions, over each plan's horizon."""
    states, coming, logged = data
    steps = jnp.arange(LONGEST)[:, None]
    rows = jnp.minimum(starts + steps, len(states) - 1)
    planned = policy.plan(states[starts].T, coming[rows].swapaxes(1, 2))
    errors = ((planned - logged[rows].swapaxes(1, 2)) ** 2).mean(1)
    return jnp.where(steps < horizons, errors, 0.0).sum() / horizons.sum()


@jax.jit
def _epoch(policy: Lstm, adam: optax.OptState, data: tuple, *batches: Array) -> tuple:
    weights, unravel = ravel_pytree(policy)  # Adam on one vector compiles far faster

    def step(carry: tuple, batch: tuple) -> tuple[tuple, Array]:
        weights, adam = carry
        loss, slope = jax.value_and_grad(imitation_loss)(unravel(weights), data, *batch)
        update, adam = _ADAM.update(ravel_pytree(slope)[0], adam)
        return (weights + update, adam), loss

    (weights, adam), losses = jax.lax.scan(step, (weights, adam), batches)
    return unravel(weights), adam, losses.mean()
