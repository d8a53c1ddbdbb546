"""Replay for emitters: their law under the candidate, less their law on the logged row."""

from typing import NamedTuple

import equinox as eqx
import jax.numpy as jnp
from jaxtyping import Float, Int

from forerun.core.arrays import Array
from forerun.dynamics.equipment.emitter import Law
from forerun.dynamics.rollout.lanes import by_form, spread
from forerun.dynamics.rollout.plant import Effect, Now


class Logged(NamedTuple):
    heat: Float[Array, "rows emitters forms"]
    record: Float[Array, "rows emitters forms"]


class Emitters(eqx.Module):
    """All that share one law."""

    members: Law
    logged: Logged
    control: Int[Array, " emitters"]
    felt: Int[Array, "most emitters"]  # the zones that each one feels
    felt_share: Float[Array, "most emitters"]

    @property
    def heats(self) -> int:
        return len(self.control)

    def start(self, lanes: tuple[int, ...]) -> None:
        return None

    def step(self, hidden: None, now: Now) -> tuple[None, Effect]:
        law = spread(self.members)
        heat, record = (by_form(each, now.rows, now.form) for each in self.logged)
        earlier = by_form(self.logged.heat, jnp.maximum(now.rows - 1, 0), now.form)
        shares = self.felt_share[..., None, None, None] * now.warmth[:, self.felt]
        felt = jnp.asarray(sum(shares.swapaxes(0, 1)))
        old, new = (law.drive(each[self.control], jnp) for each in (now.logged, now.controls))
        pushback = law.as_logged(old, record)
        pushed = pushback + law.pushback(felt, now.past_heat)
        before = law.heat(old, pushback, earlier, jnp)
        after = law.heat(new, pushed, earlier + now.past_heat[0], jnp)
        # What the law missed on this row is replayed too, but fades as the emitter shuts off.
        running = (law.floor == 0) & (before > 1e-9)
        fade = jnp.where(running, jnp.maximum(before - after, 0) / jnp.where(running, before, 1), 0)
        change = after - before - fade * (heat - before)
        return None, Effect(change, change)
