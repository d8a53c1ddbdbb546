"""Logs, their studies and their true costs."""

import json
import tomllib

import numpy as np
import polars as pl
import pytest

from forerun.api import testbed as api
from forerun.core.errors import InputError
from forerun.study.load import load_study
from forerun.testbeds.cases import make_case
from forerun.testbeds.controllers import from_sequence
from forerun.testbeds.scenario import Scenario
from forerun.testbeds.simulation import rig_of, simulate
from forerun.testbeds.truth import true_costs
from forerun.testbeds.weather import weather_file

P_RULE = "29 + 8.1 * (ahead(setpoint, 4) - zone_temp)"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    out = tmp_path_factory.mktemp("case")
    api.testbed_log(out, days=6, seed=2, quality={"gaps": 2, "solar": False, "meter_noise": 0.02})
    return out


@pytest.fixture(scope="module")
def bare(folder):
    """The study without its candidates."""
    path = folder / "bare.toml"
    path.write_text((folder / "study.toml").read_text().split("[policies")[0])
    return path


def test_the_study_reads_back_the_log_with_its_gaps(folder):
    study = load_study(folder / "study.toml")
    table = pl.read_csv(folder / "log.csv", try_parse_dates=True)
    assert len(study.log.spans) == 3
    assert "direct_solar" not in table.columns
    np.testing.assert_array_equal(study.log.columns["zone_temp"], table["zone_temp"])
    assert [name.split("_")[0] for name in study.policies] == ["near"] * 4 + ["far"] * 5


def test_the_logger_costs_what_its_log_says_however_it_is_written(folder, bare):
    """Noise and gains repeat, and only rows that have a successor count."""

    class Scalar:
        horizon = 4

        def step(self, now, future):
            return {"supply_temp": 29 + 8.1 * (future["setpoint"][3] - now["zone_temp"])}

    table = pl.read_csv(folder / "log.csv", try_parse_dates=True)
    after = {name: pl.col(name).shift(-1) for name in table.columns}
    weight = pl.when(after["occupied"] > 0).then(3).otherwise(0.1)
    steps = table.with_columns(
        energy=pl.col("supply_temp") - 20,
        heat=pl.col("heat_kw") / 4,
        comfort=weight * (after["zone_temp"] - after["setpoint"]) ** 2,
    ).filter(after["timestamp"] - pl.col("timestamp") == pl.duration(minutes=15))
    expected = {name: 96 * steps[name].mean() for name in ("energy", "heat", "comfort")}

    policies = {"rule": {"supply_temp": P_RULE}, "python": Scalar(), "off": {"supply_temp": "0"}}
    policies["again"] = {"supply_temp": "logged(supply_temp)"}
    api.testbed_truth(bare, policies=policies, out=folder)
    truth = json.loads((folder / "truth.json").read_text())
    for figures in (truth["baseline"], *map(truth["policies"].get, ("rule", "python", "again"))):
        assert figures == pytest.approx(expected, rel=1e-6)
    assert truth["policies"]["off"]["energy"] == 0
    assert truth["verdicts"] == {"rule": "pass", "python": "pass", "off": "fail", "again": "pass"}


def test_a_fixed_sequence_and_other_weather(folder):
    study, scenario = load_study(folder / "study.toml"), Scenario.read(folder / "testbed.json")
    here, mild = (
        true_costs(study, scenario, {"flat": from_sequence(np.full(576, 30))}, weather)
        for weather in (None, str(weather_file("san-francisco")))
    )
    assert here.policies["flat"]["energy"] == mild.policies["flat"]["energy"] == pytest.approx(960)
    assert mild.baseline["heat"] < 0.6 * here.baseline["heat"]
    assert mild.limits["comfort"] == pytest.approx(1.05 * mild.baseline["comfort"])


