"""From what the equipment draws to what the meters read."""

import equinox as eqx
import jax.numpy as jnp
from jaxtyping import Float

from forerun.core.arrays import Array
from forerun.dynamics.rollout.lanes import Rows, at, spread


class Meters(eqx.Module):
    members: Float[Array, "meters loads models"]  # a meter's change for a unit of each load
    logged: Float[Array, "rows meters"]  # how far each could fall

    def read(
        self, rows: Rows, energy: Float[Array, " loads *lanes"]
    ) -> Float[Array, " meters *lanes"]:
        change = sum((spread(self.members) * energy).swapaxes(0, 1))
        return jnp.maximum(change, -at(self.logged, rows))
