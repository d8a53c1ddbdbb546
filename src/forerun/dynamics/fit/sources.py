"""What stands between an emitter's heat and its meter: physics gives a prior, the log the rest."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
from scipy.optimize import least_squares
from scipy.special import ndtri

from forerun.core.equipment import Part, Source
from forerun.core.expressions import Expression
from forerun.dynamics.equipment.emitter import FittedSource
from forerun.dynamics.equipment.prior import Prior
from forerun.dynamics.equipment.source import SourceLaw
from forerun.dynamics.equipment.sources import source_law
from forerun.dynamics.fit.duties import formula
from forerun.dynamics.system.system import System
from forerun.logs.log import Log

USUAL_SUPPLY = {1: 40.0, -1: 10.0}  # °C, to heat and to cool, where the study gives none
USUAL_OUTDOOR = {1: 5.0, -1: 28.0}
# A meter's errors are far from independent, and no law is exact: a log counts as so many readings.
READINGS = 30

# A loss at part load looks just like a bend in the emitter's law, so the log has no say in it.
# A compressor that cycles loses there, and one with an inverter gains.
STANDBY = {"compressor": Prior(0.0, 0.04, -0.08), "boiler": Prior(0.02, 0.03)}


class Conditions(NamedTuple):
    """Under which a source works, in °C."""

    supply: np.ndarray
    outdoor: np.ndarray


def law_of(stated: Source, sign: int) -> tuple[Callable[..., SourceLaw], Mapping[str, Prior]]:
    law, priors = source_law(stated, sign > 0)
    if stated.by not in STANDBY:
        return law, priors
    return law, {**priors, "standby": STANDBY[stated.by]}


def conditions_of(system: System, part: Part, sign: int) -> tuple[Expression, Expression]:
    """The supply and the outdoor temperature, on the log's scale."""

    def usual(celsius: float) -> Expression:
        return formula("a", a=(celsius - system.celsius(np.zeros(1))[0]) * system.degree)

    outdoor = system.weather.outdoor
    return (
        part.controls.get("supply_temp") or usual(USUAL_SUPPLY[sign]),
        Expression.of(outdoor) if outdoor else usual(USUAL_OUTDOOR[sign]),
    )


def conditions(log: Log, system: System, part: Part, sign: int) -> Conditions:
    return Conditions(*(system.celsius(log.evaluate(e)) for e in conditions_of(system, part, sign)))


def typical(load: np.ndarray) -> float:
    """The mean load while there is any."""
    busy = load[load > 0.02 * load.max()]
    return float(busy.mean()) if len(busy) else 1.0


def delivered(source: SourceLaw, drawn: np.ndarray, under: Conditions) -> np.ndarray:
    """The heat for which the source draws so much, by Newton's method."""
    load, nudge = np.zeros(len(drawn)), 1e-6 * (np.abs(drawn).max() + 1e-9)
    for _ in range(5):
        now = source.draw(load, *under)
        slope = np.maximum((source.draw(load + nudge, *under) - now) / nudge, 1e-3)
        load = np.maximum(load + (drawn - now) / slope, 0)
    return load


def fit_source(
    law: Callable[..., SourceLaw],
    priors: Mapping[str, Prior],
    errors: Callable[[SourceLaw], np.ndarray] | None,
    members: int,
    rng: np.random.Generator,
) -> FittedSource:
    """The likeliest source and one for each member, from a normal curve about the posterior's peak.

    `errors` gives what the meter's model misses with a source. Without it, the prior stands.
    """
    mean, spread, floor = np.array([each[:3] for each in priors.values()]).reshape(-1, 3).T

    def source(z: np.ndarray) -> SourceLaw:
        return law(**dict(zip(priors, np.maximum(mean + spread * z, floor), strict=True)))

    peak, root = np.zeros(len(priors)), np.eye(len(priors))
    if errors and priors:
        size = np.linalg.norm(errors(source(peak))) / np.sqrt(READINGS) + 1e-12
        fitted = np.array([name != "standby" for name in priors])
        found = least_squares(
            lambda z: np.r_[errors(source((z - 10) * fitted)) / size, z - 10],
            peak + 10,  # away from zero, since the step for slopes is relative
            diff_step=0.01,
            x_scale=1.0,
            max_nfev=5,
            ftol=3e-3,
        )
        peak, root = found.x - 10, np.linalg.cholesky(np.linalg.inv(found.jac.T @ found.jac))
    drawn = peak + strata(rng, len(priors), members).T @ root.T
    return FittedSource(source(peak), tuple(map(source, drawn)))


def strata(rng: np.random.Generator, count: int, members: int) -> np.ndarray:
    """Normal draws with shape (count, members), spread evenly so that a few members span them."""
    return ndtri((rng.random((count, members)).argsort() + 0.5) / members)
