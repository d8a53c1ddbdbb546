"""The suite's cases. No building and no city is in both parts."""

from dataclasses import dataclass, replace

import numpy as np

from forerun.testbeds.scenario import Scenario
from forerun.testbeds.tunings import Tuning

QUALITIES = {
    "clean": {"noise": 0, "resolution": 0.01, "unlogged": 0.5},
    "noisy": {"noise": 0.08, "resolution": 0.1, "meter_noise": 0.02},
    "nosolar": {"solar": False},
    "gaps": {"gaps": 6},
    "short": {},
    "nometer": {"meter": False},
}

# Plant, city, logging controller, log quality, zoning, days.
TUNE = """
radiant        chicago   p         noisy    mean      90
radiant        boulder   pi        nosolar  mean      60
radiant        sterling  on-off    gaps     zones     60
radiant        golden    reset     nometer  mean      60
radiant        sterling  p         short    mean      21
slab           chicago   p         clean    mean      90
slab           golden    reset     noisy    zones     60
slab           sterling  on-off    nosolar  mean      60
heater         boulder   p         nometer  mean      60
heater         chicago   on-off    noisy    mean      60
heater         sterling  pi        gaps     separate  60
valve          golden    p         nosolar  mean      60
valve          chicago   pi        noisy    mean      60
valve          boulder   p         short    separate  28
thermostat     sterling  schedule  noisy    mean      60
thermostat     golden    schedule  gaps     zones     60
office         chicago   schedule  clean    zones     56
office         boulder   schedule  nosolar  mean      45
office_cooling fresno    schedule  noisy    zones     45
chilled        phoenix   p         gaps     mean      60
chilled_valve  tampa     pi        clean    mean      60
"""
REPORT = """
radiant        newark            p         clean    mean      90
radiant        denver            reset     nosolar  zones     60
radiant        illinois          pi        gaps     mean      60
radiant        colorado-springs  on-off    noisy    mean      60
radiant        oklahoma-city     p         nometer  mean      60
slab           illinois          p         noisy    mean      90
slab           newark            pi        gaps     mean      60
slab           denver            reset     short    mean      28
heater         newark            p         nosolar  zones     60
heater         colorado-springs  pi        nometer  mean      60
heater         illinois          on-off    short    separate  21
valve          newark            p         noisy    separate  60
valve          denver            on-off    clean    mean      60
valve          illinois          reset     gaps     mean      60
thermostat     denver            schedule  nosolar  mean      60
thermostat     illinois          schedule  short    separate  28
office         newark            schedule  noisy    zones     56
office         colorado-springs  schedule  gaps     mean      45
office_cooling orlando           schedule  clean    zones     45
chilled        miami             pi        noisy    zones     60
chilled_valve  las-vegas         p         nosolar  mean      60
"""
CITIES_OF_BLIND_LOGS = {
    "tune": ("chicago", "sterling", "boulder", "golden"),
    "report": ("illinois", "newark", "denver", "colorado-springs"),
}


@dataclass(frozen=True)
class Recipe:
    scenario: Scenario
    tuning: Tuning
    blind: bool = False
    """The action is, by construction, a constant or an exact linear function of other columns."""


def recipes(part: str) -> dict[str, Recipe]:
    found = {}
    base = {"tune": 1000, "report": 2000}[part]
    for seed, line in enumerate({"tune": TUNE, "report": REPORT}[part].strip().splitlines(), base):
        plant, city, logger, quality, zoning, days = line.split()
        scenario = _building(seed, plant, city).changed(
            logger=logger, quality=QUALITIES[quality], zoning=zoning, days=int(days)
        )
        name = f"{plant}_{city}_{logger}_{quality}".replace("-", "")
        found[name] = Recipe(scenario, _tuning(scenario))
    return found | _blind(base + 500, CITIES_OF_BLIND_LOGS[part])


def _building(seed: int, plant: str, city: str) -> Scenario:
    rng = np.random.default_rng(seed)

    def between(low: float, high: float) -> float:
        return round(float(np.exp(rng.uniform(np.log(low), np.log(high)))), 2)

    building = {
        "area": round(between(250, 1400)),
        "glazing": between(0.2, 0.55),
        "orientation": int(rng.integers(360)),
        "insulation": between(0.7, 1.6),
        "mass": between(0.6, 1.7),
        "air_mass": between(1.5, 8),
        "infiltration": between(0.6, 1.7),
        "emitter": between(0.85, 1.3),
        "gains": between(0.6, 1.3),
        "opens": float(rng.choice([7, 7.5, 8, 9])),
        "closes": float(rng.choice([16.5, 17, 18, 20])),
        "workdays": int(rng.choice([5, 5, 6])),
    }
    scenario = Scenario().changed(plant=plant, weather=city, building=building, seed=seed)
    comfort, setback = np.add(scenario.wanted, rng.choice([-1, -0.5, 0, 0.5], 2)).tolist()
    return scenario.changed(setpoints=(comfort, setback))


def _tuning(scenario: Scenario) -> Tuning:
    """Few buildings run the tuning that their designer had in mind."""
    rng = np.random.default_rng([scenario.seed, 1])
    usual = Tuning.usual(scenario)
    return replace(
        usual,
        bias=round(usual.bias * rng.uniform(0.7, 1.3), 2),
        gain=round(usual.gain * rng.uniform(0.7, 1.2), 2),
        lead=usual.lead + int(rng.integers(-1, 3)),
        coasts=scenario.seed % 2 == 0,
    )


def _blind(seed: int, cities: tuple[str, ...]) -> dict[str, Recipe]:
    """The controllers are gentle enough never to reach the end of their range."""
    with_people = "19.5 + 2 * occupied"
    designs = {
        "linear_radiant": ("radiant", Tuning("p", 0.36, 0.04, 0, target=with_people)),
        "linear_heater": ("heater", Tuning("p", 0.27, 0.03, 0, target=with_people)),
        "pure_reset": ("slab", Tuning("reset", 0.25, 0, 0, slope=0.009)),
        "constant_setpoint": ("thermostat", Tuning("schedule", 0, 0, 0, target="21.5")),
    }
    found = {}
    for offset, (name, (plant, tuning)) in enumerate(designs.items()):
        scenario = _building(seed + offset, plant, cities[offset])
        scenario = scenario.changed(
            days=60, setpoints=(21.5, 19.5), quality={"meter": plant != "heater"}
        )
        found[f"blind_{name}"] = Recipe(scenario, tuning, blind=True)
    return found
