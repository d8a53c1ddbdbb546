"""Fit the ensemble: several model forms, each refitted to resampled days."""

from dataclasses import dataclass, fields
from math import ceil

import jax
import numpy as np
from threadpoolctl import threadpool_limits

from forerun.core.errors import InputError
from forerun.core.progress import track
from forerun.dynamics.drives import Drive, Law
from forerun.dynamics.fit.balance import NEIGHBOUR_LAGS
from forerun.dynamics.fit.forms import FORMS, Group, GroupFit, fit_group, groups
from forerun.dynamics.fit.least_squares import blocks
from forerun.dynamics.fit.meters import fit_meter, spare
from forerun.dynamics.rollout.ensemble import Ensemble, Logged, Members
from forerun.dynamics.system.build import identify
from forerun.dynamics.system.wiring import neighbours
from forerun.dynamics.zones.gains import Weather
from forerun.dynamics.zones.lags import LAGS, decays
from forerun.logs.log import Log

MEMBERS, MIN_MEMBERS, MAX_MEMBERS = 48, 12, 3000
MIN_DAYS, MIN_STEPS = 3, 150

Fits = dict[Group, GroupFit]  # one form's


@dataclass(frozen=True)
class Building:
    """The ensemble, and the fits that it was made of."""

    log: Log
    ensemble: Ensemble
    weather: Weather
    forms: list[Fits]

    @property
    def drives(self) -> list[Drive]:
        """The likeliest explanation of each action."""
        return _drives(self.forms[0])


@threadpool_limits.wrap(1)  # the matrices are small: threads only wait for each other
def fit_building(log: Log, seed: int = 0, members: int = MEMBERS) -> Building:
    """Members alternate between the forms, so any run of them is a fair sample."""
    _check_size(log, members)
    rng = np.random.default_rng(seed)
    members = max(members, MIN_MEMBERS)
    # A Bayesian bootstrap: each resample weighs every block of days at random.
    resamples = rng.exponential(size=(ceil(members / len(FORMS)), len(blocks(log)) - 1))
    weather = Weather.of(log)
    plant = identify(log, weather, resamples, rng)
    count = len(FORMS) * ceil(max([1, *map(len, plant.emitters)]) / len(FORMS))
    resamples = resamples[: ceil(members / count)]
    quantiles = (rng.random((2, count, len(resamples))).argsort() + 0.5) / len(resamples)
    fits = {
        group: fit_group(log, group, plant.emitters, resamples, quantiles)
        for group in track(list(groups(log, weather, plant.loops, neighbours(log))), "Fitting")
    }
    forms = [{group: fit[form] for group, fit in fits.items()} for form in range(count)]
    parts = [_members(log, weather, fit, form, resamples) for form, fit in enumerate(forms)]
    joined = jax.tree.map(lambda *leaves: alternate(list(leaves)), *parts)
    return Building(log, _assemble(log, weather, joined, forms), weather, forms)


def alternate(forms: list[np.ndarray]) -> np.ndarray:
    """Join the forms' members along the last axis, in the ensemble's order."""
    return np.stack(forms, -1).reshape(*forms[0].shape[:-1], forms[0].shape[-1] * len(forms))


def _check_size(log: Log, members: int) -> None:
    if members > MAX_MEMBERS:
        raise InputError(f"Replay takes at most {MAX_MEMBERS:,} models. Lower --bootstrap.")
    steps = int((log.usable & (log.age >= 2)).sum())
    if steps < max(MIN_DAYS * log.steps_per_day - 3, MIN_STEPS):
        raise InputError(
            f"Too little data: the log has {steps} steps ({steps / log.steps_per_day:.1f} days) "
            f"in unbroken runs. Export at least {MIN_DAYS} days and {MIN_STEPS} steps; "
            "a month or more gives narrower intervals."
        )


def _drives(fits: Fits) -> list[Drive]:
    return list(dict.fromkeys(drive for fit in fits.values() for drive in fit.responses))


