"""The car's features against Gymnasium's own state, and the reproduction at a toy size."""

import pytest

pytest.importorskip("Box2D")

from forerun.policies.process.mixture import Mixture
from forerun.policies.process.networks import Greedy
from forerun.study.result import Result
from forerun.testbeds.process.car import reproduction as car_reproduction
from forerun.testbeds.process.car.track import ACTIONS, Car, drive

STRAIGHT_ON, LEFT = (ACTIONS.tolist().index([steer, 1, 0]) for steer in (0, -1))


def test_the_cost_is_gymnasiums_negative_reward():
    car = Car()
    (row,) = drive(car, lambda state: STRAIGHT_ON if state[0] < 0.1 else 4, [3])
    assert row[0] == pytest.approx(-car.env.reward) and row[1] == 0


def test_standing_at_the_start_earns_nothing():
    car = Car()
    car.reset(3)
    assert car.step(4)[1] == pytest.approx([0.3, 0, 0], abs=0.01)


def test_the_offset_is_about_one_where_a_wheel_leaves_the_road():
    car = Car()
    car.reset(3)
    while all(wheel.tiles for wheel in car.env.car.wheels):
        state, costs, _ = car.step(LEFT if car.heading < 0.4 else STRAIGHT_ON)
    assert -1.2 < state[3] < -0.7 and costs[2] == pytest.approx(-state[3])


def test_the_reproduction_drives_what_learn_hands_over(monkeypatch):
    """Learning has tests of its own. Here it hands over a driver that only ever opens the gas."""
    monkeypatch.setattr(car_reproduction, "LIMIT_TRACKS", [1])
    monkeypatch.setattr(car_reproduction, "TEST_TRACKS", [2])
    monkeypatch.setattr("forerun.testbeds.process.car.dqn._CHECK_TRACKS", [0])

    def learn(study, seed):
        assert list(study.limits) == ["braking", "lane"] and len(study.data) >= 2000
        gas = Greedy(lambda states: 1.0 * (study.data.space.choices.T != STRAIGHT_ON))
        result = Result(method="fqe", kind="process", baseline={}, limits={}, policies={})
        return result, Mixture(study.data.space, [(1.0, gas)])

    monkeypatch.setattr(car_reproduction, "learn_process", learn)
    result = car_reproduction.reproduce_car(dqn_steps=500, log_steps=2000)[""]
    rows = result.tables[0].rows
    assert [row[0] for row in rows] == ["online DQN", "logging driver", "learned"]
    assert rows[2][1:] == pytest.approx(drive(Car(), lambda state: STRAIGHT_ON, [2])[0], rel=0.05)
    assert result.findings[-1].code == "driven"
