"""Intervals against exact truth, and the costs that must be withheld."""

from dataclasses import fields, replace
from functools import cache

import numpy as np
import polars as pl
import pytest
from rc_building import RcBuilding

import forerun
from forerun.core.costs import Cost
from forerun.core.parser import parse
from forerun.dynamics.fit.building import fit_building
from forerun.estimators.building.calibration import CALIBRATION, Weights
from forerun.estimators.building.coarse import too_coarse
from forerun.estimators.building.replay import replay
from forerun.estimators.building.support import Support
from forerun.estimators.building.unseen import misses
from forerun.study.load import load_study

LOOP, LOGGED = "35 + 5 * ({} - zone)", "ahead(setpoint, 4)"
TODAY = {"supply": LOOP.format(LOGGED)}
TARGETS = [f"{LOGGED} + 0.5", f"{LOGGED} - 0.5", f"{LOGGED} + 1.5", "21", "ahead(setpoint, 10)"]
TARGETS += ["setpoint", "14 + 7 * max(occupied, ahead(occupied, 12))"]
ROW, HEAT = pl.int_range(pl.len()), pl.col("heat")


class Radiators(RcBuilding):
    """Their output goes as a power of the temperature difference, which no model form has."""

    def _heat(self, actions, air, free, emitter):
        return 0.55 * max(actions[0] - emitter, 0) ** 1.4


@cache
def assessed():
    building, rules = Radiators(days=21), {t: {"supply": LOOP.format(t)} for t in TARGETS}
    named = {f"rule {index}": rule for index, rule in enumerate(rules.values())}
    study = load_study(building.study(**named), building.frame(TODAY))
    fitted = fit_building(study.log, members=12)
    support = Support.of(fitted)
    found = replay(study.log, fitted, study.policies, study.costs, support)
    truths = {name: building.truth(rule) for name, rule in named.items()}
    return support, [(found[n].terms[c], x) for n in named for c, x in truths[n].items()]


def held(constants):
    intervals = [(terms.interval(constants), truth) for terms, truth in assessed()[1]]
    return np.mean([each.low <= truth <= each.high for each, truth in intervals])


def test_intervals_hold_only_with_their_calibrated_terms():
    members_alone = {
        each.name: Weights(getattr(CALIBRATION, each.name).spread, 0, 0, 0)
        for each in fields(CALIBRATION)
        if each.type is Weights
    }
    assert held(CALIBRATION) >= 0.9
    assert held(replace(CALIBRATION, **members_alone, misfit=0, trend=0, windows=0)) < 0.8


def test_only_warmer_rooms_leave_room_for_open_windows_and_only_upwards():
    _, _, cooler, _, warmer, comfort, *_ = (terms for terms, _ in assessed()[1])
    shut = replace(CALIBRATION, windows=0)
    assert warmer.interval().high > warmer.interval(shut).high + 0.02 * warmer.estimate
    assert warmer.interval().low == warmer.interval(shut).low
    assert [cooler.interval(), comfort.interval()] == [
        cooler.interval(shut),
        comfort.interval(shut),
    ]


def test_a_cost_is_tested_by_its_own_errors_on_unseen_days():
    support = assessed()[0]
    log, (meter,) = support.log, support.meters
    energy = Cost(parse("heat / 4", "energy", ("heat",)))
    assert 0 < misses(support.building, energy, [meter]).share < 0.2
    steady = misses(support.building, energy, [replace(meter, error=np.full(len(log), 0.5))])
    assert (steady.day, steady.lasting, *steady.trends) == pytest.approx((12, 12, 0), abs=1e-6)
    # A model that is 0.1 kW wrong for each degree of supply is 2.4 kWh a day wrong for each.
    wrong = replace(meter, error=0.1 * log.column("supply"))
    span = support.building.system.span(log, "supply")
    assert misses(support.building, energy, [wrong]).trends == pytest.approx([2.4 * span], rel=0.01)


