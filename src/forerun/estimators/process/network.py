"""The neural regressor: gradient steps learn the features, and least squares the last layer."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Float, Int

from forerun.core.arrays import Array
from forerun.core.errors import InputError
from forerun.estimators.process.linear import Features, Inputs, LinearQ
from forerun.logs.transitions.steps import Batch
from forerun.policies.networks.dense import Dense, Scaler

_CHUNK, _OUTLIER = 512, 3.0
_ADAM = optax.scale_by_adam()


class _Body(eqx.Module):
    layers: Sequence[tuple[Float[Array, "_outputs _inputs"], Float[Array, " _outputs"]]]

    def __call__(self, *inputs: Array) -> Float[Array, " features"]:
        values = jnp.concatenate([each.ravel() for each in inputs])
        for weight, bias in self.layers:
            values = jax.nn.relu(weight @ values + bias)
        return values


class _Training(NamedTuple):
    body: Any
    head: Float[Array, "1+actions features+1 costs"]  # what all share, then each one's own
    moments: Any
    fits: int


@dataclass(frozen=True, eq=False)
class Network:
    """By default a ReLU network with hidden layers of `widths`.

    `module` is any Equinox module that takes one state, and after it the action where actions are
    continuous. It sees them standardised. Its outputs, of any size, are the features on which a
    linear layer for each action and cost is fitted.
    """

    module: Any = None
    widths: tuple[int, ...] = (64, 64)
    steps: int = 300  # gradient steps in a round
    batch_size: int = 128
    rate: float = 3e-3
    seed: int = 0
    tolerance: float = 2e-3
    caution: float = 0.2  # in policy improvement, as a share of the spread of a step's cost
    improving: bool = False

    def improver(self) -> "Network":
        """Itself as fitted Q iteration needs it.

        The least of many noisy values is too low, and iteration compounds that until it picks
        actions for their noise. So the loss also raises the values of actions that the logger
        seldom takes (Kumar et al. 2020), and least squares, which would undo that, is left out.
        """
        return replace(self, improving=True, tolerance=0.0)

    def rounds(self, horizon: float) -> int:
        return int(np.clip(4 * horizon, 20, 400)) if self.improving else 10

    def fit(self, batch: Batch, target: np.ndarray, previous: LinearQ | None) -> LinearQ:
        scale = previous.features.inputs if previous else Inputs.of(batch, self.module is None)
        state = previous.learned if previous else self._start(batch, scale)
        units, caution, rates = self._plan(batch, target, state.fits)
        random = np.random.default_rng([self.seed, state.fits])
        rows = random.integers(len(batch), size=self.steps * self.batch_size)
        if np.ptp(batch.weight):
            rows = random.choice(len(batch), len(rows), p=batch.weight / batch.weight.sum())
        action = batch.action[rows]
        seen = scale(batch.points[batch.state[rows]], action)
        chosen = action if batch.actions else np.zeros(len(rows), int)
        data = jax.tree.map(
            lambda each: each.reshape(self.steps, self.batch_size, *each.shape[1:]),
            (seen, chosen.astype(np.int32), units(target[rows])),
        )
        (body, head), moments = _train(
            (state.body, state.head), state.moments, data, rates, caution
        )
        weights = (np.asarray(head)[1:] + np.asarray(head)[0]) * units.spread
        weights[:, -1] += units.mean
        features = Features(scale, _on_host(body))
        if self.improving:
            q = LinearQ(features, weights, target.max(0), groups=[])
        else:
            # Between continuous states, a seldom-taken action's own fit would swing wildly.
            ridge = 0.1 if batch.discrete else 1e-3 * batch.weight.sum()
            q = LinearQ.fit(batch, target, features, weights, ridge)
        return replace(q, learned=_Training(body, head, moments, state.fits + 1))

    def _plan(self, batch: Batch, target: np.ndarray, fits: int) -> tuple[Scaler, Any, np.ndarray]:
        """The targets' units, the caution in those units, and each step's learning rate."""
        if not self.improving:
            rates = np.linspace(self.rate, self.rate / 10, self.steps, dtype=np.float32)
            return Scaler.of(target), None, rates
        mean, rounds = np.average(batch.cost, 0, batch.weight), self.rounds(batch.horizon)
        spread = np.average(np.abs(batch.cost - mean), 0, batch.weight)
        stretch = np.sqrt(batch.horizon) / 2
        units = Scaler(mean, np.where(spread > 0, spread, 1.0) * stretch)
        rates = np.full(self.steps, self.rate * (1.03 - fits % rounds / rounds) / 1.5, np.float32)
        return units, np.array(self.caution / stretch, np.float32), rates

    def _start(self, batch: Batch, scale: Inputs) -> _Training:
        # NumPy makes the first weights, since each JAX operation would have to be compiled.
        random = np.random.default_rng(self.seed)
        example = [each[0] for each in scale(batch.points[:1], batch.action[:1])]
        if self.module is None:
            sizes = [sum(each.size for each in example), *self.widths]
            layers = [
                (
                    random.normal(0, n**-0.5, (m, n)).astype("f"),
                    random.normal(0, 0.3, m).astype("f"),
                )
                for n, m in zip(sizes, self.widths, strict=False)
            ]
            body, size = _Body(layers), sizes[-1]
        else:
            body = eqx.nn.inference_mode(self.module)
            try:
                size = eqx.filter_eval_shape(body, *example).size
            except Exception as error:
                shapes = " and ".join(str(each.shape) for each in example)
                raise InputError(
                    f"regressor: the module failed on inputs of shape {shapes}: {error}. It must "
                    "take one state, and then the action if actions are continuous."
                ) from None
        head = np.zeros((1 + (batch.actions or 1), size + 1, batch.cost.shape[1]), np.float32)
        moments = jax.eval_shape(_ADAM.init, eqx.filter((body, head), eqx.is_inexact_array))
        return _Training(body, head, jax.tree.map(lambda x: np.zeros(x.shape, x.dtype), moments), 0)


@eqx.filter_jit
def _train(
    model: Any, moments: Any, data: Any, rates: Float[Array, " updates"], caution: Any
) -> tuple[Any, Any]:
    weights, rest = eqx.partition(model, eqx.is_inexact_array)

    def loss(
        weights: Any, seen: Any, action: Int[Array, " batch"], target: Float[Array, "batch costs"]
    ) -> Float[Array, ""]:
        body, head = eqx.combine(weights, rest)
        features = jax.vmap(body)(*seen).reshape(len(action), -1)
        values = jnp.einsum("bf,afk->bak", features, head[:, :-1]) + head[:, -1]
        values = values[:, :1] + values[:, 1:]
        own = (values * jax.nn.one_hot(action, len(head) - 1, dtype=values.dtype)[..., None]).sum(1)
        if caution is None:
            return jnp.mean((own - target) ** 2)
        least = -caution * jax.nn.logsumexp(-values / caution, axis=1)
        return jnp.mean(optax.huber_loss(own, target, delta=_OUTLIER) + caution * (own - least))

    def step(carried: Any, given: Any) -> tuple[Any, None]:
        (weights, moments), (minibatch, rate) = carried, given
        change, moments = _ADAM.update(jax.grad(loss)(weights, *minibatch), moments)
        return (jax.tree.map(lambda old, by: old - rate * by, weights, change), moments), None

    weights, moments = jax.lax.scan(step, (weights, moments), (data, rates))[0]
    return eqx.combine(weights, rest), moments


@eqx.filter_jit
def _apply(module: Any, *inputs: Array) -> Float[Array, "rows features"]:
    return jax.vmap(module)(*inputs).reshape(_CHUNK, -1)


def _on_host(body: Any) -> Any:
    if isinstance(body, _Body):
        return Dense(jax.tree.map(np.asarray, body.layers))

    def features(*inputs: np.ndarray) -> np.ndarray:
        count = len(inputs[0])  # chunks of one size compile once
        chunks = np.arange(-(-count // _CHUNK) * _CHUNK).reshape(-1, _CHUNK) % count
        outputs = [_apply(body, *(each[rows] for each in inputs)) for rows in chunks]
        return np.concatenate(outputs)[:count]

    return features
