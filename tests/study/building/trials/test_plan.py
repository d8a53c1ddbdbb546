import re
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from rc_building import RcBuilding
from rc_trials import COOLER, RcTrial

import forerun


def schedule_of(result):
    return pl.read_csv(result.files()["schedule.csv"], try_parse_dates=True)


def test_a_plan_suits_the_buildings_mass_and_is_as_precise_as_it_says(tmp_path):
    name, heavy, light = "=1+<b>", RcTrial(), RcTrial(settings={"mass": 0.0})
    plans = [
        forerun.trial(
            it.study,
            it.log([0] * 28)[: it.earlier * it.steps],
            policy=name,
            policies={name: {"power": COOLER}},
            start=it.start,
            out=tmp_path,
        )
        for it in (light, heavy)
    ]
    assert plans[0].trial.block_days < plans[1].trial.block_days
    assert (tmp_path / "earlier/1/schedule.csv").read_bytes() == plans[0].files()["schedule.csv"]
    schedule = schedule_of(plans[1])
    assert set(schedule["policy"]) == {"baseline", f"'{name}"}
    assert "=1+&lt;b&gt;" in (page := (tmp_path / "work_order.html").read_text())
    assert name not in page
    days = (schedule["end"] - schedule["start"]).dt.total_days()
    on = np.repeat(schedule["policy"] != "baseline", days).astype(int)
    assert (len(on), on.sum(), schedule["start"][0].date()) == (28, 14, heavy.start)
    result = forerun.verify(
        heavy.study,
        heavy.log(on),
        schedule=tmp_path / "schedule.csv",
        policies={name: {"power": COOLER}},
    )
    change = result.policies[name].costs["energy"].change
    assert plans[1].trial.half_widths["energy"] == pytest.approx(
        (change.high - change.low) / 2, 0.5
    )


def follow(building, schedule, column):
    """The schedule's column on each of the building's rows, or NaN."""
    values, step = np.full(len(building.gains), np.nan), timedelta(minutes=building.minutes)
    for start, end, value in schedule.select("start", "end", column).rows():
        first, last = (round((each - datetime(2024, 1, 1)) / step) for each in (start, end))
        values[first:last] = value
    return values


def test_after_its_experiment_a_blind_log_answers():
    building, today = RcBuilding("power", days=49, minutes=30), "12 - 0.5 * outdoor"
    study = building.study(lower={"power": f"{today} - 1"})
    study["signals"]["schedules"] = ["setpoint"]
    blind = building.frame({"power": today})[: 21 * 48]
    assert forerun.evaluate(study, blind).policies["lower"].experiments
    plan = forerun.trial(study, blind, action="power", start="2024-01-22")
    steps = building.given["steps"] = np.nan_to_num(follow(building, schedule_of(plan), "add"))
    assert abs(steps).max() < 10
    assert "°C" not in set(schedule_of(plan)["unit"])
    tested = building.frame({"power": f"{today} + steps"})[: (21 + plan.trial.days) * 48]
    answer = forerun.evaluate(study, tested).policies["lower"]
    assert answer.costs["comfort"].estimate is not None
    assert not answer.experiments


def test_an_on_off_action_is_forced_on_and_off_in_the_permitted_hours():
    building = RcBuilding("power", days=21, minutes=30)
    study = building.study()
    study["signals"]["actions"] = {"power": {"min": 0, "max": 20}}
    study["points"] = {"power": {"unit": "kW"}}
    log = building.frame({"power": "20 * (outdoor < -1)"})
    plan = forerun.trial(
        study, log, action="power", start="2024-01-22", hours="mon-fri 18:30-06:00", days=14
    )
    schedule = schedule_of(plan)
    assert (set(schedule["set"]), set(schedule["add"]), set(schedule["unit"])) == (
        {0, 20},
        {None},
        {"kW"},
    )
    for start, end in schedule.select("start", "end").rows():
        evening = start - timedelta(hours=18.5)
        assert evening.weekday() < 5
        assert end <= evening.replace(hour=6, minute=0) + timedelta(1)


def test_a_work_order_is_in_the_names_and_units_of_the_export():
    building = RcBuilding("power", days=21, minutes=30)
    study = building.study()
    study["signals"]["actions"] = {"power": {"min": 0, "max": 20}}
    study["points"] = {
        "power": {"name": "HTG-O", "scale": -0.2, "offset": 20},
        "zone": {"name": "ZN-T (°F)", "unit": "°C"},
    }
    log = building.frame({"power": "20 * (outdoor < -1)"})
    log = log.rename({"power": "HTG-O", "zone": "ZN-T (°F)"}).with_columns(
        pl.col("HTG-O") * -5 + 100, pl.col("ZN-T (°F)") * 1.8 + 32
    )
    plan = forerun.trial(study, log, action="power", start="2024-01-10", days=14)
    schedule = schedule_of(plan)
    assert set(schedule["set"]) == {0, 100}
    assert schedule.select("point", "min", "max").unique().rows() == [("HTG-O", 0, 100)]
    page = plan.files()["work_order.html"].decode()
    low, high = map(float, re.findall(r"below (\S+) °F or above (\S+) °F", page)[0])
    assert low < log["ZN-T (°F)"].quantile(0.01) < log["ZN-T (°F)"].quantile(0.99) < high
    assert "start-in-past" in {each.code for each in plan.findings}


def test_a_wild_candidate_does_not_set_its_own_limit_for_aborting():
    trial = RcTrial(new="30")
    log = trial.log([0] * 28)[: trial.earlier * trial.steps]
    plan = forerun.trial(trial.study, log, policy="new", start=trial.start)
    assert "trial-unsafe" in {each.code for each in plan.findings}
    assert "or above 32 °C" in plan.files()["work_order.html"].decode()
