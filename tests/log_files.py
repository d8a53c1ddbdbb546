"""Small exports, written on the spot, and a short way to read them."""

from datetime import datetime, timedelta

import numpy as np

from forerun.study import load
from forerun.study.building.spec import StudyFile, read_spec

START = datetime(2024, 1, 30)
SIGNALS = {"states": ["zone"], "actions": {"valve": {"min": 0, "max": 100}}}


def times(count, minutes=15, start=START):
    return [start + timedelta(minutes=minutes * row) for row in range(count)]


def sample(count=200, minutes=15, start=START):
    """Times, a zone's temperature and a valve's position."""
    random = np.random.default_rng(0)
    zone = np.round(20 + np.sin(np.arange(count) / 9) + random.normal(0, 0.05, count), 2)
    return times(count, minutes, start), zone, np.round(random.uniform(0, 100, count), 1)


def table(header, *columns, separator=","):
    rows = [separator.join(map(str, row)) for row in zip(*columns, strict=True)]
    return "\n".join([header, *rows, ""])


def write(folder, files):
    """`files` is one file's text, or names to texts. Gives their paths."""
    files = {"log.csv": files} if isinstance(files, str | bytes) else files
    for name, text in files.items():
        (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return [str(folder / name) for name in files]


def read(folder, files, signals=SIGNALS, points=None, costs=None, frame=None, **log):
    log = {"path": write(folder, files), **log}
    tables = {"log": log, "signals": signals, "points": points or {}, "costs": costs or {}}
    file = StudyFile.open(tables)
    return load.read(file, read_spec(file), frame)


def said(reading):
    """Each finding's message, by its code."""
    return {finding.code: finding.message for finding in reading.findings}


def assert_holds(reading, time, zone, valve):
    log = reading.log
    assert log.time.tolist() == list(time)
    np.testing.assert_array_equal(log.columns["zone"], zone)
    np.testing.assert_array_equal(log.columns["valve"], valve)


def epw(
    year=2024,
    dry_bulb=lambda day, hour: day + hour / 100,
    sun=lambda day, hour: 0,
    zone=-5,
    days=59,
):
    """The weather from 1 January, from functions of the day of the year and the hour."""
    lines = [f"LOCATION,Town,,,,0,40,-80,{zone},300", *["COMMENTS,"] * 7]
    for day in range(1, days + 1):
        date = datetime(2023, 1, 1) + timedelta(day - 1)
        for hour in range(1, 25):
            row = [year, date.month, date.day, hour, 0, "?", dry_bulb(day, hour), 0, 50, 101325]
            row += [0, 0, 300, sun(day, hour), 0, 0, 0, 0, 0, 0, 180, 3, 5, 5]
            lines.append(",".join(map(str, row)))
    return "\n".join(lines)
