from functools import cache

import numpy as np
import polars as pl
import pytest
from rc_building import RcBuilding

import forerun
from forerun.dynamics.screening.screen import screen
from forerun.study.load import load_study

RULES = {
    "water": {"supply": "35 + 5 * (ahead(setpoint, 4) - zone)"},
    "valve": {"valve": "20 + 8 * (ahead(setpoint, 4) - zone)"},
    "thermostat": {"target": "ahead(setpoint, 4)"},
}
ROW, HEAT = pl.int_range(pl.len()), pl.col("heat")
DAY = ROW // 96


@cache
def sound(plant):
    building = RcBuilding(plant)
    return building, building.frame(RULES[plant])


def screened(building, frame):
    found = screen(load_study(building.study(), frame).log)
    return found.log, {each.code: each.message for each in found.findings}


def lost_days(building, log):
    days = (log.dates - np.datetime64("2024-01-01")).astype(int)
    return sorted(set(range(building.days)) - set(days.tolist()))


def interrupted(plant, off, **settings):
    """A building and its log, with no heat on the rows that `off` picks from the weather."""
    building = RcBuilding(plant, **settings)
    working, rows = building._heat, iter(off(building.given["outdoor"]))
    building._heat = lambda *state: 0 if next(rows) else working(*state)
    return building, building.frame(RULES[plant])


def on_days(*days):
    return lambda outdoor: np.isin(np.arange(len(outdoor)) // 96, days)


@pytest.mark.parametrize("plant", RULES)
def test_a_sound_log_is_left_alone(plant):
    building, frame = sound(plant)
    log = load_study(building.study(), frame).log
    assert screen(log).log is log


@pytest.mark.parametrize(
    ("plant", "rows", "first_day", "says"),
    [
        ("water", -4, 0, "1h early, "),
        ("valve", 20, 0, "5h late, "),
        ("thermostat", 4, 0, "1h late, "),
        ("water", 4, 15, "1h late from 2024-01-16 to 2024-01-29"),
    ],
)
def test_a_meter_on_another_clock_is_put_back(plant, rows, first_day, says):
    building, frame = sound(plant)
    moved = pl.when(first_day <= DAY).then(HEAT.shift(rows, fill_value=0)).otherwise(HEAT)
    log, findings = screened(building, frame.with_columns(heat=moved))
    assert says in findings.pop("meter-clock")
    assert not findings
    true = frame.filter(pl.col("time").is_in(log.time.astype("datetime64[us]").tolist()))["heat"]
    assert len(log) == len(frame) - abs(rows)
    np.testing.assert_allclose(log.column("heat"), true)


def test_a_plant_that_obeys_late_is_not_a_late_meter():
    building = RcBuilding("thermostat")
    frame = building.frame({"target": "setpoint"})
    assert not screened(building, frame.with_columns(pl.col("target").shift(-4).forward_fill()))[1]


@pytest.mark.parametrize("plant", RULES)
@pytest.mark.parametrize(("code", "reading"), [("dead-meter", 0), ("frozen-meter", 7.77)])
def test_the_days_of_a_stopped_meter_are_named_and_left_out(plant, code, reading):
    building, frame = sound(plant)
    stopped = pl.when(DAY.is_between(8, 11)).then(reading).otherwise(HEAT)
    log, findings = screened(building, frame.with_columns(heat=stopped))
    assert list(findings) == [code]
    assert "2024-01-09 to 2024-01-12" in findings[code]
    assert lost_days(building, log) == [8, 9, 10, 11]


@pytest.mark.parametrize(
    ("plant", "meter", "other_loads"),
    [("water", True, 0), ("thermostat", True, 0), ("water", True, 6), ("water", False, 0)],
)
def test_days_on_which_the_plant_was_off_are_left_out(plant, meter, other_loads):
    building, frame = interrupted(plant, on_days(15, 16), meter=meter)
    loads = other_loads * (1 + pl.col("occupied") + 0.2 * pl.col("dice"))
    log, findings = screened(building, frame.with_columns(heat=HEAT + loads))
    assert list(findings) == ["plant-off"]
    assert lost_days(building, log) == [15, 16]


@pytest.mark.parametrize("plant", ["water", "thermostat"])
def test_a_lockout_that_follows_the_weather_is_no_fault(plant):
    building, frame = interrupted(plant, lambda outdoor: outdoor > 4, outdoor=6)
    assert frame.group_by(DAY).agg(HEAT.max())["heat"].min() == 0
    assert not screened(building, frame)[1]


@pytest.mark.parametrize("plant", ["water", "thermostat"])
def test_a_summer_with_no_heat_is_no_fault(plant):
    building = RcBuilding(plant, days=56)
    building.given["outdoor"] += np.linspace(0, 26, len(building.gains))
    working, rows = building._heat, iter(range(len(building.gains)))
    building._heat = lambda *state: working(*state) * (next(rows) < 32 * 96)
    assert not screened(building, building.frame(RULES[plant]))[1]


def test_the_sound_hours_beside_a_dead_meter_are_kept():
    building, frame = sound("valve")
    dead = ROW.is_between(8 * 96 + 70, 11 * 96 + 30)
    log, _ = screened(building, frame.with_columns(heat=pl.when(dead).then(0).otherwise(HEAT)))
    assert log.column("heat").sum() == pytest.approx(frame.filter(~dead)["heat"].sum())
    assert lost_days(building, log) == [9, 10]


def test_every_job_takes_its_baseline_from_the_sound_days():
    building, frame = sound("water")
    dead = frame.with_columns(heat=pl.when(DAY.is_between(8, 11)).then(0).otherwise(HEAT))
    study = building.study(same=RULES["water"])
    true = 24 * frame[:-1].filter(~DAY.is_between(8, 11))["heat"].mean()
    for result in (forerun.check(study, dead), forerun.evaluate(study, dead, bootstrap=12)):
        assert result.baseline["energy"] == pytest.approx(true, rel=1e-3)
        assert "dead-meter" in {each.code for each in result.findings}
    result = forerun.backtest(study, dead, split="2024-01-22", policy="same")
    earlier = 24 * frame.filter(~DAY.is_between(8, 11), DAY < 21)["heat"].mean()
    assert result.baseline["energy"] == pytest.approx(earlier, rel=2e-3)
