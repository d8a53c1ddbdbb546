"""Fit the ensemble: several model forms, each refitted to resampled days."""

from dataclasses import dataclass

import jax
import numpy as np
from threadpoolctl import threadpool_limits

from forerun.core.errors import InputError
from forerun.core.progress import track
from forerun.dynamics.balance import blocks
from forerun.dynamics.drives import Drive
from forerun.dynamics.filters import LAGS, decays
from forerun.dynamics.forms import Group, GroupFit, fit_group, groups
from forerun.dynamics.gains import O, Weather, draughts
from forerun.dynamics.meters import fit_meter, spare
from forerun.dynamics.noise import Noise
from forerun.dynamics.plant import identify
from forerun.dynamics.thermal import Ensemble, Logged, Members
from forerun.dynamics.wiring import neighbours
from forerun.dynamics.zones import NEIGHBOUR_LAGS
from forerun.logs.log import Log

MEMBERS = 48
MIN_DAYS, MIN_STEPS = 3, 150
# Each form's order of noise model, and the spare capacity that it grants a thermostat.
FORMS = ((2, 1.3), (1, 1.0), (0, 2.0))


@dataclass(frozen=True)
class Building:
    """The ensemble, and the fits that it was made of."""

    ensemble: Ensemble
    weather: Weather
    drives: list[Drive]  # of the first form
    fits: list[tuple[Group, list[GroupFit]]]  # a fit for each form


def fit_ensemble(log: Log, seed: int = 0, members: int = MEMBERS) -> Ensemble:
    return fit_building(log, seed, members).ensemble


@threadpool_limits.wrap(1)  # the matrices are small: threads only wait for each other
def fit_building(log: Log, seed: int = 0, members: int = MEMBERS) -> Building:
    """Members alternate between the forms, so any run of them is a fair sample."""
    _check_length(log)
    forms = O.get("forms", FORMS)
    rng = np.random.default_rng(seed)
    each = max(2, -(-members // len(forms)))
    resamples = rng.exponential(size=(each, len(blocks(log)) - 1))  # a Bayesian bootstrap
    draws = (np.argsort(rng.random((len(forms), each, 2)), axis=1) + 0.5) / each
    weather = Weather.of(log)
    plant = identify(log, weather, resamples, len(forms), rng)
    fits = []
    for group in track(list(groups(log, plant.loops, neighbours(log))), "Fitting"):
        terms, by_form = group.terms(log, weather), []
        for form, (order, headroom) in enumerate(forms):
            emitters = [options[form % len(options)] for options in plant.emitters]
            noise = Noise.guess(log, order)
            by_form.append(
                fit_group(log, group, terms, emitters, noise, resamples, draws[form], headroom)
            )
        fits.append((group, by_form))
    drives = [
        list(dict.fromkeys(drive for _, by_form in fits for drive in by_form[form].responses))
        for form in range(len(forms))
    ]
    inputs = [_inputs(log, fits, drives[form], form) for form in range(len(forms))]
    parts = [
        _members(log, weather, fits, drives[form], inputs[form], form, resamples)
        for form in range(len(forms))
    ]
    joined = jax.tree.map(
        lambda *leaves: np.stack(leaves, -1).reshape(*leaves[0].shape[:-1], each * len(forms)),
        *parts,
    )
    return Building(_assemble(log, weather, joined, drives, inputs[0]), weather, drives[0], fits)


def _check_length(log: Log) -> None:
    steps = int((log.usable & (log.age >= 2)).sum())
    if steps < max(MIN_DAYS * log.steps_per_day - 3, MIN_STEPS):
        raise InputError(
            f"Too little data: the log has {steps} steps ({steps / log.steps_per_day:.1f} days) "
            f"in unbroken runs. Export at least {MIN_DAYS} days and {MIN_STEPS} steps; "
            "a month or more gives narrower intervals."
        )


def _inputs(log, fits, drives: list[Drive], form: int) -> list[list[tuple[int, np.ndarray]]]:
    """For each zone, its sources' indices and its response to each, shaped (lags, members)."""
    states = log.signals.states
    found = {}
    for group, by_form in fits:
        fit = by_form[form]
        for zone in group.zones:
            found[zone] = [(states.index(zone), fit.thetas[fit.places["own"]])]
            for index, name in enumerate(group.neighbours):
                lags = fit.thetas[fit.places["neighbours"]][index * NEIGHBOUR_LAGS :][
                    :NEIGHBOUR_LAGS
                ]
                found[zone].append(
                    (states.index(name), np.pad(lags, ((0, LAGS - len(lags)), (0, 0))))
                )
            for drive, response in fit.responses.items():
                if drive.kind != "setpoint" or zone in drive.zones:
                    found[zone].append((len(states) + drives.index(drive), response))
    most = max(map(len, found.values()))
    return [
        found[zone] + [(0, 0 * found[zone][0][1])] * (most - len(found[zone])) for zone in states
    ]


def _members(log, weather, fits, drives, inputs, form, resamples) -> Members:
    states, count = log.signals.states, len(resamples)
    leak = np.zeros((draughts(log, weather).shape[1], len(states), count))
    for group, by_form in fits:
        fit = by_form[form]
        if "draughts" in fit.places:
            zones = [states.index(zone) for zone in group.zones]
            leak[:, zones] = fit.thetas[fit.places["draughts"]][:, None]

    def of_laws(field: str) -> np.ndarray:
        values = [[getattr(d.laws[m % len(d.laws)], field) for m in range(count)] for d in drives]
        return np.moveaxis(np.array(values), (0, 1), (-2, -1))

    laws = ("rise", "on_zone", "on_heat", "holds", "throttles", "floor", "cap")
    meters = [fit_meter(log, weather, name, drives, resamples) for name in log.signals.meters]
    return Members(
        form=np.full(count, form),
        response=np.array([[each for _, each in zone] for zone in inputs]).transpose(2, 1, 0, 3),
        leak=leak,
        metered=np.array(meters).reshape(-1, len(drives), count),
        **{field: of_laws(field) for field in laws},
    )


def _assemble(log, weather, members, drives, inputs) -> Ensemble:
    signals, first = log.signals, drives[0]
    felt, share = np.zeros((2, max(len(drive.zones) for drive in first), len(first)))
    for index, drive in enumerate(first):
        felt[: len(drive.zones), index] = [signals.states.index(zone) for zone in drive.zones]
        share[: len(drive.zones), index] = 1 / len(drive.zones)
    logged = Logged(
        actions=log.matrix(tuple(drive.action for drive in first)),
        heat=np.array([[drive.heat for drive in form] for form in drives]).T,
        pushback=np.array([[drive.pushback for drive in form] for form in drives]).T,
        draughts=draughts(log, weather),
        spare=spare(log),
    )
    return Ensemble(
        members,
        logged,
        decay=decays(log.step),
        inputs=np.array([[source for source, _ in zone] for zone in inputs]).T,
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
