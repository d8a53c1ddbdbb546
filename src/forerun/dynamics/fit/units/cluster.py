"""Fit the units that share zones or meters, and draw the ensemble's members for them."""

from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float
from scipy import sparse

from forerun.dynamics.equipment.air import UNSEEN
from forerun.dynamics.equipment.emitter import Emitter
from forerun.dynamics.equipment.prior import Prior
from forerun.dynamics.equipment.radiator import Radiator
from forerun.dynamics.equipment.source import UNKNOWN
from forerun.dynamics.fit.forms import with_heat
from forerun.dynamics.fit.least_squares import Terms, blocks
from forerun.dynamics.fit.units import meters as metering
from forerun.dynamics.fit.units.model import Model, Record
from forerun.dynamics.fit.units.parameters import Parameters
from forerun.dynamics.fit.units.posterior import FOLDS, Linearised, Problem
from forerun.dynamics.fit.units.regimes import find_regimes
from forerun.dynamics.fit.units.thermostats import Landing
from forerun.dynamics.fit.units.units import SETPOINTS, Unit
from forerun.dynamics.fit.units.zones import Columns, HeldZone
from forerun.dynamics.rollout.units import Wiring
from forerun.dynamics.system.system import System
from forerun.dynamics.zones.lags import following
from forerun.logs.log import Log

MEMORIES = (0.5, 0.0, 0.85)  # of each form's errors, from hour to hour; at 0, slow ones count most
MOST_ROWS, MOST_CELLS = 9000, 130_000  # rows, and rows times zones, that are fitted
BIN = 3600
GROUND = Prior(0.35, 0.3, by_zone=0.2)
WORTHWHILE = 0.8  # of the meters' squared error, that a richer plant may leave
SIZE = Prior(1.0, 1.0, 0.05, 0.7)


@dataclass(eq=False)
class Cluster:
    log: Log
    system: System
    zones: list[HeldZone]
    emitters: list[Emitter]  # commanded ones in the same zones
    beside: list[np.ndarray]  # the heat of commanded ones that may share its meters
    columns: Columns
    model: Model  # over all rows
    landings: dict[tuple[Unit, int], list[Landing]]
    cycles: dict[tuple[Unit, int], bool | None]  # whether it works after hours, if the log shows
    meters: tuple[str, ...]
    sizes: Float[np.ndarray, " meters"]  # each one's reading for a unit of the model's
    problem: Problem

    def terms(self, zone: HeldZone) -> Terms:
        return _terms(self.log, zone, self.emitters)

    def need(
        self, vectors: Float[np.ndarray, "fits places"]
    ) -> Float[np.ndarray, "fits rows zones"]:
        pairs = zip(self.zones, self.problem.theta, strict=True)
        return np.array(
            [self.columns.design(self.terms(z)) @ vectors[:, at].T for z, at in pairs]
        ).T


@dataclass(frozen=True)
class Posterior:
    best: np.ndarray
    folds: list[tuple[slice, np.ndarray]]  # rows of the log, and the fit that left them out
    draws: Float[np.ndarray, "forms members places"]


def fit_cluster(
    log: Log,
    system: System,
    units: Sequence[Unit],
    emitters: Sequence[Emitter],
    forms: int,
    resamples: np.ndarray,
    rng: np.random.Generator,
) -> tuple[Cluster, Posterior]:
    cluster, vector = _prepare(log, system, units, emitters)
    problem, edges, around = cluster.problem, blocks(log), list[Linearised]()
    doubts = _doubts(problem.model)
    for doubt in doubts:
        _rule_out(problem, doubt)
    vector = problem.descend(vector, MEMORIES[0], 3)
    _set_typical(problem, vector)
    _tie_to_outdoors(cluster, vector)
    for doubt in doubts:
        vector = _try(problem, problem.descend(vector, MEMORIES[0], 2), doubt)
    for index, memory in enumerate(MEMORIES):
        if index == len(MEMORIES) - 1:  # what the log does not show may still be there
            for doubt in doubts:
                problem.believe(doubt)
        start = around[0].vector if index else vector
        around.append(Linearised(problem, problem.descend(start, memory, 4 if index else 10)))
        around[-1].problem = copy(problem)  # with this form's filters
    draws = [[around[f % len(around)].draw(each, rng) for each in resamples] for f in range(forms)]
    folds = [
        (slice(edges[own[0]], edges[own[-1] + 1]), around[0].without(own[0], own[-1]))
        for own in np.array_split(np.arange(len(edges) - 1), FOLDS)
    ]
    return cluster, Posterior(around[0].vector, folds, np.array(draws))


