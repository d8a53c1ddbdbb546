"""The car's features against Gymnasium's own state, and the reproduction at a toy size."""

import numpy as np
import pytest

pytest.importorskip("Box2D")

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


def test_the_reproduction_runs_and_reports_what_was_driven(monkeypatch):
    for name, value in (
        ("LIMIT_TRACKS", [1]),
        ("TEST_TRACKS", [2]),
        ("ROUNDS", 1),
        ("DISCOUNT", 0.7),
    ):
        monkeypatch.setattr(car_reproduction, name, value)
    monkeypatch.setattr("forerun.testbeds.process.car.dqn._CHECK_TRACKS", [0])
    result = car_reproduction.reproduce_car(dqn_steps=500, log_steps=2000, fit_steps=5)[""]
    rows = result.tables[0].rows
    assert [row[0] for row in rows] == ["online DQN", "logging driver", "learned"]
    assert np.isfinite([row[1:] for row in rows]).all() and result.findings[-1].code == "driven"
