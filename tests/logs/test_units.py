"""A unit is understood or refused."""

import numpy as np
import pytest
from log_files import SIGNALS, read, sample, table, write

from forerun.core.errors import InputError
from forerun.logs.points.units import UNITS, in_name, spelling
from forerun.study.load import load_study

TIME, ZONE, VALVE = sample()
KILOWATTS = np.round(VALVE * 0.06, 2)


def energy(folder, header, cells, point=None, power="heat", more=()):
    """Each step's power in kW, as a cost sees it."""
    text = table(f"time,zone,valve,{header}", TIME, ZONE, VALVE, cells, *more)
    meters = ["heat", "fan"] if more else ["heat"]
    study = load_study(
        {
            "log": {"path": write(folder, text)},
            "points": {"heat": {"name": header.split(",")[0], **(point or {})}},
            "signals": {**SIGNALS, "meters": meters},
            "costs": {"energy": {"kind": "kwh", "power": power}},
        }
    )
    return 4 * study.log.evaluate(study.costs["energy"].expression)


@pytest.mark.parametrize(
    ("texts", "kilowatts"),
    [
        ("mW|milliwatts", 1e-6),
        ("MW|Mw|megawatt", 1e3),
        ("KW|kw|kWth|kilowatts|kWh/h", 1),
        ("Watts|J/s", 1e-3),
        ("BTU/Hr|Btuh|btu per hour", 2.930711e-4),
        ("kBtu/hr|MBH|kBTUh", 0.2930711),
        ("MMBtu/hr", 293.0711),
        ("Tons|TR", 3.516853),
        ("MJ/h", 1 / 3.6),
        ("kcal/h", 1.163e-3),
    ],
)
def test_powers_have_the_sizes_that_define_them(texts, kilowatts):
    for text in texts.split("|"):
        unit = UNITS[spelling(text)]
        assert (unit.quantity, unit.size) == ("power", pytest.approx(kilowatts, rel=1e-6))


def test_what_could_be_either_of_two_units_is_neither():
    assert not {spelling(text) for text in ("mw", "mwh", "MBtu", "MBtu/h", "S")} & set(UNITS)
    assert all(spelling(name) == name for name in UNITS)
    assert [in_name(x) for x in ("gas_kbtu_hr", "HeatWh", "flow", "heat_kw_2")] == [
        "MBH",
        "Wh",
        None,
        None,
    ]


def scaled(watts, units):
    """As a dashboard writes a number: in the largest unit that leaves it above 1."""
    size, unit = next(((s, u) for s, u in units if watts >= s), units[-1])
    return f"{watts / size:.6g} {unit}".strip()


def test_a_dashboard_s_prefixes(tmp_path):
    watts = np.where(VALVE < 60, 0.8, VALVE * 60 - 3000)
    cells = [scaled(x, [(1e3, "kW"), (1, "W"), (1e-3, "mW")]) for x in watts]
    for point in ({}, {"logged_unit": "W"}):
        np.testing.assert_allclose(energy(tmp_path, "heat", cells, point), watts / 1e3)
    cells = [scaled(x, [(1e3, "K"), (1, "")]) for x in watts]
    np.testing.assert_allclose(energy(tmp_path, "heat", cells, {"logged_unit": "W"}), watts / 1e3)
    with pytest.raises(InputError, match="logged_unit"):
        energy(tmp_path, "heat", cells)


@pytest.mark.parametrize(
    ("header", "size"),
    [("Heating (kBtu/hr)", 0.29307107), ("heat_w", 1e-3), ("Heat (avg)", 1), ("reheat_w", 1)],
)
def test_a_unit_in_a_header_or_a_name(tmp_path, header, size):
    np.testing.assert_allclose(energy(tmp_path, header, KILOWATTS / size), KILOWATTS)


