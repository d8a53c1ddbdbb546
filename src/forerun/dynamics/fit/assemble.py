"""Put the fits of every form together as one ensemble, whose members alternate between them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from jaxtyping import Float

from forerun.dynamics.fit.balance import NEIGHBOUR_LAGS
from forerun.dynamics.fit.forms import Fits, emitters_of
from forerun.dynamics.fit.meters import spare
from forerun.dynamics.fit.resolution import resolution
from forerun.dynamics.fit.slots import Layout, Slot, slot_of
from forerun.dynamics.fit.units.replayed import FittedUnit
from forerun.dynamics.fit.units.stacks import stacked, stacks
from forerun.dynamics.rollout.controls import Controls
from forerun.dynamics.rollout.ensemble import Ensemble
from forerun.dynamics.rollout.meters import Meters
from forerun.dynamics.rollout.tracers import Tracers
from forerun.dynamics.system.system import System
from forerun.dynamics.zones.heat import Balance
from forerun.dynamics.zones.lags import LAGS, decays
from forerun.logs.log import Log


def assemble(
    log: Log,
    system: System,
    forms: list[Fits],
    units: list[FittedUnit],
    drawn: Mapping[str, np.ndarray],
    tracers: tuple[Tracers, ...],
    resamples: np.ndarray,
) -> Ensemble:
    # Heat that an emitter takes off a thermostat is the unit's to count, and not the emitter's.
    rest = {name: log.column(name) - each + each.mean() for name, each in drawn.items()}
    layout = Layout(
        replace(log, columns={**log.columns, **rest}),
        system,
        [emitters_of(fits) for fits in forms],
        resamples,
    )
    read = [*layout.controls, *(control for each in units for control in each.expressions)]
    controls = Controls.of(log, read)
    inputs, balance = _balance(log, system, forms, layout.slots, len(resamples))
    alike = stacks(units)
    nothing = np.zeros((3, len(forms) * len(resamples)))
    levels = [
        np.reshape(
            [each.levels.get(name, nothing) for name in log.signals.meters], (-1, *nothing.shape)
        )
        for stack in alike
        for each in stack
    ]
    return Ensemble(
        np.tile(np.arange(len(forms)), len(resamples)),
        controls,
        layout.plant(controls),
        tuple(stacked(stack, log.signals.states, controls) for stack in alike),
        tracers,
        tuple(index for index, stack in enumerate(alike) if stack[0].unit.moves_air),
        balance,
        Meters(np.concatenate([alternate(list(layout.metered())), *levels], 1), spare(log)),
        inputs,
        decays(log.step),
        system.weather.draughts(log),
        np.array([resolution(log.column(name)) for name in log.signals.states]),
    )


def alternate(forms: Sequence[Float[np.ndarray, "... members"]]) -> Float[np.ndarray, "... models"]:
    """Join the forms' members along the last axis, in the ensemble's order."""
    return np.stack(forms, -1).reshape(*forms[0].shape[:-1], forms[0].shape[-1] * len(forms))


def _balance(
    log: Log, system: System, forms: list[Fits], slots: list[Slot], members: int
) -> tuple[np.ndarray, Balance]:
    """Each zone's sources, as (inputs, zones), and its responses to them."""
    states = log.signals.states
    index = {source: place for place, source in enumerate([*states, *slots])}
    found: dict[str, dict[str | Slot, np.ndarray]] = {zone: {} for zone in states}
    leak = np.zeros((len(forms), system.weather.draughts(log).shape[1], len(states), members))
    for form, fits in enumerate(forms):
        for group, fit in fits.items():
            beside = fit.thetas[fit.places.get("neighbours", slice(0))]
            lags = beside.reshape(-1, NEIGHBOUR_LAGS, members)
            padded = np.pad(lags, ((0, 0), (0, LAGS - NEIGHBOUR_LAGS), (0, 0)))
            for zone in group.zones:
                own: dict[str | Slot, np.ndarray] = {zone: fit.thetas[fit.places["own"]]}
                own.update(zip(group.neighbours, padded, strict=True))
                own.update((slot_of(each), response) for each, response in fit.responses.items())
                for source, response in own.items():
                    empty = np.zeros((len(forms), LAGS, members))
                    found[zone].setdefault(source, empty)[form] = response
                if "draughts" in fit.places:
                    leak[form, :, index[zone]] = fit.thetas[fit.places["draughts"]]
    sources = np.zeros((max(map(len, found.values())), len(states)), int)
    responses = np.zeros((len(forms), LAGS, *sources.shape, members))
    for zone, inputs in found.items():
        for place, (source, response) in enumerate(inputs.items()):
            sources[place, index[zone]] = index[source]
            responses[:, :, place, index[zone]] = response
    return sources, Balance(alternate(list(responses)), alternate(list(leak)))
