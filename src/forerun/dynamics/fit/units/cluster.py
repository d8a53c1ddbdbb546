"""Units that share zones or meters, laid out as one problem to fit."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from forerun.dynamics.equipment.air import UNSEEN, Air
from forerun.dynamics.equipment.boiler import THROTTLED
from forerun.dynamics.equipment.emitter import Emitter
from forerun.dynamics.equipment.prior import Prior
from forerun.dynamics.equipment.vav import Vav
from forerun.dynamics.fit.forms import with_heat
from forerun.dynamics.fit.least_squares import Terms
from forerun.dynamics.fit.units import meters as metering
from forerun.dynamics.fit.units.model import Model, Record
from forerun.dynamics.fit.units.parameters import Parameters
from forerun.dynamics.fit.units.posterior import Problem
from forerun.dynamics.fit.units.regimes import find_regimes, steadied
from forerun.dynamics.fit.units.thermostats import Landing
from forerun.dynamics.fit.units.units import SETBACK, SETPOINTS, Unit
from forerun.dynamics.fit.units.weighing import FORMS, Periods
from forerun.dynamics.fit.units.zones import Columns, HeldZone
from forerun.dynamics.rollout.units import Wiring
from forerun.dynamics.system.system import System
from forerun.dynamics.zones.lags import following
from forerun.logs.log import Log

MOST_ROWS, MOST_CELLS = 9000, 130_000  # rows, and rows times zones, that are fitted
IRREGULAR = 0.5  # of their variance, that the time of the week leaves unexplained
SIZE = Prior(1.0, 1.0, 0.12, 0.5)


@dataclass(eq=False)
class Cluster:
    log: Log
    system: System
    zones: list[HeldZone]
    emitters: list[Emitter]  # commanded ones in the same zones
    other_loads: Float[np.ndarray, "rows loads"]  # that may share its meters, over all rows
    columns: Columns
    model: Model  # over all rows
    landings: dict[tuple[Unit, int], list[Landing]]
    cycles: dict[tuple[Unit, int], bool | None]  # whether it works after hours, if the log shows
    meters: tuple[str, ...]
    sizes: Float[np.ndarray, " meters"]  # each one's reading for a unit of the model's
    rows: np.ndarray  # that are fitted
    problem: Problem
    start: np.ndarray  # parameters from which to search

    def terms(self, zone: HeldZone) -> Terms:
        return _terms(self.log, zone, self.emitters)

    def need(
        self, vectors: Float[np.ndarray, "fits places"]
    ) -> Float[np.ndarray, "fits rows zones"]:
        pairs = zip(self.zones, self.problem.theta, strict=True)
        return np.array(
            [self.columns.design(self.terms(z)) @ vectors[:, at].T for z, at in pairs]
        ).T


def _terms(log: Log, zone: HeldZone, emitters: Sequence[Emitter]) -> Terms:
    return with_heat(log, zone.terms(log), emitter_heats(zone, emitters), True)


def emitter_heats(zone: HeldZone, emitters: Sequence[Emitter]) -> dict[object, np.ndarray]:
    return {each: each.sign * each.heat * (zone.zones[0] in each.zones) for each in emitters}


def gather(log: Log, system: System, units: Sequence[Unit], emitters: Sequence[Emitter]) -> Cluster:
    names = tuple(name for name in system.zones if any(name in unit.zones for unit in units))
    meters = tuple(dict.fromkeys(name for unit in units for name in sum(unit.meters, ())))
    near = [each for each in emitters if set(each.zones) & set(names)]
    start = system.celsius(log.matrix(names))
    end, factors = following(log, start), np.array([metering.in_kilowatts(log, n) for n in meters])
    readings = log.matrix(meters) * factors
    for name, reading in zip(meters, readings.T, strict=True):
        reading[:] = metering.averaging(log, name, np.arange(len(log))) @ reading
    records = [_record(log, unit, names, start, end) for unit in units]
    landings, cycles = find_regimes(log, records, readings, meters)
    steady = steadied(log, records, landings, start)
    hours = np.max([each.serves * _hours(each, end) for each in records], axis=0)
    hours = np.column_stack([_routine(log, each) for each in hours.T])
    calm = dict(zip(names, (log.matrix(names) + (steady - start) * system.degree).T, strict=True))
    zones = [
        HeldZone((name,), system.neighbours[name], calm[name], system.weather, True, own, calm)
        for name, own in zip(names, hours.T, strict=True)
    ]
    people = {name for name, each in system.quantities.items() if each == "occupancy"}
    everywhere: dict[object, np.ndarray] = {each: each.sign * each.heat for each in near}
    terms = with_heat(log, zones[0].terms(log), everywhere, True)
    columns = Columns.of(log, terms, people, system.degree)

    parameters = Parameters(len(names))
    theta = np.array([parameters.add(index, each) for index, each in enumerate(columns.priors)]).T
    parameters.add("size", SIZE)
    for each in records:
        for key, priors in each.priors().items():
            for name, prior in priors.items():
                parameters.add((each.unit, key, name), prior)
    rows, whole = (
        _sample(log, len(names)),
        Model(records, following(log, steady), parameters, [], len(meters)),
    )
    model = whole.on(rows)
    design = np.array([columns.design(_terms(log, zone, near))[rows] for zone in zones])
    vector = _first_guess(model, design, theta, columns)

    values = model.values(vector)
    need = (design @ vector[theta][..., None])[..., 0].T
    drawn = model.draws(values, model.means(values, model.zones(values, need).flows))
    periods = Periods.of(log, rows, FORMS[0])
    sizes, levels = metering.levels(
        units, meters, periods.mean @ drawn, periods.mean @ readings[rows]
    )
    for place, prior in levels.items():
        parameters.add(("level", place), prior)
        whole.shows.append(place)
    readings = readings / sizes
    beside = [each.heat for each in emitters if each.meter in (None, *meters)]
    base, loads = metering.other_loads(log, system, beside, hours.mean(1)), []
    for meter, reading in enumerate(readings.T):
        spread, usual = metering.base_spread(reading), float(np.sqrt(np.mean(reading**2)))
        resting, hinges = _resting(records, meters[meter]), len(metering.BALANCES)
        clocked = metering.timetabled(log, reading, resting)
        used = np.arange(base.shape[1] - hinges if spread or beside or clocked else 1)
        own = [Prior(spread / 1.5, spread + 0.02 * usual, -np.inf)]
        own += [Prior(0.0, max(spread, clocked) or 0.1 * usual, -np.inf)] * (len(used) - 1)
        if metering.heats_elsewhere(log, base[:, -1], reading, resting):
            used = np.r_[used, np.arange(base.shape[1])[-hinges:]]
            own += [Prior(0.0, usual)] * hinges
        places = [parameters.add(("base", meter, n), each)[0] for n, each in enumerate(own)]
        loads.append((used, np.array(places)))
    problem = Problem(
        model,
        design,
        theta,
        columns.held,
        readings[rows],
        base[rows],
        loads,
        periods,
        [metering.averaging(log, name, rows) for name in meters],
    )
    vector = np.r_[vector, problem.mean[len(vector) :]]
    facts = landings, cycles, meters, sizes / factors, rows
    return Cluster(log, system, zones, near, base, columns, whole, *facts, problem, vector)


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
    if unit.law is Air and "supply_temp" in unit.part.controls:
        fixed["law"]["exponent"] = 1.0
    heating = unit.source(1)
    if unit.part.kind == "water" and heating and heating.by == "boiler":
        fixed[1]["throttled"] = THROTTLED
    if unit.law is not Vav:
        fixed["law"]["usual"] = max(float(np.quantile(np.abs(now.supply - start), 0.7)), 1.0)
    return Record(unit, np.isin(zones, unit.zones), now, gap, {}, fixed)


def _hours(record: Record, end: np.ndarray) -> np.ndarray:
    """When its zones are in use: as its fans run, or else while the setpoint is not set back."""
    if "running" in record.unit.part.controls:
        return np.asarray(record.now.running)
    sign = record.unit.wiring.signs[0]
    aim = sign * end - record.gap[sign]
    low, high = np.quantile(aim, [0.1, 0.9], axis=0)
    return (high - low >= SETBACK) & (aim > (low + high) / 2)


def _routine(log: Log, hours: np.ndarray) -> np.ndarray:
    """Lights may follow hours that keep to the week, but not an experiment's switching."""
    slot = np.unique(24 * log.column("weekday") + log.column("hour"), return_inverse=True)[1]
    usual = (np.bincount(slot, hours) / np.bincount(slot))[slot]
    return hours if np.var(hours - usual) <= IRREGULAR * np.var(hours) else np.zeros(len(log))


def _resting(records: list[Record], meter: str) -> np.ndarray:
    """The rows on which nothing that is known to show on this meter can be at work."""
    busy = np.zeros(len(np.asarray(records[0].now.zone)), bool)
    for each in records:
        for sign, gap in each.gap.items():
            if meter in each.unit.meters[(1 - sign) // 2]:
                busy |= (gap < 0.7)[:, each.serves].any(1)
        if each.unit.part.stated and meter in sum(each.unit.meters[1:], ()):
            busy |= np.any(np.asarray(each.now.running) > 0, axis=1)
    return ~busy


def _sample(log: Log, zones: int) -> np.ndarray:
    """The rows to fit. Of a long log, runs of days from all through it, on every weekday."""
    rows = np.flatnonzero(log.usable & (log.age >= 2))
    share = max(min(MOST_ROWS, MOST_CELLS / zones), 35 * log.steps_per_day) / len(rows)
    return rows[(log.day[rows] // 3 * 0.618034) % 1 < share]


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
