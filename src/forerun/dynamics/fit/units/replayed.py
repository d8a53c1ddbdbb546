"""From a cluster's posterior to what the rollout and the checks need."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
from jaxtyping import Float

from forerun.core.expressions import Expression
from forerun.dynamics.equipment.emitter import Emitter
from forerun.dynamics.fit.forms import Group, GroupFit, with_heat
from forerun.dynamics.fit.units import meters as metering
from forerun.dynamics.fit.units.cluster import Cluster, emitter_heats
from forerun.dynamics.fit.units.model import Record, Zones
from forerun.dynamics.fit.units.search import Posterior
from forerun.dynamics.fit.units.thermostats import Loop, fit_loop
from forerun.dynamics.fit.units.units import Unit
from forerun.dynamics.rollout.units import Logged, Members
from forerun.dynamics.zones.lags import following, in_series
from forerun.dynamics.zones.tracer import Airflow

HEADROOM = (1.0, 2.2)  # a capacity that the log never shows, over the most that it gave
CYCLES = {"air": 0.85, "vav": 0.6, "water": 0.3, "direct": 0.3}  # odds, where the log is silent
FOLLOWS = 0.6  # the odds that undescribed fans follow the setpoint, and not a clock


@dataclass(frozen=True)
class FittedUnit:
    unit: Unit
    members: Members
    logged: Logged
    loops: list[list[Loop]]  # by side, then zone
    levels: dict[str, Float[np.ndarray, "3 models"]]  # each meter's, on heating, cooling and fan
    air: Airflow  # on each logged row

    @property
    def expressions(self) -> list[Expression]:
        return [each for own in self.unit.controls.values() for each in own]


@dataclass(frozen=True)
class Replayed:
    units: list[FittedUnit]
    emitters: list[Emitter]  # each thermostat's logged heat
    forms: list[dict[Group, GroupFit]]
    meter_errors: dict[str, np.ndarray]  # on each row, by fits that left its days out
    drawn: dict[str, np.ndarray]  # what the units put on each meter


def replayed(cluster: Cluster, posterior: Posterior, rng: np.random.Generator) -> Replayed:
    log, model = cluster.log, cluster.model
    vectors = np.array([posterior.best, *(vector for _, vector in posterior.folds)])
    needs, values = cluster.need(vectors), model.values(posterior.best)
    readings = log.matrix(cluster.meters) / cluster.sizes
    resolved = [metering.averaging(log, name, np.arange(len(log))) for name in cluster.meters]

    def missed(vector: np.ndarray, need: np.ndarray) -> tuple[Zones, np.ndarray]:
        own = model.values(vector)
        zones = model.zones(own, need)
        errors = model.read(own, model.means(own, zones.flows)) - readings
        for index, (columns, places) in enumerate(cluster.problem.loads):
            errors[:, index] += cluster.other_loads[:, columns] @ vector[places]
            errors[:, index] = resolved[index] @ errors[:, index]
        return zones, errors * log.usable[:, None]

    unexplained, unseen = np.zeros_like(needs[0]), np.zeros_like(readings)
    for (rows, vector), need in zip(posterior.folds, needs[1:], strict=True):
        zones, errors = missed(vector, need)
        unexplained[rows], unseen[rows] = zones.unexplained[rows], errors[rows]

    # The meters know each row's heat better than the balance does, unless other loads blur them.
    need, idle = needs[0], model.idle
    trust = _trust(missed(posterior.best, need)[1], np.min(idle, axis=1))
    slopes = model.slopes(values, need, only_need=True).need
    left = (1 - trust) * missed(posterior.best, need)[1]
    for _ in range(3):
        zones, errors = missed(posterior.best, need)
        room = ~idle * (np.abs(need - zones.passive) + 0.1)
        for slope, error in zip(np.moveaxis(slopes, -1, 0), (errors - left).T, strict=True):
            weight = room * np.sign(slope)
            total = (weight * slope).sum(1) + 0.02 * np.abs(slope).max() * room.mean(1) + 1e-9
            step = weight * (error / total)[:, None]
            need = need - np.clip(step, -room - 2, room + 2)
    zones = missed(posterior.best, need)[0]
    demand = [{s: np.where(q > 0.01, q, 0) for s, q in own.items()} for own in zones.demand]
    heat = zones.passive + sum(sign * each for own in demand for sign, each in own.items())

    draws = posterior.draws.swapaxes(0, 1).reshape(-1, len(posterior.best))
    members = {name: draws[:, index].T for name, index in model.parameters.index.items()}
    gain = 1 / (draws[:, cluster.problem.theta] @ cluster.columns.stores).T
    units = [
        _unit(cluster, record, index, own, values, members, gain, rng)
        for index, (record, own) in enumerate(zip(model.records, demand, strict=True))
    ]
    emitters = [
        Emitter(
            part, (zone,), sign, heat, heat, (), next(iter(each.unit.meters[(1 - sign) // 2]), None)
        )
        for each in units
        for sign, side in zip(
            each.unit.wiring.signs, each.logged.heat.transpose(1, 2, 0), strict=True
        )
        for (zone, part), heat in zip(each.unit.parts.items(), side, strict=True)
    ]
    forms = _balances(cluster, posterior, heat, unexplained)
    own = model.read(values, model.means(values, model.zones(values, needs[0]).flows))
    by_meter = (
        dict(zip(cluster.meters, (e * cluster.sizes).T, strict=True)) for e in (unseen, own)
    )
    return Replayed(units, emitters, forms, *by_meter)


def _trust(errors: np.ndarray, idle: np.ndarray) -> np.ndarray:
    """The share of each meter's error that is the zones', since it is absent while they idle."""
    if min(idle.sum(), (~idle).sum()) < 20:
        return np.full(errors.shape[1], 0.8)
    return np.clip(
        1 - np.mean(errors[idle] ** 2, 0) / (np.mean(errors[~idle] ** 2, 0) + 1e-12), 0, 1
    )


def _unit(
    cluster: Cluster,
    record: Record,
    index: int,
    demand: dict[int, np.ndarray],
    best: Mapping[object, Any],
    members: Mapping[object, Any],
    gain: Float[np.ndarray, "zones models"],
    rng: np.random.Generator,
) -> FittedUnit:
    log, unit, models = cluster.log, record.unit, gain.shape[1]
    names = [zone.zones[0] for zone in cluster.zones]
    places = [names.index(zone) for zone in unit.zones]
    shape, signs = cluster.model.end.shape, unit.wiring.signs
    reach = unit.wiring.reach(record.laws(best)[0], record.now, np)
    running = np.broadcast_to(np.asarray(record.now.running) > 0, shape)
    loops = [
        [
            fit_loop(
                log,
                cluster.landings[unit, sign][zone],
                record.gap[sign][:, zone],
                demand[sign][:, zone],
                np.broadcast_to(reach[sign], shape)[:, zone],
                running[:, zone],
                record.waiting[sign][:, zone],
            )
            for zone in places
        ]
        for sign in signs
    ]

    def evenly() -> np.ndarray:
        return (rng.permutation(models) + 0.5) / models

    def capacities(side: list[Loop]) -> list[np.ndarray]:
        spare = HEADROOM[0] * (HEADROOM[1] / HEADROOM[0]) ** evenly()
        error = rng.normal(size=models)
        return [
            min(loop.capacity, 1e3) * (np.exp(loop.error * error) if loop.error else spare)
            for loop in side
        ]

    def cycles(sign: int) -> np.ndarray:
        shown = cluster.cycles[unit, sign]
        return 1.0 * (evenly() < (CYCLES[unit.part.kind] if shown is None else shown))

    def by_zone(leaf: Any) -> np.ndarray:
        leaf = np.zeros((1, models)) + leaf
        return leaf[places] if len(leaf) > 1 else leaf

    def series(name: str) -> np.ndarray:
        values = [[getattr(loop, name) for loop in side] for side in loops]
        return np.array(values, np.float32).transpose(2, 0, 1)

    inferred = "running" not in unit.part.controls
    law, heating, cooling = jax.tree.map(by_zone, record.laws(members))
    fitted = Members(
        law,
        heating,
        cooling,
        size=members["size"][places],
        gain=gain[places],
        capacity=np.array([capacities(side) for side in loops]),
        cycles=np.array([cycles(sign) for sign in signs]),
        follows=1.0 * (evenly() < (FOLLOWS if inferred else 1)),
    )
    heat = np.array([demand[sign][:, places] for sign in signs], np.float32).swapaxes(0, 1)
    logged = Logged(
        np.asarray(record.now.zone, np.float32)[:, places],
        following(log, np.asarray(record.now.zone, np.float32))[:, places],
        heat,
        *map(series, ("aim", "other_aim", "saturated")),
    )
    levels = {name: np.zeros((3, models)) for name in sum(unit.meters, ())}
    for load, meter in (place for place in cluster.model.shows if place[0] // 3 == index):
        level = members["level", (load, meter)][0] * cluster.sizes[meter]
        levels[cluster.meters[meter]][load % 3] = level
    cooled = demand.get(-1, np.zeros(shape))
    air = Airflow(
        *(
            np.broadcast_to(each, shape)[:, places].mean(1)
            for each in unit.wiring.airflow(record.now, cooled)
        )
    )
    by_state = np.zeros((len(log.signals.states), len(log)))
    by_state[[log.signals.states.index(zone) for zone in unit.zones]] = cooled[:, places].T
    return FittedUnit(unit, fitted, logged, loops, levels, air._replace(cooling=by_state))


def _balances(
    cluster: Cluster, posterior: Posterior, heat: np.ndarray, unexplained: np.ndarray
) -> list[dict[Group, GroupFit]]:
    """Each zone's balance as weights on its next temperature, as for a zone with no thermostat."""
    log, columns, degree = cluster.log, cluster.columns, cluster.system.degree
    forms: list[dict[Group, GroupFit]] = [{} for _ in posterior.draws]
    for index, (zone, places) in enumerate(zip(cluster.zones, cluster.problem.theta, strict=True)):
        heats = emitter_heats(zone, cluster.emitters) | {"units": heat[:, index]}
        terms = with_heat(log, zone.terms(log), heats, True)
        errors = -degree * unexplained[:, index] / (posterior.best[places] @ columns.stores)
        for form, draws in zip(forms, posterior.draws, strict=True):
            gain = degree / (draws[:, places] @ columns.stores)
            thetas = np.zeros((len(terms.positive), len(draws)))
            thetas[columns.index] = gain * draws[:, places].T / columns.scale[:, None]
            thetas[terms.places["units"].start] = gain
            responses = {
                each: each.sign * in_series(log.step) @ thetas[terms.places[each]]
                for each in cluster.emitters
                if zone.zones[0] in each.zones
            }
            form[zone] = GroupFit(terms.places, thetas, heats, responses, errors * log.usable)
    return forms
