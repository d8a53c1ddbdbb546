"""The plant is read from its values, whatever its signals are called."""

import numpy as np
import polars as pl
import pytest
from rc_building import RcBuilding
from rc_rooms import rooms

import forerun
from forerun.core.signals import Read
from forerun.dynamics.system.build import build_system
from forerun.study.load import load_study

PLAN = "ahead(setpoint, 4)"
WATER = f"35 + 5 * ({PLAN} - zone)"
VALVE = f"20 + 25 * ({PLAN} - zone)"
CURVE = 50 - pl.col("outdoor")


def logged(plant, rule, **options):
    building = RcBuilding(plant, days=14, **options)
    signals = building.study()["signals"]
    return building.frame(dict.fromkeys(signals["actions"], rule)), signals


def read(frame, signals, **tables):
    study = {"log": {"time": "time"}, "signals": signals, "costs": {"none": "0"}, **tables}
    return build_system(load_study(study, frame).log)


def noise(frame, seed=0):
    return np.random.default_rng(seed).normal(size=len(frame))


@pytest.mark.parametrize(
    ("plant", "rule", "misnomer", "control"),
    [
        ("water", WATER, "boiler_flow_pct", "supply_temp"),
        ("valve", VALVE, "supply_temp", "valve"),
        ("power", f"12 + 1.5 * ({PLAN} - zone)", "zone_setpoint", "valve"),
        ("thermostat", PLAN, "cooling_valve", "heating_setpoint"),
        ("droop", PLAN, "supply_temp", "heating_setpoint"),
    ],
)
def test_an_action_is_what_its_values_show(plant, rule, misnomer, control):
    frame, signals = logged(plant, rule)
    ((action, bounds),) = signals["actions"].items()
    (part,) = read(
        frame.rename({action: misnomer}), signals | {"actions": {misnomer: bounds}}
    ).parts
    assert control in [each.control for each in part.readings]
    assert part.thermostatic == control.endswith("setpoint")


@pytest.mark.parametrize("outdoor", [-10, 12, 26])
def test_of_two_setpoints_the_lower_heats_in_any_season(outdoor):
    building = RcBuilding("dual", days=14, outdoor=outdoor)
    frame = building.frame({"heating_sp": PLAN, "cooling_sp": f"45 - {PLAN}"})
    frame = frame.rename({"heating_sp": "a", "cooling_sp": "b"})
    actions = {name: {"min": 0, "max": 40} for name in "ba"}
    system = read(frame, building.study()["signals"] | {"actions": actions})
    found = {part.name: part.control for part in system.parts}
    assert found == {"a": "heating_setpoint", "b": "cooling_setpoint"}


@pytest.mark.parametrize("steps", [0, 1, 3])
@pytest.mark.parametrize("stated", [False, True])
def test_a_late_setpoint_is_read_as_late(steps, stated):
    frame, signals = logged("thermostat", PLAN)
    frame = frame.with_columns(pl.col("target").shift(-steps).forward_fill())
    unit = {"kind": "air", "heating_setpoint": "target", "running": "target > 19"}
    (part,) = read(frame, signals, equipment={"unit": unit} if stated else {}).parts
    assert {each.reads for each in part.controls.values()} == {(Read("target", -steps),)}


def test_disturbances_are_told_apart_and_the_idle_ones_left_out():
    frame, signals = logged("water", WATER)
    frame = frame.rename({"outdoor": "a", "sun": "b", "occupied": "c"}).with_columns(
        outdoor_temp=pl.col("a").rolling_mean(288, min_samples=1),
        wind=(pl.lit(noise(frame)).ewm_mean(half_life=12) * 15 + 4).clip(0).round(),
        rh=(70 - 3 * (pl.col("a") - pl.col("a").rolling_mean(96, min_samples=1))).clip(0, 100),
    )
    system = read(frame, signals | {"disturbances": ["outdoor_temp", "wind", "rh", "c", "b", "a"]})
    assert (system.weather.outdoor, system.weather.sunny) == ("a", ("b",))
    assert list(system.weather.others) == ["c"]
    found = [system.quantities[name] for name in ("c", "wind", "rh")]
    assert found == ["occupancy", "other", "humidity"]


