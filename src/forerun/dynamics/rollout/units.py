"""Replay for units under thermostats: their step under the candidate, less the same as logged."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from types import ModuleType
from typing import Any, ClassVar, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Float, Int

from forerun.core.arrays import Array
from forerun.dynamics.equipment.emitter import Value
from forerun.dynamics.equipment.source import SourceLaw
from forerun.dynamics.equipment.thermostat import Thermostat
from forerun.dynamics.equipment.unit import Conditions, UnitLaw
from forerun.dynamics.rollout.compiling import once
from forerun.dynamics.rollout.lanes import Rows, put, spread
from forerun.dynamics.zones.lags import advance
from forerun.dynamics.zones.tracer import Airflow

ECONOMISER_LIMIT = 18.0  # °C
COIL_DROP = 12.0  # K: a coil of fixed capacity runs colder, and dries more, in a cooler room


@dataclass(frozen=True)
class Wiring:
    """How a unit reads its controls."""

    NAMES: ClassVar = (*Conditions._fields[1:], "heating_setpoint", "cooling_setpoint")

    signs: tuple[int, ...]  # of its thermostats: 1 heats and -1 cools
    slopes: tuple[float, float]  # of its sources' capacities, for each kelvin outdoors
    cycling_coil: bool  # so that no supply temperature is held
    degree: float  # a kelvin on the log's scale
    zero: float  # and 0 °C

    def celsius(self, temperature: Any) -> Any:
        return (temperature - self.zero) / self.degree

    def conditions(self, controls: Mapping[str, Any], zone: Value, xp: ModuleType) -> Conditions:
        now = Conditions(zone, *(controls[name] for name in Conditions._fields[1:]))
        running = xp.where(now.running != 0, 1.0, 0.0)
        return now._replace(
            outdoor=self.celsius(now.outdoor), supply=self.celsius(now.supply), running=running
        )

    def reach(self, law: UnitLaw, now: Conditions, xp: ModuleType) -> dict[int, Any]:
        both = zip((1, -1), law.reach(now, xp), self.slopes, strict=True)
        return {
            sign: own * xp.exp(slope * (now.outdoor - 15)) if slope else own
            for sign, own, slope in both
        }

    def airflow(self, now: Conditions, cooling: Any) -> Airflow:
        economising = cooling * now.running * (now.outdoor < ECONOMISER_LIMIT)
        coil = now.zone - COIL_DROP if self.cycling_coil else now.supply
        return Airflow(now.running, now.outdoor_air, cooling, now.moisture, coil, economising)


def draws(
    law: UnitLaw,
    heating: SourceLaw,
    cooling: SourceLaw,
    mean: Any,
    outdoor: Any,
    moisture: Any,
    xp: ModuleType,
) -> list[Any]:
    """The power that a unit takes for heating, for cooling and for its fan."""
    loads = law.loads(mean, outdoor, moisture, xp)
    return [
        heating.draw(loads.heating, loads.hot, outdoor, xp),
        cooling.draw(loads.cooling, loads.cold, outdoor, xp),
        loads.fan,
    ]


class Step(NamedTuple):
    memory: Any
    following: Float[Array, " states *lanes"]  # how far from the log each state ends the step
    power: Float[Array, " loads *lanes"]  # the change in what heating, cooling and the fan draw
    air: tuple[Airflow, Airflow]  # as logged, and under the candidate


class Members(NamedTuple):
    law: UnitLaw
    heating: SourceLaw
    cooling: SourceLaw
    size: Float[Array, "*units zones models"]
    gain: Float[Array, "*units zones models"]  # what a unit of heat adds within the step
    capacity: Float[Array, "*units sides zones models"]
    cycles: Float[Array, "*units sides models"]  # 1 if it answers its thermostats after hours
    follows: Float[Array, "*units models"]  # 0 if its hours stay as logged under any candidate


class Logged(NamedTuple):
    start: Float[Array, "rows *units zones"]
    end: Float[Array, "rows *units zones"]
    heat: Float[Array, "rows *units sides zones"]
    aim: Float[Array, "rows *units sides zones"]
    other_aim: Float[Array, "rows *units sides zones"]
    saturated: Float[Array, "rows *units sides zones"]


class _Outcome(NamedTuple):
    end: Float[Array, " zones *lanes"]
    heat: Float[Array, "sides zones *lanes"]
    power: Float[Array, " 3 *lanes"]
    air: Airflow


class Units(eqx.Module):
    """Units of one kind and shape, which serve different zones."""

    members: Members
    logged: Logged
    thermostats: Thermostat  # (units, sides, zones)
    zones: Int[Array, "units zones"]
    controls: Int[Array, "units names zones"]
    wiring: Wiring = eqx.field(static=True)
    shared: tuple[bool, ...] = eqx.field(static=True)  # controls that a unit's zones all share
    resets: bool = eqx.field(static=True)

    def start(self, lanes: tuple[int, ...]) -> Float[Array, "units sides zones *lanes"] | None:
        """The change in each thermostat's memory."""
        return jnp.zeros((*self.logged.heat.shape[1:], *lanes)) if self.resets else None

    def step(
        self, memory: Any, rows: Rows, controls: Array, logged: Array, warmth: Array, free: Array
    ) -> Step:
        """`warmth` is how far each state starts from the log, and `free` how far it is heading."""
        row = jax.tree.map(
            lambda leaf: jnp.moveaxis(leaf[rows], 0, -1)[..., None, :, None], self.logged
        )
        loops = jax.tree.map(lambda leaf: leaf[..., None, None, None], self.thermostats)
        named = list(enumerate(zip(Wiring.NAMES, self.shared, strict=True)))
        told = [
            {name: each[self.controls[:, n, : 1 if one else None]] for n, (name, one) in named}
            for each in (logged, controls)
        ]
        away = [each[self.zones] / self.wiring.degree for each in (warmth, free)]
        unit = partial(_twice, self.wiring)
        before, after = jax.vmap(unit)(spread(self.members), loops, row, told, away, memory)
        if memory is not None:
            memory = advance(memory, after.heat - before.heat, loops.decay)
        following = put(free, self.zones, (after.end - before.end) * self.wiring.degree)
        power = (after.power - before.power).reshape(-1, *free.shape[1:])

        def whole(air: Any) -> Airflow:
            cooled = jnp.zeros((len(free), *air.cooling.shape[2:])).at[self.zones].set(air.cooling)
            return Airflow(*(each.mean((0, 1)) for each in air))._replace(cooling=cooled)

        return Step(memory, following, power, (whole(before.air), whole(after.air)))


