"""How the zones' temperatures answer a change in their heat: the linear part of every model."""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Float, Int

from forerun.core.arrays import Array


class Balance(NamedTuple):
    """Sources are the zones, then the equipment's heats. A zone reads only a few of them."""

    response: Float[Array, "lags inputs zones ..."]  # from each input to the next temperature
    leak: Float[Array, "draughts zones ..."]  # extra loss for each unit of a disturbance

    def coast(
        self,
        sources: Float[Array, "lags sources ..."],
        inputs: Int[Array, "inputs zones"],
        decay: Float[Array, "lags 1 ..."],
        draughts: Float[Array, "draughts 1 ..."],
    ) -> Float[Array, "zones ..."]:
        """Where the zones would go with no fresh heat on this step."""
        # Sums over short axes are Python's: XLA's own do not fuse, and hold memory at each step.
        kept = jnp.where(inputs[:, None, :, None, None, None] < inputs.shape[1], 1, decay)
        terms = (self.response[:, n] * kept[n] * sources[:, read] for n, read in enumerate(inputs))
        carried = sum(jnp.asarray(sum(terms)))
        return jnp.asarray(carried - sum(self.leak * draughts) * sources[0, : inputs.shape[1]])

    def warm(
        self,
        heat: Float[Array, "heats ..."],
        inputs: Int[Array, "inputs zones"],
        decay: Float[Array, "lags 1 ..."],
    ) -> Float[Array, "zones ..."]:
        """What fresh heat adds within the step."""
        none = jnp.zeros((inputs.shape[1], *heat.shape[1:]))
        fresh = jnp.concatenate([none, heat])[inputs]
        return jnp.asarray(sum(sum(self.response * (1 - decay[:, None])) * fresh))
