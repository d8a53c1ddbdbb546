"""Every estimator on discrete processes whose values are solved exactly."""

from itertools import product

import numpy as np
import pytest
from processes import Chances, judge, random_process

from forerun.study.load import load_study
from forerun.study.process.evaluate import evaluate_process
from forerun.study.process.spec import METHODS
from forerun.testbeds.process.tabular import Process

UNIFORM, TARGET = np.full((6, 2), 0.5), np.tile([0.7, 0.3], (6, 1))
WEIGHTED = METHODS[2:]
NAMES = ("episode", "state", "action", "next_state", "terminal", "propensity", "cost")


def study(discount):
    settings = {"discount": discount, "discrete": True, "propensity": "propensity"}
    return {"transitions": settings, "costs": {"cost": "cost"}}


def columns(rows):
    return dict(zip(NAMES, map(np.array, zip(*rows, strict=True)), strict=True))


# Ratios are 1.6 for action 0 and 0.4 for action 1. The second episode finishes early.
WORKED = columns([(0, 0, 0, 1, 0, 0.5, 1), (0, 1, 1, 2, 1, 0.5, 2), (1, 0, 1, 2, 1, 0.5, 4)])


@pytest.mark.parametrize(
    ("method", "expected"),
    [
        ("is", (0.64 * 2 + 0.4 * 4) / 2),
        ("wis", (0.64 * 2 + 0.4 * 4) / 1.04),
        ("pdis", (1.6 * 1 + 0.5 * 0.64 * 2 + 0.4 * 4) / 2),
        ("pdwis", (1.6 * 1 + 0.4 * 4) / 2 + 0.5 * 0.64 * 2 / 1.04),
    ],
)
def test_values_worked_out_on_paper(method, expected):
    result, _ = judge(study(0.5), WORKED, Chances([[0.8, 0.2]] * 3), method)
    assert result.costs["cost"].estimate == pytest.approx(expected)
    least = [1.6, 0.4] if method.startswith("pd") else [0.64, 0.4]  # the least even weights used
    assert result.effective_sample_size == pytest.approx(sum(least) ** 2 / np.square(least).sum())


@pytest.mark.parametrize("method", METHODS)
def test_a_log_with_every_path_in_proportion_gives_the_exact_value(method):
    rows = []
    for episode, (first, middle, second, _) in enumerate(product((0, 1), (1, 2), (0, 1), range(4))):
        rows.append((episode, 0, first, middle, 0, 0.5, first + middle))
        rows.append((episode, middle, second, 3, 1, 0.5, 3 * second * middle))
    result, _ = judge(study(0.9), columns(rows), Chances([[0.7, 0.3]] * 4), method)
    assert result.costs["cost"].estimate == pytest.approx(0.3 + 1.5 + 0.9 * 3 * 0.3 * 1.5)


@pytest.mark.parametrize(("stop", "steps"), [(0.25, 200), (0.03, 8)], ids=["finished", "cut off"])
def test_estimates_are_unbiased_and_intervals_hold(stop, steps):
    process, errors, held = random_process(1, stop=stop), {}, {}
    truth = process.value(TARGET)
    for seed in range(100):
        log = process.log(UNIFORM, 150, steps, seed)
        loaded = load_study(process.study(), log, {"it": Chances(TARGET)})
        for method in METHODS[: 8 if seed >= 30 else 9]:
            costs = evaluate_process(loaded, method).policies["it"].costs.values()
            errors.setdefault(method, []).append([each.estimate for each in costs] - truth)
            held.setdefault(method, []).extend(
                each.low <= true <= each.high for each, true in zip(costs, truth, strict=True)
            )
    for method, error in errors.items():
        assert np.mean(held[method]) >= 0.9, method
        assert np.all(np.abs(np.mean(error, 0)) < 3.5 * np.std(error, 0) / len(error) ** 0.5), (
            method
        )


def test_intervals_are_no_wider_than_the_spread_calls_for():
    process, found = random_process(2), []
    for seed in range(200):
        cost = judge(process.study(), process.log(UNIFORM, 400, 200, seed), Chances(TARGET))[0]
        found.append([cost.costs["c0"].estimate, cost.costs["c0"].high - cost.costs["c0"].low])
    estimates, widths = np.transpose(found)
    assert widths.mean() / (2 * 1.96 * estimates.std()) == pytest.approx(1, abs=0.3)


@pytest.mark.parametrize("method", ["is", "pdis", "wis", "pdwis"])
def test_collapsed_weights_never_give_a_confident_wrong_figure(method):
    process, far = random_process(0, stop=0.03), np.tile([0.85, 0.15], (6, 1))
    truth = process.value(far)[0]
    for seed in range(12):
        log = process.log(UNIFORM, 200, 300, seed)
        cost = judge(process.study(), log, Chances(far), method)[0].costs["c0"]
        assert cost.estimate is None or cost.low <= truth <= cost.high


@pytest.mark.parametrize("method", METHODS)
def test_an_action_that_was_never_logged_is_not_free(method):
    process, logger = random_process(3), UNIFORM.copy()
    logger[0] = [1, 0]
    result, codes = judge(
        process.study(), process.log(logger, 300, 99, 0), Chances(UNIFORM), method
    )
    assert result.costs["c0"].estimate is None and result.costs["c0"].high is None
    assert "not-covered" in codes


def test_a_small_gap_in_coverage_widens_the_interval_to_any_value():
    rows = [(episode, 0, 0, 1, 1, 1.0, episode % 2) for episode in range(4000)]
    rows.append((4000, 2, 1, 1, 1, 1.0, 1))
    cost = judge(study(1), columns(rows), Chances([[0.96, 0.04]] * 3))[0].costs["cost"]
    assert cost.low < 0.96 * 0.5 - 0.01 and cost.high > 0.96 * 0.5 + 0.04 + 0.01


