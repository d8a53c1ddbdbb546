"""Ready-made costs against sums worked out by hand, on whole days of half-hour steps."""

import numpy as np
import polars as pl
import pytest
from log_files import table, times, write

from forerun.core.errors import InputError
from forerun.estimators.building.baseline import baseline
from forerun.study.load import load_study

TIME = times(4 * 48 + 1, minutes=30)  # Tuesday 30 January to Friday 2 February
HOUR = np.array([each.hour + each.minute / 60 for each in TIME])
DAY = np.arange(len(TIME)) // 48
ZONE = np.where(HOUR < 9, 18.0, np.where(HOUR < 10, 26.0, 22.0))
# 10 kW more each day, from 06:00 to 08:00 and for the step at noon.
POWER = 10.0 * (DAY + 1) * (((HOUR >= 6) & (HOUR < 8)) | (HOUR == 12))


def logged(folder, cost, limits=None, header="time,zone,power", zone=ZONE, power=POWER):
    study = load_study(
        {
            "log": {"path": write(folder, table(header, TIME, zone, power))},
            "signals": {"states": ["zone"], "actions": {"power": {"min": 0, "max": 1e5}}},
            "costs": {"it": cost},
            "limits": limits or {},
        }
    )
    figures = baseline(study.log, study.costs)
    return figures, study.limits_for(figures)


@pytest.mark.parametrize(
    ("cost", "expected"),
    [
        ("power * step_hours", 25 * 2.5),
        ({"kind": "kwh", "power": ["power", "2"]}, 25 * 2.5 + 48),
        ({"kind": "emissions", "power": "power", "factor": 0.2}, 25 * 2.5 * 0.2),
        (
            {"kind": "tariff", "power": "power", "price": 0.1, "periods": {"fri 07:00-12:00": 0.5}},
            25 * 2.5 * 0.1 + 40 * 0.4 / 4,
        ),
        (
            {"kind": "tariff", "power": "power", "price": 1, "periods": {"Dec-Feb": "2 * 1.5"}},
            25 * 2.5 * 3,
        ),
        (
            {
                "kind": "tariff",
                "power": "power",
                "price": 0.1,
                "periods": {"february fri 07:00-12:00": 0.5, "mar-nov, dec daily": 9},
            },
            25 * 2.5 * 0.1 + 40 * 0.4 / 4,
        ),
        ({"kind": "demand", "power": "power", "price": 12}, 6 * (20 / 31 + 40 / 29)),
        ({"kind": "demand", "power": "power", "price": 12, "over": "4h"}, 3 * (20 / 31 + 40 / 29)),
        ({"kind": "demand", "power": "power", "price": 12, "when": "weekday < 3"}, 6 * 20 / 31),
        ({"kind": "peak", "power": "power"}, 25),
        ({"kind": "peak", "power": "power", "over": "4h"}, 12.5),
        ({"expression": "zone", "within_day": "max"}, 26),
        ({"kind": "starts", "running": "power > 1"}, 2),
        ({"kind": "discomfort", "low": 20, "high": 25}, 9 * 2 + 1),
        ({"kind": "discomfort", "low": "19 + 1", "when": "8 <= hour < 18"}, 2),
    ],
)
def test_a_day_of_each_cost(tmp_path, cost, expected):
    assert logged(tmp_path, cost)[0]["it"] == pytest.approx(expected)


def test_costs_come_in_kelvin_and_kilowatts_whatever_was_logged(tmp_path):
    other = {"header": "time,zone (°F),power (W)", "zone": ZONE * 1.8 + 32, "power": POWER * 1000}
    band = {"kind": "discomfort", "low": 68, "high": 77}
    assert logged(tmp_path, band, **other)[0]["it"] == pytest.approx(19)
    assert logged(tmp_path, {"kind": "kwh", "power": "power"}, **other)[0]["it"] == pytest.approx(
        62.5
    )
    with pytest.raises(InputError, match="in %, not a power"):
        logged(tmp_path, {"kind": "kwh", "power": "power"}, header="time,zone,power (%)")


def test_each_month_has_its_own_demand_and_prices_come_from_a_column():
    time = np.arange("2024-02-27", "2024-03-03T01", dtype="datetime64[h]").astype("datetime64[ms]")
    power = np.where(np.arange(len(time)) == 30, 58.0, 31.0)  # 3 days of February, 2 of March
    tables = {
        "currency": "EUR",
        "signals": {
            "states": ["zone"],
            "actions": {"power": {"min": 0, "max": 99}},
            "schedules": ["spot", "season"],
        },
        "points": {"season": {"expression": "month"}},
        "costs": {
            "demand": {"kind": "demand", "power": "power", "price": "where(month == 2, 10, 5)"},
            "bill": {"kind": "tariff", "power": "1", "price": "spot * season"},
        },
    }
    columns = {"time": time, "zone": 20 + np.sin(np.arange(len(time))), "power": power}
    study = load_study(tables, pl.DataFrame(columns).with_columns(spot=0.5))
    assert baseline(study.log, study.costs) == pytest.approx(
        {"demand": (3 * 580 / 29 + 2 * 155 / 31) / 5, "bill": 12 * (3 * 2 + 2 * 3) / 5}
    )
    assert study.costs["demand"].unit == "EUR"


def test_a_limit_on_a_bad_day_is_a_cost_of_its_own(tmp_path):
    limits = {"it": [70, {"max": "1.1 * baseline", "quantile": 0.75}]}
    figures, bounds = logged(tmp_path, "power * step_hours", limits)
    assert figures == pytest.approx({"it": 62.5, "it_q75": 81.25})
    assert bounds == pytest.approx({"it": 70, "it_q75": 1.1 * 81.25})
