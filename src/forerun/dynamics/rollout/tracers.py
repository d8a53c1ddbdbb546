"""Replay for CO₂ and humidity: what was released on each logged row meets the candidate's air."""

from typing import NamedTuple

import equinox as eqx
import jax.numpy as jnp
from jaxtyping import Float, Int

from forerun.core.arrays import Array
from forerun.dynamics.rollout.lanes import Rows, at, spread
from forerun.dynamics.zones.air import saturated
from forerun.dynamics.zones.tracer import Airflow, Tracer


class Logged(NamedTuple):
    start: Float[Array, "rows states"]  # ppm or g/kg
    end: Float[Array, "rows states"]
    temperature: Float[Array, "rows states"]  # °C of each one's zone, at the end


class Tracers(eqx.Module):
    """All the states of one quantity."""

    members: Tracer
    logged: Logged
    states: Int[Array, " states"]
    zones: Int[Array, " states"]  # the temperature beside each
    scale: Float[Array, " states"]  # a humidity's reading at saturation
    moist: bool = eqx.field(static=True)
    degree: float = eqx.field(static=True)

    def start(self, lanes: tuple[int, ...]) -> Float[Array, " states *lanes"]:
        return jnp.zeros((len(self.states), *lanes))

    def step(
        self, change: Array, rows: Rows, was: Airflow, now: Airflow, following: Array
    ) -> tuple[Array, Array]:
        """The change in each level, and `following` with the change in each reading."""
        law, (start, end, warm) = spread(self.members), (at(each, rows) for each in self.logged)
        was, now = (
            air._replace(cooling=jnp.asarray(air.cooling)[self.zones]) for air in (was, now)
        )
        kept, brought, retained = law.step(start, was, self.moist, jnp)
        released = (end - kept * start - brought) / retained
        kept, brought, retained = law.step(start + change, now, self.moist, jnp)
        level = jnp.maximum(kept * (start + change) + brought + retained * released, 0)
        reading = level - end
        if self.moist:
            share = level / saturated(warm + following[self.zones] / self.degree, jnp)
            before, after = (jnp.minimum(each, 1) for each in (end / saturated(warm, jnp), share))
            reading = (after - before) * self.scale[:, None, None, None]
        return level - end, jnp.asarray(following).at[self.states].set(reading)
