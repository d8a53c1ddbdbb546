"""The ensemble of thermal networks that replay simulates: how deviations from the log evolve."""

from dataclasses import replace
from typing import NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from forerun.core.signals import Array
from forerun.dynamics.drives import ramps, start_up


class Members(NamedTuple):
    """Every array has the models on its last axis. Sources are the zones, then the drives."""

    form: Array  # () which of the logged series belong to this model
    response: Array  # (lags, inputs, zones): from each zone's sources to its next temperature
    leak: Array  # (draughts, zones): extra loss for each unit of a disturbance
    rise: Array  # (pieces, drives) of φ over each piece
    on_zone: Array  # (lags, drives)
    on_heat: Array  # (lags, drives)
    start_up: Array  # (drives,)
    awake: Array  # (drives,)
    holds: Array  # (drives,) heat that a thermostat withdraws for each degree of free warming
    throttles: Array  # (drives,)
    floor: Array  # (drives,)
    cap: Array  # (drives,)
    metered: Array  # (meters, drives) for each unit of heat


class Logged(NamedTuple):
    """Every array has the log's rows on its first axis."""

    actions: Array  # (drives,)
    heat: Array  # (drives, forms)
    pushback: Array  # (drives, forms)
    draughts: Array  # (draughts,)
    spare: Array  # (meters,) how far each meter could fall


class Ensemble(eqx.Module):
    members: Members
    logged: Logged
    decay: Array  # (lags,)
    inputs: Array  # (inputs, zones) indices of sources
    felt: Array  # (most, drives) indices of the zones that each emitter feels
    felt_share: Array  # (most, drives)
    action: Array  # (drives,) index of each one's action
    bounds: Array  # (2, drives)
    resolution: Array  # (zones,) of the sensors, or 0
    forcing: Array | None = None  # (rows, zones, models) from weather that is not the log's

    def __len__(self) -> int:
        return len(self.members.form)

    def take(self, models: np.ndarray) -> "Ensemble":
        chosen = jax.tree.map(lambda leaf: leaf[..., models], (self.members, self.forcing))
        return replace(self, members=chosen[0], forcing=chosen[1])

    def start(self, lanes: tuple[int, ...]) -> tuple[Array, Array]:
        """The banks of lags: of the true temperatures, and of the heat."""
        lags, zones, drives = len(self.decay), len(self.resolution), len(self.action)
        return jnp.zeros((lags, zones, *lanes)), jnp.zeros((lags, drives, *lanes))

    def step(
        self, hidden: tuple[Array, Array], rows: Array, states: Array, actions: Array
    ) -> tuple[tuple[Array, Array], Array, Array]:
        # Sums over short axes are Python's: XLA's own do not fuse, and hold memory at each step.
        warmth, past_heat = hidden
        model = jax.tree.map(lambda leaf: leaf[..., None, None, :], self.members)
        decay = self.decay[:, None, None, None, None]

        # Where the zones would go with the logged heat on this step.
        sources = jnp.concatenate([warmth, decay * past_heat], 1)
        free: Array = sum(map(sum, model.response * sources[:, self.inputs]))
        free -= sum(model.leak * _at(self.logged.draughts, rows)[:, None]) * warmth[0]
        if self.forcing is not None:
            free += jnp.asarray(self.forcing)[rows].swapaxes(0, 1)[:, None]

        felt = sum((self.felt_share[..., None, None, None] * warmth[:, self.felt]).swapaxes(0, 1))
        pushed = sum(model.on_zone * felt + model.on_heat * past_heat)
        pushed += model.holds * free[self.felt[0]]
        heat = self._emit(model, rows, actions[self.action], pushed, past_heat[0])

        fresh = jnp.concatenate([jnp.zeros_like(free), heat])[self.inputs]
        following = free + sum(sum(model.response * (1 - decay[:, None])) * fresh)
        meters = jnp.maximum((model.metered * heat).sum(1), -_at(self.logged.spare, rows))
        hidden = decay * warmth + (1 - decay) * following, decay * past_heat + (1 - decay) * heat
        return hidden, self._sense(following, rows), meters

    def _emit(
        self, model: Members, rows: Array, actions: Array, pushed: Array, last: Array
    ) -> Array:
        """The change in each drive's heat. `last` is that change on the step before."""

        def by_form(series: Array, rows: Array) -> Array:
            return jnp.asarray(series)[rows].swapaxes(0, 1)[:, None][..., self.members.form]

        def curve(action: Array) -> Array:
            return sum(model.rise * ramps(action, self.bounds[..., None, None, None], jnp))

        heat, pushback = by_form(self.logged.heat, rows), by_form(self.logged.pushback, rows)
        earlier = by_form(self.logged.heat, jnp.maximum(rows - 1, 0))
        action = _at(self.logged.actions, rows)
        old, new = curve(action), curve(action + actions)
        before = jnp.where(model.throttles, old * (1 - pushback), -pushback)
        after = jnp.where(
            model.throttles, new * (1 - pushback - pushed), before + new - old - pushed
        )
        before, after = (
            jnp.clip(wanted, model.floor, model.cap)
            / start_up(model.start_up, model.awake, then, jnp)
            for wanted, then in ((before, earlier), (after, earlier + last))
        )
        # What the law missed on this row is replayed too, but fades as the emitter shuts off.
        running = (model.floor == 0) & (before > 1e-9)
        fade = jnp.where(running, jnp.maximum(before - after, 0) / jnp.where(running, before, 1), 0)
        return after - before - fade * (heat - before)

    def _sense(self, deviation: Array, rows: Array) -> Array:
        """Keep readings on their sensor's grid, since thresholds in rules fall between its steps.

        Where the true value lay within the logged step is unknown, so it is spread evenly.
        """
        size = self.resolution[:, None, None, None]
        within = (rows[:, None] * 0.618034 + self.members.form * 0.414214) % 1.0 * 0.998 + 0.001
        rounded = size * jnp.floor(deviation / jnp.where(size > 0, size, 1.0) + within)
        return deviation + jax.lax.stop_gradient(jnp.where(size > 0, rounded - deviation, 0.0))


def _at(series: Array, rows: Array) -> Array:
    """Each episode's row, shaped to broadcast over the lanes."""
    return jnp.asarray(series)[rows].T[:, None, :, None]
