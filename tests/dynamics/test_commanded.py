"""Commanded plant against exact simulations: stated parts, sources, and meters as they come."""

import numpy as np
import polars as pl
import pytest
from commanded_plants import Commanded, boiler, chiller, heat_pump, panel, radiator

import forerun

CURVE = "36 - 0.8 * outdoor + trim + 1.0 * (21 - zone)"
SETBACK = "(14 + 7 * max(occupied, ahead(occupied, 12)))"
WATER, VALVE = "35 + 5 * ({} - zone)", "25 + 8 * ({} - zone)"
TODAY = "ahead(setpoint, 4)"
OPENING = {"valve": (0, 100)}
PUMP = {"by": "compressor", "meter": "power"}


def pumped(now):
    return heat_pump(now.heat, now.supply, now.outdoor)


def part(kind, **keys):
    return {"plant": {"kind": kind, **keys}}


def retuned(action, law, target=SETBACK):
    return {action: law.format(TODAY)}, {action: law.format(target)}


def curve(change, law=CURVE):
    return {"supply": law}, {"supply": f"{law} + {change}"}


def backed_up(now):
    compressor = min(now.heat, 16 * np.exp(0.03 * now.outdoor))
    return heat_pump(compressor, now.supply, now.outdoor) + now.heat - compressor


def reversible(now):
    lift = 1.2 * (now.supply - now.air)
    return max(lift, 0) if now.outdoor < 15 else min(lift, 0)


