"""Fit a mass balance to each CO₂ or humidity state, by simulating it through the log."""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Float
from scipy.linalg.lapack import dtbtrs
from scipy.optimize import least_squares, nnls

from forerun.dynamics.fit.gains import timer_slots
from forerun.dynamics.fit.least_squares import blocks
from forerun.dynamics.rollout.tracers import Logged, Tracers
from forerun.dynamics.system.system import System
from forerun.dynamics.zones.air import saturated
from forerun.dynamics.zones.lags import following, previous
from forerun.dynamics.zones.tracer import Airflow, Tracer
from forerun.logs.log import Log
from forerun.logs.points.vocabulary import namesake

# The median of each parameter, in air changes an hour for a rate, and the spread of its log.
RATES = {
    "infiltration": (0.25, 1.2),
    "running": (0.08, 0.9),
    "ventilation": (0.7, 1.0),
    "economiser": (0.1, 2.0),
    "coil": (0.01, 1.0),
    "coil_load": (0.5, 0.8),
}
CO2 = {name: RATES[name] for name in Tracer._fields[:4]} | {"outdoors": (420.0, 0.1)}
MOISTURE = RATES | {"outdoors": (1.0, 0.15), "dew": (0.7, 0.3)}
WET_COIL = {"coil": (0.7, 1.0), "dew": (0.95, 0.1)}  # an air handler cools whenever it runs
AIRED_OUT = 480.0  # ppm: a room that falls below this shows what its sensor reads outdoors
FOLDS = 4


class Fitted(NamedTuple):
    tracers: tuple[Tracers, ...]
    errors: dict[str, np.ndarray]  # of each state on each row, by fits that left its days out


def traced(log: Log, system: System) -> list[str]:
    """The states that get a mass balance, where some unit moves air."""
    return [n for n in log.signals.states if system.quantities.get(n) in ("co2", "humidity")]


def fit_tracers(
    log: Log, system: System, air: Airflow, models: int, rng: np.random.Generator
) -> Fitted:
    found, errors, states = [], {}, log.signals.states
    for moist in (False, True):
        names = [n for n in traced(log, system) if (system.quantities[n] == "humidity") == moist]
        if not names:
            continue
        zones = tuple(_beside(log, system, name, names) for name in names)
        warm, readings = system.celsius(log.matrix(zones)), log.matrix(tuple(names))
        scale = np.where(readings.max(0) > 1.5, 100.0, 1.0)
        size = saturated(warm) / scale if moist else np.ones_like(warm)
        levels, laws = readings * size, []
        for name, zone, level, own in zip(names, zones, levels.T, size.T, strict=True):
            near = air._replace(cooling=np.asarray(air.cooling)[states.index(zone)])
            law, error = _fit(log, system, level, near, moist, models, rng)
            laws.append(law)
            errors[name] = error / own
        members = jax.tree.map(lambda *each: np.array(each) + np.zeros((len(each), 1)), *laws)
        logged = Logged(levels, following(log, levels), following(log, warm))
        places = (np.array([states.index(name) for name in each]) for each in (names, zones))
        found.append(
            Tracers(members, logged, next(places), next(places), scale, moist, system.degree)
        )
    return Fitted(tuple(found), errors)


def _beside(log: Log, system: System, name: str, siblings: Sequence[str]) -> str:
    """The zone whose warming lowers this humidity most surely."""
    moves = np.diff(log.matrix((name, *system.zones)), axis=0)[log.usable[:-1]]
    likeness = -(moves[:, 0] @ moves[:, 1:]) / (np.linalg.norm(moves[:, 1:], axis=0) + 1e-12)
    close = [
        z
        for z, each in zip(system.zones, likeness, strict=True)
        if each >= likeness.max() - 0.05 * abs(likeness.max())
    ]
    return namesake(name, siblings, close) or system.zones[int(likeness.argmax())]


