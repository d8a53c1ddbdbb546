"""Windows that people may open once a heated room is warmer than the log ever shows it."""

from typing import NamedTuple

import equinox as eqx
import jax.numpy as jnp
from jaxtyping import Float

from forerun.core.arrays import Array


class Rooms(NamedTuple):
    headroom: Float[Array, "rows zones"]  # degrees by which each could warm before windows open
    lift: Float[Array, "rows zones"]  # over the outdoor air, or 0


class Airing(eqx.Module):
    members: Float[Array, "zones models"]  # the loss in a step for each degree of lift, when open
    logged: Rooms
    width: float = eqx.field(static=True)  # degrees from shut to open

    def loss(
        self, rows: Array, warmth: Float[Array, " zones *lanes"]
    ) -> Float[Array, " zones *lanes"]:
        headroom, lift = (jnp.asarray(each)[rows].T[:, None, :, None] for each in self.logged)
        opened = jnp.clip((warmth - headroom) / self.width, 0, 1)
        return jnp.asarray(self.members[:, None, None] * opened * lift)
