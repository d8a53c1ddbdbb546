"""What a policy network's outputs say: a chance for each discrete action, or a normal distribution.

An action is one-hot, or standardised. `logger` is a network that copies the logging policy.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Bool, Float

from forerun.core.arrays import Array
from forerun.estimators.process.habits import Habits
from forerun.estimators.process.supervised import cross_entropy, fit_network, forward
from forerun.policies.networks.dense import Dense, Scaler

_LEAST_NOISE = -5.0  # the log of a share of a target's spread
_USUAL = 0.998  # the share of logged continuous actions that count as tried


class Categorical(NamedTuple):
    logger: Any
    ranking: Any  # the classifier of `Habits`
    least: Float[Array, " actions"]

    @classmethod
    def of(cls, states: np.ndarray, action: np.ndarray, seed: int) -> "Categorical":
        habits = Habits.of(states, action.argmax(1), action.shape[1], seed)
        logger = fit_network(states, action, _tenth(states), cross_entropy, seed, habits.logits)
        return cls(_folded(logger), _folded(habits.logits), habits.least.astype("f"))

    def draw(self, key: Array, outputs: Array) -> Array:
        return self.likeliest(outputs + jax.random.gumbel(key, outputs.shape))

    def likeliest(self, outputs: Array) -> Array:
        return jax.nn.one_hot(outputs.argmax(-1), outputs.shape[-1], dtype=outputs.dtype)

    def possible(self, action: Array) -> Array:
        return action

    def log_chance(self, outputs: Array, action: Array) -> Float[Array, "*lanes"]:
        return (jax.nn.log_softmax(outputs) * action).sum(-1)

    def entropy(self, outputs: Array) -> Float[Array, "*lanes"]:
        return -self.log_chance(outputs, jax.nn.softmax(outputs))

    def untried(self, state: Array, action: Array) -> Bool[Array, "*lanes"]:
        never = jax.nn.log_softmax(forward(self.ranking, state)) <= self.least
        return (never * action).sum(-1) > 0


class Normal(NamedTuple):
    """The outputs are each dimension's mean, and then its log spread."""

    logger: Any
    low: Float[Array, " dimensions"]
    high: Float[Array, " dimensions"]
    reach: Float[Array, " dimensions"]  # how many of its spreads the logger strays from its mean

    @classmethod
    def of(cls, states: np.ndarray, action: np.ndarray, seed: int) -> "Normal":
        held, low, high = _tenth(states), action.min(0), action.max(0)
        targets = np.hstack([action, 1.0 * (action == high) - (action == low)])
        rough = fit_network(states, targets, held, _misfit, seed)
        logger = fit_network(states, targets, held, _misfit, seed, rough)
        mean, noise = map(np.asarray, normal_parts(logger(states)))
        strays = np.abs(action - np.clip(mean, low, high)) / np.exp(noise)
        return cls(_folded(logger), low, high, np.quantile(strays, _USUAL, axis=0).astype("f"))

    def draw(self, key: Array, outputs: Array) -> Array:
        mean, noise = normal_parts(outputs)
        return mean + jnp.exp(noise) * jax.random.normal(key, mean.shape)

    def likeliest(self, outputs: Array) -> Array:
        return normal_parts(outputs)[0]

    def possible(self, action: Array) -> Array:
        return jnp.clip(action, self.low, self.high)

    def log_chance(self, outputs: Array, action: Array) -> Float[Array, "*lanes"]:
        mean, noise = normal_parts(outputs)
        return -(noise + ((action - mean) * jnp.exp(-noise)) ** 2 / 2).sum(-1)

    def entropy(self, outputs: Array) -> Float[Array, "*lanes"]:
        return normal_parts(outputs)[1].sum(-1)

    def untried(self, state: Array, action: Array) -> Bool[Array, "*lanes"]:
        mean, noise = normal_parts(forward(self.logger, state))
        return (jnp.abs(action - self.possible(mean)) > self.reach * jnp.exp(noise)).any(-1)


def normal_parts(outputs: Array) -> tuple[Array, Array]:
    """A network's outputs as each target's mean and log spread."""
    mean, noise = jnp.split(outputs, 2, -1)
    return mean, _LEAST_NOISE + jax.nn.softplus(noise - _LEAST_NOISE)


def _misfit(outputs: Array, targets: Array) -> Array:
    """The targets are an action, and the end of its range that it was clipped at, as -1, 0 or 1."""
    (mean, noise), (action, end) = normal_parts(outputs), jnp.split(targets, 2, -1)
    score = (mean - action) * jnp.exp(-noise)
    past = jax.nn.softplus(-1.6 * end * score * (1 + 0.044 * jnp.minimum(score**2, 25)))  # -log Φ
    return jnp.where(end == 0, noise + score**2 / 2, past).sum(-1).mean()


def _tenth(states: np.ndarray) -> np.ndarray:
    return np.arange(len(states)) % 10 == 0


def _folded(network: Dense) -> Any:
    """Its layers, with its scaler taken into the first."""
    assert isinstance(network.scaler, Scaler)
    (weight, bias), *rest = network.layers
    weight = weight / network.scaler.spread
    return [(weight.astype("f"), (bias - weight @ network.scaler.mean).astype("f")), *rest]