def _doubts(model: Model) -> list[dict[object, Prior]]:
    """What undescribed plant may have: fans and outdoor air, and an efficiency that varies."""
    air: dict[object, Prior] = {}
    source: dict[object, Prior] = {}
    for index, each in enumerate(model.records):
        unit = each.unit
        for key, priors in each.priors().items():
            named = {(unit, key, name): prior for name, prior in priors.items()}
            air.update(named if priors is UNSEEN else {})
            source.update(named if priors is UNKNOWN else {})
        fans = [
            ("level", at) for at in model.shows if at[0] == 3 * index + 2 and not unit.part.stated
        ]
        air.update((name, model.parameters.priors[name]) for name in fans)
    return [each for each in (air, source) if each]


def _rule_out(problem: Problem, doubt: Mapping[object, Prior]) -> None:
    problem.believe(
        {name: Prior(p.mean, 1e-4, p.floor, 1e-4 * bool(p.by_zone)) for name, p in doubt.items()}
    )


def _try(problem: Problem, vector: np.ndarray, doubt: Mapping[object, Prior]) -> np.ndarray:
    """Keep these parameters free only if they plainly explain the meters better."""
    plain = copy(problem)
    problem.believe(doubt)
    richer = problem.descend(vector, MEMORIES[0], 3)
    before, after = (
        sum(r @ r for r in plain.residuals(v)[len(plain.theta) :]) for v in (vector, richer)
    )
    if after < WORTHWHILE * before:
        return richer
    _rule_out(problem, doubt)
    return vector


def _terms(log: Log, zone: HeldZone, emitters: Sequence[Emitter]) -> Terms:
    return with_heat(log, zone.terms(log), emitter_heats(zone, emitters), True)


def emitter_heats(zone: HeldZone, emitters: Sequence[Emitter]) -> dict[object, np.ndarray]:
    return {each: each.sign * each.heat * (zone.zones[0] in each.zones) for each in emitters}


def _prepare(
    log: Log, system: System, units: Sequence[Unit], emitters: Sequence[Emitter]
) -> tuple[Cluster, np.ndarray]:
    """The cluster, and parameters from which to start."""
    names = tuple(name for name in system.zones if any(name in unit.zones for unit in units))
    meters = tuple(dict.fromkeys(name for unit in units for name in sum(unit.meters, ())))
    near = [each for each in emitters if set(each.zones) & set(names)]
    zones = [
        HeldZone((name,), system.neighbours[name], log.column(name), system.weather, True)
        for name in names
    ]
    people = {name for name, each in system.quantities.items() if each == "occupancy"}
    everywhere: dict[object, np.ndarray] = {each: each.sign * each.heat for each in near}
    terms = with_heat(log, zones[0].terms(log), everywhere, True)
    columns = Columns.of(log, terms, people, system.degree)
    start = system.celsius(log.matrix(names))
    end, factors = following(log, start), np.array([metering.in_kilowatts(log, n) for n in meters])
    readings = log.matrix(meters) * factors
    records = [_record(log, unit, names, start, end) for unit in units]
    landings, cycles = find_regimes(log, records, readings, meters)

    parameters = Parameters(len(names))
    theta = np.array([parameters.add(index, each) for index, each in enumerate(columns.priors)]).T
    parameters.add("size", SIZE)
    for each in records:
        for key, priors in each.priors().items():
            for name, prior in priors.items():
                parameters.add((each.unit, key, name), prior)
    rows, whole = _sample(log, len(names)), Model(records, end, parameters, [], len(meters))
    model = whole.on(rows)
    design = np.array([columns.design(_terms(log, zone, near))[rows] for zone in zones])
    vector = _first_guess(model, design, theta, columns)

    values = model.values(vector)
    need = (design @ vector[theta][..., None])[..., 0].T
    drawn = model.draws(values, model.means(values, model.zones(values, need).flows))
    hours = _hours(log, rows)
    sizes, levels = metering.levels(units, meters, hours @ drawn, hours @ readings[rows])
    for place, prior in levels.items():
        parameters.add(("level", place), prior)
        whole.shows.append(place)
    readings = readings / sizes
    beside = [each.heat for each in emitters if each.meter in (None, *meters)]
    base, loads = metering.other_loads(log, system, beside), []
    for meter, reading in enumerate(readings.T):
        spread, usual = metering.base_spread(reading), float(np.sqrt(np.mean(reading**2)))
        used = np.arange(base.shape[1] if spread or beside else 1)
        own = [Prior(spread / 1.5, spread + 0.02 * usual, -np.inf)]
        own += [Prior(0.0, spread or 0.1 * usual, -np.inf)] * (len(used) - 1)
        places = [parameters.add(("base", meter, n), each)[0] for n, each in enumerate(own)]
        loads.append((used, np.array(places)))
    first = rows[hours.indptr[:-1]]
    follows = np.r_[False, np.diff(first) <= 2 * np.diff(hours.indptr).max()]
    follows &= np.diff(log.segment[first], prepend=-1) == 0
    timing = follows, log.column("hour")[first].astype(int), np.digitize(first, blocks(log)[1:-1])
    problem = Problem(
        model, design, theta, columns.held, readings[rows], base[rows], loads, hours, *timing
    )
    vector = np.r_[vector, problem.mean[len(vector) :]]
    facts = landings, cycles, meters, sizes / factors
    return Cluster(log, system, zones, near, beside, columns, whole, *facts, problem), vector


