"""Each candidate's effect on one cost, from a randomised trial's days.

The days are compared with the model's help and without it. How near the model's own figure comes to
the second comparison says how far to trust the first.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from scipy.special import softmax

from forerun.core.costs import Cost
from forerun.core.estimates import Estimate
from forerun.estimators.building.trials.contrast import MODEL_ERROR, Contrast, contrast
from forerun.estimators.building.trials.days import Days
from forerun.estimators.building.trials.sequential import critical

# The model is sound, poor or useless: the chance of each, its error as a multiple of a sound one's,
# and how far its corrections are then followed.
CHANCES, MULTIPLES, TRUST = np.array([(0.6, 1.0, 1.0), (0.25, 3.0, 0.8), (0.15, 12.0, 0.0)]).T
NOISIER = 1.3  # times the error without the model, beyond which its help is doubted
DRAWS = 400


class Evidence(NamedTuple):
    """One cost on each day, with part days scaled up."""

    measured: Float[np.ndarray, " days"]
    expected: Float[np.ndarray, "days predictors"]  # under today's controller, from the weather
    modelled: Float[np.ndarray, "arms days models"] | None  # had each arm run throughout


@dataclass(frozen=True)
class Effect:
    change: Estimate
    unaided: float  # the estimate from the comparison of days alone, which the interval is about
    error: float  # its standard error
    carry_over: float  # what the comparison would have been off by, uncorrected
    daily: Float[np.ndarray, " days"]  # had the candidate run throughout


class Measured(NamedTuple):
    baseline: float
    today: Float[np.ndarray, " days"]  # had today's controller run throughout
    effects: list[Effect]


def measure(days: Days, cost: Cost, evidence: Evidence) -> Measured:
    found = contrast(days, evidence.measured, evidence.expected)
    if (modelled := evidence.modelled) is not None:
        middle, members = np.median(modelled, axis=2), modelled[1:] - modelled[0]
        claims = days.mean((middle[1:] - middle[0]).T)
        doubts = [
            np.hypot(MODEL_ERROR * days.mean(abs(each)).mean(), days.mean(each).std())
            for each in members
        ]
        tests = zip(found.changes, found.errors, claims, doubts, strict=True)
        trust = min(1, *(_grades(*each)[0] @ TRUST for each in tests))
        helped = contrast(days, evidence.measured, evidence.expected, middle)
        # A model with wide doubts agrees with anything, and gives itself away by adding noise.
        trust *= min(1, *(NOISIER * found.errors / helped.errors)) ** 4
        found = _mixed(helped, found, trust)
    today, effects = found.today, []
    multiple = critical(days.in_trial.sum(), (days.compared & days.in_trial).sum())
    for arm, centre in enumerate(found.changes):
        error, estimate = float(found.errors[arm]), centre
        if modelled is not None:
            estimate += trust * _lean(centre, error, claims[arm], doubts[arm])
        daily = today + found.swings[:, arm] + estimate
        if cost.monthly or cost.quantile is not None:
            estimate = centre = days.figure(cost, daily) - days.figure(cost, today)
            on, scatter = days.exposure[:, arm], float(found.scatter)
            error = _error_of_extremes(days, cost, today, daily, on, error, scatter)
        ends = centre - multiple * error, centre + multiple * error
        change = Estimate(*map(float, (estimate, *ends)))
        effects.append(Effect(change, float(centre), error, float(found.carry_over[arm]), daily))
    return Measured(float(days.figure(cost, today)), today, effects)


def _grades(
    estimate: float, error: float, modelled: float, doubt: float
) -> tuple[np.ndarray, np.ndarray]:
    """Each grade's chance, given how the two agree, and the variance of their difference in it."""
    variances = (MULTIPLES * np.hypot(doubt, 0.2 * error)) ** 2 + error**2 + 1e-300
    misfit = np.log(variances) + (estimate - modelled) ** 2 / variances
    return softmax(np.log(CHANCES) - misfit / 2), variances


def _mixed(helped: Contrast, plain: Contrast, trust: float) -> Contrast:
    """Where either may be the right one, disagreement beyond chance adds to the variance."""
    mean = Contrast(*(trust * a + (1 - trust) * b for a, b in zip(helped, plain, strict=True)))
    # As in Hausman's test, chance alone parts the two by the difference of their variances.
    chance = np.maximum(plain.errors**2 - helped.errors**2, 0)
    excess = np.maximum((helped.changes - plain.changes) ** 2 - chance, 0)
    between = np.sqrt(trust * (1 - trust) * excess)
    return mean._replace(errors=np.hypot(mean.errors, between))


def _lean(estimate: float, error: float, modelled: float, doubt: float) -> float:
    """A move towards the model, as far as the two agree and never of over a standard error."""
    chances, variances = _grades(estimate, error, modelled, doubt)
    pull = chances @ (error**2 / variances)
    return float(np.clip(pull * (modelled - estimate), -error, error))


def _error_of_extremes(
    days: Days,
    cost: Cost,
    today: np.ndarray,
    daily: np.ndarray,
    on: np.ndarray,
    error: float,
    scatter: float,
) -> float:
    """For a cost set by its worst days, each of which was seen under one controller only."""
    rng = np.random.default_rng(0)
    slips = error * rng.normal(size=DRAWS) + scatter * rng.normal(size=(len(on), DRAWS))
    new = days.figure(cost, daily[:, None] + (1 - on[:, None]) * slips) - days.figure(cost, daily)
    old = days.figure(cost, today[:, None] - on[:, None] * slips) - days.figure(cost, today)
    return float(np.sqrt(np.mean((new - old) ** 2)))