@pytest.mark.parametrize(("scale", "size", "zero"), [("°C", 1, 0), ("°F", 1.8, 32)])
def test_states_are_told_apart_on_either_scale(scale, size, zero):
    frame, signals = logged("water", WATER)
    moisture = 1 + pl.lit(noise(frame)).ewm_mean(half_life=96, adjust=False)
    frame = frame.with_columns(
        a=420 + 600 * pl.col("occupied").ewm_mean(alpha=0.2),
        b=55 * moisture * (-0.06 * (pl.col("zone") - 20)).exp(),
        wet_lab=pl.col("zone") * size + zero,
        outdoor=pl.col("outdoor") * size + zero,
    )
    system = read(frame, signals | {"states": ["a", "b", "wet_lab"]})
    assert [system.quantities[name] for name in "ab"] == ["co2", "humidity"]
    assert (system.zones, system.scale, system.weather.outdoor) == (("wet_lab",), scale, "outdoor")


def test_crossed_numbers_are_wired_by_their_effects():
    frame, signals = rooms("water", [WATER] * 3)
    crossed = {"supply_0": "supply_1", "supply_1": "supply_0", "heat_1": "heat_2"}
    system = read(frame.rename(crossed | {"heat_2": "heat_1"}), signals)
    found = {part.name: (*part.zones, system.meter_of[part.name]) for part in system.parts}
    assert found == {
        "supply_1": ("zone_0", "heat_0"),
        "supply_0": ("zone_1", "heat_2"),
        "supply_2": ("zone_2", "heat_1"),
    }


def test_only_names_can_wire_setpoints_that_move_together():
    frame, signals = rooms("thermostat", [PLAN] * 2)
    named = read(frame, signals)
    assert ([part.zones for part in named.parts], named.alike) == ([("zone_0",), ("zone_1",)], ())
    actions = dict(zip("ab", signals["actions"].values(), strict=True))
    unnamed = read(frame.rename({"target_0": "a", "target_1": "b"}), signals | {"actions": actions})
    assert unnamed.alike == (("a", "b"),)


@pytest.mark.parametrize(("held", "setpoint"), [(PLAN, "plan"), ("21.5", "21.5")])
def test_a_supply_temperature_above_thermostats_is_a_heating_curve(held, setpoint):
    frame, signals = logged("thermostat", held, outdoor=-5)
    frame = frame.rename({"target": "plan"}).with_columns(u=CURVE)
    signals |= {"actions": {"u": {"min": 20, "max": 80}}, "schedules": []}
    signals["disturbances"].append("plan")
    system = read(frame, signals)
    (part,) = system.parts
    controls = {key: each.text for key, each in part.controls.items()}
    assert (part.kind, controls) == ("water", {"supply_temp": "u", "heating_setpoint": setpoint})
    assert "plan" not in system.weather.others


def test_each_zone_under_a_heating_curve_has_its_own_setpoint():
    frame, signals = rooms("thermostat", [PLAN, "setpoint - 2"], outdoor=-5)
    frame = frame.with_columns(u=CURVE, gas=pl.col("heat_0") + pl.col("heat_1"))
    signals |= {"actions": {"u": {"min": 20, "max": 80}}, "meters": ["gas"]}
    signals["schedules"] += ["target_1", "target_0"]
    found = {
        part.zones: part.controls["heating_setpoint"].text for part in read(frame, signals).parts
    }
    assert found == {("zone_0",): "target_0", ("zone_1",): "target_1"}


def test_a_controller_that_holds_its_setpoint_is_no_thermostat():
    frame, signals = logged(
        "water", "before(supply, 1) + 4 * (setpoint - zone) - 5 * (zone - before(zone, 1))"
    )
    assert ((frame["zone"] - frame["setpoint"]).abs() < 0.25).mean() > 0.4
    assert not read(frame, signals).parts[0].thermostatic