def _inputs(log: Log, fits: Fits) -> tuple[np.ndarray, np.ndarray]:
    """Each zone's sources, (inputs, zones), and its responses, (lags, inputs, zones, members)."""
    states = log.signals.states
    index = {source: place for place, source in enumerate([*states, *_drives(fits)])}
    found: dict[str, dict[str | Drive, np.ndarray]] = {}
    for group, fit in fits.items():
        beside = fit.thetas[fit.places.get("neighbours", slice(0))]
        lags = beside.reshape(-1, NEIGHBOUR_LAGS, fit.thetas.shape[1])
        padded = np.pad(lags, ((0, 0), (0, LAGS - NEIGHBOUR_LAGS), (0, 0)))
        for zone in group.zones:
            found[zone] = {zone: fit.thetas[fit.places["own"]]}
            found[zone].update(zip(group.neighbours, padded, strict=True))
            for drive, response in fit.responses.items():
                if drive.kind != "setpoint" or zone in drive.zones:
                    found[zone][drive] = response
    sources = np.zeros((max(map(len, found.values())), len(states)), int)
    responses = np.zeros((LAGS, *sources.shape, fit.thetas.shape[1]))
    for zone, inputs in found.items():
        for place, (source, response) in enumerate(inputs.items()):
            sources[place, index[zone]], responses[:, place, index[zone]] = index[source], response
    return sources, responses


def _members(log: Log, weather: Weather, fits: Fits, form: int, resamples: np.ndarray) -> Members:
    states, count, drives = log.signals.states, len(resamples), _drives(fits)
    leak = np.zeros((weather.draughts(log).shape[1], len(states), count))
    for group, fit in fits.items():
        if "draughts" in fit.places:
            zones = [states.index(zone) for zone in group.zones]
            leak[:, zones] = fit.thetas[fit.places["draughts"]][:, None]

    def of_laws(field: str) -> np.ndarray:
        values = [[getattr(d.laws[m % len(d.laws)], field) for m in range(count)] for d in drives]
        return np.moveaxis(np.array(values), (0, 1), (-2, -1))

    laws = [field.name for field in fields(Law)]
    meters = [fit_meter(log, weather, name, drives, resamples) for name in log.signals.meters]
    return Members(
        form=np.full(count, form),
        response=_inputs(log, fits)[1],
        leak=leak,
        metered=np.array(meters).reshape(-1, len(drives), count),
        **{field: of_laws(field) for field in laws},
    )


def _assemble(log: Log, weather: Weather, members: Members, forms: list[Fits]) -> Ensemble:
    signals, drives = log.signals, [_drives(fits) for fits in forms]
    first = drives[0]
    felt, share = np.zeros((2, max(len(drive.zones) for drive in first), len(first)))
    for index, drive in enumerate(first):
        felt[: len(drive.zones), index] = [signals.states.index(zone) for zone in drive.zones]
        share[: len(drive.zones), index] = 1 / len(drive.zones)
    logged = Logged(
        actions=log.matrix(tuple(drive.action for drive in first)),
        heat=np.array([[drive.heat for drive in form] for form in drives]).T,
        pushback=np.array([[drive.pushback for drive in form] for form in drives]).T,
        draughts=weather.draughts(log),
        spare=spare(log),
    )
    return Ensemble(
        members,
        logged,
        decay=decays(log.step),
        inputs=_inputs(log, forms[0])[0],
        felt=felt.astype(int),
        felt_share=share,
        action=np.array([list(signals.actions).index(drive.action) for drive in first]),
        bounds=np.array([signals.actions[drive.action] for drive in first], float).T,
        resolution=np.array([_resolution(log.column(name)) for name in signals.states]),
    )


def _resolution(values: np.ndarray) -> float:
    """The step to which a sensor rounds, if it is coarse enough to matter."""
    gaps = np.diff(np.unique(values))
    step = float(np.median(gaps)) if len(gaps) > 3 else 0.0
    on_grid = step > 0.02 and (np.abs(gaps / step - np.round(gaps / step)) < 0.02).all()
    return round(step, 6) if on_grid else 0.0