def _releases(log: Log, system: System) -> Float[np.ndarray, "rows columns"]:
    """When people may be in: by the hour on workdays, Saturdays and Sundays, and as logged.

    Timetables move in steps. A smoother one would leave its misfit to the air change rates.
    """
    slots = timer_slots(log)
    hours = np.eye(72)[slots]
    people = [n for n in system.weather.others if system.quantities.get(n) == "occupancy"]
    if people:
        present = np.abs(log.column(people[0]))[:, None] / np.abs(log.column(people[0])).max()
        hours = np.column_stack([hours * present, np.eye(24)[slots % 24] * (1 - present)])
    return hours[:, hours.any(0)]


def _fit(
    log: Log,
    system: System,
    level: np.ndarray,
    air: Airflow,
    moist: bool,
    models: int,
    rng: np.random.Generator,
) -> tuple[Tracer, np.ndarray]:
    """Each day runs from its first reading. The releases are linear, so they are solved for."""
    priors, releases = MOISTURE if moist else CO2, _releases(log, system)
    if moist and any(part.kind == "vav" for part in system.parts):
        priors = priors | WET_COIL
    if not moist and (lowest := float(np.quantile(level, 0.01))) < AIRED_OUT:
        priors = priors | {"outdoors": (max(lowest, 1.0), 0.02)}
    medians, spreads = np.array(list(priors.values())).T
    medians = medians * [log.step / 3600 if name in RATES else 1 for name in priors]
    fresh = (log.age == 0) | (log.day != previous(log, log.day))
    block = np.digitize(np.arange(len(log)), blocks(log)[1:-1])

    def law(scores: np.ndarray) -> Tracer:
        values = (medians * np.exp(spreads * scores)).T
        return Tracer(
            **{"coil": 0 * values[0], "coil_load": 0 * values[0], "dew": 1 + 0 * values[0]}
            | dict(zip(priors, values, strict=True))
        )

    def errors(scores: np.ndarray, weight: np.ndarray) -> np.ndarray:
        kept, brought, retained = np.broadcast_arrays(*law(scores).step(level, air, moist), level)[
            :3
        ]
        drives = previous(log, np.column_stack([brought, releases * retained[:, None]]))
        drives[fresh] = np.outer(level[fresh], np.eye(1, drives.shape[1]))
        band = np.zeros((2, len(log)), order="F")
        band[1, :-1] = -kept[:-1] * ~fresh[1:]
        runs = dtbtrs(band, drives, uplo="L", diag="U")[0]
        own, rest = runs[:, 1:] * weight[:, None], level - runs[:, 0]
        gram = own.T @ own
        root = np.linalg.cholesky(gram + 1e-6 * np.trace(gram) * np.eye(len(gram)))
        return runs[:, 1:] @ nnls(root.T, np.linalg.solve(root, (weight * rest) @ own))[0] - rest

    # Errors last for hours, so a day counts as four readings. Then, a day on which a window or an
    # economiser was open counts for less, and the rest as much as they fit.
    scores, size = 0 * medians, np.full(len(log), 0.15 * level.std() + 1e-9)
    for _ in range(2):
        weight = np.sqrt(4 / log.steps_per_day) / size
        best = least_squares(
            lambda x, w: np.r_[w * errors(x, w), x], scores, xtol=1e-3, ftol=1e-3, args=(weight,)
        )
        scores, slopes, residual = best.x, best.jac[: len(log)], best.fun[: len(log)]
        by_day = np.sqrt(np.bincount(log.day, (residual / weight) ** 2) / np.bincount(log.day))
        size = np.maximum(by_day, max(np.median(by_day), 0.03 * level.std(), 1e-9))[log.day]
    hessian = slopes.T @ slopes + np.eye(len(medians))
    draws = best.x + rng.multivariate_normal(0 * medians, np.linalg.inv(hessian), models)
    unseen = np.zeros(len(log))
    for own in np.array_split(np.arange(block.max() + 1), FOLDS):
        rows = np.isin(block, own)
        kept = slopes[~rows]
        gradient = kept.T @ residual[~rows] + best.x
        scores = best.x - np.linalg.solve(kept.T @ kept + np.eye(len(medians)), gradient)
        unseen[rows] = errors(scores, weight * ~rows)[rows]
    return law(draws), unseen
