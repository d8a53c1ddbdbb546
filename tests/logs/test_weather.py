"""Weather files, by the EPW data dictionary."""

from datetime import datetime, timedelta

import numpy as np
import pytest
from log_files import SIGNALS, read, said, sample, table, write

from forerun.core.errors import InputError
from forerun.logs.other_weather import other_weather

OUTDOORS = {**SIGNALS, "disturbances": ["outdoor_temp", "solar"]}
JANUARY = datetime(2024, 1, 10)


def epw(start, days, zone=0, each=1, noon=12, dry_bulb=lambda end: end.hour + end.minute / 60):
    """The sun is even for four hours either side of `noon`, on the file's own clock."""
    lines = [f"LOCATION,Town, North,,XX,made up,0,45,0,{zone},10", *["COMMENTS,"] * 6]
    lines.append(f"DATA PERIODS,1,{each},Data,Monday,1/1,12/31")
    for index in range(days * 24 * each):
        begin = start + timedelta(hours=index / each)
        end, sun = begin + timedelta(hours=1 / each), 300 * ((begin.hour - noon + 4) % 24 < 8)
        row = [begin.year, begin.month, begin.day, begin.hour + 1, end.minute or 60, "?"]
        row += [dry_bulb(end), 0, 50, 101325, 0, 0, 300, sun, 0, 0, 0, 0, 0, 0, 180, 3, 5, 5]
        lines.append(",".join(map(str, row)))
    return "\n".join(lines)


def under(folder, weather, start=JANUARY, **log):
    [path] = write(folder, {"site.epw": weather})
    text = table("time,zone,valve", *sample(192, start=start))
    return read(folder, text, OUTDOORS, weather=path, **log)


def sun_centre(log):
    return np.average(log.column("hour") + 0.125, weights=log.columns["solar"])


@pytest.mark.parametrize(
    ("timezone", "zone", "noon"),
    [("America/Chicago", 0, 18), ("America/Chicago", -6, 12), ("Europe/Dublin", 0, 12)],
)
def test_the_header_s_zone_places_the_sun(tmp_path, timezone, zone, noon):
    for start, centre in ((JANUARY, 12), (datetime(2024, 7, 10), 13)):
        weather = epw(start - timedelta(2), 6, zone, noon=noon)
        own = under(tmp_path, weather, start, timezone=timezone)
        assert sun_centre(own.log) == pytest.approx(centre)
        assert sun_centre(other_weather(own, tmp_path / "site.epw").log) == pytest.approx(centre)


def test_another_town_s_weather_keeps_its_time_of_day(tmp_path):
    own = under(tmp_path, epw(JANUARY, 3, -5), timezone="America/New_York")
    write(tmp_path, {"west.epw": epw(JANUARY, 3, -8)})
    assert sun_centre(other_weather(own, tmp_path / "west.epw").log) == pytest.approx(12)


def test_sun_at_night_is_refused(tmp_path):
    with pytest.raises(InputError, match="timezone = "):
        under(tmp_path, epw(JANUARY, 3, noon=18))
    with pytest.raises(InputError, match="LOCATION"):
        under(tmp_path, epw(JANUARY, 3), timezone="America/Chicago")


def test_several_records_an_hour(tmp_path):
    log = under(tmp_path, epw(JANUARY, 3, each=4)).log
    np.testing.assert_allclose(log.columns["outdoor_temp"][1:90], np.arange(1, 90) / 4 + 0.125)
    assert sun_centre(log) == pytest.approx(12)
    with pytest.raises(InputError, match="DATA PERIODS gives 1"):
        under(tmp_path, epw(JANUARY, 3, each=4).replace("PERIODS,1,4", "PERIODS,1,1"))


def test_measured_weather_may_span_years_and_a_leap_day(tmp_path):
    weather = epw(datetime(2023, 2, 1), 400, dry_bulb=lambda end: end.year - 2020 + end.day / 100)
    reading = under(tmp_path, weather, datetime(2024, 2, 28))
    assert reading.log.columns["outdoor_temp"][[48, 144]] == pytest.approx([4.28, 4.29])
    assert "weather-year" not in said(reading)
    reading = under(tmp_path, weather, datetime(2025, 2, 10))
    assert "2023-02-01 to 2024-03-06" in said(reading)["weather-year"]


@pytest.mark.parametrize("code", [99.9, 999, -9999, ""])
def test_a_missing_value_is_a_gap(tmp_path, code):
    weather = epw(JANUARY, 3, dry_bulb=lambda end: code if 5 <= end.hour <= 8 else 3)
    log = under(tmp_path, weather).log
    assert (set(log.columns["outdoor_temp"]), len(log)) == ({3}, 192 - 2 * 12)
    with pytest.raises(InputError, match="missing throughout"):
        under(tmp_path, epw(JANUARY, 3, dry_bulb=lambda end: code))
