"""Rates, gaps and daylight saving: row t has the state at t, and the inputs from t to t+1."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from log_files import SIGNALS, START, assert_holds, read, said, sample, table, times

from forerun.core.errors import InputError
from forerun.logs.notes import Notes
from forerun.logs.points.trend import Trend
from forerun.logs.time.grid import Grid
from forerun.logs.time.resample import resample

TIME, ZONE, VALVE = sample()
CLEAN = table("time,zone,valve", TIME, ZONE, VALVE)
CHICAGO = ZoneInfo("America/Chicago")


def apart(zone_time, zone, valve_time, valve):
    return {
        "zone.csv": table("time,value", zone_time, zone),
        "valve.csv": table("time,value", valve_time, valve),
    }


def test_a_longer_step_samples_states_and_averages_inputs_forward(tmp_path):
    log = read(tmp_path, CLEAN, step="1h").log
    assert log.time.tolist() == TIME[::4]
    np.testing.assert_array_equal(log.columns["zone"], ZONE[::4])
    np.testing.assert_allclose(log.columns["valve"], VALVE.reshape(-1, 4).mean(1))


def test_the_step_is_the_slowest_rate_and_slow_weather_is_held(tmp_path):
    fast, _, valve = sample(600, minutes=5)
    files = apart(TIME, ZONE, fast, valve) | {"out.csv": table("time,value", TIME[::4], range(50))}
    reading = read(tmp_path, files, {**SIGNALS, "disturbances": ["out"]})
    assert reading.log.step == 900
    np.testing.assert_allclose(reading.log.columns["valve"], valve.reshape(-1, 3).mean(1))
    np.testing.assert_array_equal(reading.log.columns["out"], np.arange(200) // 4)
    assert "150 in out" in said(reading)["held"]


def test_a_logger_that_changes_its_rate_loses_nothing(tmp_path):
    time = times(900, 5) + times(200, 15, START + timedelta(minutes=4500))
    log = read(tmp_path, table("time,zone,valve", time, *sample(1100)[1:])).log
    assert (log.step, log.spans) == (900, [(0, 500)])


@pytest.mark.parametrize("share", [0.005, 0.2, 0.55])
def test_lost_rows_split_the_log_and_are_never_filled(tmp_path, share):
    time, zone, valve = map(np.array, sample(1000))
    kept = np.random.default_rng(2).random(1000) > share
    reading = read(tmp_path, table("time,zone,valve", time[kept], zone[kept], valve[kept]))
    assert_holds(reading, time[kept], zone[kept], valve[kept])
    assert reading.log.usable.sum() == (kept[1:] & kept[:-1]).sum()
    assert "gaps" in said(reading)


def test_a_gap_in_a_column_of_zeros_is_still_a_gap(tmp_path):
    valve = ["" if 50 <= i < 90 else 0 for i in range(200)]
    assert read(tmp_path, table("time,zone,valve", TIME, ZONE, valve)).log.spans == [
        (0, 50),
        (50, 160),
    ]


@pytest.mark.parametrize("seconds", [[10], [-10], [0, 1, -2, 45, -60]])
def test_jitter_is_rounded_away(tmp_path, seconds):
    late = [x + timedelta(seconds=seconds[i % len(seconds)]) for i, x in enumerate(TIME)]
    reading = read(tmp_path, table("time,zone,valve", late, ZONE, VALVE))
    assert_holds(reading, TIME, ZONE, VALVE)
    assert "jitter" in said(reading)


def test_a_log_between_the_round_times_is_read_as_it_is(tmp_path):
    for minutes, start in ((15, 7), (7, 0)):
        time = times(200, minutes, START + timedelta(minutes=start))
        assert_holds(read(tmp_path, table("time,zone,valve", time, ZONE, VALVE)), time, ZONE, VALVE)


def test_a_point_out_of_phase_is_weighted_by_time(tmp_path):
    log = read(tmp_path, apart(TIME, ZONE, [x + timedelta(minutes=5) for x in TIME], VALVE)).log
    assert log.time[0].item() == TIME[1]
    np.testing.assert_array_equal(log.columns["zone"], ZONE[1:])
    np.testing.assert_allclose(log.columns["valve"], VALVE[:-1] / 3 + VALVE[1:] * 2 / 3)


def test_a_silent_point_is_held_only_so_long(tmp_path):
    changes = [START + timedelta(minutes=each) for each in (0, 7, 100, 130, 2000, 2003, 2500)]
    files = apart(changes, ZONE[:7], TIME, VALVE)
    assert read(tmp_path, files).log.spans[0] == (0, 33)  # six hours after minute 130
    assert read(tmp_path, files, points={"zone": {"hold": "2d"}}).log.spans == [(0, 200)]


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(st.dictionaries(st.integers(1, 599), st.integers(-50, 50)), st.sampled_from([7, 60, 100]))
def test_a_mean_equals_the_one_taken_second_by_second(changes, step):
    changes = {0: 1, **changes}
    by_second = [changes[0]]
    for second in range(1, 700):
        by_second.append(changes.get(second, by_second[-1]))
    time = np.array(sorted(changes))
    trend = Trend(time, np.array([changes[each] for each in time], float))
    count = 600 // step
    means = resample(trend, "driver", Grid(0, step, count), None, "x", Notes())
    np.testing.assert_allclose(
        means, np.reshape(by_second[: count * step], (-1, step)).mean(1), atol=1e-9
    )


def across(day, minutes=15):
    """Two days of readings around a change of the clocks, with their local times."""
    instants, zone, valve = sample(48 * 60 // minutes, minutes, day.replace(tzinfo=UTC))
    local = [each.astimezone(CHICAGO) for each in instants]
    return local, [each.replace(tzinfo=None) for each in local], zone, valve


@pytest.mark.parametrize("minutes", [15, 60])
@pytest.mark.parametrize("day", [datetime(2024, 3, 9), datetime(2024, 11, 2)])
def test_the_log_runs_through_a_change_of_the_clocks(tmp_path, day, minutes):
    aware, local, zone, valve = across(day, minutes)
    utc = [each.astimezone(UTC).replace(tzinfo=None) for each in aware]
    chicago = {"timezone": "America/Chicago"}
    for stamps, log, order in (
        (local, chicago, 1),
        (local, chicago, -1),
        (aware, {}, 1),
        ([f"{each:%d-%b-%y %I:%M:%S %p %Z}" for each in aware], {}, 1),
        ([f"{each}Z" for each in utc], chicago, 1),
        (utc, {**chicago, "logged_timezone": "UTC"}, 1),
    ):
        text = table("time,zone,valve", stamps[::order], zone[::order], valve[::order])
        reading = read(tmp_path, text, **log)
        assert_holds(reading, local, zone, valve)
        assert len(reading.log.spans) == 1


@pytest.mark.parametrize("minutes", [15, 60])
@pytest.mark.parametrize("day", [datetime(2024, 3, 9), datetime(2024, 11, 2)])
def test_with_no_zone_a_change_of_the_clocks_is_a_gap_that_names_the_setting(
    tmp_path, day, minutes
):
    _, local, zone, valve = across(day, minutes)
    reading = read(tmp_path, table("time,zone,valve", local, zone, valve))
    once = [local.count(each) == 1 for each in local]
    assert_holds(reading, np.array(local)[once], zone[once], valve[once])
    assert len(reading.log.spans) == 2
    assert "[log] timezone" in " ".join(said(reading).values())


def test_utc_and_unzoned_files_need_the_zone(tmp_path):
    files = apart([f"{x + timedelta(hours=6)}Z" for x in TIME], ZONE, TIME, VALVE)
    with pytest.raises(InputError, match="timezone = "):
        read(tmp_path, files)
    assert_holds(read(tmp_path, files, timezone="America/Chicago"), TIME, ZONE, VALVE)


def test_start_end_and_exclude(tmp_path):
    log = read(
        tmp_path,
        CLEAN,
        start=START.date() + timedelta(1),
        end="2024-01-31 12:00",
        exclude=[["2024-01-31 02:00", "2024-01-31 03:00"]],
    ).log
    assert log.time.tolist() == TIME[96:104] + TIME[108:145]
    assert len(log.spans) == 2
    with pytest.raises(InputError, match="leave nothing"):
        read(tmp_path, CLEAN, start="2025-01-01")


def test_two_different_readings_at_one_time_leave_a_gap(tmp_path):
    reading = read(tmp_path, f"{CLEAN}{TIME[9]},{ZONE[9]},101\n")
    assert reading.log.spans == [(0, 9), (9, 199)]
    assert "1 in valve" in said(reading)["conflicting-readings"]
    assert "1 in zone" in said(reading)["duplicates"]