@pytest.mark.parametrize(
    ("header", "cells", "point"),
    [
        ("Heat (MBtu/h)", KILOWATTS, {}),
        ("Heat (MBtu/h)", KILOWATTS, {"unit": "kW"}),
        ("Heat [kVA]", KILOWATTS, {}),
        ("Gas (m3)", KILOWATTS.cumsum(), {"reading": "counter"}),
        ("Gas (Nm3)", KILOWATTS.cumsum(), {"reading": "counter"}),
        ("heat", [f"{x} furlongs" for x in KILOWATTS], {}),
        ("heat", KILOWATTS * 1000, {}),
        ("heat", KILOWATTS / 1000, {}),
        ("heat", VALVE * 7.31, {}),
        ("heat", np.minimum(VALVE * 12 - 200, 900).clip(0).round(), {}),
    ],
)
def test_a_power_that_may_not_be_in_kilowatts_is_refused(tmp_path, header, cells, point):
    with pytest.raises(InputError, match="logged_unit"):
        energy(tmp_path, header, cells, point)


def test_a_bare_zero_needs_no_unit(tmp_path):
    cells = [f"{x:g} W" if x > 90 else "0" for x in VALVE]
    np.testing.assert_allclose(energy(tmp_path, "heat", cells), VALVE * (VALVE > 90) / 1e3)


def test_a_large_plant_can_say_that_it_is_one(tmp_path):
    for header, point in (("heat", {"logged_unit": "kW"}), ("heat_kw", {})):
        np.testing.assert_allclose(energy(tmp_path, header, VALVE * 50, point), VALVE * 50)


@pytest.mark.parametrize(
    ("zones", "heat", "fan", "sign"),
    [
        (1, VALVE * 4.01, None, "for 1 zone"),
        (1, VALVE * 4.01, VALVE, None),
        (6, VALVE * 4.01, None, None),
        (6, (VALVE * 4).round(), None, "whole numbers"),
        (6, (VALVE * 4).round(), VALVE, None),
        (6, VALVE * 4.01, VALVE / 100, "beside fan, which reaches 0.9"),
    ],
)
def test_some_hundreds_are_kilowatts_only_if_the_log_bears_it_out(tmp_path, zones, heat, fan, sign):
    columns = {f"zone_{n}": ZONE + n / 10 for n in range(zones)} | {"heat": heat}
    signals = {"states": list(columns)[:-1], "meters": ["heat"] + ["fan"] * (fan is not None)}
    columns["fan (kW)"] = VALVE if fan is None else fan
    text = table(",".join(["time", *columns]), TIME, *columns.values())
    arguments = (tmp_path, text, signals, {}, {"energy": {"kind": "kwh", "power": "heat"}})
    if sign:
        with pytest.raises(InputError, match=f"{sign}.*logged_unit"):
            read(*arguments)
    else:
        np.testing.assert_allclose(read(*arguments).log.columns["heat"], heat)


def test_each_power_in_a_sum_is_converted(tmp_path):
    total = energy(tmp_path, "heat (W),fan (kW)", KILOWATTS * 1e3, None, "heat + fan", [KILOWATTS])
    np.testing.assert_allclose(total, 2 * KILOWATTS)


def test_a_unit_in_the_next_column(tmp_path):
    cells = [f"{x * 250},Wh,$0.1" for x in KILOWATTS]
    with pytest.raises(InputError, match="reading = "):
        energy(tmp_path, "USAGE,UNITS,COST", cells)
    found = energy(tmp_path, "USAGE,UNITS,COST", cells, {"reading": "total"})
    np.testing.assert_allclose(found, KILOWATTS)


@pytest.mark.parametrize(
    ("header", "zone", "outdoors", "unit"),
    [
        ("zone", ZONE + 50, ZONE - 16, "°C"),
        ("zone (°F)", ZONE + 50, ZONE - 5, "°C"),
        ("zone (°C)", ZONE, ZONE + 25, "°F"),
        ("zone", ZONE, ZONE + 260, "K"),
    ],
)
def test_outdoor_air_on_another_scale_than_the_rooms(tmp_path, header, zone, outdoors, unit):
    text = table(f"time,{header},valve,out", TIME, zone, VALVE, outdoors)
    signals = {**SIGNALS, "disturbances": ["out"]}
    with pytest.raises(InputError, match=f'logged_unit = "{unit}"'):
        read(tmp_path, text, signals)
    points = {"out": {"logged_unit": "°F" if zone[0] > 50 else "°C"}}
    np.testing.assert_array_equal(
        read(tmp_path, text, signals, points).log.columns["out"], outdoors
    )
