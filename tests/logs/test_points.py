"""The [points] table, weather files, and faulty sensors."""

import numpy as np
import pytest
from log_files import SIGNALS, epw, read, said, sample, table, write

from forerun.core.errors import InputError
from forerun.logs.other_weather import other_weather
from forerun.logs.points.vocabulary import field_for

TIME, ZONE, VALVE = sample()
CLEAN = table("time,zone,valve", TIME, ZONE, VALVE)
METERED = {**SIGNALS, "meters": ["heat"]}
OUTDOORS = {**SIGNALS, "disturbances": ["outdoor_temp", "solar"]}


def test_scales_and_expressions(tmp_path):
    text = table("time,Room 1,b,valve", TIME, ZONE * 10, ["", *(ZONE[1:] + 1)], -VALVE)
    points = {
        "a": {"name": "Room 1", "scale": 0.1},
        "zone": {"expression": "where(b > 0, mean(a, b), 0)"},
        "valve": {"expression": "abs(valve)"},
    }
    log = read(tmp_path, text, points=points).log
    np.testing.assert_allclose(log.columns["zone"], ZONE[1:] + 0.5)
    np.testing.assert_array_equal(log.columns["valve"], VALVE[1:])


def test_an_expression_does_not_hide_a_gap(tmp_path):
    text = table("time,zone,fan", TIME, ZONE, [*VALVE[:9], "", *VALVE[10:]])
    log = read(tmp_path, text, points={"valve": {"expression": "fan > 50"}}).log
    assert log.spans == [(0, 9), (9, 199)]


def test_a_weekly_schedule(tmp_path):
    weekly = {"mon-fri 07:30-18:00": 21, "Tue 22:00-02:00": 19}
    points = {"target": {"weekly": weekly, "otherwise": 16, "holidays": ["2024-02-02"]}}
    time, zone, valve = sample(700)
    text = table("time,zone,valve", time, zone, valve)
    log = read(tmp_path, text, {**SIGNALS, "schedules": ["target"]}, points).log
    for now, value in zip(time, log.columns["target"], strict=True):
        day, hour = now.weekday(), now.hour + now.minute / 60
        late = (day == 1 and hour >= 22) or (day == 2 and hour < 2)
        assert value == (19 if late else 21 if day < 4 and 7.5 <= hour < 18 else 16)


def test_words_take_the_values_that_the_study_gives(tmp_path):
    text = table("time,zone,valve", TIME, ZONE, ["Heat", "idle", "off", "50"] * 50)
    log = read(tmp_path, text, points={"valve": {"words": {"heat": 100, "Idle": 0}}}).log
    assert log.columns["valve"][:4].tolist() == [100, 0, 0, 50]


def test_a_counter_becomes_a_power_and_is_never_read_as_one(tmp_path):
    count = np.cumsum(np.r_[1000, VALVE[:-1] / 4])
    count[100] = 0
    text = table("time,zone,valve,heat [kWh]", TIME, ZONE, VALVE, count)
    with pytest.raises(InputError, match='reading = "counter"'):
        read(tmp_path, text, METERED)
    reading = read(tmp_path, text, METERED, {"heat": {"reading": "counter"}})
    np.testing.assert_allclose(reading.log.columns["heat"], np.delete(VALVE, [99, 100, 199]))
    assert reading.log.signals.units["heat"] == "kW"


def test_totals_are_not_averaged_into_a_longer_step(tmp_path):
    text = table("time,zone,valve,heat (Wh)", TIME, ZONE, VALVE, VALVE * 250)
    with pytest.raises(InputError, match='reading = "total"'):
        read(tmp_path, text, METERED, step="1h")
    log = read(tmp_path, text, METERED, {"heat": {"reading": "total"}}, step="1h").log
    np.testing.assert_allclose(log.columns["heat"], log.columns["valve"])


def test_fault_codes_and_dropouts_go_but_a_meter_of_zero_stays(tmp_path):
    zone, heat = ZONE.copy(), VALVE * 12
    zone[[20, 60, 61]], heat[[30, 31, 90]] = (-999, 0, 0), (0, 999, -9999)
    text = table("time,zone,valve,heat", TIME, zone, VALVE, heat)
    reading = read(tmp_path, text, METERED)
    np.testing.assert_array_equal(reading.log.columns["heat"], np.delete(heat, [20, 60, 61, 90]))
    assert "1 in zone, 1 in heat" in said(reading)["fault-codes"]
    assert "2 in zone" in said(reading)["dropouts"]
    assert len(read(tmp_path, text, METERED, {"zone": {"valid": [-1, 30]}}).log) == 198


