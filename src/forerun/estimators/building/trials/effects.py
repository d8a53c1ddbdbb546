"""Each candidate's effect on one cost, from a randomised trial's days.

The model takes out the heat that days carry for each other and the swings of the effect, and
predicts each day's cost. The regression weighs all three by how well they fit. The difference
between the arms is left free, so randomisation alone decides it, and the interval.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from scipy.signal import lfilter

from forerun.core.costs import Cost
from forerun.core.estimates import Estimate
from forerun.estimators.building.trials.days import Days
from forerun.estimators.building.trials.hourly import standard
from forerun.estimators.building.trials.kriging import Kriging, Term, krige
from forerun.estimators.building.trials.sequential import critical

# Carry-over that the model misses, or all of it without one, as a share of the effect's size.
MISSED_CARRY_OVER, UNMODELLED_CARRY_OVER = 0.1, 0.6
MODEL_ERROR = 0.15  # of the size of a day's effect, when the model is sound
# The model is sound, poor or useless: the chance of each, and its error as a multiple of that.
MODEL_GRADES = ((0.6, 1.0), (0.25, 3.0), (0.15, 12.0))
DRAWS = 400


class Evidence(NamedTuple):
    """One cost on each day, with part days scaled up."""

    measured: Float[np.ndarray, " days"]
    expected: Float[np.ndarray, "days predictors"]  # under today's controller, from the weather
    modelled: Float[np.ndarray, "arms days models"] | None  # had each arm run throughout
    model_errors: Sequence[float] = ()  # the standard error of each candidate's modelled change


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
    exposure, kept = days.exposure, days.kept
    scale = float(evidence.measured[days.compared].std()) or 1e-12
    terms = _background(days, evidence.expected)
    carried, swings, doubts = np.zeros(len(kept)), np.zeros(exposure.shape), 0 * exposure[0]
    if (modelled := evidence.modelled) is not None:
        middle = np.median(modelled, axis=2)
        effect = (middle[1:] - middle[0]).T
        carried = days.in_trial * (evidence.measured - middle[0] - (exposure * effect).sum(1))
        swings, doubts = _swings(days, effect, terms)
        terms += [Term.linear(each / scale, 0.25, 1) for each in (carried, exposure * swings)]
        terms.append(Term(np.diag((exposure * effect).sum(1) ** 2) / scale**2, 0.1, 1))
    values = (evidence.measured - carried - (exposure * swings).sum(1)) / scale
    terms += _arm_terms(days, evidence.expected)

    first = _fit(days, values, terms)
    noise = np.sqrt(np.mean(first.errors[days.compared[kept]] ** 2)) + 1e-9
    for arm, on in enumerate(exposure.T):
        if modelled is None:
            size = np.hypot(UNMODELLED_CARRY_OVER * first.coefficients[arm], 0.7 * noise)
        else:
            size = np.hypot(
                MISSED_CARRY_OVER * days.mean(abs(effect[:, arm])) / scale, 0.25 * noise
            )
        terms += _carry_over_terms(days, on, size)
    fit = _fit(days, values, terms)

    unaided = fit.coefficients[: exposure.shape[1]] * scale
    today, stray = values * scale - exposure @ unaided, days.in_trial & ~days.compared
    today[stray] -= fit.coefficients[len(fit.coefficients) - stray.sum() :] * scale
    today[stray] = np.maximum(today[stray], evidence.measured[days.compared].min())
    trial = (days.compared & days.in_trial)[kept]
    multiple = critical(days.in_trial.sum(), trial.sum())
    scatter = scale * float(np.sqrt(np.mean(fit.errors[trial] ** 2)))
    effects = []
    for arm, centre in enumerate(unaided):
        error, estimate = float(np.hypot(scale * _error(fit, arm, trial), doubts[arm])), centre
        if modelled is not None:
            members = modelled[arm + 1] - modelled[0]
            least = np.hypot(MODEL_ERROR * days.mean(abs(members)).mean(), days.mean(members).std())
            doubt = max(least, evidence.model_errors[arm])
            estimate = _pooled(centre, error, float(days.mean(effect[:, arm])), doubt)
        daily = today + swings[:, arm] + estimate
        if cost.monthly or cost.quantile is not None:
            estimate = centre = days.figure(cost, daily) - days.figure(cost, today)
            error = _error_of_extremes(days, cost, today, daily, exposure[:, arm], error, scatter)
        ends = centre - multiple * error, centre + multiple * error
        change, slip = Estimate(*map(float, (estimate, *ends))), fit.weights[arm] @ carried[kept]
        effects.append(Effect(change, float(centre), error, float(slip), daily))
    return Measured(float(days.figure(cost, today)), today, effects)


def _background(days: Days, expected: np.ndarray) -> list[Term]:
    """What a day's cost follows, whichever controller runs."""
    apart, level = np.abs(days.number - days.number[:, None]), standard(expected).mean(1)
    busy = np.maximum(level - level[days.compared].min(), 0)
    return [
        *(Term.linear(each, 0.5) for each in standard(expected).T),
        *(Term.linear(each, 0.05) for each in days.conditions),
        Term(np.exp(-((level - level[:, None]) ** 2) / 4), 0.05),
        Term(1.0 * (days.weekday == days.weekday[:, None]), 0.05),
        Term(np.exp(-apart / 2), 0.08, 0.7),
        Term(np.exp(-apart / 20), 0.05, 1),
        Term(np.eye(len(apart)), 0.1, 1),
        Term(np.diag(busy), 0.05, 1),
        Term(np.diag(1.0 * days.in_trial), 0.07, 1),
    ]


