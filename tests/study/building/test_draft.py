"""`init` and `check`, as a new user meets them."""

import json
import runpy
import tomllib
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from log_files import sample, table, write
from small_studies import PROCESS

import forerun
from forerun.cli.main import run
from forerun.study.load import load_study

TIME, ZONE, VALVE = sample()
EXAMPLE = Path(__file__).parents[3] / "examples" / "make_export.py"


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("FORERUN_NO_CACHE", "1")


def drafted(files_, **settings):
    return tomllib.loads(forerun.init(write(Path(), files_), **settings))


def test_the_tutorial_gets_from_a_raw_export_to_a_verdict(capsys):
    runpy.run_path(str(EXAMPLE))["write"](Path("export"))
    assert run(["init", "export"]) == 0
    assert run(["check", "study.toml"]) == 0
    assert "12 of 3,360 steps lack a signal" in capsys.readouterr().out
    assert run(["evaluate", "study.toml", "--out", "results"]) == 0
    result = json.loads(Path("results/result.json").read_text())
    # The same building, read from its clean log in °C.
    heat = pl.read_csv(EXAMPLE.with_name("office.csv"))["heat_kw"].mean() * 24
    assert result["baseline"]["energy"] == pytest.approx(heat, rel=0.005)
    energy = {
        name: each["costs"]["energy"]["estimate"] for name, each in result["policies"].items()
    }
    assert energy["a_little_lower"] < energy["fitted"] < energy["a_little_higher"]
    assert energy["fitted"] == pytest.approx(heat, rel=0.01)
    assert result["policies"]["fitted"]["verdict"] == "pass"


def test_init_never_replaces_a_study(capsys):
    write(
        Path(), {"log.csv": table("time,zone_temp,valve", TIME, ZONE, VALVE), "study.toml": "mine"}
    )
    assert run(["init", "log.csv"]) == 2
    assert "never replaces" in capsys.readouterr().err
    assert Path("study.toml").read_text() == "mine"
    assert run(["init", "log.csv", "--out", "other"]) == 0
    assert len(load_study("other").log) == 200


def test_init_names_the_option_that_settles_an_ambiguity(capsys):
    stamps = [f"01/02/2024 {each:%H:%M}" for each in TIME[:90]]
    write(Path(), table("time,zone_temp,valve", stamps, ZONE[:90], VALVE[:90]))
    assert run(["init", "log.csv"]) == 2
    assert "--date-order" in capsys.readouterr().err
    assert not Path("study.toml").exists()
    assert run(["init", "log.csv", "--date-order", "dmy"]) == 0
    assert str(load_study("study.toml").log.time[0]).startswith("2024-02-01")


def test_a_thermostat_s_export_is_a_study_of_its_setpoint():
    header = (
        "Date,Time,System Mode,Heat Set Temp (F),Current Temp (F),Outdoor Temp "
        "(C),Heat Stage 1 (sec)"
    )
    dates, clock = [each.date() for each in TIME], [each.time() for each in TIME]
    setpoint = [64 + 6 * (7 <= each.hour < 22) for each in TIME]
    study = drafted(
        table(header, dates, clock, ["heat"] * 200, setpoint, ZONE + 48, ZONE - 20, VALVE)
    )
    assert study["signals"]["actions"] == {
        "heat_set_temp_f": {"min": 64, "max": 70, "kind": "setpoint"}
    }
    assert study["points"]["zone_temp"] == "Current Temp (F)"
    assert study["points"]["outdoor_temp"] == {"name": "Outdoor Temp (C)", "unit": "°F"}
    assert study["costs"]["energy"] == "(runtime / 3600) * step_hours"


def test_a_whole_building_s_export_starts_with_one_room_and_its_own_valve():
    names = [f"B.RM{room}.{point}" for room in range(10) for point in ("RT", "V")][3:]
    columns = [ZONE if name.endswith("RT") else VALVE for name in names]
    study = drafted(table(",".join(["time", *names]), TIME, *columns))
    assert sorted(study["points"].values()) == ["B.RM2.RT", "B.RM2.V"]


def test_a_name_stays_text_in_the_draft():
    odd = [
        'room temp """\\ <b>',
        "valve\n[policies.x]\npython = 'x.py:x' \x1b[0m",
        "y\u2028\n#\x7f",
    ]
    header = ",".join(["time", *('"' + name.replace('"', '""') + '"' for name in odd)])
    text = forerun.init(write(Path(), table(header, TIME, ZONE, VALVE, VALVE)), "study.toml")
    assert "\x1b" not in text
    assert "x" not in tomllib.loads(text)["policies"]
    assert len(load_study("study.toml").log) == 200


