"""Savings from before and after a change: the measured cost less a weather-adjusted baseline.

The statistics are those of ASHRAE Guideline 14, on days that each fit did not see. The interval
also allows for slow drift and for new weather, which the guideline's uncertainty leaves out.
"""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool, Float
from scipy.special import stdtrit

from forerun.core.costs import Cost
from forerun.core.estimates import Estimate
from forerun.estimators.building.trials.days import Days
from forerun.estimators.building.trials.hourly import FOLDS, Expected
from forerun.estimators.building.trials.kriging import Term, krige

# Errors that the baseline's own days cannot show. The first is a share of the days' spread, for
# each standard deviation by which the weather leaves the baseline's range.
NEW_WEATHER = 0.6
OTHER_SEASON = 0.15  # of the weather adjustment, where the baseline is far short of a year
MOST_DAYS = 200  # whose errors are searched for drift


@dataclass(frozen=True)
class Fit:
    cv_rmse: float
    nmbe: float  # above zero where the model reads too low

    @classmethod
    def of(cls, measured: np.ndarray, predicted: np.ndarray, parameters: int = 1) -> "Fit":
        errors, free, mean = measured - predicted, len(measured) - parameters, measured.mean()
        if not mean:
            return cls(np.nan, np.nan)
        return cls(
            float(np.sqrt(errors @ errors / free) / abs(mean)), float(errors.sum() / free / mean)
        )


@dataclass(frozen=True)
class Avoided:
    baseline: float  # adjusted to the later period's weather
    change: Estimate
    daily: Fit
    hourly: Fit
    uncertainty: float  # of the saving as a share of itself, at 68% confidence
    expected: Float[np.ndarray, " days"]


def savings_uncertainty(
    errors: np.ndarray, cv_rmse: float, saved: float, later: int, confidence: float
) -> float:
    """Guideline 14's fractional savings uncertainty, for errors that follow on from each other."""
    count, centred = len(errors), errors - errors.mean()
    alike = np.clip(centred[1:] @ centred[:-1] / (centred @ centred + 1e-300), 0, 0.99)
    independent = count * (1 - alike) / (1 + alike)
    spread = 1.26 * cv_rmse * np.sqrt(count / independent * (1 + 2 / independent) / later)
    return (
        float(stdtrit(count - 1, (1 + confidence) / 2) * spread / abs(saved)) if saved else np.inf
    )


def beyond(days: Days) -> Float[np.ndarray, "signals days"]:
    """How far each day's conditions lie outside the baseline's, in its standard deviations."""
    values = days.conditions[..., 0] if len(days.conditions) else np.zeros((0, len(days.dates)))
    known = values[:, days.compared & ~days.in_trial]
    past = np.maximum(known.min(1, keepdims=True) - values, values - known.max(1, keepdims=True))
    return np.maximum(past, 0) / np.maximum(known.std(1, keepdims=True), 0.3)


def avoided(days: Days, cost: Cost, measured: np.ndarray, model: Expected) -> Avoided:
    """`measured` is each whole day's cost. The days of the trial are those after the change."""
    before, later = days.compared & ~days.in_trial, int(days.in_trial.sum())
    expected, folds = days.whole(cost, model.daily), days.whole(cost, model.by_fold)
    if cost.within_day == "max":  # the peak of the expected hours is below the expected peak
        expected = expected + (measured - expected)[before].mean()
    errors = (measured - expected)[before]
    baseline, after = (float(days.figure(cost, each)) for each in (expected, measured))
    variance = _drift(days, before, errors)
    if cost.monthly or cost.quantile is not None:
        # The worst days are those with the largest errors, which the expected days lack.
        slips = np.random.default_rng(0).choice(errors, (len(expected), 400))
        draws = days.figure(cost, expected[:, None] + slips)
        baseline, variance = float(draws.mean()), variance + draws.var()
    variance += (FOLDS - 1) * days.mean(folds).var()
    leaving = days.mean(beyond(days).max(0, initial=0))
    variance += (NEW_WEATHER * leaving * measured[before].std()) ** 2
    adjustment = days.mean(expected) - expected[before].mean()
    variance += (OTHER_SEASON * adjustment * max(1 - before.sum() / 330, 0)) ** 2
    half, change = float(stdtrit(before.sum() / 3, 0.975) * np.sqrt(variance)), after - baseline
    daily, hours = Fit.of(measured[before], expected[before]), before[model.day]
    saved = change / baseline if baseline else 0.0
    return Avoided(
        baseline,
        Estimate(change, change - half, change + half),
        daily,
        Fit.of(model.measured[hours], model.hourly[hours]),
        savings_uncertainty(errors, daily.cv_rmse, saved, later, 0.68),
        expected,
    )


def _drift(days: Days, before: Bool[np.ndarray, " days"], errors: np.ndarray) -> float:
    """The variance of the later days' mean error, about the baseline's."""
    if not (scale := errors.std()):
        return 0.0
    apart = np.abs(days.number - days.number[:, None])
    shapes = [np.eye(len(apart)), np.exp(-apart / 3), np.exp(-apart / 45)]
    recent = np.flatnonzero(before)[-MOST_DAYS:]
    terms = [
        Term(shape[np.ix_(recent, recent)], size, 0.7)
        for shape, size in zip(shapes, (0.7, 0.5, 0.25), strict=True)
    ]
    fit = krige(errors[-MOST_DAYS:] / scale, np.ones((len(recent), 1)), terms)
    weights = (
        days.share * days.in_trial / (days.share * days.in_trial).sum() - before / before.sum()
    )
    return float(scale**2 * fit.covariances[:, 0, 0] @ (np.array(shapes) @ weights @ weights))
