"""Parameters and logged series, shaped to broadcast over (candidates, episodes, models)."""

from typing import TypeVar

import jax
import jax.numpy as jnp
from jaxtyping import Float, Int

from forerun.core.arrays import Array

Tree = TypeVar("Tree")
Rows = Int[Array, " episodes"]


def spread(parameters: Tree) -> Tree:
    """Parameters whose last axis is the models."""
    return jax.tree.map(lambda leaf: leaf[..., None, None, :], parameters)


def at(series: Float[Array, "rows n"], rows: Rows) -> Float[Array, "n 1 episodes 1"]:
    return jnp.asarray(series)[rows].T[:, None, :, None]


def by_form(
    series: Float[Array, "rows n forms"], rows: Rows, form: Int[Array, " models"]
) -> Float[Array, "n 1 episodes models"]:
    return jnp.asarray(series)[rows].swapaxes(0, 1)[:, None][..., form]


def put(into: Float[Array, "n ..."], places: Int[Array, "..."], values: Array) -> Array:
    """`into.at[places].set(values)`, as a gather: XLA runs a scatter as a loop of its own."""
    found = places.ravel() == jnp.arange(len(into))[:, None]
    own = jnp.reshape(values, (-1, *values.shape[places.ndim :]))[found.argmax(1)]
    return jnp.where(found.any(1)[:, None, None, None], own, into)
