"""Points that are logged when they change, and counts that are."""

from datetime import timedelta

import numpy as np
import pytest
from log_files import SIGNALS, START, read, said, table, times

METERED = {**SIGNALS, "meters": ["heat"]}
STEPS = np.arange(96 * 21)
TIME = times(len(STEPS))


def changes(values, increment):
    """The rows that a logger writes, and the value that it holds at each poll."""
    rows, held = [0], [values[0]]
    for row, value in enumerate(values[1:], 1):
        if value != held[-1] and abs(value - held[-1]) >= increment:
            rows.append(row)
        held.append(values[rows[-1]])
    return rows, np.array(held)


def long_table(points):
    rows = [(TIME[i], name, values[i]) for name, (at, values) in points.items() for i in at]
    return table("time,point,value", *zip(*sorted(rows), strict=True))


def office():
    """A room that stands still at night and for whole weekends, and what heats it."""
    random = np.random.default_rng(0)
    working = (STEPS % 96 >= 28) & (STEPS % 96 < 72) & (STEPS // 96 % 7 < 5)
    zone = np.where(working, 21 + random.normal(0, 0.4, len(STEPS)), 17).round(2)
    valve = np.where(working, random.uniform(5, 95, len(STEPS)), 0).round(3)
    heat = (10 + 20 * working + random.normal(0, 0.6, len(STEPS))).round(2)
    return {"zone": changes(zone, 0.5), "valve": changes(valve, 0), "heat": changes(heat, 0.5)}


def test_changes_that_are_polled_on_the_step_are_read_whole(tmp_path):
    points = office()
    reading = read(tmp_path, long_table(points), METERED, step="15min")
    assert len(reading.log) > len(STEPS) - 12 and len(reading.log.spans) == 1
    for name, (_, held) in points.items():
        np.testing.assert_allclose(reading.log.columns[name], held[: len(reading.log)])
    assert "stuck-sensor" not in said(reading)


def test_a_silence_of_every_point_is_an_outage(tmp_path):
    points = {
        name: ([row for row in rows if not 96 * 8 + 40 < row < 96 * 9 + 40], held)
        for name, (rows, held) in office().items()
    }
    log = read(tmp_path, long_table(points), METERED, step="15min").log
    assert len(log.spans) == 2
    assert TIME[96 * 9] not in log.time.tolist()


def home_assistant(points):
    rows = [(f"sensor.{name}", *row) for name, each in points.items() for row in each]
    names, time, values = zip(*rows, strict=True)
    stamps = [f"{each:%Y-%m-%dT%H:%M:%S}.000Z" for each in time]
    return table("entity_id,state,last_changed", names, values, stamps)


@pytest.mark.parametrize("shape", ["home assistant", "any other"])
def test_a_count_that_is_silent_stood_still(tmp_path, shape):
    time = times(288 * 6, 5)
    minute = np.arange(len(time))
    power = 6.0 * ((minute % 288 % 50 < 12) & (minute // 288 != 2) & (minute % 288 < 250))
    count = 500 + np.r_[0, np.cumsum(power[:-1]) / 12]
    rows = changes(count, 0)[0]
    zone = (20 + np.sin(minute / 9)).round(3)
    files = {"zone.csv": table("time,value", time, zone)}
    files["heat.csv"] = table("time,value", np.array(time)[rows], count[rows])
    if shape == "home assistant":
        heat = [(time[row], count[row]) for row in rows]
        files = home_assistant({"zone": zip(time, zone, strict=True), "heat": heat})
    points = {"heat": {"reading": "counter", "logged_unit": "kWh"}}
    log = read(tmp_path, files, {"states": ["zone"], "meters": ["heat"]}, points, step="15min").log
    assert len(log) > 96 * 5.7 and len(log.spans) == 1
    np.testing.assert_allclose(log.columns["heat"], power.reshape(-1, 3).mean(1)[: len(log)])


def test_slow_pulses_are_spread_over_the_time_between_them(tmp_path):
    seconds = np.cumsum(np.linspace(1200, 7200, 60).round())  # one pulse is 1 kWh
    pulses = [START + timedelta(seconds=each) for each in seconds]
    text = home_assistant({"heat": zip(pulses, range(60), strict=True)})
    points = {"heat": {"reading": "counter", "logged_unit": "kWh"}}
    heat = read(tmp_path, text, {"meters": ["heat"]}, points).log.columns["heat"][:-2]
    assert heat.min() > 0.49 and heat.max() < 3


def test_home_assistant_s_older_days_are_means_of_the_hour_before(tmp_path):
    def sensor(at):  # linear in time, so that an hour's mean is the value at its middle
        old = [(START + timedelta(hours=hour), at(hour - 0.5)) for hour in range(1, 73)]
        return old + [(START + timedelta(hours=x), at(x)) for x in np.arange(72, 96, 0.25)]

    text = home_assistant({"zone": sensor(lambda x: 18 + x / 20), "valve": sensor(lambda x: x)})
    reading = read(tmp_path, text)
    log, hours = reading.log, np.arange(1, 72)
    assert (log.step, log.time[0].item()) == (3600, START)
    np.testing.assert_allclose(log.columns["valve"][hours], hours + 0.5)
    np.testing.assert_allclose(log.columns["zone"][hours], 18 + hours / 20)
    assert log.columns["zone"][80] == 22
    assert "72 in zone" in said(reading)["hourly-means"]