def test_stuck_sensors_spikes_and_wrong_bounds_are_reported(tmp_path):
    time, zone, valve = sample(600)
    zone[100:221], zone[400] = 20.5, zone[400] + 4
    findings = said(read(tmp_path, table("time,zone,valve", time, zone, valve * 2)))
    assert "20.5 for 30 h from 2024-01-31 01:00" in findings["stuck-sensor"]
    assert f"{time[400]:%Y-%m-%d %H:%M}" in findings["spikes"]
    assert "valve" in findings["beyond-bounds"]


def test_weather_is_the_mean_over_each_step_in_the_states_unit(tmp_path):
    weather = epw(dry_bulb=lambda day, hour: hour, sun=lambda day, hour: 400 * (hour == 13))
    [path] = write(tmp_path, {"town.epw": weather})
    text = table("time,zone (°F),valve", TIME, ZONE + 50, VALVE)
    reading = read(tmp_path, text, OUTDOORS, weather=path, step="1h")
    # The file's hour 10 is the reading at 10:00, and its hour 13 the sun from 12:00 to 13:00.
    assert reading.log.columns["outdoor_temp"][10] == pytest.approx(10.5 * 1.8 + 32)
    sun = reading.log.columns["solar"][:24]
    assert (sun.argmax(), sun.sum()) == (12, pytest.approx(400))
    assert "weather-year" not in said(reading)
    write(tmp_path, {"town.epw": epw(year=1995)})
    assert "weather-year" in said(read(tmp_path, text, OUTDOORS, weather=path))


def test_weather_keeps_standard_time_in_summer(tmp_path):
    [path] = write(tmp_path, {"town.epw": epw(dry_bulb=lambda day, hour: hour, zone=10)})
    log = read(tmp_path, CLEAN, OUTDOORS, weather=path, step="1h", timezone="Australia/Sydney").log
    assert log.columns["outdoor_temp"][10] == pytest.approx(9.5)


def test_other_weather_from_a_weather_file_or_a_log(tmp_path):
    signals = {**SIGNALS, "disturbances": ["x", "GHI", "busy"]}
    points = {"x": {"name": "AI 7", "epw": "dry_bulb"}}
    text = table("time,zone,valve,AI 7,GHI,busy", TIME, ZONE, VALVE, ZONE - 15, VALVE / 200, VALVE)
    own = read(tmp_path, text, signals, points)
    write(tmp_path, {"a.epw": epw(sun=lambda day, hour: 500 * (8 < hour < 16))})
    other = other_weather(own, tmp_path / "a.epw")
    assert other.same_rows
    assert list(other.log.columns) == ["x", "GHI"]
    assert other.log.columns["x"][40] == pytest.approx(30.10125)
    assert other.log.columns["GHI"][48] == 0.5  # the log's sun is in kW/m2

    write(tmp_path, {"b.csv": table("time,AI 7,GHI", TIME[::4], ZONE[::4], VALVE[::4] / 200)})
    other = other_weather(own, tmp_path / "b.csv")
    assert not other.same_rows
    np.testing.assert_array_equal(other.log.columns["x"], np.repeat(ZONE[::4], 4)[:197])
    assert "busy" in said(other)["weather-kept"]

    write(
        tmp_path,
        {"c.csv": table("time,GHI", TIME, VALVE), "d.epw": epw()[:40_000].rpartition("\n")[0]},
    )
    with pytest.raises(InputError, match="no column for x"):
        other_weather(own, tmp_path / "c.csv")
    with pytest.raises(InputError, match="no dry_bulb for 30 January"):
        other_weather(own, tmp_path / "d.epw")


@pytest.mark.parametrize(
    ("name", "field"),
    [
        *((name, "dry_bulb") for name in ("outdoor_temp", "T_ext", "Ta", "OA-T", "OutsideAirTemp")),
        ("direct_solar", "direct_normal"),
        ("weather_rad", "global_horizontal"),
        ("wind", "wind_speed"),
        *(
            (name, None)
            for name in ("zone_temp", "window", "occupied", "solar_pump", "coil_out_temp")
        ),
    ],
)
def test_only_clear_names_mean_weather(name, field):
    assert field_for(name) == field


@pytest.mark.parametrize("header", ["zone (°C),valve,outdoor_temp (°F)", "zone,valve,outdoor_temp"])
def test_temperatures_on_two_scales_are_refused_until_one_is_converted(tmp_path, header):
    text = table(f"time,{header}", TIME, ZONE, VALVE, ZONE * 1.8 + 32)
    signals = {**SIGNALS, "disturbances": ["outdoor_temp"]}
    with pytest.raises(InputError, match='logged_unit = "°F" and unit = "°C"'):
        read(tmp_path, text, signals)
    points = {"outdoor_temp": {"logged_unit": "°F", "unit": "°C"}}
    np.testing.assert_allclose(
        read(tmp_path, text, signals, points).log.columns["outdoor_temp"], ZONE
    )
