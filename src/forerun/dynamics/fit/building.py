"""Fit the ensemble: several model forms, each refitted to resampled days."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from math import ceil

import numpy as np
from threadpoolctl import threadpool_limits

from forerun.core.errors import InputError
from forerun.core.progress import THREADS, mapped, track
from forerun.dynamics.equipment.emitter import Emitter
from forerun.dynamics.fit.assemble import assemble
from forerun.dynamics.fit.forms import FORMS, Fits, emitters_of, fit_group, groups
from forerun.dynamics.fit.least_squares import blocks
from forerun.dynamics.fit.readings import weigh_readings
from forerun.dynamics.fit.tracers import Fitted, fit_tracers, traced
from forerun.dynamics.fit.units.cluster import gather
from forerun.dynamics.fit.units.replayed import replayed
from forerun.dynamics.fit.units.search import search
from forerun.dynamics.fit.units.units import clusters
from forerun.dynamics.rollout.ensemble import Ensemble
from forerun.dynamics.system.build import build_system
from forerun.dynamics.system.system import System
from forerun.dynamics.zones.tracer import Airflow
from forerun.logs.log import Log

MEMBERS, MIN_MEMBERS, MAX_MEMBERS = 48, 12, 3000
MIN_DAYS, MIN_STEPS = 3, 150


@dataclass(frozen=True)
class Building:
    """The ensemble, and the fits that it was made of."""

    log: Log
    ensemble: Ensemble
    system: System
    forms: list[Fits]
    # For meters behind thermostats: predicted less measured on each row, by fits to other days.
    meter_errors: Mapping[str, np.ndarray] = field(default_factory=dict)
    thermostats: tuple[Emitter, ...] = ()  # the logged heat of each
    # The same errors for CO₂ and humidity, each day from its first reading.
    tracer_errors: Mapping[str, np.ndarray] = field(default_factory=dict)

    @property
    def emitters(self) -> list[Emitter]:
        """The likeliest reading of each part."""
        return [*emitters_of(self.forms[0]), *self.thermostats]


@threadpool_limits.wrap(1)  # the matrices are small: threads only wait for each other
def fit_building(log: Log, seed: int = 0, members: int = MEMBERS) -> Building:
    """Members alternate between the forms, so any run of them is a fair sample."""
    _check_size(log, members)
    rng = np.random.default_rng(seed)
    members = max(members, MIN_MEMBERS)
    # A Bayesian bootstrap: each resample weighs every block of days at random.
    resamples = rng.exponential(size=(ceil(members / len(FORMS)), len(blocks(log)) - 1))
    system = build_system(log)
    held = {zone for part in system.parts if part.thermostatic for zone in part.zones}
    # Beside a thermostat, which is fitted once, an emitter has only its likeliest reading.
    readings = [
        each[:1] if held & set(each[0].zones) else each
        for each in weigh_readings(log, system, resamples, rng)
    ]
    count = len(FORMS) * ceil(max([1, *map(len, readings)]) / len(FORMS))
    resamples = resamples[: ceil(members / count)]
    quantiles = (rng.random((2, count, len(resamples))).argsort() + 0.5) / len(resamples)
    sets = clusters(log, system)
    if any(unit.moves_air for units in sets for unit in units):
        held |= set(traced(log, system))
    free = list(groups(log, system, [name for name in log.signals.states if name not in held]))
    fitted = partial(fit_group, log, emitters=readings, resamples=resamples, quantiles=quantiles)
    threads = THREADS if len(log) > 10_000 else 1  # on fewer rows, they wait for Python's lock
    fits = dict(zip(free, mapped(fitted, free, "Fitting", threads), strict=True))
    likeliest = [each[0] for each in readings]
    gathered = (
        gather(log, system, units, likeliest) for units in track(sets, "Fitting thermostats")
    )
    found = [replayed(each, search(each, count, resamples, rng), rng) for each in gathered]
    forms = [
        {group: fit[form] for group, fit in fits.items()}
        | {group: fit for each in found for group, fit in each.forms[form].items()}
        for form in range(count)
    ]
    units = [unit for each in found for unit in each.units]
    tracers = Fitted((), {})
    if airs := [each.air for each in units if each.unit.moves_air]:
        air = Airflow(*(sum(each) / len(airs) for each in zip(*airs, strict=True)))
        tracers = fit_tracers(log, system, air, count * len(resamples), rng)
    drawn = {name: each for cluster in found for name, each in cluster.drawn.items()}
    ensemble = assemble(log, system, forms, units, drawn, tracers.tracers, resamples)
    errors = {name: error for each in found for name, error in each.meter_errors.items()}
    thermostats = tuple(emitter for each in found for emitter in each.emitters)
    return Building(log, ensemble, system, forms, errors, thermostats, tracers.errors)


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
