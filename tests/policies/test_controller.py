import json
from dataclasses import replace
from datetime import datetime
from pathlib import Path

import numpy as np
import pytest
from controller_cases import SIGNALS, drive, inputs_at, rule_of, two_zone_log

from forerun.core.errors import InputError
from forerun.core.signals import Read
from forerun.policies.networks.lstm import Lstm
from forerun.policies.stored.controller import Controller, load_controller, load_policy

LOG = two_zone_log()
PROPORTIONAL = ("40 + 30 * (ahead(setpoint, 2) - north)", "50 + 10 * (setpoint - south)")


def test_a_rule_looks_back_and_ahead_and_reads_the_clock():
    rule = rule_of("before(north, 2) + ahead(setpoint, 3)", "ahead(hour, 2) + 10 * weekday")
    controller = Controller.of(rule, LOG)
    rows = np.arange(120)
    water, valve = drive(controller, LOG, rows).T
    assert controller.horizon == 3
    north, setpoint = LOG.column("north"), LOG.column("setpoint")
    assert water == pytest.approx(north[np.maximum(rows - 2, 0)] + setpoint[rows + 3])
    assert valve == pytest.approx((rows + 2) % 96 / 4 + np.where(rows < 96, 60, 0))


def test_it_remembers_its_own_actions_and_earlier_meter_readings():
    rule = rule_of("before(water, 1) + 1", "before(heat, 1) + before(heat, 2)")
    controller = Controller.of(rule, LOG, fallback={"water": 30})
    water, valve = drive(controller, LOG, range(1, 5)).T
    heat = LOG.column("heat")
    assert water.tolist() == [31, 32, 33, 34]
    assert valve == pytest.approx(heat[:4] + heat[[0, 0, 1, 2]])
    controller.reset()
    assert drive(controller, LOG, [9])[0, 0] == 31


def test_actions_keep_to_their_bounds_and_rate_limit():
    free = drive(Controller.of(rule_of(*PROPORTIONAL), LOG), LOG, range(90))
    held = drive(Controller.of(rule_of(*PROPORTIONAL), LOG, {"water": 1.5}), LOG, range(90))
    assert (free[:, 0].min(), free[:, 0].max()) == (20, 60.3)
    assert np.abs(np.diff(held[:, 0])).max() == pytest.approx(1.5)
    assert held[:, 1].tolist() == free[:, 1].tolist()


@pytest.mark.parametrize("bad", [np.nan, np.inf, None, "No Data", [1, 2]])
def test_a_bad_input_gives_the_fallback_for_that_step_alone(bad, caplog):
    rule = rule_of("20 + north + before(north, 1) / 2", "south")
    controller = Controller.of(rule, LOG, fallback={"water": 33.3})
    drive(controller, LOG, [0])
    now, future = inputs_at(LOG, 1, 0)
    fallback = {"water": 33.3, "valve": np.median(LOG.column("valve"))}
    assert controller.step(now | {"north": bad}, future) == fallback == controller.fallback
    assert controller.missing == ("north",) and "No value for north" in caplog.text
    north = LOG.column("north")
    assert drive(controller, LOG, [2])[0, 0] == pytest.approx(20 + north[2] + north[0] / 2)
    assert controller.missing == ()


def test_absent_keys_a_short_future_and_a_rule_that_fails_give_the_fallback():
    controller = Controller.of(rule_of("ahead(setpoint, 2) + hour", "sqrt(south - 10)"), LOG)
    now = {"south": 14, "time": datetime(2024, 1, 1, 6)}
    assert controller.step(now, {"setpoint": [18, 20]}) == {"water": 26, "valve": 2}
    assert controller.step(now, {"setpoint": [20]}) == controller.fallback
    assert controller.step(now, {}) == controller.fallback
    assert controller.step({"south": 14}, {"setpoint": [18, 20]}) == controller.fallback
    assert controller.step(now | {"south": 9}, {"setpoint": [18, 20]}) == controller.fallback


