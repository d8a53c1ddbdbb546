"""Predictions for days that the fit has not seen: a later period, and other weather."""

import polars as pl
import pytest
from rc_building import RcBuilding

import forerun
from forerun.core.errors import InputError

TODAY = {"supply": "35 + 5 * (ahead(setpoint, 4) - zone)"}
LATER = {"supply": "35 + 5 * (21 - zone)"}
SPLIT, SPLIT_ROW = "2024-01-29", 28 * 96


@pytest.fixture(scope="module")
def changed():
    """A building whose controller changes at the split."""
    building = RcBuilding("water", days=38)
    building.given["later"] = 1.0 * (
        pl.int_range(len(building.gains), eager=True).to_numpy() >= SPLIT_ROW
    )
    both = {"supply": f"where(later, {LATER['supply']}, {TODAY['supply']})"}
    return building.study(later=LATER), building.frame(both), building.truth(both, SPLIT_ROW)


def test_a_backtest_predicts_a_new_controller_without_seeing_its_results(changed):
    study, frame, truth = changed
    result = forerun.backtest(study, frame, split=SPLIT, policy="later")
    energy = result.policies["later"].costs["energy"]
    assert energy.measured == pytest.approx(truth["energy"])
    assert energy.low <= energy.measured <= energy.high
    assert energy.estimate == pytest.approx(truth["energy"], rel=0.04)

    after = pl.int_range(pl.len()) >= SPLIT_ROW
    scrambled = frame.with_columns(
        pl.when(after).then(pl.col(name) * 0.9 + 1).otherwise(name).alias(name)
        for name in ("zone", "heat", "supply")
    )
    blind = forerun.backtest(study, scrambled, split=SPLIT, policy="later")
    assert blind.policies["later"].costs["energy"].estimate == energy.estimate


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"split": "soon"}, "not a time"),
        ({"split": "2030-01-01"}, "runs from 2024-01-01"),
        ({"policy": "latter"}, "Did you mean 'later'"),
        ({"method": "fqe"}, "Drop --method fqe"),
        ({"method": "magic"}, "no method 'magic'"),
    ],
)
def test_a_bad_backtest_names_its_cause(changed, options, message):
    with pytest.raises(InputError, match=message):
        forerun.backtest(*changed[:2], **{"split": SPLIT, "policy": "later"} | options)


@pytest.mark.parametrize("rules", [{"later": LATER}, {"later": LATER, "today": TODAY}])
def test_other_weather_moves_the_baseline_and_the_candidates(tmp_path, rules):
    building, colder = RcBuilding("water"), RcBuilding("water", days=14, outdoor=-9, seed=9)
    colder.frame(TODAY).select("time", "outdoor", "sun").write_csv(tmp_path / "colder.csv")
    result = forerun.evaluate(
        building.study(**rules), building.frame(TODAY), weather=tmp_path / "colder.csv"
    )
    today, later = (colder.truth(rule)["energy"] for rule in (TODAY, LATER))
    cost = result.policies["later"].costs["energy"]
    assert abs(building.truth(TODAY)["energy"] / today - 1) > 0.15
    assert result.baseline["energy"] == pytest.approx(today, rel=0.04)
    assert cost.low <= later <= cost.high
    assert cost.change.low <= later - today <= cost.change.high
