"""Fit a cluster under each form, weigh what undescribed plant may have, and draw the members."""

from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from forerun.dynamics.equipment.air import UNSEEN
from forerun.dynamics.equipment.prior import Prior
from forerun.dynamics.equipment.source import UNKNOWN
from forerun.dynamics.equipment.vav import Vav
from forerun.dynamics.fit.least_squares import blocks
from forerun.dynamics.fit.units import ground
from forerun.dynamics.fit.units.cluster import Cluster
from forerun.dynamics.fit.units.model import Model
from forerun.dynamics.fit.units.posterior import Linearised, Problem
from forerun.dynamics.fit.units.weighing import FORMS, Periods

FOLDS = 4
# Over their mean. Left freer, a fit gives the whole meter to the zone that follows it best.
SIZES = Prior(1.0, 1.0, 0.3, 0.2)
WORTHWHILE = 0.8  # of the meters' squared error, that a richer plant may leave


@dataclass(frozen=True)
class Posterior:
    best: np.ndarray
    folds: list[tuple[slice, np.ndarray]]  # rows of the log, and the fit that left them out
    draws: Float[np.ndarray, "forms members places"]


def search(
    cluster: Cluster, forms: int, resamples: np.ndarray, rng: np.random.Generator
) -> Posterior:
    problem, doubts = cluster.problem, _doubts(cluster.model)
    for doubt in doubts:
        _rule_out(problem, doubt)
    vector = problem.descend(cluster.start, 3)
    _set_typical(problem, vector)
    sizes = problem.model.parameters.index["size"]
    if len(sizes) > 1:
        problem.believe({"size": Prior(*np.multiply(SIZES, vector[sizes].mean()))})
        vector = np.maximum(vector, problem.floor)
    below, outdoors = cluster.columns.names.index("ground"), ground.loss(cluster, vector, "outdoor")
    if outdoors:
        problem.believe({below: Prior(*np.multiply(ground.WIDE, outdoors + 0.02))})
    for doubt in doubts:
        vector = _try(problem, problem.descend(vector, 2), doubt)
    vector = problem.descend(vector, 3)
    shifts = np.zeros((forms, len(resamples)))
    if outdoors and ground.doubtful(cluster):
        outdoors = ground.loss(cluster, vector, "outdoor") + 1e-3
        quantiles = (rng.permutation(shifts.size).reshape(shifts.shape) + 0.5) / shifts.size
        losses = outdoors * ground.ratios(
            ground.loss(cluster, vector, "ground") / outdoors, quantiles
        )
        problem.believe(
            {below: Prior(float(np.median(losses)), 0.01 * outdoors, 0.0, 0.02 * outdoors)}
        )
        shifts = losses - np.median(losses)
    around = [Linearised(problem, problem.descend(vector, 5))]
    for form in FORMS[1:]:
        problem = copy(problem)
        problem.periods = Periods.of(cluster.log, cluster.rows, form)
        if form is FORMS[-1]:  # what the log does not show may still be there
            problem.believe({name: prior for doubt in doubts for name, prior in doubt.items()})
        around.append(Linearised(problem, problem.descend(around[0].vector, 3)))
    moved = np.isin(np.arange(len(vector)), problem.theta[:, below])
    draws = [
        [
            around[form % len(around)].draw(counts, rng, shift * moved)
            for counts, shift in zip(resamples, own, strict=True)
        ]
        for form, own in enumerate(shifts)
    ]
    edges = blocks(cluster.log)
    folds = [
        (slice(edges[own[0]], edges[own[-1] + 1]), around[0].without(own))
        for own in np.array_split(np.arange(len(edges) - 1), FOLDS)
    ]
    return Posterior(around[0].vector, folds, np.array(draws))


def _doubts(model: Model) -> list[dict[object, Prior]]:
    """What undescribed plant may have: fans and outdoor air, and an efficiency that varies."""
    air: dict[object, Prior] = {}
    source: dict[object, Prior] = {}
    for index, each in enumerate(model.records):
        unit = each.unit
        for key, priors in each.priors().items():
            named: dict[object, Prior] = {(unit, key, n): prior for n, prior in priors.items()}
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
    richer = problem.descend(vector, 3)
    before, after = (
        sum(r @ r for r in plain.residuals(v)[len(plain.theta) :]) for v in (vector, richer)
    )
    if after < WORTHWHILE * before:
        return richer
    _rule_out(problem, doubt)
    return vector


def _set_typical(problem: Problem, vector: np.ndarray) -> None:
    model, values = problem.model, problem.model.values(vector)
    means = model.means(values, model.zones(values, problem.need(vector)).flows)
    for each, mean in zip(model.records, means, strict=True):
        weather = np.asarray(each.now.outdoor)[:, 0], np.asarray(each.now.moisture)[:, 0]
        if each.unit.law is Vav:
            each.fixed["law"]["usual"] = float(np.average(mean.air, weights=mean.on + 1e-9)) + 1e-3
        loads = each.laws(values)[0].loads(mean, *weather)
        for sign, load in ((1, np.asarray(loads.heating)), (-1, np.asarray(loads.cooling))):
            each.fixed[sign]["typical"] = (
                float(load[load > 0.05].mean()) if load.max() > 0.05 else 1.0
            )
