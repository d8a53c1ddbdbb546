"""Learning on continuous states, judged on the true process. The logs share their sizes, and so
their compiled code."""

import numpy as np
import pytest
from processes import Regulator, judge

import forerun

PLANT, EPISODES, STEPS = Regulator(discount=0.8), 600, 12
TWO_COSTS = {"cost": "cost - u**2 / 2", "effort": "u**2"}
BRIEF = {"rounds": 1}


def driven(controller):
    """The true values of `TWO_COSTS`, which every member drives from the same starts."""
    totals = np.zeros(2)
    for weight, member in controller.members:
        random = np.random.default_rng(1)
        state = random.normal(size=(20_000, 2))
        for step in range(40):
            action = member(state * PLANT.UNITS + PLANT.ZERO)[:, 0]
            paid = np.array([(state**2).sum(1).mean(), (action**2).mean()])
            totals += weight * PLANT.discount**step * paid
            state = state @ PLANT.A.T + np.outer(action, PLANT.B)
            state += PLANT.noise * random.normal(size=state.shape)
    return totals


def test_continuous_actions_are_learned_within_a_limit_on_effort(tmp_path):
    log = PLANT.log(EPISODES, STEPS, seed=0)
    study = PLANT.study(costs=TWO_COSTS, limits={"effort": 0.6}, learn=BRIEF)
    result = forerun.learn(study, log, out=tmp_path)
    controller = forerun.load_controller(tmp_path / "controller")
    true, said = driven(controller), result.policies["learned"].costs
    assert result.learned.certified and 0.3 < true[1] <= 0.6
    assert all(it.low <= each <= it.high for it, each in zip(said.values(), true, strict=True))
    # The limit's price is near 1/2, at which the best linear rule costs the least in all.
    gains = np.mgrid[0:1:0.02, 0:1:0.02].reshape(2, -1).T
    assert true @ [1, 0.5] <= 1.05 * min(map(PLANT.value, gains))
    assert controller.step({"x": 51_000, "v": 0.01})["u"] < -0.2
    assert controller.step({"x": 1e9, "v": 1e9})["u"] >= log["u"].min()
    again = judge(PLANT.study(costs=TWO_COSTS), log, {"controller": tmp_path / "controller"})[0]
    assert again.costs["cost"].estimate == pytest.approx(true[0], rel=0.1)


def test_a_gap_between_the_logged_actions_is_not_certified():
    """The effort can only be this low with small actions, of which the log has none."""
    sizes = np.linspace(0.8, 1.2, 50)
    log = PLANT.log(EPISODES, STEPS, seed=0, levels=np.concatenate([-sizes, sizes]))
    study = PLANT.study(costs=TWO_COSTS, limits={"effort": 3.0}, learn=BRIEF)
    result = forerun.learn(study, log)
    assert result.controller is None and "not-covered" in {it.code for it in result.findings}


def test_discrete_actions_are_learned_only_where_they_were_tried(tmp_path):
    log = PLANT.log(1500, 6, seed=0, levels=np.array([-0.6, 0.0, 0.6]))
    untried = (log["x"] > 51_000) & (log["u"] < 0)  # where it would be the best action
    kept = untried.reshape(1500, 6).cumsum(1).ravel() == 0
    result = forerun.learn(PLANT.study(), {n: it[kept] for n, it in log.items()}, out=tmp_path)
    assert result.policies["learned"].costs["cost"].high < result.baseline["cost"]
    controller = forerun.load_controller(tmp_path / "controller")
    assert controller.step({"x": 50_300, "v": 0.015}) == {"u": -0.6}
    assert controller.step({"x": 51_500, "v": 0.015}) == {"u": 0.0}
    assert controller.step({"x": 48_500, "v": -0.015}) == {"u": 0.6}


def test_continuous_actions_need_the_default_regressor():
    with pytest.raises(forerun.InputError, match="default regressor"):
        forerun.learn(PLANT.study(), PLANT.log(50, 5, seed=0), regressor="linear")
