"""Replay for emitters: their law under the candidate, less their law on the logged row."""

from typing import NamedTuple

import equinox as eqx
import jax.numpy as jnp
from jaxtyping import Float, Int

from forerun.core.arrays import Array
from forerun.dynamics.equipment.emitter import Law, Value
from forerun.dynamics.equipment.source import SourceLaw
from forerun.dynamics.equipment.water import Water
from forerun.dynamics.rollout.lanes import by_form, spread
from forerun.dynamics.rollout.plant import Effect, Now


class Members(NamedTuple):
    law: Law
    source: SourceLaw | None


class Logged(NamedTuple):
    heat: Float[Array, "rows emitters forms"]
    record: Float[Array, "rows emitters forms"]
    most: Float[Array, "rows emitters forms"] | None


class Wiring(NamedTuple):
    """Which of the controls each emitter reads. None where no emitter needs it."""

    command: Int[Array, " emitters"]
    running: Int[Array, " emitters"] | None
    supply: Int[Array, " emitters"] | None
    outdoor: Int[Array, " emitters"] | None


class Emitters(eqx.Module):
    """All that share one law and one kind of source. Loads are their heats, then their draws."""

    members: Members
    logged: Logged
    wiring: Wiring
    felt: Int[Array, "most emitters"]  # the zones that each one feels
    felt_share: Float[Array, "most emitters"]
    scale: tuple[float, float] = eqx.field(static=True)  # 0 °C, and a kelvin, on the log's scale

    @property
    def heats(self) -> int:
        return len(self.wiring.command)

    def start(self, lanes: tuple[int, ...]) -> None:
        return None

    def step(self, hidden: None, now: Now) -> tuple[None, Effect]:
        law, source = spread(self.members)
        heat, record, most = (
            jnp.inf if each is None else by_form(each, now.rows, now.form) for each in self.logged
        )
        earlier = by_form(self.logged.heat, jnp.maximum(now.rows - 1, 0), now.form)
        # Each is a pair: as logged, and under the candidate.
        command, running, supply, outdoor = (
            (1.0, 1.0) if each is None else (now.logged[each], now.controls[each])
            for each in self.wiring
        )
        shares = self.felt_share[..., None, None, None] * now.warmth[:, self.felt]
        felt = jnp.asarray(sum(shares.swapaxes(0, 1)))
        if not isinstance(law, Water):
            felt -= supply[1] - supply[0]
        old, new = (law.drive(each, jnp) for each in command)
        pushback = law.as_logged(old, record)
        pushed = pushback + law.pushback(felt, now.past_heat)
        before = running[0] * jnp.minimum(law.heat(old, pushback, earlier, jnp), most)
        after = running[1] * jnp.minimum(
            law.heat(new, pushed, earlier + now.past_heat[0], jnp), most
        )
        # What the law missed on this row is replayed too, but fades as the emitter shuts off.
        on = (law.floor == 0) & (before > 1e-9)
        fade = jnp.where(on, jnp.maximum(before - after, 0) / jnp.where(on, before, 1), 0)
        change = jnp.minimum(after - before - fade * (heat - before), jnp.maximum(most - heat, 0))
        if source is None:
            return None, Effect(change, change)

        def draw(load: Value, lane: int, wanted: Value) -> Value:
            reached = supply[lane]
            if isinstance(law, Water):  # at its capacity, the water falls short of its setpoint
                short = jnp.maximum(wanted - jnp.minimum(law.capacity, most), 0)
                reached -= short / jnp.where(law.conductance == 0, 1, law.conductance)
            zero, degree = self.scale
            return source.draw(
                load, (reached - zero) / degree, (outdoor[lane] - zero) / degree, jnp
            )

        given = jnp.maximum(heat + change, 0)
        drawn = draw(given, 1, new - pushed) - draw(heat, 0, old - pushback)
        return None, Effect(
            change, jnp.concatenate([change, jnp.broadcast_to(drawn, change.shape)])
        )


class Fans(eqx.Module):
    """Loads that follow the controls alone."""

    control: Int[Array, " loads"]
    members: None = None
    logged: None = None

    @property
    def heats(self) -> int:
        return 0

    def start(self, lanes: tuple[int, ...]) -> None:
        return None

    def step(self, hidden: None, now: Now) -> tuple[None, Effect]:
        change = now.controls[self.control] - now.logged[self.control]
        return None, Effect(change[:0], change)
