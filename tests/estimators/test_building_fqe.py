import learning_rooms as rooms

from forerun.estimators.building.baseline import baseline
from forerun.estimators.building.fqe import fitted_q

COSTS = {"heat": "heat_kw / 4", "peak": {"expression": "heat_kw", "within_day": "max"}}
TARGET = "max(setpoint, ahead(setpoint, 12)) + 0.5"
RULE = {f"{room}_power": f"2.5 + 2.5 * ({TARGET} - {room})" for room in rooms.ROOMS}


def cooler(now, future):
    return {name: value - 0.5 for name, value in rooms.logger(now, future).items()}


def assess(log):
    study = rooms.study(log, costs=COSTS, limits={}, policies={"cooler": {"rule": RULE}})
    return fitted_q(study.log, study.policies, study.costs)["cooler"]


def test_it_declines_a_deterministic_log():
    found = assess(rooms.run())
    assert found.costs["heat"].estimate is None
    assert "not-covered" in {finding.code for finding in found.findings}


def test_it_answers_for_a_sum_where_the_log_tried_other_actions():
    found, truth = assess(rooms.run(dither=2.0)), rooms.study(rooms.run(cooler))
    heat = found.costs["heat"]
    assert heat.low < baseline(truth.log, truth.costs)["heat"] < heat.high < 2 * heat.low
    assert found.costs["peak"].estimate is None
