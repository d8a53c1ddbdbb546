"""Plant under thermostats, against a simulator that shares none of forerun's laws."""

import numpy as np
import polars as pl
import pytest
from rc_plant import LOGGERS, SIZES, ZONES, RcPlant

import forerun
from forerun.dynamics.fit.units.cluster import gather
from forerun.dynamics.fit.units.units import clusters
from forerun.dynamics.system.build import build_system
from forerun.study.load import load_study

SHORT = "max(occupied, ahead(occupied, 4))"
MEASURES = {
    "air": {
        "short": {"fans": SHORT, "heat_sp": f"17 + (4 + trim) * {SHORT}"},
        "less_air": {"damper": "35"},
    },
    "vav": {"warmer": {"cool_sp": "25 + trim"}, "short": {"fans": SHORT}},
    "water": {"lower": {"supply": "42 - outdoor + 3 * trim"}, "far_lower": {"supply": "29"}},
}
SCORED = {"air": ["gas", "elec"], "vav": ["elec"], "water": ["elec"]}


def evaluate(plant, **more):
    study = plant.study(**MEASURES[plant.kind], **more)
    return forerun.evaluate(study, plant.frame(), bootstrap=24)


@pytest.mark.parametrize("kind", MEASURES)
def test_the_usual_measures_are_priced(kind):
    plant = RcPlant(kind)
    result = evaluate(plant, same={})
    for cost, figure in result.policies["same"].costs.items():
        assert figure.estimate == pytest.approx(result.baseline[cost], rel=1e-6, abs=1e-6)
    for name, rule in MEASURES[kind].items():
        truth, costs = plant.truth(**rule), result.policies[name].costs
        for cost in SCORED[kind]:
            logged = result.baseline[cost]
            close = 0.3 * abs(truth[cost] - logged) + 0.005 * logged
            assert costs[cost].estimate == pytest.approx(truth[cost], abs=close), (name, cost)
            assert costs[cost].low <= truth[cost] <= costs[cost].high, (name, cost)
        if name == "less_air":
            assert truth["stale"] > 2 * result.baseline["stale"]
            assert costs["stale"].estimate == pytest.approx(truth["stale"], rel=0.2)
        if name == "far_lower":  # the radiators run out
            assert truth["cold"] > result.baseline["cold"] + 5
            assert costs["cold"].estimate == pytest.approx(truth["cold"], rel=0.35)


def test_a_log_in_fahrenheit_gives_the_same_figures():
    plant = RcPlant("water", days=14)
    study, frame = plant.study(new=MEASURES["water"]["lower"]), plant.frame()
    celsius = forerun.evaluate(study, frame, bootstrap=12).policies["new"].costs["elec"]
    rule = study["policies"]["new"]["rule"]
    for action, text in rule.items():
        rule[action] = f"({text.replace('outdoor', '(outdoor - 32) / 1.8')}) * 1.8 + 32"
    study["signals"]["actions"]["supply"]["max"] = 212
    frame = frame.with_columns(pl.col(*ZONES, "outdoor", *rule) * 1.8 + 32)
    fahrenheit = forerun.evaluate(study, frame, bootstrap=12).policies["new"].costs["elec"]
    assert fahrenheit.estimate == pytest.approx(celsius.estimate, rel=2e-3)


def change(plant, cost, rule, edit=lambda study: None):
    """The estimated and the true change in a cost."""
    study = plant.study(new=rule)
    edit(study)
    result = forerun.evaluate(study, plant.frame(), bootstrap=12)
    found = result.policies["new"].costs[cost].change.estimate
    return found, plant.truth(**rule)[cost] - plant.truth()[cost]


def test_lights_that_keep_the_setpoints_hours_do_not_hide_a_cold_floor(monkeypatch):
    plant = RcPlant("water")
    rules = {"heat_sp": "18 + (3 + trim) * hours", "supply": "55 - outdoor", "lights": "hours"}
    monkeypatch.setitem(LOGGERS, "water", rules)

    def water(told, air, admittance, pull, outdoor):
        pull = pull + SIZES * (1.0 * 18 + 3 * told["lights"])
        return RcPlant.water(plant, told, air, admittance + 1.0 * SIZES, pull, outdoor)

    def unlogged(study):
        del study["signals"]["actions"]["lights"], study["policies"]["new"]["rule"]["lights"]

    plant.water = water
    found, truth = change(plant, "elec", {"heat_sp": "21 + trim * hours"}, unlogged)
    assert found == pytest.approx(truth, rel=0.15)


