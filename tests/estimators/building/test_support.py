import numpy as np
import polars as pl
import pytest
from rc_building import RcBuilding

import forerun

BLIND = "12 + 1.5 * (19 + 2 * occupied - zone)"
WARMER = {"power": "14 + 1.5 * (19 + 2 * max(occupied, ahead(occupied, 12)) - zone)"}


def test_a_blind_log_is_refused_and_its_experiment_settles_it():
    building = RcBuilding("power", unlogged=0.5)
    study = building.study(new=WARMER, same={"power": BLIND}, fixed={"power": "12"})
    result = forerun.evaluate(study, building.frame({"power": BLIND}))
    new, same, fixed = result.policies.values()
    assert [cost.estimate for cost in new.costs.values()] == [None, None]
    assert new.verdict == "undecided"
    assert ("weak-excitation", "refusal") in {(f.code, f.severity) for f in result.findings}
    assert same.costs["energy"].estimate == pytest.approx(result.baseline["energy"])
    assert fixed.costs["comfort"].estimate is None

    (trial,) = new.experiments
    assert (trial.signal, trial.hold_hours) == ("power", 3)  # as long as the dice hold
    building.given["dice"] *= np.arange(len(building.gains)) >= (building.days - trial.days) * 96
    after = forerun.evaluate(study, building.frame({"power": f"{BLIND} + {trial.size} * dice"}))
    for name, truth in building.truth(WARMER).items():
        assert after.policies["new"].costs[name].low <= truth
        assert after.policies["new"].costs[name].high >= truth
    energy = after.policies["new"].costs["energy"]
    assert energy.high - energy.low < 0.1 * energy.estimate


def test_a_setpoint_that_marks_unlogged_people_is_no_evidence():
    building = RcBuilding("power", days=14)
    study = building.study(new=WARMER)
    study["signals"] |= {"disturbances": ["outdoor", "sun"], "schedules": ["setpoint", "occupied"]}
    result = forerun.evaluate(study, building.frame({"power": "12 + 1.5 * (setpoint - zone)"}))
    assert result.policies["new"].costs["energy"].estimate is None


def test_an_idle_setpoint_matters_only_where_a_candidate_reaches_it():
    building = RcBuilding("dual", outdoor=-12, days=14)
    heating = {"heating_sp": "ahead(setpoint, 4)"}
    study = building.study(
        harmless=heating | {"cooling_sp": "29"}, cooled={"heating_sp": "22", "cooling_sp": "22"}
    )
    result = forerun.evaluate(study, building.frame(heating | {"cooling_sp": "30"}))
    harmless, cooled = (each.costs["energy"].estimate for each in result.policies.values())
    assert harmless == pytest.approx(result.baseline["energy"])
    assert cooled is None


@pytest.mark.parametrize(("every", "answerable"), [(12, False), (96, True)])
def test_dropouts_are_answered_only_where_a_candidate_can_settle(every, answerable):
    building, warmer = RcBuilding("thermostat", days=14), {"target": "ahead(setpoint, 4) + 1"}
    frame = building.frame({"target": "ahead(setpoint, 4)"})
    frame = frame.filter(pl.int_range(pl.len()) % every != 0)
    result = forerun.evaluate(building.study(new=warmer), frame)
    energy = result.policies["new"].costs["energy"]
    assert ("fragmented-log" not in {each.code for each in result.findings}) == answerable
    if answerable:
        assert energy.low <= building.truth(warmer)["energy"] <= energy.high
    else:
        assert energy.estimate is None


def test_a_state_that_is_no_temperature_leaves_the_answer_alone():
    building = RcBuilding("water", days=14)
    frame = building.frame({"supply": "35 + 5 * (ahead(setpoint, 4) - zone)"})
    frame = frame.with_columns(co2=400 + 600 * pl.col("occupied").ewm_mean(alpha=0.2))
    study = building.study(new={"supply": "35 + 5 * (21 - zone)"})
    plain = forerun.evaluate(study, frame).policies["new"].costs["energy"].estimate
    study["signals"]["states"].append("co2")
    with_co2 = forerun.evaluate(study, frame).policies["new"].costs["energy"].estimate
    assert with_co2 == pytest.approx(plain, rel=1e-6)
