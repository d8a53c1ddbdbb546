"""Learning under limits, judged on the true process."""

import numpy as np
import pytest
from processes import judge, random_process
from sklearn.linear_model import LinearRegression

import forerun
from forerun.learning.game import play
from forerun.learning.multipliers import player
from forerun.study.load import load_study
from forerun.study.process.learn import learn_process
from forerun.testbeds.process.lake.reproduction import LAKES, reproduce_lake
from forerun.testbeds.process.tabular import Process

SLIPPERY = LAKES["slippery"]


def learn(process, episodes, seed=0, regressor=None, **tables):
    uniform = np.full(process.chance.shape[:2], 1 / process.chance.shape[1])
    log = process.log(uniform, episodes, 100, seed)
    return learn_process(load_study(process.study(**tables), log), seed, regressor)


def three_limits():
    process = random_process(8, states=9, actions=4, costs=4)
    limits = process.value(process.best_policy([0, 1, 1, 1]))[1:] + 0.15
    return process, limits, dict(zip(["c1", "c2", "c3"], limits.tolist(), strict=True))


def test_the_lake_is_gymnasiums():
    gymnasium = pytest.importorskip("gymnasium")
    moves, chance = gymnasium.make("FrozenLake8x8-v1").unwrapped.P, np.zeros((64, 4, 64))
    for state, action in np.ndindex(64, 4):
        for probability, after, *_ in moves[state][action]:
            chance[state, action, after] += probability
    going = ~SLIPPERY.process.ends
    assert SLIPPERY.process.chance[going] == pytest.approx(chance[going])


def test_the_slippery_lake_is_learned_safely_and_nearly_optimally():
    policies = [learn_process(SLIPPERY.study(seed), seed)[1] for seed in range(50, 54)]
    cost, falls = np.transpose([SLIPPERY.process.mixture_value(each) for each in policies])
    assert np.all(falls <= SLIPPERY.limit)
    # Most of the gap is the price of allowing for a fall that the log never showed.
    assert cost.mean() <= 0.92 * SLIPPERY.process.optimum([SLIPPERY.limit])[0]


def test_the_reproduction_finds_the_papers_shortest_path():
    paper = reproduce_lake()["paper"]
    assert paper.policies["learned"].costs["cost"].measured == pytest.approx(-(0.9**13))
    assert paper.policies["learned"].verdict == "pass"


def test_column_generation_needs_far_fewer_best_responses():
    process = SLIPPERY.process

    def game(setter, rounds):
        def respond(multipliers):
            return process.best_policy(np.append(1, multipliers))

        return play(respond, process.value, [SLIPPERY.limit], setter, gap=1e-3, rounds=rounds)

    columns = game(player("columns", 1), 50)
    assert columns.converged
    assert not game(player("exponentiated", 1, 30, 50), 20 * columns.responses).converged


def test_three_limits_match_the_linear_program():
    process, limits, named = three_limits()
    optimum = process.optimum(limits)
    assert optimum[1:] == pytest.approx(limits)  # all three bind
    exact = play(lambda x: process.best_policy(np.append(1, x)), process.value, limits, gap=1e-9)
    assert exact.mixture_costs == pytest.approx(optimum, abs=1e-7)
    result, mixture = learn(process, 40_000, limits=named)
    true = process.mixture_value(mixture)
    assert result.learned.certified and np.all(true[1:] <= limits)
    assert true[0] == pytest.approx(optimum[0], rel=0.08)  # the margins for safety have a price
    titles = [chart.title for chart in result.charts]
    assert titles[:2] == ["Duality gap", "Multipliers"] and len(titles) == 6


@pytest.mark.parametrize("update", ["exponentiated", "projected"])
def test_the_other_updates_learn_within_the_limits_too(update):
    process, limits, named = three_limits()
    result, mixture = learn(
        process, 5000, limits=named, learn={"update": update, "rounds": 25, "rate": 10}
    )
    assert result.learned.certified and np.all(process.mixture_value(mixture)[1:] <= limits)


def test_luck_among_many_equal_risks_is_not_certified():
    """Each of 20 starts has 5 actions that pay and fall 20% of the time, and one that is safe."""
    chance = np.zeros((22, 6, 22))
    chance[:, 0, 20], chance[:, 1:, 20], chance[:, 1:, 21] = 1.0, 0.8, 0.2
    costs = {"cost": -1.0 * (np.arange(6) > 0)[:, None], "falls": np.eye(22)[21]}
    process = Process(chance, costs, np.arange(22) >= 20, (np.arange(22) < 20) / 20, 1.0)
    for seed in range(5):
        safe = learn(process, 6000, seed, limits={"falls": 0.1})[1]
        assert 0.03 < process.mixture_value(safe)[1] <= 0.1
    result, bold = learn(process, 6000, limits={"falls": 0.1}, learn={"safe": False})
    assert process.mixture_value(bold)[1] > 0.1 and not result.learned.certified