def test_the_way_to_the_fallback_keeps_to_the_rate_limit():
    controller = Controller.of(rule_of("2 * north", "0"), LOG, {"water": 4}, {"water": 30})
    steps = [controller.step(now, {})["water"] for now in ({"north": 20}, {}, {}, {}, {})]
    assert steps == [40, 36, 32, 30, 30]


@pytest.fixture
def saved(tmp_path):
    controller = Controller.of(Lstm.untrained(LOG, np.random.default_rng(0)), LOG, {"valve": 2})
    controller.save(tmp_path / "controller")
    return controller, tmp_path / "controller"


def test_a_loaded_controller_acts_as_the_saved_one(saved):
    controller, folder = saved
    loaded = load_controller(folder)
    assert drive(loaded, LOG, range(20)).tolist() == drive(controller, LOG, range(20)).tolist()
    assert loaded.files() == controller.files()
    manifest = folder / "controller.json"
    manifest.write_bytes(manifest.read_bytes().replace(b"\n", b"\r\n"))
    assert load_controller(folder).files() == controller.files()


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("weights.npz", lambda data: data[:-9], "damaged"),
        ("weights.npz", lambda data: data[:200] + b"!" + data[201:], "checksum"),
        ("controller.json", lambda data: data.replace(b"60.3", b"90.3"), "checksum"),
        ("controller.json", lambda data: data[:50], "damaged"),
        ("controller.json", lambda data: b"[]", "damaged"),
        ("controller.json", lambda data: json.dumps({"format": 3}).encode(), "Upgrade forerun"),
    ],
)
def test_a_damaged_or_newer_controller_is_refused(saved, name, change, message):
    folder = saved[1]
    (folder / name).write_bytes(change((folder / name).read_bytes()))
    with pytest.raises(InputError, match=message):
        load_controller(folder)


def test_the_wrong_folder_is_named_with_the_right_one(saved):
    with pytest.raises(InputError, match=r"not a controller.*Give .*controller\."):
        load_controller(saved[1].parent)


def test_a_candidate_follows_the_order_of_the_other_study(tmp_path):
    Controller.of(rule_of("north + 10", "7"), LOG).save(tmp_path)
    swapped = replace(SIGNALS, actions=dict(reversed(SIGNALS.actions.items())))
    policy = load_policy(tmp_path, replace(LOG, signals=swapped), "study")
    assert policy.act(policy.start(()), {Read("north"): 21.0}, True)[1] == [7, 31]


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (replace(LOG, step=300), "acts every 900 s"),
        (replace(LOG, signals=replace(SIGNALS, states=("south",))), "reads 'north'"),
        (replace(LOG, signals=replace(SIGNALS, actions={"water": (0, 1)})), "sets water, valve"),
    ],
)
def test_a_controller_that_does_not_fit_the_study_is_refused(saved, other, message):
    with pytest.raises(InputError, match=message):
        load_policy(saved[1], other, "study")


@pytest.mark.parametrize(
    ("kind", "actions"),
    [
        ("lstm", [[39.9827, 50.8579], [39.9905, 50.7236]]),
        ("feedback", [[44.6023, 51.6086], [41.2699, 56.6086]]),
        ("rule", [[32, 44], [42, 44]]),
    ],
)
def test_controllers_stored_in_format_1_still_open_and_act_the_same(kind, actions):
    """These folders stand for those in users' buildings. Never write them again."""
    controller = load_controller(Path(__file__).parent / "format_1" / kind)
    for k, expected in enumerate(actions):
        now = {"north": 19 + k, "south": 20 - k, "outdoor": k, "time": datetime(2024, 1, 8, 5 + k)}
        given = controller.step(now, {"outdoor": [2.0] * controller.horizon})
        assert list(given.values()) == pytest.approx(expected, abs=1e-3)
