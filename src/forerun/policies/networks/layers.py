"""What the networks share: scaled inputs, and layers whose lanes sit on the last axes."""

from collections.abc import Mapping, Sequence

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Float
from numpy.typing import ArrayLike

from forerun.core.arrays import Array
from forerun.core.signals import Read
from forerun.logs.log import Log


class Scale(eqx.Module):
    """The centre and spread of some signals in the log. Gradients leave them alone."""

    centre: Float[Array, " signals"]
    spread: Float[Array, " signals"]

    @classmethod
    def of(cls, log: Log, names: Sequence[str]) -> "Scale":
        return cls.over(log.matrix(tuple(names)))

    @classmethod
    def over(cls, values: np.ndarray) -> "Scale":
        """From values with shape (rows, signals)."""
        spread = values.std(0)
        return cls(single(values.mean(0)), single(np.where(spread > 1e-6, spread, 1.0)))

    def to_unit(self, values: Float[Array, " signals *lanes"]) -> Float[Array, " signals *lanes"]:
        return (values - fixed(self.centre, values)) / fixed(self.spread, values)

    def from_unit(self, values: Float[Array, " signals *lanes"]) -> Float[Array, " signals *lanes"]:
        return values * fixed(self.spread, values) + fixed(self.centre, values)


def single(values: ArrayLike) -> np.ndarray:
    return np.asarray(values, np.float32)


def along(vector: Float[Array, " n"], like: Float[Array, " n *lanes"]) -> Array:
    """A vector shaped to broadcast along the first axis of `like`."""
    return jnp.reshape(vector, (-1, *[1] * (like.ndim - 1)))


def fixed(vector: Float[Array, " n"], like: Float[Array, " n *lanes"]) -> Array:
    return along(jax.lax.stop_gradient(vector), like)


def dense(
    weights: Float[Array, "outputs inputs"], values: Float[Array, " inputs *lanes"]
) -> Float[Array, " outputs *lanes"]:
    if values.shape[0] <= 2:  # cheaper inside a fused loop than as a matrix product
        terms = (along(weights[:, i], values) * values[i] for i in range(values.shape[0]))
        return sum(terms)  # type: ignore[return-value]  # 0 with no inputs, which broadcasts
    return jnp.tensordot(weights, values, 1)


def gather(seen: Mapping[Read, Array], reads: Sequence[Read]) -> Float[Array, " reads *lanes"]:
    """An axis that none of the reads varies along keeps length 1."""
    rank = max(map(jnp.ndim, seen.values()))
    if not reads:
        return jnp.zeros((0, *[1] * rank), jnp.float32)
    shape = jnp.broadcast_shapes((1,) * rank, *(jnp.shape(seen[read]) for read in reads))
    return jnp.stack([jnp.broadcast_to(seen[read], shape) for read in reads])