def test_a_meter_s_export_can_be_checked_with_no_state_or_action():
    count = np.arange(200) * 2.5
    write(Path(), table("time,Main (kWh)", TIME, count))
    forerun.init("log.csv", "study.toml")
    result = forerun.check("study.toml", out="checked")
    assert result.baseline == {"energy": pytest.approx(240)}
    assert [each.code for each in result.findings if each.severity == "warning"] == [
        "incomplete-study"
    ]
    assert forerun.load_result("checked").tables == result.tables
    with pytest.raises(forerun.InputError, match="names no state"):
        forerun.evaluate("study.toml")


def test_check_shows_gaps_and_how_much_an_action_moves():
    valve = np.where(np.arange(200) % 8 < 2, 100, 0)
    kept = [np.delete(each, range(100, 108)) for each in (TIME, ZONE, valve)]
    write(Path(), table("time,<i>zone</i>,valve", *kept))
    signals = {"states": ["<i>zone</i>"], "actions": {"valve": {"min": 0, "max": 100}}}
    result = forerun.check({"log": {"path": "log.csv"}, "signals": signals})
    tables = {
        each.title: [dict(zip(each.columns, x, strict=True)) for x in each.rows]
        for each in result.tables
    }
    assert list(tables["Gaps"][0].values()) == [
        "2024-01-31 00:45",
        "2024-01-31 03:00",
        2.25,
        "no signal at all",
    ]
    [moves] = tables["How much each action moves"]
    assert (moves["at max (%)"], moves["moves a day"]) == (25, pytest.approx(24, abs=0.5))
    assert "<i>zone" not in result.to_html()


def test_check_takes_a_study_of_transitions():
    rows = "episode,state,action,next_state,terminal,propensity,cost\n"
    rows += "".join(f"{i},0,{i % 2},1,1,0.5,{i % 3}\n" for i in range(40))
    write(Path(), {"steps.csv": rows, "study.toml": PROCESS.partition("[limits]")[0]})
    result = forerun.check("study.toml")
    assert (result.job, result.kind) == ("check", "process")
    assert result.baseline["risk"] == pytest.approx(0.5)


def test_a_name_that_two_files_share_is_a_point_in_each():
    rooms = {"east.csv": ZONE, "west.csv": ZONE + 1}
    study = drafted(
        {
            x: table("time,Room Temp,Valve", TIME, rooms[x], VALVE + len(x) * i)
            for i, x in enumerate(rooms)
        }
    )
    columns = load_study(study).log.columns
    np.testing.assert_array_equal(
        [columns[x] for x in study["signals"]["states"]], [*rooms.values()]
    )
    assert len(study["signals"]["actions"]) == 2


def test_init_keeps_the_outdoor_air_and_says_what_it_leaves_out(capsys):
    outdoors, sun = [*(ZONE - 15)[:130], *[""] * 70], [*VALVE[:40], *[""] * 160]
    header = "time,room_temp,valve,outdoor_temp,solar,wind,heat_mode,x,x"
    columns = [ZONE, VALVE, outdoors, sun, [3] * 200, ["auto"] * 200, VALVE, ZONE]
    write(Path(), table(header, TIME, *columns))
    assert run(["init", "log.csv"]) == 0
    assert load_study("study.toml").log.signals.disturbances == ("outdoor_temp",)
    printed, text = capsys.readouterr().out, Path("study.toml").read_text()
    assert "solar: it covers only 20%" in printed and "wind: it stays at 3" in printed
    assert "it holds text" in text and text.count("the same name") == 2


def test_seconds_of_running_are_no_power():
    seconds = np.clip(VALVE * 12 - 200, 0, 900).round()
    study = drafted(
        table(
            "time,Indoor Temperature,Setpoint Heat,Auxiliary Heat 1",
            TIME,
            ZONE,
            17 + 4 * (VALVE > 50),
            seconds,
        )
    )
    hours = load_study(study)
    np.testing.assert_allclose(hours.log.evaluate(hours.costs["energy"].expression), seconds / 3600)


@pytest.mark.parametrize("last", ["outdoor_temp", "heat"])
def test_init_asks_for_a_unit_that_it_cannot_know(capsys, last):
    values = ZONE - 15 if last == "outdoor_temp" else VALVE * 60
    write(Path(), table(f"time,room_temp,valve,{last}", TIME, ZONE + 50, VALVE, values))
    assert run(["init", "log.csv"]) == 0
    assert f"To settle before a run: {last}" in capsys.readouterr().out
    with pytest.raises(forerun.InputError, match="logged_unit"):
        load_study("study.toml")


def test_a_total_is_billed_without_its_parts():
    header = "time,room_temp,supply_temp,heat_kw,compressor_kw,electric_kw,solar_w_m2"
    study = drafted(
        table(header, TIME, ZONE, 30 + VALVE / 9, VALVE / 9, VALVE / 30, VALVE / 25, ZONE)
    )
    assert study["signals"]["meters"] == ["heat_kw", "electric_kw"]
    assert study["costs"]["energy"]["power"] == ["electric_kw"]
    assert study["signals"]["disturbances"] == ["solar_w_m2"]