def _twice(
    wiring: Wiring,
    model: Members,
    loops: Any,
    row: Logged,
    told: list[Any],
    away: list[Array],
    memory: Any,
) -> tuple[_Outcome, _Outcome]:
    """One unit's step as logged, and under the candidate."""
    was = wiring.conditions(told[0], row.start, jnp)
    now = wiring.conditions(told[1], row.start + away[0], jnp)
    now = now._replace(running=was.running + model.follows * (now.running - was.running))
    usual = wiring.reach(model.law, was, jnp)

    def run(now: Conditions, told: Any, free: Any, same: Any, memory: Any) -> _Outcome:
        gained, conductance = model.law.exchange(now, jnp)
        damping = 1 + model.gain * conductance
        end, gain = (free + model.gain * gained) / damping, model.gain / damping
        reach, heat = wiring.reach(model.law, now, jnp), {1: 0 * end, -1: 0 * end}
        for side, sign in enumerate(wiring.signs):
            # A row on which the unit ran out shows its capacity better than any model.
            shown, given = usual[sign] > 0.1, row.heat[side] / jnp.maximum(usual[sign], 1e-3)
            most = jnp.maximum(model.capacity[side], given * shown)
            most = jnp.where(same & shown & (row.saturated[side] > 0), given, most)
            most *= reach[sign] * jnp.maximum(now.running, model.cycles[side])
            aim = jnp.where(same, row.aim[side], row.other_aim[side])
            setpoint = wiring.celsius(told["heating_setpoint" if sign > 0 else "cooling_setpoint"])
            loop = Thermostat(*(leaf[side] for leaf in loops))
            lack, past = sign * (setpoint - end) + aim, 0 if memory is None else memory[side]
            heat[sign] = once(loop.demand(lack, gain, past, most, jnp))
            end = once(end + sign * gain * heat[sign])
        flows, size = model.law.flows(now, end, heat[1], heat[-1], jnp), sum(model.size)
        mean = type(flows)(*(once(sum(model.size * flow) / size) for flow in flows))
        drawn = draws(*model[:3], mean, now.outdoor, now.moisture, jnp)
        power = jnp.concatenate(jnp.broadcast_arrays(*map(once, drawn))) * size
        sides = jnp.stack([heat[sign] for sign in wiring.signs])
        return _Outcome(end, sides, power, wiring.airflow(now, heat[-1]))

    gained, conductance = model.law.exchange(was, jnp)
    heat = sum(sign * each for sign, each in zip(wiring.signs, row.heat, strict=True))
    unheated = row.end - model.gain * (heat + gained - conductance * row.end)
    return run(was, told[0], unheated, True, None), run(
        now, told[1], unheated + away[1], now.running == was.running, memory
    )