def test_a_meter_that_is_not_explained_is_withheld_and_one_that_barely_is_gets_no_exact_figure():
    building, rng = RcBuilding("water", days=21), np.random.default_rng(0)
    frame = building.frame(TODAY)
    daily = pl.Series(rng.normal(size=22).repeat(96)[: len(frame)])
    ripple = pl.Series(rng.normal(0, 0.1, len(frame)))
    frame = frame.with_columns(kiln=(10 * daily.exp() + ripple), lights=20 + daily[::-1] + ripple)
    study = building.study(new={"supply": LOOP.format("21")})
    study["signals"]["meters"] += ["kiln", "lights"]
    study["costs"] |= {"kiln_use": "kiln / 4", "lighting": "lights / 4"}
    result = forerun.evaluate(study, frame, bootstrap=12)
    energy, comfort, kiln, lights = result.policies["new"].costs.values()
    assert kiln.estimate is None
    (refusal,) = (each for each in result.findings if each.severity == "refusal")
    assert refusal.code == "unexplained-cost"
    assert "does not explain kiln" in refusal.message
    assert energy.low < building.truth({"supply": LOOP.format("21")})["energy"] < energy.high
    assert comfort.estimate is not None
    assert (
        lights.low < result.baseline["lighting"] - 2 < result.baseline["lighting"] + 2 < lights.high
    )


@pytest.mark.parametrize(
    ("meter", "withheld"),
    [
        (HEAT, []),
        (HEAT.mean().over(ROW // 96), ["peak", "hour_peak", "bill"]),
        (HEAT.mean().over(ROW // 4), ["peak"]),
        (HEAT.cum_sum().shift(1, fill_value=0) / 4 // 5 * 5, ["peak"]),
    ],
    ids=["fine", "daily", "hourly", "counter"],
)
def test_a_coarse_meter_gives_only_the_costs_that_it_resolves(meter, withheld, request):
    building = RcBuilding("water", days=14)
    study = building.study() | {"limits": {}}
    study["costs"] = {
        "energy": {"kind": "kwh", "power": "heat"},
        "peak": {"kind": "peak", "power": "heat"},
        "hour_peak": {"kind": "peak", "power": "heat", "over": "1h"},
        "bill": {
            "kind": "tariff",
            "power": "heat",
            "price": 1,
            "periods": {"daily 06:00-18:00": 2},
        },
    }
    if "counter" in request.node.name:
        study["points"] = {"heat": {"reading": "counter"}}
    loaded = load_study(study, building.frame(TODAY).with_columns(heat=meter))
    assert [n for n, cost in loaded.costs.items() if too_coarse(loaded.log, n, cost)] == withheld


def test_figures_keep_to_what_is_possible():
    building = RcBuilding("thermostat", days=14, outdoor=-10)
    study = building.study(off={"target": "12 - 100"}, hard={"target": "12 + 14 * occupied"})
    study["signals"]["actions"]["target"]["min"] = -40
    study["costs"] |= {"peak": {"kind": "peak", "power": "heat"}, "damp": "humidity / 96"}
    study["signals"]["states"].append("humidity")
    frame = building.frame({"target": LOGGED})
    frame = frame.with_columns(humidity=50 * (0.06 * (19 - pl.col("zone"))).exp() + pl.col("dice"))
    assert frame["heat"].max() == 40
    off, hard = (
        each.costs for each in forerun.evaluate(study, frame, bootstrap=12).policies.values()
    )
    assert off["energy"].low == 0
    assert 0 <= off["damp"].low < off["damp"].high == pytest.approx(100)
    assert hard["peak"].low < hard["peak"].high <= 40


def test_a_schedule_that_copies_a_randomised_action_does_not_blind_the_log():
    building = RcBuilding("power", days=14)
    frame = building.frame({"power": "9 + 5 * occupied + 3 * dice"})
    study = building.study()
    study["signals"] |= {"disturbances": ["outdoor", "sun"], "schedules": ["copy"]}
    study |= {"costs": {"energy": "heat"}, "limits": {}}
    log = load_study(study, frame.with_columns(copy=pl.col("power"))).log
    (evidence,) = Support.of(fit_building(log, members=12)).evidence
    assert evidence.grade == "clear"