# A plant, today's rule and a candidate.
CASES = {
    "heat pump on a curve with trims": (
        {
            "meters": {"power": pumped},
            "equipment": part("water", supply_temp="supply", heating=PUMP),
        },
        *curve(-3),
    ),
    "heat pump that is not stated": (
        {"meters": {"power": pumped}},
        *retuned("supply", WATER, "21"),
    ),
    "heat pump beside other loads": (
        {
            "meters": {"power": lambda now: pumped(now) + now.plugs},
            "equipment": part("water", supply_temp="supply", heating=PUMP),
        },
        *curve(-3),
    ),
    "heat pump with a heat meter": (
        {
            "meters": {"power": pumped, "warmth": lambda now: now.heat},
            "equipment": part("water", supply_temp="supply", heating=PUMP),
        },
        *retuned("supply", WATER, "21"),
    ),
    "heat pump with backup": (
        {
            "meters": {"power": backed_up},
            "equipment": part(
                "water", supply_temp="supply", heating=PUMP | {"backup": "resistance"}
            ),
        },
        *curve(-3),
    ),
    "condensing boiler": (
        {
            "heat": radiator,
            "bounds": {"supply": (20, 80)},
            "meters": {"power": lambda now: boiler(now.heat, now.supply)},
            "equipment": part("water", supply_temp="supply", heating=PUMP | {"by": "boiler"}),
        },
        *curve(-4, f"{CURVE} + 10"),
    ),
    "valve and supply temperature": (
        {
            "bounds": {"supply": (30, 70)} | OPENING,
            "heat": lambda now: (now.valve / 100) ** 0.7 * (now.supply - now.air),
            "meters": {"power": pumped},
            "equipment": part("water", supply_temp="supply", valve="valve", heating=PUMP),
        },
        {"supply": "52 + 3 * dice", "valve": VALVE.format(TODAY)},
        {"supply": "45", "valve": VALVE.format(TODAY)},
    ),
    "air unit with shorter hours": (
        {
            "bounds": OPENING | {"fan": (0, 1)},
            "heat": lambda now: now.fan * 0.5 * now.valve,
            "loss": lambda now: now.fan * 0.4 * (now.air - now.outdoor),
            "meters": {"gas": lambda n: n.heat / 0.8, "power": lambda n: 2 * n.fan + n.plugs},
            "equipment": part(
                "air",
                valve="valve",
                running="fan",
                heating={"by": "boiler", "meter": "gas"},
                fan={"meter": "power"},
            ),
        },
        {
            "valve": VALVE.format(21),
            "fan": "where(ahead(occupied, 12) + occupied + dice > 0, 1, 0)",
        },
        {"valve": VALVE.format(21), "fan": "max(ahead(occupied, 12), occupied)"},
    ),
    "heating then cooling": (
        {
            "days": 42,
            "season": 34,
            "bounds": {"supply": (8, 50)},
            "heat": reversible,
            "meters": {"power": lambda now: pumped(now) + chiller(now.heat, now.outdoor)},
            "equipment": part("water", supply_temp="supply", heating=PUMP, cooling=PUMP),
        },
        {"supply": "28 - 0.4 * outdoor + 3 * (22 - zone) + dice"},
        {"supply": "28 - 0.4 * outdoor + 3 * (22 - zone) + where(outdoor < 15, -4, 4)"},
    ),
    "valve logged as closed": (
        {"bounds": OPENING, "heat": lambda now: 40 * (1 - now.valve / 100) ** 0.7},
        *retuned("valve", f"100 - ({VALVE})", "21"),
    ),
    "lockout in mild weather": (
        {"outdoor": 8, "heat": lambda now: panel(now) * (now.outdoor < 10)},
        *retuned("supply", WATER, "21"),
    ),
    "late valve": (
        {"bounds": OPENING, "heat": lambda now: 0.4 * now.columns["valve"][max(now.row - 2, 0)]},
        *retuned("valve", VALVE),
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_the_change_in_energy_is_found(name):
    options, today, candidate = CASES[name]
    building = Commanded(**{"days": 21} | options)
    result = forerun.evaluate(building.study(new=candidate), building.frame(today))
    for key, truth in building.truth(candidate).items():
        cost = result.policies["new"].costs[key]
        assert cost.low <= truth <= cost.high
        assert abs(cost.estimate - truth) < abs(truth - result.baseline[key]) / 3


def figures(building, today, candidate):
    result = forerun.evaluate(building.study(new=candidate), building.frame(today))
    truth = building.truth(candidate)["power_kwh"]
    return result.baseline["power_kwh"], truth, result.policies["new"].costs["power_kwh"]


def test_a_steadier_fan_saves_though_it_gives_more_heat():
    building = Commanded(
        days=21,
        bounds={"speed": (0, 100)},
        heat=lambda now: 0.4 * now.speed,
        meters={"power": lambda now: 9 * (now.speed / 100) ** 3},
    )
    today = {"speed": f"30 + 20 * dice + 8 * ({TODAY} - zone)"}
    baseline, truth, cost = figures(building, today, {"speed": "32 + 2 * (19 - zone)"})
    assert cost.low <= truth <= cost.high < baseline


def test_a_metered_reset_curve_is_answered_without_any_trim():
    building = Commanded(days=21, equipment=part("water", supply_temp="supply"))
    _, truth, cost = figures(building, *curve(-3, "36 - 0.8 * outdoor"))
    assert cost.low <= truth <= cost.high


def counter(power):
    return (power.cum_sum() / 4 // 10 * 40).diff().fill_null(0)


def daily(power):
    return power.mean().over(pl.col("time").dt.date())


@pytest.mark.parametrize("coarse", [counter, daily])
def test_a_coarse_meter_is_fitted_at_its_own_resolution(coarse):
    building, (today, candidate) = Commanded(), retuned("supply", WATER, "21")
    frame = building.frame(today).with_columns(coarse(pl.col("power")))
    result = forerun.evaluate(building.study(new=candidate), frame)
    cost, truth = result.policies["new"].costs["power_kwh"], building.truth(candidate)["power_kwh"]
    assert cost.low <= truth <= cost.high
    assert abs(cost.estimate - truth) < abs(truth - result.baseline["power_kwh"]) / 3


def test_a_single_stage_compressor_never_peaks_above_what_it_draws():
    building = Commanded(
        days=14,
        bounds={"duty": (0, 1)},
        heat=lambda now: 30 * now.duty * np.exp(0.02 * now.outdoor),
        meters={"power": lambda now: 3 * now.duty**0.9},
        equipment=part("air", power="duty", heating=PUMP),
    )
    study = building.study(new={"duty": "where(zone < 21, 1, 0)"})
    study["costs"] = {"peak": {"kind": "peak", "power": "power"}}
    result = forerun.evaluate(study, building.frame({"duty": f"0.4 + 0.3 * ({TODAY} - zone)"}))
    assert result.policies["new"].costs["peak"].estimate == pytest.approx(3, rel=0.02)
