from datetime import date

import numpy as np
import pytest

from forerun.core.costs import Cost
from forerun.core.expressions import Expression
from forerun.estimators.building.trials.avoided import Fit, savings_uncertainty
from forerun.estimators.building.trials.days import Days
from forerun.estimators.building.trials.effects import Evidence, measure
from forerun.estimators.building.trials.kriging import Term, krige
from forerun.estimators.building.trials.randomise import schedules
from forerun.estimators.building.trials.sequential import critical

COST = Cost(Expression.of("heat"))


@pytest.mark.parametrize("block", [1, 2, 3.5])
def test_schedules_are_balanced_and_left_to_chance(block):
    drawn = schedules(28, block, 2, np.random.default_rng(0), 300)
    assert (drawn.sum(1) == 14).all()
    assert np.abs(drawn.mean(0) - 0.5).max() < 0.12
    assert len(np.unique(drawn, axis=0)) >= 20
    assert np.abs(drawn.reshape(-1, 4, 7).sum(1) - 2).max() <= 1
    assert np.count_nonzero(np.diff(drawn), axis=1).max() < 28 / block


def test_weekly_looks_for_a_year_miss_less_than_one_time_in_twenty():
    weeks = np.arange(1, 53)
    scores = np.random.default_rng(0).normal(size=(100_000, 52)).cumsum(1) / np.sqrt(weeks)
    missed = (np.abs(scores) > [critical(7 * week, 1e9) for week in weeks]).any(1).mean()
    assert 0.035 < missed < 0.05


def test_kriging_with_plain_noise_is_least_squares():
    rng = np.random.default_rng(0)
    causes, values = rng.normal(size=(40, 3)), rng.normal(size=40)
    fit = krige(values, causes, [Term(np.eye(40), 1, 30)])
    weights, (squares,), *_ = np.linalg.lstsq(causes, values)
    assert fit.coefficients == pytest.approx(weights)
    variance = squares / 37 * np.linalg.inv(causes.T @ causes)[0, 0]
    assert fit.variances(np.eye(3)[0]).sum() == pytest.approx(variance, rel=0.01)
    others = np.linalg.lstsq(causes[1:], values[1:])[0]
    assert fit.errors[0] == pytest.approx(values[0] - causes[0] @ others)


def test_guideline_14_figures_match_those_worked_on_paper():
    fit = Fit.of(np.array([10.0, 12, 8, 10]), np.array([9.0, 12, 9, 8]))
    assert (fit.cv_rmse, fit.nmbe) == pytest.approx((2**0.5 / 10, 2 / 30))
    # With errors that do not follow on: t(99, 90%) * 1.26 * 0.1 * sqrt(1.02 / 25) / 0.2.
    errors = np.tile([1.0, -1.0], 50)
    assert savings_uncertainty(errors, 0.1, 0.2, 25, 0.9) == pytest.approx(0.2113, abs=1e-4)


def made_up(rng, effect, carried, believed):
    """Days with drifting noise. The model believes in the effect `believed`, and no carry-over."""
    on, in_trial = np.r_[np.zeros(14), schedules(28, 2, 0, rng)[0]], np.arange(42) >= 14
    weather = 100 + 25 * np.convolve(rng.normal(size=44), [0.6] * 3, "valid")
    noise = 4 * np.convolve(rng.normal(size=43), [0.9, 0.4], "valid")
    measured = weather + noise + effect * on + carried * np.diff(on, prepend=0)
    dates = np.datetime64(date(2024, 1, 1)) + np.arange(42)
    days = Days(dates, np.ones(42), on[:, None], in_trial, np.ones(42, bool), np.zeros((0, 42, 1)))
    arms = (
        believed and np.array([measured - believed * on, measured + believed * (1 - on)])[..., None]
    )
    return measure(days, COST, Evidence(measured, weather[:, None], arms)).effects[0].change


@pytest.mark.parametrize(
    ("effect", "carried", "believed"), [(0, 0, None), (0, 0, -8), (-10, -8, None), (-10, -5, 20)]
)
def test_intervals_hold_without_a_model_and_with_a_wrong_one(effect, carried, believed):
    rng = np.random.default_rng(1)
    changes = [made_up(rng, effect, carried, believed) for _ in range(40)]
    assert np.mean([each.low <= effect <= each.high for each in changes]) >= 0.925
    assert np.mean([each.estimate for each in changes]) == pytest.approx(effect, abs=2)
    assert np.median([each.high - each.low for each in changes]) < 18
