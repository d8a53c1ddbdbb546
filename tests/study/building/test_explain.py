"""What a result says of its candidates beyond their costs: series, words and a year's figures."""

import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from log_files import epw
from rc_building import RcBuilding

import forerun
from forerun.core.costs import Cost
from forerun.core.errors import InputError
from forerun.core.estimates import Estimate
from forerun.core.expressions import Expression
from forerun.core.signals import Signals
from forerun.core.timeline import Packed
from forerun.estimators.building import traces
from forerun.logs.log import Log
from forerun.study.building.explain import words, year
from forerun.study.building.explain.timeline import build_timeline
from forerun.study.result import Result

TODAY = {"supply": "35 + 5 * (ahead(setpoint, 4) - zone) + 3 * dice"}
COOLER = {"supply": "32 + 5 * (setpoint - zone)"}


def log_of(columns, days, minutes=15, **roles):
    time = np.datetime64("2024-01-01", "s") + 60 * minutes * np.arange(days * 1440 // minutes)
    return Log(Signals(**roles), 60.0 * minutes, time, np.zeros(len(time), int), columns)


def test_frames_hold_what_the_building_would_do(tmp_path, monkeypatch):
    building = RcBuilding("water", days=21)
    study, frame = building.study(cooler=COOLER, same=TODAY), building.frame(TODAY)
    result = forerun.evaluate(study, frame, bootstrap=16, out=tmp_path)
    run, truth = result.trajectory("cooler"), building.frame(COOLER)
    assert run.columns == ["time", "zone", "supply", "heat"]
    assert run["time"].equals(frame["time"])
    assert (run["zone"] - truth["zone"]).abs().mean() < 0.2 * (frame - truth)["zone"].abs().mean()
    wanted = 32 + 5 * (frame["setpoint"] - run["zone"])
    assert run["supply"].to_numpy() == pytest.approx(wanted.clip(20, 65).to_numpy())
    assert result.trajectory("same")["heat"].to_numpy() == pytest.approx(frame["heat"], abs=1e-3)
    energy = result.policies["cooler"].costs["energy"].estimate
    assert 24 * run["heat"].mean() == pytest.approx(energy, rel=0.005)
    assert result.daily_costs("cooler")["energy"].mean() == pytest.approx(energy, rel=0.005)
    assert result.daily_costs()["energy"][1] == pytest.approx(frame["heat"][96:192].sum() / 4)
    assert result.cleaned_log().select(frame.columns).equals(frame)

    for stored in (forerun.load_result(tmp_path), pickle.loads(pickle.dumps(result))):
        assert stored.trajectory("cooler")["zone"].to_numpy() == pytest.approx(
            run["zone"], abs=0.01
        )
        assert stored.cleaned_log()["sun"].to_numpy() == pytest.approx(frame["sun"], abs=0.1)
        assert stored.daily_costs("cooler")["energy"].mean() == pytest.approx(energy, rel=0.005)
    with pytest.raises(InputError, match="Did you mean 'cooler'"):
        result.trajectory("coler")

    monkeypatch.setattr(traces, "MOST_VALUES", 0)  # as in a sweep, where each is run again
    again = forerun.evaluate(study, frame, bootstrap=16).trajectory("cooler")
    assert again["zone"].to_numpy() == pytest.approx(run["zone"])


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.floats(-1e12, 1e12) | st.just(np.nan), min_size=1, max_size=30))
def test_packed_numbers_come_back_within_their_unit(values):
    packed = Packed.of(np.array(values))
    np.testing.assert_allclose(packed.values(), values, rtol=1e-12, atol=packed.unit)


