import numpy as np
import polars as pl
import pytest
from rc_building import RcBuilding

import forerun
from forerun.core.errors import InputError
from forerun.dynamics.fit.building import fit_building
from forerun.study.load import load_study

LOGGED, SETBACK = "ahead(setpoint, 4)", "14 + 7 * max(occupied, ahead(occupied, 12))"
LOOPS = {
    "water": ("supply", "35 + 5 * ({} - zone)"),
    "linear": ("supply", "30 + 5 * ({} - zone)"),
    "power": ("power", "10 + 4 * ({} - zone)"),
    "valve": ("valve", "20 + 8 * ({} - zone)"),
    "chiller": ("valve", "30 + 12 * (zone - 45 + {})"),
    "thermostat": ("target", "{}"),
    "droop": ("target", "{}"),
}


def rule(plant, target=LOGGED):
    action, text = LOOPS[plant]
    return {action: text.format(target)}


def fitted(building, frame=None, **signals):
    study = building.study()
    study["signals"] |= signals
    frame = building.frame(rule(building.plant)) if frame is None else frame
    return fit_building(load_study(study, frame).log, members=12)


@pytest.mark.parametrize("plant", ["power", "linear"])
def test_recovers_a_known_linear_system(plant):
    building = RcBuilding(plant, days=14, mass=0, noise=0, unlogged=0, meter=False)
    candidate = rule(plant, SETBACK)
    result = forerun.evaluate(building.study(new=candidate), building.frame(rule(plant)))
    for name, truth in building.truth(candidate).items():
        assert result.policies["new"].costs[name].estimate == pytest.approx(truth, rel=1e-3)


def test_the_logging_controller_gets_its_logged_cost_across_gaps():
    building = RcBuilding("water", days=14)
    logger = {"supply": "where(zone < setpoint, 50, 20)"}
    frame = building.frame(logger).with_row_index().filter(~pl.col("index").is_between(500, 650))
    study = building.study(same=logger)
    study["costs"] |= {"peak": {"kind": "peak", "power": "heat"}, "late": "ahead(zone, 5)"}
    result = forerun.evaluate(study, frame)
    assert result.policies["same"].verdict == "pass"
    for name, cost in result.policies["same"].costs.items():
        figures = [cost.low, cost.estimate, cost.high]
        assert figures == pytest.approx([result.baseline[name]] * 3, rel=1e-8)


@pytest.mark.parametrize("plant", ["water", "valve", "chiller", "thermostat", "droop"])
def test_intervals_hold_the_truth_and_widen_with_distance(plant):
    building = RcBuilding(plant, outdoor=28 if plant == "chiller" else 0, seed=1)
    rules = {"near": rule(plant, f"({LOGGED} + 0.3)"), "far": rule(plant, f"({SETBACK})")}
    result = forerun.evaluate(building.study(**rules), building.frame(rule(plant)))
    widths = []
    for name, candidate in rules.items():
        truth, cost = building.truth(candidate)["energy"], result.policies[name].costs["energy"]
        assert cost.low <= truth <= cost.high
        assert abs(cost.estimate - truth) < abs(result.baseline["energy"] - truth) / 3
        widths.append(cost.high - cost.low)
    assert widths[0] < widths[1]


@pytest.mark.parametrize("plant", ["water", "valve", "chiller", "thermostat"])
@pytest.mark.parametrize("meter", [True, False])
def test_every_model_is_stable_and_more_heat_never_cools(plant, meter):
    building = RcBuilding(plant, days=10, noise=0.2, unlogged=3, meter=meter, seed=2)
    building.given["outdoor"] += 28 * (plant == "chiller")
    found = fitted(building)
    decay, response = found.ensemble.decay, found.ensemble.balance.response[:, :, 0]
    kernels = np.einsum("tk,kim->tim", (1 - decay) * decay ** np.arange(3000)[:, None], response)
    assert found.emitters[0].sign == (-1 if plant == "chiller" else 1)
    assert (kernels[:, 0].sum(0) < 1).all()
    assert (kernels * np.array([1, found.emitters[0].sign])[:, None]).min() > -1e-9


def test_fahrenheit_gives_the_same_answer_as_celsius():
    building = RcBuilding("power", seed=3)
    frame, candidate = building.frame(rule("power")), rule("power", f"({SETBACK})")
    converted = frame.with_columns(pl.col("zone", "outdoor") * 1.8 + 32)
    same = {"power": candidate["power"].replace("zone", "(zone - 32) / 1.8")}
    costs = [
        forerun.evaluate(building.study(new=each), log).policies["new"].costs["energy"].estimate
        for each, log in ((candidate, frame), (same, converted))
    ]
    assert costs[1] == pytest.approx(costs[0], rel=2e-3)


def test_the_outdoor_temperature_is_found_without_its_name():
    building = RcBuilding("power")
    frame = building.frame(rule("power")).rename({"outdoor": "c", "sun": "a", "occupied": "b"})
    study = building.study() | {"costs": {"energy": "heat"}, "limits": {}}
    study["signals"]["disturbances"] = ["a", "b", "c"]
    weather = fit_building(load_study(study, frame).log, members=12).system.weather
    assert (weather.outdoor, weather.sunny, list(weather.others)) == ("c", ("a",), ["b"])


def test_the_same_seed_gives_the_same_result_and_another_seed_does_not():
    building = RcBuilding("water", seed=1)
    study = building.study(
        near=rule("water", f"({LOGGED} + 0.3)"), far=rule("water", f"({SETBACK})")
    )
    frame = building.frame(rule("water"))
    first, again, other = (forerun.evaluate(study, frame, seed=n).policies for n in (5, 5, 6))
    assert first == again != other


@pytest.mark.parametrize(
    ("days", "text", "message"),
    [(2, "10", "Too little data"), (8, "sqrt(zone - 100)", "'new' gave an action that is NaN")],
)
def test_bad_input_names_its_cause(days, text, message):
    building = RcBuilding("power", days=days)
    with pytest.raises(InputError, match=message):
        forerun.evaluate(building.study(new={"power": text}), building.frame(rule("power")))
