"""Rules that build on today's controller with `logged`."""

import numpy as np
import pytest
from rc_building import RcBuilding

import forerun
from forerun.core.errors import InputError
from forerun.estimators.building.as_logged import LEAST_REACTION, reaction
from forerun.policies.stored.controller import Controller
from forerun.study.load import load_study

CURVE = "30 - 0.4 * outdoor + 4 * occupied + 2 * dice"
LOOP = "35 + 5 * (ahead(setpoint, 4) - zone) + 2 * dice"
LOWER = {"supply": "logged(supply) - 2"}


@pytest.fixture(scope="module")
def building():
    return RcBuilding("water")


@pytest.mark.parametrize(
    ("rule", "reacts"),
    [
        (CURVE, False),
        ("where(ahead(occupied, 8), 40, 22)", False),
        (LOOP, True),
        ("where(zone < setpoint, 50, 20)", True),
        ("max(29 + 9 * (ahead(setpoint, 3) - 2 - zone), 20)", True),  # mostly at its minimum
        ("where(ahead(occupied, 11), 40 + 2 * dice, 20)", False),
    ],
)
def test_feedback_is_told_from_a_schedule(building, rule, reacts):
    frame = building.frame({"supply": rule})
    study = building.study()
    study["signals"]["schedules"] = ["setpoint"]  # the dither is not logged
    assert (reaction(load_study(study, frame).log, "supply") > LEAST_REACTION) == reacts


def test_an_offset_on_a_heating_curve_here_and_under_other_weather(building, tmp_path):
    study, frame = building.study(lower=LOWER), building.frame({"supply": CURVE})
    study["costs"]["demand"] = {"kind": "demand", "power": "heat", "price": 10}
    policies = {"same": "logged(supply)", "today": CURVE}
    result = forerun.evaluate(study, frame, policies=policies, bootstrap=16)
    truth = building.truth({"supply": f"{CURVE} - 2"})["energy"]
    cost = result.policies["lower"].costs["energy"]
    assert cost.low <= truth <= cost.high < result.baseline["energy"]
    for name, cost in result.policies["same"].costs.items():
        assert cost.estimate == pytest.approx(result.baseline[name])
    assert "logged-feedback" not in {each.code for each in result.findings}

    colder = RcBuilding("water", days=14, outdoor=-9, seed=9)
    colder.frame({"supply": CURVE}).drop("zone", "heat").write_csv(tmp_path / "colder.csv")
    loaded = load_study(study, frame)
    stored = Controller.of(loaded.policies["lower"], loaded.log)
    policies = {"written": f"{CURVE} - 2", "today": CURVE, "stored": stored}
    moved = forerun.evaluate(
        study, frame, policies=policies, bootstrap=16, weather=tmp_path / "colder.csv"
    ).policies
    for name in ("lower", "stored"):
        energy = moved[name].costs["energy"].estimate
        assert energy == pytest.approx(moved["written"].costs["energy"].estimate)


def test_an_offset_on_a_loop_gets_no_verdict_until_the_feedback_is_put_back(building):
    warmer = "logged(supply) + 3"
    restored = f"{warmer} + 5 * (logged(zone) - zone)"
    policies = {"frozen": warmer, "restored": restored, "same": "logged(supply)"}
    frame = building.frame({"supply": LOOP})
    result = forerun.evaluate(building.study(), frame, policies=policies, bootstrap=16)
    assert [each.policy for each in result.findings if each.code == "logged-feedback"] == ["frozen"]
    assert result.policies["frozen"].verdict == "undecided"
    assert result.policies["restored"].verdict == "pass"

    study = building.study(tuned={"supply": "logged(supply) - free(1, 0, 3)"})
    with pytest.raises(InputError, match="follows the rooms"):
        forerun.learn(study | {"learn": {"minimise": "energy", "tune": "tuned"}}, frame)


def test_a_backtest_replays_what_really_ran(building):
    frame = building.frame({"supply": LOOP})
    study = building.study(ran={"supply": "logged(supply)"})
    study["costs"]["water"] = "supply"
    costs = forerun.backtest(study, frame, split="2024-01-22", policy="ran").policies["ran"].costs
    assert costs["water"].estimate == pytest.approx(costs["water"].measured)
    assert costs["energy"].estimate == pytest.approx(costs["energy"].measured, rel=0.05)


def test_deployed_it_takes_the_old_controller_s_output_as_an_input(building, tmp_path):
    frame = building.frame({"supply": CURVE})
    study = load_study(building.study(it={"supply": "logged(supply) - month"}), frame)
    Controller.of(study.policies["it"], study.log).save(tmp_path)
    controller = forerun.load_controller(tmp_path)
    assert controller.inputs == ("logged(supply)", "month")
    assert controller.step({"logged(supply)": 40, "time": "2024-03-05 06:00"}) == {"supply": 37}
    fallback = np.median(frame["supply"])
    assert controller.step({"time": "2024-03-05 06:15"})["supply"] == pytest.approx(fallback)
    assert controller.missing == ("logged(supply)",)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"costs": {"comfort": "logged(supply)"}}, "only in a rule"),
        ({"policies": {"it": {"rule": {"supply": "logged(suply)"}}}}, "Did you mean 'supply'"),
        ({"policies": {"it": {"rule": {"supply": "logged(supply - 1)"}}}}, "takes one name"),
    ],
)
def test_a_misuse_is_named(building, change, message):
    with pytest.raises(InputError, match=message):
        load_study(building.study() | change)