def test_ninety_days_of_a_hundred_noisy_zones_fit_in_three_megabytes():
    rng, zones = np.random.default_rng(0), tuple(f"zone_{n}" for n in range(100))
    columns = {name: rng.normal(21, 1, 90 * 96) for name in zones}
    trace = {name: values + rng.normal(0, 0.3, (3, 1)) for name, values in columns.items()}
    timeline = build_timeline(log_of(columns, 90, states=zones, actions={}), {}, {"a": trace})
    assert set(timeline.runs["a"].values) == {each.name for each in timeline.trends} == set(zones)
    candidates = {"a": {"costs": {}}}
    page = Result(method="replay", baseline={}, policies=candidates, timeline=timeline)
    assert len(forerun.Result.of(page).to_html().encode()) < 2_600_000  # the rest is for tables


def test_a_change_is_put_in_words():
    roles = {"states": ("room",), "actions": {"water": (20, 60)}, "minutes": 60}
    today = log_of({"room": np.full(48, 21.0), "water": np.full(48, 40.0)}, 2, **roles)
    hour = today.column("hour")
    water = 40 - 6 * ((hour >= 22) | (hour < 5)) + 4 * ((hour >= 5) & (hour < 7))
    run = log_of({"room": np.full(48, 20.5), "water": water}, 2, **roles)
    assert words.differences(today, run, {"water": "°C", "room": "°C"}) == (
        "It sets water about 6 °C lower from 22:00 to 05:00, and 4 °C higher from 05:00 to 07:00. "
        "On average the rooms are 0.5 °C cooler."
    )
    today = log_of({"room": np.full(168, 21.0), "water": np.full(168, 40.0)}, 7, **roles)
    run = log_of({**today.columns, "water": 40 - 9 * (today.column("weekday") > 4)}, 7, **roles)
    assert words.differences(today, run, {}).startswith(
        "On weekdays it changes little. At weekends it sets water about 9 lower all day."
    )


def test_a_year_counts_each_month_once_and_needs_them_all():
    dates = np.arange("2023-01-01", "2024-04-01", dtype="datetime64[D]")  # two winters
    winter, share = dates.astype("datetime64[M]").astype(int) % 12 < 3, np.ones(len(dates))
    today, saved = 10 + 90.0 * winter, 20.0 * winter
    change = Estimate(-saved.mean(), -saved.mean() - 1, -saved.mean() + 1)
    days = year.weights(dates, share)
    found = year.year(Cost(Expression.of("x")), change, today, today - saved, share, days)
    assert found.baseline == pytest.approx(3650 + 90 * 90)
    assert (found.change.estimate, found.change.high) == pytest.approx((-1800, -1800 + 365))
    assert year.weights(dates[:300], share[:300]) is None


@pytest.mark.parametrize("days,given", [(200, True), (110, False)])
def test_a_weather_file_gives_a_year_from_half_a_year_but_not_from_a_season(tmp_path, days, given):
    building = RcBuilding("power", days=365, minutes=120, mass=60.0)
    season = 10 - 12 * np.cos(np.arange(len(building.gains)) / 12 / 365 * 2 * np.pi)
    outdoor = building.given["outdoor"] = season + 0.4 * building.given["outdoor"]
    sun = building.given["sun"]
    text = epw(
        2023, *(lambda d, h, x=x: x[(d - 1) * 12 + (h - 1) // 2] for x in (outdoor, sun)), days=365
    )
    (tmp_path / "year.epw").write_text(text)
    today, lower = ({"power": f"{at} * (15 - outdoor) + 1 + dice"} for at in (0.6, 0.5))
    study = building.study(today=today, lower=lower)
    study["points"] = {"outdoor": {"name": "outdoor", "epw": "dry_bulb"}}
    study["points"]["sun"] = {"name": "sun", "epw": "global_horizontal"}
    study["costs"] = {"energy": building.costs["energy"]}
    del study["limits"]
    frame = building.frame(today).head(12 * days)
    result = forerun.evaluate(study, frame, weather=tmp_path / "year.epw", bootstrap=12)
    cost = result.policies["lower"].costs["energy"]
    assert (cost.year is not None) == given
    if given:
        saved = 365 * (building.truth(lower)["energy"] - building.truth(today)["energy"])
        assert cost.year.change.low < saved < cost.year.change.high
        assert cost.year.change.estimate == pytest.approx(saved, rel=0.05)
