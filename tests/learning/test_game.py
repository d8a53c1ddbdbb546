"""The game over a finite menu of policies, where a linear program gives the exact answer."""

import numpy as np
import pytest
from scipy.optimize import linprog

from forerun.learning.charts import game_charts
from forerun.learning.game import play
from forerun.learning.multipliers import ProjectedGradient, player

LIMITS = np.array([0.4, 0.45, 0.5])


def menu(seed):
    costs = np.random.default_rng(seed).random((60, 4))
    costs[:, 0] = 1 - costs[:, 1:].mean(1) + 0.1 * costs[:, 0]
    return costs


def optimum(costs, limits):
    ones = [np.ones(len(costs))]
    return linprog(costs[:, 0], A_ub=costs[:, 1:].T, b_ub=limits, A_eq=ones, b_eq=[1]).fun


def solve(costs, limits, *args, **options):
    def respond(multipliers):
        return int(np.argmin(costs @ np.append(1, multipliers)))

    return play(respond, costs.__getitem__, limits, *args, **options)


@pytest.mark.parametrize("seed", range(3))
def test_column_generation_matches_the_linear_program(seed):
    outcome = solve(menu(seed), LIMITS, gap=1e-9)
    assert outcome.converged and outcome.met
    assert outcome.mixture_costs[0] == pytest.approx(optimum(menu(seed), LIMITS), abs=1e-8)
    assert outcome.responses == len(outcome.history) + 1


@pytest.mark.parametrize("name", ["exponentiated", "projected"])
def test_online_players_come_within_the_gap(name):
    outcome = solve(menu(0), LIMITS, player(name, 3, bound=3, rate=0.1), gap=0.01, rounds=5000)
    assert outcome.converged
    assert outcome.mixture_costs[0] <= optimum(menu(0), LIMITS) + 0.01
    assert np.all(outcome.mixture_costs[1:] <= LIMITS + 0.01)


def test_the_projection_is_onto_the_capped_simplex():
    projected = ProjectedGradient(3, bound=2)
    projected.update(np.array([[0.0, 3.0, 2.0, -1.0]]), 0)
    assert projected.multipliers == pytest.approx([1.5, 0.5, 0.0])


def test_a_limit_with_a_high_price_is_still_met():
    outcome = solve(np.array([[0.0, 0.002], [1.0, 0.0]]), [0.001])
    assert outcome.met
    assert outcome.mixture_costs == pytest.approx([0.5, 0.001])
    assert outcome.costs[outcome.best_single] == pytest.approx([1.0, 0.0])


def test_limits_that_cannot_be_met_are_reported():
    outcome = solve(menu(0), [0.01, 0.01, 0.01])
    assert outcome.converged and not outcome.met and outcome.best_single is None


def test_patience_outlasts_a_best_response_that_often_fails():
    costs, random = menu(1), np.random.default_rng(0)

    def respond(multipliers):
        best = np.argmin(costs @ np.append(1, multipliers))
        return int(best if random.random() < 0.6 else random.integers(len(costs)))

    outcome = play(respond, costs.__getitem__, LIMITS, gap=1e-9, patience=6, rounds=200)
    assert outcome.mixture_costs[0] == pytest.approx(optimum(costs, LIMITS), abs=1e-8)


def test_no_limits_gives_the_cheapest_policy():
    outcome = solve(menu(0)[:, :1], [])
    assert outcome.mixture == [(1.0, int(np.argmin(menu(0)[:, 0])))]
    assert len(game_charts(outcome, ["cost"])) == 2


def test_charts_are_in_the_costs_own_units():
    outcome = solve(menu(0), LIMITS)
    charts = game_charts(outcome, ["time", "a", "b", "c"], [1, 10, 1, 1])
    assert [chart.title for chart in charts[:2]] == ["Duality gap", "Multipliers"]
    assert charts[3].series[-1].y[0] == pytest.approx(4.0)