def test_a_study_may_add_a_schedule_and_narrow_the_range(folder):
    data = tomllib.loads((folder / "study.toml").read_text())
    data["signals"]["schedules"].append("price")
    data["signals"]["actions"]["supply_temp"]["max"] = 64
    data["costs"]["bill"] = "price * supply_temp"
    log = pl.read_csv(folder / "log.csv", try_parse_dates=True).with_columns(price=2.0)
    study = load_study(data, log=log, policies={"flat out": {"supply_temp": "50 * price"}})
    truth = true_costs(study, Scenario.read(folder / "testbed.json"))
    assert truth.policies["flat out"]["bill"] == pytest.approx(96 * 2 * 64)


def test_a_controller_that_fails_is_named_with_its_cause(bare):
    def raises(now, future):
        raise RuntimeError("the valve is stuck")

    with pytest.raises(InputError, match=r"(?s)mine.*the valve is stuck"):
        api.testbed_truth(bare, policies={"mine": raises})
    with pytest.raises(InputError, match=r"mine: .*supply_temp to inf at 2018-01-01T08:00"):
        api.testbed_truth(bare, policies={"mine": {"supply_temp": "1 / (1 - occupied)"}})


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"weather": "newark"}, "outdoor_temp differs"),
        ({"building": {"emitter": 0.3}}, "zone_temp differs"),
        ({"start": "02-01"}, "times that the testbed's period has not"),
        ({"plant": "heater"}, "no 'supply_temp'"),
    ],
)
def test_another_buildings_log_is_refused(folder, change, message):
    scenario = Scenario.read(folder / "testbed.json").changed(**change)
    with pytest.raises(InputError, match=message):
        true_costs(load_study(folder / "study.toml"), scenario)


def test_dither_is_added_to_the_logger_in_the_last_days_and_held():
    rule = {"power": "40 + 2 * (20 - zone_temp)"}
    dither = {"size": 5, "hold_hours": 3, "days": 2}
    log = simulate(Scenario().changed(plant="heater", days=3, rule=rule, dither=dither))
    added = (log.columns["power"] - 40 - 2 * (20 - log.columns["zone_temp"])).round(3)
    blocks = added[96:].reshape(-1, 12)
    assert not added[:96].any()
    assert set(blocks.ravel()) == {-5, 5}
    assert (blocks == blocks[:, :1]).all()


def test_a_latch_does_not_keep_the_dither():
    log = simulate(Scenario().changed(plant="heater", days=2, logger="on-off", dither={"size": 5}))
    assert set(log.columns["power"]) == {0, 5, 55, 65}


@pytest.mark.parametrize(("plant", "city"), [("heater", "chicago"), ("chilled_valve", "tampa")])
def test_pi_holds_the_setpoint_in_either_season(plant, city):
    scenario = Scenario(plant=plant, weather=city, logger="pi", days=2, setpoints=(23, 23))
    assert simulate(scenario).columns["zone_temp"].mean() == pytest.approx(23, abs=0.2)


def test_the_usual_logger_is_the_papers_p_controller():
    assert rig_of(Scenario()).usual_rule() == {"supply_temp": P_RULE}


def test_a_setpoint_study_has_metered_energy_and_no_proxy():
    case = make_case(Scenario(plant="thermostat", zoning="separate", days=2))
    assert list(case.costs) == ["heat", "comfort"]
    assert len(case.log.signals.actions) == len(case.log.signals.states) == 3


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"plant": "radient"}, "Did you mean 'radiant'"),
        ({"weather": "chicgo"}, "Did you mean 'chicago'"),
        ({"weather": __file__}, "an EPW file starts"),
        ({"building": {"mas": 2}}, "Did you mean 'mass'"),
        ({"building": {"opens": 19}}, "opens"),
        ({"days": 10_000}, "days.*365"),
        ({"start": "02-30"}, "month and the day"),
        ({"plant": "office", "logger": "pi"}, "needs the logger schedule"),
        ({"zoning": "separate"}, "share one supply temperature"),
        ({"rule": {"supply_temp": "ahead(zone_temp, 1)"}}, "cannot read the future"),
        ({"rule": {"valve": "50"}}, "must set supply_temp"),
    ],
)
def test_bad_settings_name_the_cause(settings, message, tmp_path):
    with pytest.raises(InputError, match=message):
        api.testbed_log(tmp_path / "out", **settings)
    assert not (tmp_path / "out").exists()