def test_a_damper_that_waits_for_people_makes_an_earlier_start_cheap(monkeypatch):
    plant = RcPlant("air")
    waits = "100 * (1 - (hour < 12) * (1 - occupied))"
    plant.given["hour"] = np.arange(len(plant.noise)) / 4 % 24
    monkeypatch.setitem(LOGGERS, "air", LOGGERS["air"] | {"damper": waits})

    def unlogged(study):
        del study["signals"]["actions"]["damper"], study["policies"]["new"]["rule"]["damper"]
        del study["equipment"]["plant"]["outdoor_air"]

    earlier = "max(hours, ahead(hours, 8))"
    rule = {"fans": earlier, "heat_sp": f"17 + (4 + trim) * {earlier}"}
    found, truth = change(plant, "gas", rule, unlogged)
    assert found == pytest.approx(truth, abs=4)  # with an open damper it would cost over 30


def test_a_heater_in_a_room_that_is_not_logged_is_not_moved_by_the_setpoint(monkeypatch):
    plant = RcPlant("air")
    monkeypatch.setitem(LOGGERS, "air", LOGGERS["air"] | {"heat_sp": "8 + (13 + trim) * hours"})

    def air(told, air, admittance, pull, outdoor):
        air, gas, *rest = RcPlant.air(plant, told, air, admittance, pull, outdoor)
        return air, gas + 3 * max(6 - outdoor, 0), *rest

    plant.air = air
    found, truth = change(plant, "gas", {"heat_sp": "8 + (12 + trim) * hours", "damper": "30"})
    assert found == pytest.approx(truth, rel=0.15)


def test_a_zone_that_starts_late_is_not_taken_for_a_weak_radiator():
    plant = RcPlant("water")
    setpoints = []

    def water(told, air, admittance, pull, outdoor):
        setpoints.append(told["heat_sp"])
        own = np.array([min(setpoints[-9:]), told["heat_sp"]])
        return RcPlant.water(plant, told | {"heat_sp": own}, air, admittance, pull, outdoor)

    plant.water = water
    log = load_study(plant.study(same={}), plant.frame()).log
    system = build_system(log)
    (record,) = gather(log, system, clusters(log, system)[0], []).model.records
    late = (log.column("hours") > 0) & (log.column("hour") < 7)
    assert record.waiting[1][late, 0].mean() > 0.8
    assert record.waiting[1].sum() == record.waiting[1][late, 0].sum()
    assert record.full[1][late, 0].mean() < 0.1 < record.full[1][late, 1].mean()


@pytest.mark.parametrize(("raised", "lit"), [("hours", True), ("coin", False)])
def test_lights_may_follow_a_timetable_but_not_an_experiment(raised, lit):
    plant = RcPlant("water")
    plant.given["coin"] = np.random.default_rng(0).integers(2, size=225).repeat(12)[:2689] * 1.0
    log = load_study(plant.study(same={}), plant.frame(heat_sp=f"18 + 3 * {raised}")).log
    system = build_system(log)
    zone = gather(log, system, clusters(log, system)[0], []).zones[0]
    np.testing.assert_array_equal(zone.hours, lit * log.column("hours"))


def test_a_backtest_predicts_days_that_it_never_saw():
    plant = RcPlant("air")
    result = forerun.backtest(
        plant.study(same={}), plant.frame(), split="2024-01-22", policy="same"
    )
    for name in ("gas", "elec"):
        cost = result.policies["same"].costs[name]
        assert cost.estimate == pytest.approx(cost.measured, rel=0.06)


def test_a_commanded_heater_beside_thermostats_takes_their_load():
    plant = RcPlant("water", days=14)
    plant.given["heater"] = 2 + 2 * np.random.default_rng(0).choice([-1, 1], 113).repeat(12)[:1345]

    def water(told, air, admittance, pull, outdoor):
        return RcPlant.water(plant, told, air, admittance, pull + told["power"] / 2, outdoor)

    plant.water = water
    frame = plant.frame(power="heater")
    study = plant.study(more={"power": "heater + 3"})
    study["signals"]["actions"]["power"] = {"min": 0, "max": 20}
    study["signals"]["schedules"].append("heater")
    study["equipment"]["heater"] = {"kind": "direct", "power": "power"}
    result = forerun.evaluate(study, frame, bootstrap=12)
    truth = plant.truth(power="heater + 3")["elec"] - result.baseline["elec"]
    assert result.policies["more"].costs["elec"].change.estimate == pytest.approx(truth, rel=0.3)