def _record(
    log: Log, unit: Unit, zones: tuple[str, ...], start: np.ndarray, end: np.ndarray
) -> Record:
    places = [unit.zones.index(zone) if zone in unit.parts else 0 for zone in zones]
    values = {each: log.evaluate(each) for own in unit.controls.values() for each in own}

    def control(name: str) -> np.ndarray:
        own = [unit.controls[name][place] for place in places]
        return np.column_stack([values[each] for each in (own if len(set(own)) > 1 else own[:1])])

    controls = {name: control(name) for name in Wiring.NAMES}
    now = unit.wiring.conditions(controls, start, np)
    gap = {s: s * (end - unit.wiring.celsius(controls[SETPOINTS[s]])) for s in unit.wiring.signs}
    fixed: dict[object, dict[str, float]] = {"law": {}, 1: {}, -1: {}}
    if unit.priors is UNSEEN:
        fixed["law"]["fan"] = 1.0
    if unit.law is Radiator:
        fixed["law"]["usual"] = max(float(np.quantile(np.abs(now.supply - start), 0.7)), 1.0)
    return Record(unit, np.isin(zones, unit.zones), now, gap, {}, fixed)


def _sample(log: Log, zones: int) -> np.ndarray:
    """The rows to fit. Of a long log, runs of days from all through it, on every weekday."""
    rows = np.flatnonzero(log.usable & (log.age >= 2))
    share = max(min(MOST_ROWS, MOST_CELLS / zones), 35 * log.steps_per_day) / len(rows)
    return rows[(log.day[rows] // 3 * 0.618034) % 1 < share]


def _hours(log: Log, rows: np.ndarray) -> sparse.csr_array:
    hour = log.time[rows].astype(int) // BIN
    label = np.cumsum((np.diff(hour, prepend=hour[0]) != 0) | (np.diff(rows, prepend=rows[0]) > 1))
    weight = min(log.step / BIN, 1.0)
    return sparse.csr_array((np.full(len(rows), weight), (label, np.arange(len(rows)))))


def _first_guess(
    model: Model, design: np.ndarray, theta: np.ndarray, columns: Columns
) -> np.ndarray:
    """The prior's mean, with the gains that leave a zone needing heat only while it may get it."""
    vector = model.parameters.column("mean")
    vector[theta[:, columns.stores]] /= columns.held @ vector[theta[0]]
    need = (design @ vector[theta][..., None])[..., 0].T
    wanted = model.zones(model.values(vector), need).passive - need
    for each in model.records:
        wanted += sum(1.5 * sign * may for sign, may in each.may.items())
    gains = np.flatnonzero(~columns.stores & np.isinf([each.floor for each in columns.priors]))
    firmness = np.diag([0.2 / columns.priors[index].spread for index in gains]) ** 2
    for own, places, target, idle in zip(design, theta, wanted.T, model.idle.T, strict=True):
        weighted = own[:, gains].T * np.where(idle, 1.0, 0.1) / len(idle)
        vector[places[gains]] += np.linalg.solve(
            weighted @ own[:, gains] + 0.05 * firmness, weighted @ target
        )
    return vector


def _set_typical(problem: Problem, vector: np.ndarray) -> None:
    model, values = problem.model, problem.model.values(vector)
    means = model.means(values, model.zones(values, problem.need(vector)).flows)
    for each, mean in zip(model.records, means, strict=True):
        weather = np.asarray(each.now.outdoor)[:, 0], np.asarray(each.now.moisture)[:, 0]
        loads = each.laws(values)[0].loads(mean, *weather)
        for sign, load in ((1, np.asarray(loads.heating)), (-1, np.asarray(loads.cooling))):
            each.fixed[sign]["typical"] = (
                float(load[load > 0.05].mean()) if load.max() > 0.05 else 1.0
            )


def _tie_to_outdoors(cluster: Cluster, vector: np.ndarray) -> None:
    """The loss to the ground sets what a lastingly warmer zone needs, and a log shows it poorly.

    Its prior is therefore a share of the loss to outdoors, which a log shows well.
    """
    problem, names = cluster.problem, np.array(cluster.columns.names)
    size = vector[problem.model.parameters.index["size"]]
    outdoors = np.average(vector[problem.theta[:, names == "outdoor"]].sum(1), weights=size)
    if outdoors:
        scale = outdoors + 0.01
        ground = Prior(GROUND.mean * scale, GROUND.spread * scale, 0.0, GROUND.by_zone * scale)
        problem.believe({int(np.argmax(names == "ground")): ground})
