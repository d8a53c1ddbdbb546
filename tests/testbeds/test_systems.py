"""The whole HVAC systems, on real EnergyPlus."""

import json
from contextlib import closing

import numpy as np
import pytest

import forerun
from forerun.core.errors import InputError
from forerun.testbeds.controllers import from_rule
from forerun.testbeds.energyplus.prototypes.calendar import schedule_values
from forerun.testbeds.energyplus.prototypes.catalogue import PROTOTYPES
from forerun.testbeds.rigs import sources
from forerun.testbeds.scenario import Scenario
from forerun.testbeds.simulation import Simulation, rig_of, simulate

EXACT = {"noise": 0, "resolution": 0.001}


def under(rule, **settings):
    """Tuesday 9 January and the day after, unless `settings` say otherwise."""
    scenario = Scenario().changed(**{"start": "01-09", "days": 2, "quality": EXACT} | settings)
    log = simulate(scenario.changed(rule=rig_of(scenario).usual_rule() | rule))
    return log.column


def test_the_calendar_is_the_one_that_energyplus_follows():
    scenario = Scenario().changed(plant="rooftop", start="01-13", days=4)  # the 15th is a holiday
    rig = rig_of(scenario)
    rig.variables = [("Schedule Value", "BLDG_OCC_SCH")] * len(rig.variables)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("forerun.testbeds.simulation.rig_of", lambda _: rig)
        log = simulate(scenario.changed(quality=EXACT))
    ours = schedule_values(rig.records, "BLDG_OCC_SCH", log.time)
    np.testing.assert_allclose(log.columns["core"][1:], ours[:-1])
    assert log.columns["hours"].reshape(4, -1).sum(1).tolist() == [48, 0, 0, 64]


def test_fans_and_outdoor_air_follow_their_actions():
    rule = {"heat_sp": "21", "fan_on": "hour >= 6", "oa_damper": "where(weekday == 1, 100, 20)"}
    column = under(rule | {"cool_sp": "30"}, plant="ventilation", hvac={"switch": True})
    fans, co2 = (column(name).reshape(2, -1) for name in ("elec_kw", "co2_core"))
    assert np.ptp(fans[:, 24:]) < 0.02 * fans.max()
    assert fans[:, :24].mean() < 0.9 * fans[:, 24:].mean()
    assert co2[1].max() > co2[0].max() + 300


def test_warmer_supply_air_takes_less_reheat():
    cold, warm = (
        under({"supply_air_sp": f"{supply}"}, plant="vav", start="04-10") for supply in (11, 17)
    )
    assert warm("heat_kw").sum() < 0.9 * cold("heat_kw").sum()


def test_a_heat_pump_uses_less_than_the_furnace_that_it_replaces():
    shop = {"hvac": {"prototype": "warehouse"}, "weather": "san-francisco"}
    furnace, pump = (under({}, plant=plant, **shop) for plant in ("rooftop", "rooftop_heat_pump"))
    heating = pump("elec_kw").sum() - furnace("elec_kw").sum()
    assert 0.15 < heating / furnace("gas_kw").sum() < 0.6


def test_valves_hold_the_rooms_until_the_radiators_run_out():
    rule = {"heat_sp": "21", "supply_temp": "where(weekday == 2, 25, 70)"}
    column = under(rule, plant="radiators")
    north, gas = (column(name).reshape(2, -1) for name in ("north", "gas_kw"))
    np.testing.assert_allclose(north[0, :24], 21, atol=0.2)
    assert north[1, 24] < 19
    assert gas[1, 0] < 0.3 * gas[0, -1]


def test_valves_in_small_rooms_throttle_beside_a_large_one():
    rule = {"heat_sp": "21", "supply_temp": "62"}
    column = under(rule, plant="radiators", weather="illinois", hvac={"prototype": "shop"})
    for zone in ("front", "till", "back"):
        np.testing.assert_allclose(column(zone).reshape(2, -1)[1, :24], 21, atol=0.2)


def test_acting_ahead_gives_the_same_log_as_acting_step_by_step():
    scenario = Scenario().changed(plant="radiators", days=2, hvac={"minutes": 30})
    with closing(Simulation(scenario)) as simulation:
        rule = from_rule(simulation.rig.usual_rule(), simulation.log, "")
        simulation.run(lambda log, row: rule(log, row), len(simulation.log))
    for name, values in simulate(scenario).columns.items():
        np.testing.assert_array_equal(values, simulation.log.columns[name][simulation.first :])


def test_truth_takes_several_actions_and_meters(tmp_path):
    case = forerun.testbed_log(tmp_path, plant="rooftop", days=3, hvac={"minutes": 30})
    study = tmp_path / "study.toml"
    study.write_text(study.read_text().split("[policies.")[0])
    same = {action: f"logged({action})" for action in case.log.signals.actions}
    policies = {"short": case.candidates["far_short_hours"], "same": same}
    truth = forerun.testbed_truth(study, policies=policies)
    assert truth.policies["same"] == pytest.approx(truth.baseline)
    assert truth.baseline["gas"] == pytest.approx(24 * case.log.columns["gas_kw"][:-1].mean())
    for cost in ("gas", "elec", "bill"):
        assert truth.policies["short"][cost] < truth.baseline[cost]
    assert json.loads((tmp_path / "testbed.json").read_text())["hvac"]["minutes"] == 30


def test_the_heat_pump_meets_its_table_and_hands_over_to_its_backup():
    def power(heat, minimum=0.0):
        return sources.heat_pump(heat, 35, 7, rated=10, minimum=minimum, backup=True)

    assert power(4.9) == pytest.approx(1)
    assert power(13) == pytest.approx(10 / 4.9 + 3)
    assert power(1, minimum=0.5) == pytest.approx(1.4 * power(1))


@pytest.mark.parametrize("name", PROTOTYPES)
def test_each_prototype_can_be_wired_for_each_of_its_plants(name):
    for plant in PROTOTYPES[name].plants:
        rig = rig_of(Scenario().changed(plant=plant, hvac={"prototype": name}))
        assert len(rig.drive(rig.warm_up)) == len(set(rig.actuators))
        zones = {record[1] for record in rig.records if record[0] == "Zone"}
        assert zones >= set(PROTOTYPES[name].zones.values())


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"plant": "vav", "hvac": {"prototype": "shop"}}, "medium_office"),
        ({"plant": "rooftop", "building": {"area": 100}}, "building.area"),
        ({"plant": "radiators", "hvac": {"backup": True}}, "hvac.backup"),
        ({"plant": "slab", "hvac": {"switch": True}}, "hvac.switch"),
        ({"plant": "rooftop", "hvac": {"minutes": 20}}, "15, 30 or 60"),
    ],
)
def test_a_setting_that_the_plant_would_ignore_is_refused(settings, message):
    with pytest.raises(InputError, match=message):
        Scenario().changed(**settings)
