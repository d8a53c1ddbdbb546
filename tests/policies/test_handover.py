"""A deployed controller steps aside on bad readings and in other weather, in Python and ONNX."""

import json
from datetime import datetime
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from controller_cases import SIGNALS, rule_of, two_zone_log

from forerun.core.parser import parse
from forerun.core.signals import Read
from forerun.policies.stored.controller import Controller, load_controller
from forerun.policies.stored.supervisor import STATUS, Climate

LOG = two_zone_log()  # outdoors, -5 to 5
TODAY = {"water": "45 - outdoor", "valve": "50 + 10 * (setpoint - south)"}
NOW = {"north": 20, "south": 19, "outdoor": -5, "setpoint": 21}
OWN, COPY = [40, 19], [50, 70]


def controller(today=TODAY, **fallback):
    zones, safe = (Read("north"), Read("south")), np.array([[14.0, 26]] * 2)
    return Controller.of(
        rule_of("2 * north", "south"),
        LOG,
        fallback=fallback,
        today={name: parse(text, "test", SIGNALS.names) for name, text in today.items()},
        climate=Climate(Read("outdoor"), "°C", np.array([-7.0, 7]), zones, safe),
        quantities={"outdoor": "outdoor_temperature"},
    )


def run(made, folder, *changes):
    """Each step's actions and status, from the stored controller. ONNX must give the same."""
    made.save(folder / "controller")
    loaded = load_controller(folder / "controller")
    loaded.to_onnx(folder / "it.onnx")
    session = onnxruntime.InferenceSession(folder / "it.onnx")
    names = json.loads(session.get_modelmeta().custom_metadata_map["inputs"])
    memory, steps = np.zeros(session.get_inputs()[1].shape, np.float32), []
    for now in (NOW | change for change in changes):
        actions = list(loaded.step(now).values())
        feed = {"inputs": np.array([[now[name] for name in names]], np.float32), "memory": memory}
        same, memory, status = session.run(["actions", "next_memory", "status"], feed)
        assert same[0] == pytest.approx(actions, abs=1e-4)
        assert STATUS[int(status.item())] == loaded.status
        steps.append((actions, loaded.status, loaded.missing))
    return steps


def test_a_fault_code_a_dead_sensor_or_fahrenheit_hands_over_to_today(tmp_path, caplog):
    faults = [{"north": value} for value in (-999, 327.67, 0, 68, 293.15, np.nan)]
    steps = run(controller(), tmp_path, {}, *faults, {"north": 10})
    assert steps[0] == (OWN, "active", ())
    assert steps[1:-1] == [(COPY, "today", ("north",))] * len(faults)
    assert steps[-1] == ([20, 19], "active", ())  # a cold room is no fault
    assert caplog.text.count("No value for north: handing over to today's controller") == 1


def test_the_fallback_serves_where_today_cannot_run_is_unknown_or_was_overruled(tmp_path):
    median = controller().fallback["valve"]
    assert run(controller(), tmp_path, {"south": -999})[0][:2] == ([50, median], "fallback")
    assert run(controller({}), tmp_path, {"north": 70})[0][0] == [*controller().fallback.values()]
    assert run(controller(water=33), tmp_path, {"north": 70})[0][0] == [33, 70]


def test_an_input_that_only_today_reads_is_not_needed(tmp_path):
    assert run(controller(), tmp_path, {"setpoint": -999}) == [(OWN, "active", ())]


def test_other_weather_hands_over_until_it_is_well_inside_again(tmp_path, caplog):
    steps = run(controller(), tmp_path, *({"outdoor": t} for t in (-6.5, -8, -6.5, -5.5)))
    assert [status for _, status, _ in steps] == ["active", "today", "today", "active"]
    assert steps[1] == ([53, 70], "today", ())
    assert "outdoor is outside the certificate's -7 to 7" in caplog.text


def test_a_constant_does_not_hold_while_a_zone_drifts_towards_frost(tmp_path):
    steps = run(controller({}), tmp_path, {"outdoor": -12}, {"outdoor": -12, "north": 12})
    assert [status for _, status, _ in steps] == ["fallback", "active"]


def test_outdoor_air_that_turns_to_fahrenheit_stays_missing(tmp_path):
    steps = run(controller(), tmp_path, *({"outdoor": t} for t in (-5, 23, 21, 19, -6)))
    assert [missing for *_, missing in steps] == [(), *[("outdoor",)] * 3, ()]


def test_a_fault_code_is_not_looked_back_at():
    made = Controller.of(rule_of("north + before(north, 1)", "0"), LOG)
    assert [made.step({"north": t})["water"] for t in (20, -999, 21)][::2] == [40, 41]


@pytest.mark.parametrize(
    ("kind", "faults"),
    [("lstm", (-999, 0, 68)), ("feedback", (-999, 0, 68)), ("rule", (-999, 32767))],
)
def test_controllers_of_format_1_get_what_protection_their_ranges_allow(kind, faults, tmp_path):
    old = load_controller(Path(__file__).parent / "format_1" / kind)
    old.to_onnx(tmp_path / "old.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "old.onnx")
    assert "status" not in [each.name for each in session.get_outputs()]
    memory = {each.name: np.zeros(each.shape, np.float32) for each in session.get_inputs()[1:]}
    now = {"south": 20, "outdoor": -25, "time": datetime(2024, 1, 8, 5)}
    for north in (*faults, 6, 35):
        old.reset()
        actions = old.step(now | {"north": north}, {"outdoor": [-25] * old.horizon})
        assert (actions == old.fallback) == bool(old.missing) == (north in faults)
        inputs = np.array([[north if "north" in x else 5 for x in old.inputs]], np.float32)
        (exported,) = session.run(["actions"], {"inputs": inputs, **memory})
        assert np.allclose(exported[0], [*old.fallback.values()]) == (north in faults)