def _arm_terms(days: Days, expected: np.ndarray) -> list[Term]:
    """An effect differs with the load and the kind of day. Each term's mean over the trial is 0."""
    kinds = standard(np.column_stack([expected.mean(1), days.weekday > 4]))
    terms = []
    for on in days.exposure.T:
        terms.append(Term.linear(on[:, None] * (kinds - days.mean(kinds)), 0.07))
        terms.append(Term(np.diag(on), 0.05))
    return terms


def _carry_over_terms(days: Days, on: np.ndarray, size: float) -> list[Term]:
    """What earlier days' exposure does to a day, less its mean had the arm run throughout."""

    def lags(exposure: np.ndarray) -> np.ndarray:
        past = [lfilter([0, 1 - keep], [1, -keep], exposure) for keep in (0.0, 0.6)]
        return np.column_stack(past) - exposure[:, None]

    features = lags(on) - on[:, None] * days.mean(lags(1.0 * days.in_trial))
    return [
        Term.linear(features * [1, 0.5], size, 0.7),
        Term(np.diag(features[:, 0] ** 2), size / 2, 1),
    ]


def _fit(days: Days, values: np.ndarray, terms: list[Term]) -> Kriging:
    """The arms' coefficients come first. A trial's day that is not compared has one of its own."""
    kept = days.kept
    periods = [each for each in (days.in_trial, ~days.in_trial) if (each & kept).any()]
    strays = np.eye(len(kept))[:, days.in_trial & ~days.compared]
    free = np.column_stack([days.exposure, *periods, strays])
    among = np.ix_(kept, kept)
    return krige(
        values[kept], free[kept], [t._replace(covariance=t.covariance[among]) for t in terms]
    )


def _swings(
    days: Days, modelled: np.ndarray, background: list[Term]
) -> tuple[np.ndarray, np.ndarray]:
    """The modelled effect about its mean, and the doubt that this leaves in the estimate.

    It is simulated from opposite ends on the two arms' days. A wrong model can make those differ,
    so a difference that the weather does not explain is taken out.
    """
    swings, doubts = modelled.copy(), np.zeros(modelled.shape[1])
    for arm, on in enumerate(days.exposure.T):
        scale = np.abs(modelled[days.compared, arm]).mean()
        if scale > 0:
            fit = _fit(days, modelled[:, arm] / scale, background)
            step = fit.coefficients[arm]
            variance = fit.variances(np.eye(len(fit.coefficients))[arm]).sum()
            real = max(step**2 - variance, 0.01)
            swings[:, arm] -= scale * step * real / (real + variance) * on
            doubts[arm] = (1 - days.mean(on)) * scale * np.sqrt(real * variance / (real + variance))
    # Each day is seen under one arm only, so the model's error on the other stays unseen.
    unseen = (
        2
        * MODEL_ERROR
        * np.sqrt(days.mean((swings - days.mean(swings)) ** 2) / days.in_trial.sum())
    )
    return swings - days.mean(swings), np.hypot(doubts, unseen)


def _error(fit: Kriging, arm: int, trial: np.ndarray) -> float:
    """Widened if the days that count most were predicted worse than the fit believes."""
    variance = fit.variances(np.eye(len(fit.coefficients))[arm]).sum()
    counts = (fit.weights[arm] * fit.spreads)[trial] ** 2
    surprise = np.average((fit.errors / fit.spreads)[trial] ** 2, weights=counts)
    return float(np.sqrt(variance * max(surprise, 0.8)))


def _pooled(estimate: float, error: float, modelled: float, doubt: float) -> float:
    """Drawn towards the model as far as the two agree, and never by over a standard error."""
    if np.isinf(doubt):
        return estimate
    chances, multiples = np.array(MODEL_GRADES).T
    variances = (multiples * np.hypot(doubt, 0.2 * error)) ** 2 + error**2 + 1e-300
    logs = np.log(chances) - (np.log(variances) + (estimate - modelled) ** 2 / variances) / 2
    pull = np.average(error**2 / variances, weights=np.exp(logs - logs.max()))
    return float(estimate + np.clip(pull * (modelled - estimate), -error, error))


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