def test_limits_that_cannot_be_met_give_no_policy():
    result, mixture = learn(random_process(0), 500, limits={"c1": 0.1})
    assert mixture is None and result.policies["learned"].verdict == "fail"
    assert "limits-cannot-be-met" in {each.code for each in result.findings}


def test_a_new_constraint_on_old_data_avoids_a_state():
    """From state 0, action 0 goes through state 1 at no cost, and action 1 through 2 at a cost."""
    chance = np.zeros((4, 2, 4))
    chance[0, 0, 1] = chance[0, 1, 2] = chance[1:, :, 3] = 1
    process = Process(chance, {"cost": np.eye(4)[2]}, np.arange(4) == 3, np.eye(4)[0], 1.0)
    costs = {"cost": "cost", "avoid": "state == 1"}
    result, mixture = learn(process, 100, costs=costs, limits={"avoid": 0})
    assert mixture.step({"state": 0}) == {"action": 1} and not result.learned.certified
    result, mixture = learn(process, 4000, costs=costs, limits={"avoid": 0.3})
    assert result.learned.certified and process.mixture_value(mixture) == pytest.approx(0.7, 0.01)
    assert mixture.single.step({"state": 0}) == {"action": 1}


def test_a_controller_acts_in_a_state_that_the_log_lacks_and_its_interval_covers_that(tmp_path):
    """Each start has its own right action, and the log shows only some of the starts."""
    chance, right = np.zeros((401, 2, 401)), np.random.default_rng(0).integers(2, size=401)
    chance[..., -1], ends = 1, np.arange(401) == 400
    process = Process(chance, {"wrong": np.eye(2)[1 - right, :, None]}, ends, ~ends / 400, 1.0)
    log = process.log(np.eye(2)[right] * 0.4 + 0.3, 900, 1, 0)
    result = forerun.learn(process.study(), log, out=tmp_path)
    controller, cost = forerun.load_controller(tmp_path / "controller"), result.policies["learned"]
    assert len(set(log["state"])) < 400
    assert {controller.step({"state": each})["action"] for each in range(400)} == {0, 1}
    assert process.mixture_value(controller)[0] <= cost.costs["wrong"].high
    with pytest.raises(forerun.InputError, match="not a finite number"):
        controller.step({"state": float("nan")})


def test_nothing_worse_than_the_logger_is_handed_over():
    process, withheld = random_process(4, costs=1), 0
    logger = 0.98 * process.best_policy([1]) + 0.01
    for seed in range(8):
        study = load_study(process.study(), process.log(logger, 100, 99, seed))
        result, mixture = learn_process(study)
        assert mixture is None or process.mixture_value(mixture) < process.value(logger)
        withheld += "no-gain" in {each.code for each in result.findings}
    assert withheld >= 4


def test_an_action_that_was_never_logged_is_never_chosen():
    process, logger = random_process(1), np.full((6, 2), 0.5)
    best = int(process.best_policy([1, 0])[0].argmax())
    logger[0] = np.eye(2)[1 - best]
    study = load_study(process.study(learn={"minimise": "c0"}), process.log(logger, 3000, 99, 0))
    assert learn_process(study)[1].step({"state": 0}) == {"action": 1 - best}


@pytest.mark.parametrize("regressor", ["linear", LinearRegression()], ids=str)
def test_fitted_q_iteration_takes_any_regressor(regressor):
    process = random_process(2, costs=1, discount=0.7)
    mixture = learn(process, 1500, regressor=regressor)[1]
    assert process.mixture_value(mixture) == pytest.approx(process.optimum([]), rel=0.01)


def test_a_tabular_policy_is_written_and_is_a_candidate_again(tmp_path):
    process, _, named = three_limits()
    log = process.log(np.full((9, 4), 0.25), 5000, 100, 0)
    learned = forerun.learn(process.study(limits=named), log, out=tmp_path).policies["learned"]
    assert (
        (tmp_path / "policy.csv").read_text().startswith("member,weight,state,action,probability")
    )
    for saved in ({"table": tmp_path / "policy.csv"}, {"controller": tmp_path / "controller"}):
        again = judge(process.study(), log, saved)[0]
        assert again.costs["c0"].estimate == pytest.approx(learned.costs["c0"].estimate)