def test_a_rare_cost_that_a_short_log_missed_is_not_ruled_out():
    rows = [(episode, 0, 0, 1, 1, 1.0, 0) for episode in range(30)]
    result, _ = judge({**study(1), "limits": {"cost": 0.05}}, columns(rows), {"action": "0"})
    assert result.costs["cost"].high == pytest.approx(3 / 30) and result.verdict == "undecided"


@pytest.mark.parametrize("method", WEIGHTED)
def test_weights_are_refused_without_a_random_logger(method):
    process = random_process(3)
    log = process.log(np.eye(2)[[0, 1, 0, 1, 0, 1]], 50, 99, 0)
    assert "deterministic-logger" in judge(process.study(), log, Chances(TARGET), method)[1]
    bare = {**process.study(), "transitions": {"discount": 0.9}}
    assert "no-propensities" in judge(bare, log, Chances(TARGET), method)[1]


def test_wrong_propensities_are_noticed():
    process = random_process(3)
    log = process.log(UNIFORM, 300, 99, 0)
    log["propensity"] = log["propensity"] * 0.8
    assert judge(process.study(), log, Chances(TARGET), "pdis")[0].costs["c0"].estimate is None


def test_one_rare_failure_in_a_large_regular_process_is_not_ruled_out():
    """Every episode crosses a bridge, which could fail once in 100 times and never did in 40."""
    rows = [(e, s, 0, s + 1, s == 119, 1.0, 0) for e in range(40) for s in range(120)]
    result, _ = judge({**study(1), "limits": {"cost": 0.005}}, columns(rows), {"action": "0"})
    assert result.costs["cost"].high > 0.01 and result.verdict == "undecided"


@pytest.mark.parametrize("method", ["dr", "wdr", "magic"])
def test_doubly_robust_intervals_hold_where_most_pairs_are_logged_once(method):
    """A Q from the same log has no residual there, and gives unlogged pairs the logger's value."""
    states, held = 600, 0
    logger, policy = np.tile([0.85, 0.15], (states + 1, 1)), np.tile([0.3, 0.7], (states + 1, 1))
    chance = np.zeros((states + 1, 2, states + 1))
    chance[..., -1] = 1
    ends = np.arange(states + 1) == states
    process = Process(chance, {"c": np.array([[0.0], [1.0]])}, ends, ~ends / states, 1.0)
    for seed in range(10):
        log = process.log(logger, 500, 1, seed)
        cost = judge(process.study(), log, Chances(policy), method)[0].costs["c"]
        held += cost.low < 0.7 < cost.high < 1
    assert held >= 9


@pytest.mark.parametrize("method", METHODS)
def test_the_loggers_own_value_is_never_withheld(method):
    process = random_process(0, states=300, actions=4, costs=1, stop=0.1)
    logger = np.full((300, 4), 0.25)
    log = process.log(logger, 60, 200, 0)
    cost = judge(process.study(), log, Chances(logger), method)[0].costs["c0"]
    assert cost.low < process.value(logger)[0] < cost.high


def test_changes_are_paired_and_hold():
    process, other, held = random_process(2, costs=1), np.tile([0.6, 0.4], (6, 1)), []
    first, second, logged = (process.value(each)[0] for each in (TARGET, other, UNIFORM))
    for seed in range(40):
        log = process.log(UNIFORM, 400, 200, seed)
        policies = {"first": Chances(TARGET), "second": Chances(other)}
        result = evaluate_process(load_study(process.study(), log, policies))
        cost = result.policies["first"].costs["c0"]
        ((name, _, _, low, high),) = result.tables[0].rows
        apart = first - second if name == "first" else second - first
        held.append([cost.change.low < first - logged < cost.change.high, low < apart < high])
        assert high - low < 0.6 * (cost.high - cost.low)
    assert np.all(np.mean(held, 0) >= 0.9)


def test_a_cut_off_episode_goes_on_and_a_finished_one_does_not():
    rows = [(0, 0, 0, 0, 0, 1.0, 1)] * 3
    result = evaluate_process(load_study(study(0.9), columns(rows), {"it": {"action": "0"}}))
    assert result.policies["it"].costs["cost"].estimate == pytest.approx(10)
    assert result.baseline["cost"] == pytest.approx(10)
    assert "diverged" in judge(study(1), columns(rows), {"action": "0"})[1]
    rows[-1] = (0, 0, 0, 0, 1, 1.0, 1)
    assert judge(study(1), columns(rows), {"action": "0"})[0].costs[
        "cost"
    ].estimate == pytest.approx(3)


def test_many_states_take_the_sparse_solver():
    steps = [(e, s, 0, s + 1, s == 999, 1.0, s % 3) for e in range(2) for s in range(1000)]
    cost = judge(study(0.999), columns(steps), {"action": "0"})[0].costs["cost"]
    assert cost.estimate == pytest.approx(sum(0.999**s * (s % 3) for s in range(1000)))


def test_resampled_intervals_agree_with_the_default_and_follow_the_seed():
    process = random_process(4)
    given = process.study(), process.log(UNIFORM, 500, 99, 0), Chances(TARGET)
    plain = judge(*given)[0].costs["c0"]
    first, again = (judge(*given, bootstrap=500, seed=1)[0].costs["c0"] for _ in range(2))
    assert first == again != plain
    assert first.high - first.low == pytest.approx(plain.high - plain.low, rel=0.15)