def test_an_undescribed_damper_withholds_the_meter_but_not_a_setpoints_comfort():
    frame, signals = logged("thermostat", PLAN)
    frame = frame.with_columns(damper=pl.col("occupied") * (50 + 10 * pl.col("dice")))
    signals["actions"]["damper"] = {"min": 0, "max": 100}
    rules = {
        "less_air": {"target": PLAN, "damper": "0.5 * logged(damper)"},
        "warmer": {"target": f"{PLAN} + 1", "damper": "logged(damper)"},
    }
    study = RcBuilding("thermostat").study(**rules) | {"signals": signals}
    result = forerun.evaluate(study, frame)
    assert [each.costs["energy"].estimate for each in result.policies.values()] == [None, None]
    assert result.policies["less_air"].costs["comfort"].estimate is None
    assert result.policies["warmer"].costs["comfort"].estimate is not None
    causes = [each.message for each in result.findings if each.code == "unknown-equipment"]
    assert any('outdoor_air = "damper"' in message for message in causes)
    (table,) = [each for each in result.tables if each.title == "How the plant was read"]
    assert table.rows[0][:4] == ["target", "inferred", "Thermostats heat to target", "zone"]


HEATS = {"by": "network", "meter": "heat_0"}
RIGHT = {
    "a": {"kind": "water", "zones": ["zone_0"], "supply_temp": "supply_0", "heating": HEATS},
    "b": {"kind": "water", "zones": ["zone_1"], "supply_temp": "supply_1"},
}


@pytest.fixture(scope="module")
def circuits():
    frame, signals = rooms("water", [WATER] * 2)
    frame = frame.with_columns(
        co2=420 + 600 * pl.col("occupied").ewm_mean(alpha=0.2),
        mean=pl.col("outdoor").rolling_mean(288, min_samples=1),
        lights=5 * pl.col("occupied") + 2 + 0.1 * noise(frame),
    )
    for role, name in (("states", "co2"), ("disturbances", "mean"), ("meters", "lights")):
        signals[role].append(name)
    return frame, signals


def test_a_right_description_stands(circuits):
    quantities = {"outdoor": "outdoor_temperature", "sun": "sun", "co2": "co2"}
    system = read(*circuits, quantities=quantities, equipment=RIGHT)
    assert [(part.name, part.stated) for part in system.parts] == [("a", True), ("b", True)]


@pytest.mark.parametrize(
    ("quantities", "changes", "evidence"),
    [
        ({"mean": "outdoor_temperature"}, {}, "outdoor is more like outdoor air"),
        ({"co2": "temperature"}, {}, "can only lie between"),
        ({"zone_0": "co2"}, {}, "can only lie between"),
        ({"outdoor": "sun"}, {}, "never dark"),
        ({}, {"a": {"zones": ["co2"]}}, "which are temperatures"),
        ({}, {"a": {"zones": ["zone_1"]}, "b": {"zones": ["zone_0"]}}, "Correct their zones"),
        ({}, {"a": {"heating": None, "cooling": HEATS}}, "supply_temp is above the zones"),
        ({}, {"a": {"heating": HEATS | {"meter": "lights"}}}, "heat_0 does"),
        ({}, {"a": {"supply_temp": None, "heating_setpoint": "supply_0 + 9"}}, "as supply_temp"),
    ],
)
def test_a_description_that_the_log_contradicts_stops(circuits, quantities, changes, evidence):
    equipment = {name: table | changes.get(name, {}) for name, table in RIGHT.items()}
    with pytest.raises(forerun.InputError, match=evidence):
        read(*circuits, quantities=quantities, equipment=equipment)


@pytest.mark.parametrize(
    ("controls", "evidence"),
    [
        ({"cooling_setpoint": "target"}, "Give it as heating_setpoint"),
        ({"cooling_setpoint": "target", "heating_setpoint": 26}, "Swap them"),
    ],
)
def test_swapped_setpoints_stop(controls, evidence):
    with pytest.raises(forerun.InputError, match=evidence):
        read(*logged("thermostat", PLAN), equipment={"unit": {"kind": "air", **controls}})
