"""The difference between the arms' days in one cost, by regression.

The model takes out the heat that days carry for each other and the swings of the effect, and
predicts each day's cost. The regression weighs all three by how well they fit. The difference
between the arms is left free, so randomisation decides it.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from scipy.signal import lfilter

from forerun.estimators.building.trials.days import Days
from forerun.estimators.building.trials.hourly import standard
from forerun.estimators.building.trials.kriging import Kriging, Term, krige

# Carry-over that the model misses, or all of it without one, as a share of the effect's size.
MISSED_CARRY_OVER, UNMODELLED_CARRY_OVER = 0.1, 0.6
MODEL_ERROR = 0.15  # of the size of a day's effect, when the model is sound


class Contrast(NamedTuple):
    changes: Float[np.ndarray, " candidates"]
    errors: Float[np.ndarray, " candidates"]  # standard errors
    carry_over: Float[np.ndarray, " candidates"]  # what the model took out of each change
    swings: Float[np.ndarray, "days candidates"]  # of each day's effect, about the change
    today: Float[np.ndarray, " days"]  # had today's controller run throughout
    scatter: Float[np.ndarray, ""]  # of a day about its prediction from the others


def contrast(
    days: Days,
    measured: Float[np.ndarray, " days"],
    expected: Float[np.ndarray, "days predictors"],
    modelled: Float[np.ndarray, "arms days"] | None = None,
) -> Contrast:
    """`modelled` is each day's cost had each arm run throughout."""
    exposure, kept = days.exposure, days.kept
    scale = float(measured[days.compared].std()) or 1e-12
    terms = _background(days, expected)
    carried, swings, doubts = np.zeros(len(kept)), np.zeros(exposure.shape), 0 * exposure[0]
    if modelled is not None:
        effect = (modelled[1:] - modelled[0]).T
        carried = days.in_trial * (measured - modelled[0] - (exposure * effect).sum(1))
        swings, doubts = _swings(days, effect, terms)
        terms.append(Term.linear(carried / scale, 0.25, 1))
        terms.append(Term.linear(exposure * swings / scale, 0.25, 1))
        terms.append(Term(np.diag((exposure * effect).sum(1) ** 2) / scale**2, 0.1, 1))
    values = (measured - carried - (exposure * swings).sum(1)) / scale
    terms += _arm_terms(days, expected)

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

    count, trial = exposure.shape[1], (days.compared & days.in_trial)[kept]
    changes = fit.coefficients[:count] * scale
    today, stray = values * scale - exposure @ changes, days.in_trial & ~days.compared
    today[stray] -= fit.coefficients[len(fit.coefficients) - stray.sum() :] * scale
    today[stray] = np.maximum(today[stray], measured[days.compared].min())
    errors = scale * np.array([_error(fit, arm, trial) for arm in range(count)])
    scatter = scale * np.sqrt(np.mean(fit.errors[trial] ** 2))
    slips = fit.weights[:count] @ carried[kept]
    return Contrast(changes, np.hypot(errors, doubts), slips, swings, today, scatter)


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
        Term(np.diag(busy**2), 0.03, 1),
        Term(np.diag(1.0 * days.in_trial), 0.07, 1),
    ]


def _arm_terms(days: Days, expected: np.ndarray) -> list[Term]:
    """An effect differs with the load and the kind of day. Each term's mean over the trial is 0.

    The trial's days may differ in the same way from earlier ones, which is no effect.
    """
    kinds = standard(np.column_stack([expected.mean(1), days.weekday > 4]))
    kinds = kinds - days.mean(kinds)
    terms = [Term.linear(days.in_trial[:, None] * kinds, 0.15, 1)]
    for on in days.exposure.T:
        terms.append(Term.linear(on[:, None] * kinds, 0.07))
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
