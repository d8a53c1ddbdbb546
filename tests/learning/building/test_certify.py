from dataclasses import replace
from types import SimpleNamespace

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from controller_cases import rule_of, two_zone_log

from forerun.core.costs import Cost
from forerun.core.estimates import Estimate
from forerun.core.parser import parse
from forerun.core.signals import CLOCK, Read
from forerun.estimators.building.assessment import Assessment
from forerun.estimators.building.baseline import baseline
from forerun.learning.building.certify import Target, Trial, best_of, certify
from forerun.learning.building.context import choose_context, context_of
from forerun.learning.building.costs import softened
from forerun.learning.building.forecasts import misled, with_forecasts
from forerun.learning.building.problem import held_out


def trial(*rungs, limit=10.5, unsafe=()):
    """Each rung is the high ends of its heat and its comfort. Today costs 100 and 10."""

    def estimate(high):
        return Estimate() if high is None else Estimate(high - 1, high - 2, high)

    found = [Assessment({"heat": estimate(a), "comfort": estimate(b)}) for a, b in rungs]
    target = Target(np.ones(1, bool), {"heat": 100, "comfort": 10}, {"comfort": limit})
    return Trial(target, found, [["a safeguard"] * (i in unsafe) for i in range(len(rungs))])


@pytest.mark.parametrize(
    ("rungs", "outcome"),
    [
        ([(99, 5), (90, 10), (80, 11)], (1, "certified")),
        ([(99, 5), (90, 11), (80, 10)], (0, "certified")),  # a pass after a failure is luck
        ([(None, None), (90, 10), (80, 11)], (1, "certified")),
        ([(103, 5), (100.5, 10), (80, 11)], (1, "saving")),
        ([(99, 11), (90, 12), (80, 13)], (0, "limits")),
        ([(None, None)] * 3, (1, "unanswered")),
    ],
)
def test_rungs_are_tested_in_order_until_one_fails(rungs, outcome):
    assert certify([0, 1, 2], trial(*rungs), trial(*rungs), ["heat"]) == outcome


def test_the_last_of_a_limit_is_not_spent_for_next_to_nothing():
    rungs = trial((90.3, 5), (90, 10.4))
    assert certify([0, 1], rungs, rungs, ["heat"]) == (0, "certified")


def test_a_known_rule_is_certified_where_the_searched_ones_fail():
    rungs = trial((90, 11), (80, 12), (95, 9), (70, 13))
    assert best_of([[0, 1], [2], [3]], rungs, rungs, ["heat"]) == (2, "certified")
    assert best_of([[0, 1], [3]], rungs, rungs, ["heat"]) == (0, "limits")


def test_a_limit_falls_all_the_way_with_todays_cost_only_where_the_weather_sets_it():
    log, dates = two_zone_log(days=30), np.arange(30)
    log = replace(log, columns={**log.columns, "north": 1.0 * log.day})
    costs = {"comfort": Cost(parse("north", "test", log.signals.names))}
    today = baseline(log, costs)
    target, quiet = Target(dates >= 0, today, today), dates < 3
    shuffled = (dates * 13 % 30 - 15.0) ** 2
    limits = [target.on(quiet, log, costs, x).limits["comfort"] for x in (None, shuffled, -dates)]
    assert np.divide(limits, today["comfort"]) == pytest.approx([0.6, 0.6, 1 / 14.5], rel=0.02)


def test_a_pass_on_the_training_days_is_not_enough():
    assert certify([0], trial((90, 12)), trial((90, 9)), ["heat"]) == (0, "limits")
    assert certify([0], trial((102, 9)), trial((90, 9)), ["heat"]) == (0, "saving")


def test_a_rung_that_breaks_a_safeguard_is_passed_over():
    rungs = (99, 5), (90, 9), (80, 10)
    assert certify([0, 1, 2], trial(*rungs), trial(*rungs, unsafe=[0, 2]), ["heat"])[0] == 1
    assert certify([0], trial(*rungs), trial(*rungs, unsafe=[0]), ["heat"]) == (0, "safety")


def test_a_forecast_errs_more_further_ahead_and_a_timetable_not_at_all():
    log = two_zone_log(days=120)
    rule = rule_of("ahead(outdoor, 2) + outdoor", "ahead(outdoor, 40) + ahead(setpoint, 40)")
    system = SimpleNamespace(weather=SimpleNamespace(outdoor="outdoor"), degree=1.8)
    log = with_forecasts(log, system, [rule], np.random.default_rng(0))
    told, exact = (
        np.array(each.act(None, {read: log.read(read) for read in each.reads}, False)[1])
        for each in (misled(rule, log), rule)
    )
    assert (told - exact).std(1) == pytest.approx([3.6 / 12**0.5, 3.6], rel=0.2)


def test_meeting_a_limit_that_is_broken_today_needs_no_saving():
    tight = trial((110, 5), limit=6)
    assert certify([0], tight, tight, ["heat"]) == (0, "certified")


@pytest.mark.parametrize("days", [14, 21, 30, 90])
def test_about_a_third_of_the_days_are_kept_back(days):
    assert 0.25 <= held_out(two_zone_log(days)).mean() <= 0.4


@pytest.mark.parametrize(
    "text",
    [
        "north < 20 and setpoint > 19",
        "where(not north >= 20, setpoint, 0)",
        "north < 20 or south < 9",
    ],
)
def test_a_count_of_cold_steps_gains_a_slope_and_keeps_its_value(text):
    log = two_zone_log()
    hard = parse(text, "test", log.signals.names)
    soft = softened(Cost(hard), log).expression

    def value(expression, north):
        seen = {Read("north"): north, Read("south"): 20.0, Read("setpoint"): 21.0}
        return expression.evaluate(seen, jnp)

    for north in (17.0, 23.0):
        assert float(value(soft, north)) == pytest.approx(float(value(hard, north)), abs=1e-3)
    assert jax.grad(value, 1)(hard, 20.1) == 0 > jax.grad(value, 1)(soft, 20.1)


def test_a_timetable_that_a_cost_spells_out_is_seen_ahead():
    log = two_zone_log(days=8)
    price = parse("heat * where(weekday < 5 and hour >= 16, 3, 1)", "test", ("heat", *CLOCK))
    context = choose_context(log, [Cost(price)])
    seen = np.column_stack([context_of(context, log).T, np.ones(len(log))])
    dear_soon = (log.read(Read("weekday", 8)) < 5) & (log.read(Read("hour", 8)) >= 16)
    assert seen @ np.linalg.lstsq(seen, dear_soon)[0] == pytest.approx(dear_soon * 1.0, abs=1e-3)
