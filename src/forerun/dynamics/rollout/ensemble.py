"""The models that replay simulates: controls, then equipment, zones, meters and sensors."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Float, Int

from forerun.core.arrays import Array
from forerun.dynamics.rollout.compiling import once
from forerun.dynamics.rollout.controls import Controls, Past
from forerun.dynamics.rollout.lanes import Rows, at, spread
from forerun.dynamics.rollout.meters import Meters
from forerun.dynamics.rollout.plant import Now, Plant
from forerun.dynamics.rollout.tracers import Tracers
from forerun.dynamics.rollout.units import Units
from forerun.dynamics.zones.heat import Balance
from forerun.dynamics.zones.lags import advance
from forerun.logs.log import Log


class Hidden(NamedTuple):
    sources: Float[Array, "lags sources *lanes"]  # the zones' true temperatures, then the heats
    controls: Past
    plant: list[Any]
    units: list[Any]
    tracers: list[Array]


class Ensemble(eqx.Module):
    form: Int[Array, " models"]
    controls: Controls
    plant: tuple[Plant, ...]  # commanded by the actions
    units: tuple[Units, ...]  # under thermostats, which answer all other heat within the step
    tracers: tuple[Tracers, ...]
    airy: tuple[int, ...] = eqx.field(static=True)  # the units that move air
    balance: Balance
    meters: Meters
    inputs: Int[Array, "inputs zones"]  # each zone's sources
    decay: Float[Array, " lags"]
    draughts: Float[Array, "rows draughts"]
    resolution: Float[Array, " zones"]  # of the sensors, or 0
    forcing: Float[Array, "rows zones models"] | None = None  # from weather that is not the log's

    def __len__(self) -> int:
        return len(self.form)

    def take(self, models: np.ndarray) -> "Ensemble":
        def chosen(tree: Any) -> Any:
            return jax.tree.map(lambda leaf: leaf[..., models], tree)

        own = {name: chosen(getattr(self, name)) for name in ("form", "balance", "forcing")}
        return replace(self._with("members", chosen), **own)

    def on(self, log: Log, rows: np.ndarray, draughts: np.ndarray, forcing: Array) -> "Ensemble":
        """For days that borrow those logged rows."""
        borrowed = self._with("logged", lambda tree: jax.tree.map(lambda leaf: leaf[rows], tree))
        controls = self.controls.on(log, rows)
        return replace(borrowed, controls=controls, draughts=draughts, forcing=forcing)

    def _with(self, field: str, change: Callable[[Any], Any]) -> "Ensemble":
        """That field changed, in the meters and in all equipment."""

        def changed(part: Any) -> Any:
            return replace(part, **{field: change(getattr(part, field))})

        own = {
            name: tuple(map(changed, getattr(self, name))) for name in ("plant", "units", "tracers")
        }
        return replace(self, **own, meters=changed(self.meters))  # type: ignore[arg-type]

    def start(self, lanes: tuple[int, ...]) -> Hidden:
        lags, heats = len(self.decay), sum(each.heats for each in self.plant)
        return Hidden(
            jnp.zeros((lags, len(self.resolution) + heats, *lanes)),
            self.controls.start(lanes),
            [each.start(lanes) for each in self.plant],
            [each.start(lanes) for each in self.units],
            [each.start(lanes) for each in self.tracers],
        )

    def step(
        self, hidden: Hidden, rows: Rows, states: Array, actions: Array
    ) -> tuple[Hidden, Array, Array]:
        balance, decay = spread(self.balance), self.decay[:, None, None, None, None]
        past, controls = self.controls.step(hidden.controls, rows, actions)
        sources, first = hidden.sources, len(states)
        free = balance.coast(sources, self.inputs, decay, at(self.draughts, rows)[:, None])
        if self.forcing is not None:
            free += jnp.asarray(self.forcing)[rows].swapaxes(0, 1)[:, None]

        logged, memories, effects = at(self.controls.logged, rows), [], []
        for each, memory in zip(self.plant, hidden.plant, strict=True):
            own = sources[:, first : (first := first + each.heats)]
            now = Now(rows, self.form, controls, logged, sources, own)
            memory, effect = each.step(memory, now)
            memories.append(memory)
            effects.append(effect)
        heat = once(jnp.concatenate([free[:0], *(each.heat for each in effects)]))
        following = once(free + balance.warm(heat, self.inputs, decay))

        steps, levels = [], []
        for unit, memory in zip(self.units, hidden.units, strict=True):
            steps.append(unit.step(memory, rows, controls, logged, sources[0], following))
            following = once(steps[-1].following)
        for tracer, level in zip(self.tracers, hidden.tracers, strict=True):
            was, air = jax.tree.map(
                lambda *each: sum(each) / len(each), *(steps[n].air for n in self.airy)
            )
            level, following = tracer.step(level, rows, was, air, following)
            levels.append(level)
        loops = [each.memory for each in steps]
        energy = [*(each.energy for each in effects), *(each.power for each in steps)]
        lags = advance(sources, once(jnp.concatenate([following, heat])), decay)
        meters = self.meters.read(rows, once(jnp.concatenate(energy)))
        return Hidden(lags, past, memories, loops, levels), self._sense(following, rows), meters

    def _sense(self, deviation: Float[Array, " zones *lanes"], rows: Rows) -> Array:
        """Keep readings on their sensor's grid, since thresholds in rules fall between its steps.

        Where the true value lay within the logged step is unknown, so it is spread evenly.
        """
        size = self.resolution[:, None, None, None]
        within = (rows[:, None] * 0.618034 + self.form * 0.414214) % 1.0 * 0.998 + 0.001
        rounded = size * jnp.floor(deviation / jnp.where(size > 0, size, 1.0) + within)
        return deviation + jax.lax.stop_gradient(jnp.where(size > 0, rounded - deviation, 0.0))
