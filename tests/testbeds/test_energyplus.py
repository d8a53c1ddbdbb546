"""The plants, on real EnergyPlus."""

import importlib.util
from contextlib import closing

import numpy as np
import pytest

from forerun.core.errors import InputError
from forerun.testbeds.controllers import from_sequence
from forerun.testbeds.energyplus.engine import EnergyPlusError, Engine
from forerun.testbeds.energyplus.model import run_settings, schedule
from forerun.testbeds.plants import PLANTS
from forerun.testbeds.scenario import Scenario
from forerun.testbeds.simulation import RUN_IN_DAYS, Simulation, simulate
from forerun.testbeds.weather import CITIES, weather_file

FIRST = RUN_IN_DAYS * 96
EXACT = {"noise": 0, "resolution": 0.001}
WEATHER = {
    "outdoor_temp": "Site Outdoor Air Drybulb Temperature",
    "wind": "Site Wind Speed",
    "direct_solar": "Site Direct Solar Radiation Rate per Area",
    "diffuse_solar": "Site Diffuse Solar Radiation Rate per Area",
}


def read_eso(path):
    """EnergyPlus's own output at the end of each step, by the name of each variable or meter."""
    header, data = path.read_text().split("End of Data Dictionary\n")
    names = {}
    for line in header.splitlines()[7:]:
        number, _, name = line.split(" [")[0].split(",", 2)
        names[number] = name
    series = {name: [] for name in names.values()}
    for number, *values in (line.split(",") for line in data.splitlines()):
        if number == "2":  # a time stamp; the office also reports within a step
            step_ends = float(values[6]) % 15 == 0
        elif number in names and step_ends:
            series[names[number]].append(float(values[0]))
    return {name: np.array(values)[FIRST:] for name, values in series.items()}


@pytest.fixture(scope="module", params=PLANTS)
def pulsed(request, tmp_path_factory):
    """Two days of single steps at full output, among steps at none, and EnergyPlus's own record."""
    plant = PLANTS[request.param]
    scenario = Scenario().changed(
        plant=request.param,
        weather="phoenix" if plant.cooling else "chicago",
        start="07-10" if plant.cooling else "01-02",
        days=2,
        quality=EXACT,
    )
    model = plant.build(scenario.building)
    reports = [["Output:Meter", meter, "Timestep"] for meter in model.meters]
    for variable in ("Zone Air Temperature", *WEATHER.values()):
        reports.append(["Output:Variable", "*", variable, "Detailed"])
    on = np.cumsum(np.random.default_rng(0).integers(2, 6, 100))
    on = np.isin(np.arange(192), on)
    folder = tmp_path_factory.mktemp(request.param)
    with closing(Simulation(scenario, reports)) as simulation:
        simulation.run(simulation.logger, FIRST)
        simulation.run(from_sequence(np.where(on, plant.full, plant.idle)), FIRST + 192)
        simulation.engine.save_output(folder)
    columns = {name: values[FIRST:] for name, values in simulation.log.columns.items()}
    return plant, model, on, columns, read_eso(folder / "eplusout.eso")


def test_heat_follows_the_action_in_the_same_step(pulsed):
    plant, model, on, columns, _ = pulsed
    power = columns[plant.meter]
    pulses = np.flatnonzero(on[:-1])
    if "core" in model.zones:  # at night the office's fans are off, and take a step to restart
        pulses = pulses[(pulses % 96 > 24) & (pulses % 96 < 87)]
    assert power[pulses].min() > 2
    assert (power[pulses] > 1.5 * power[pulses - 1]).all()
    assert (power[pulses] > 1.5 * power[pulses + 1]).all()


def test_the_meter_matches_energyplus_own_output(pulsed):
    plant, model, _, columns, own = pulsed
    kilowatts = sum(own[meter] for meter in model.meters) / 900 / 1000
    np.testing.assert_allclose(columns[plant.meter], kilowatts, atol=1e-4)


def test_a_row_holds_the_state_at_its_start(pulsed):
    _, model, _, columns, own = pulsed
    at_end = [own[f"{zone.upper()},Zone Air Temperature"] for zone in model.zones.values()]
    mean = np.average(at_end, axis=0, weights=model.areas)
    np.testing.assert_allclose(columns["zone_temp"][1:], mean[:-1], atol=1e-3)


def test_the_logged_weather_is_the_weather_that_was_simulated(pulsed):
    *_, columns, own = pulsed
    for name, variable in WEATHER.items():
        applied = own[f"Environment,{variable}"]
        # EnergyPlus has no sunshine before sunrise, where the file's hourly means have a little.
        lit = applied > 0 if "solar" in name else slice(None)
        np.testing.assert_allclose(
            columns[name][lit], applied[lit], atol=0.51 if "solar" in name else 0.006
        )


@pytest.mark.parametrize("plant", ["radiant", "slab"])
def test_water_heats_more_the_warmer_it_is_and_at_once(plant):
    """After a pause the first step gives the most heat, as the emitter is then at its coldest."""
    scenario = Scenario(plant=plant, days=2)
    runs = [
        simulate(scenario, from_sequence(np.repeat([20, supply], [16, 176]))).columns["heat_kw"]
        for supply in (35, 45)
    ]
    assert (runs[1][16:] > runs[0][16:]).all()
    assert runs[0][16:].min() > 0
    assert runs[1][16] > runs[1][17] > runs[1][18]


def test_heater_power_is_what_was_asked_for():
    percent = np.random.default_rng(0).uniform(0, 100, 192).round(2)
    log = simulate(Scenario(plant="heater", days=2), from_sequence(percent))
    np.testing.assert_allclose(log.columns["heat_kw"], percent / 100 * 0.090 * 600, atol=1e-4)


def test_each_zone_has_its_own_action():
    scenario = Scenario(plant="valve", zoning="separate", days=2)
    log = simulate(scenario, from_sequence(np.tile([0, 0, 60], (192, 1))))
    last = {name: log.columns[name][-1] for name in log.signals.states}
    assert last["offices_temp"] > last["common_temp"] + 2 > last["classroom_temp"] + 2


def start(records=(), actuators=(), meters=()):
    scenario = Scenario(plant="heater")
    model = scenario.kind.build(scenario.building)
    records = [*model.records, *run_settings(scenario.first_day, 1), *records]
    points = dict.fromkeys([model.presence, *actuators], 0)
    return closing(Engine(records, weather_file("chicago"), points, [], [*model.meters, *meters]))


def step(engine, *values):
    engine.send(values)
    return engine.receive()


def test_a_faulty_model_is_reported_in_energyplus_words():
    broken = [["Construction", "hatch", "unobtainium"]]
    with start(broken) as engine, pytest.raises(EnergyPlusError, match=r"(?is)severe.*unobtainium"):
        step(engine, 0)


def test_a_missing_point_is_not_read_as_zero():
    with start(meters=["Cooling:Coal"]) as engine, pytest.raises(InputError, match="Cooling:Coal"):
        step(engine, 0)
    with start(actuators=[schedule("typo")]) as engine, pytest.raises(InputError, match="typo"):
        step(engine, 0, 0)


def test_stepping_past_the_end_is_an_error():
    with start() as engine, pytest.raises(EnergyPlusError, match="stopped early"):
        for _ in range(97):
            step(engine, 0)


def test_every_city_has_its_own_file():
    assert len({weather_file(city) for city in CITIES}) == len(CITIES)


def test_without_the_extra_the_message_says_how_to_install_it(monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    with pytest.raises(InputError, match=r"pip install.*\[testbed\]"):
        simulate(Scenario(days=2))
