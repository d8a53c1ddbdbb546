"""When people are in, and the heat that they, their lights and their plugs give off."""

from itertools import accumulate

import numpy as np

from forerun.logs.log import Log
from forerun.testbeds.energyplus.building import Building
from forerun.testbeds.energyplus.model import STEPS_PER_DAY, STEPS_PER_HOUR, Model
from forerun.testbeds.scenario import Scenario

STANDBY, IN_USE = 2.5, 10.0  # W/m²
DRIFT, DRIFT_HOURS = 1.0, 8  # the random part's standard deviation and time constant


def occupied(building: Building, hour: np.ndarray, weekday: np.ndarray) -> np.ndarray:
    return 1.0 * (
        (weekday < building.workdays) & (building.opens <= hour) & (hour < building.closes)
    )


def feeds(scenario: Scenario, model: Model, log: Log) -> np.ndarray:
    """On each row, the values of the model's `gains` and then of its `presence`."""
    hour, present, unlogged = log.column("hour"), log.column("occupied"), scenario.quality.unlogged
    watts = [
        area * gains(scenario.building, hour, present, unlogged, scenario.random(zone))
        for zone, area in zip(model.zones, model.areas, strict=True)
    ]
    return np.column_stack([*watts, present])


def gains(
    building: Building,
    hour: np.ndarray,
    present: np.ndarray,
    unlogged: float,
    rng: np.random.Generator,
) -> np.ndarray:
    """One zone's gains in W/m². With `unlogged` at 0 they follow from `present` alone."""
    through_day = (hour - building.opens) / max(building.closes - building.opens, 1)
    # People come and go gradually, leave for lunch, and turn up in different numbers each day.
    profile = 0.5 * (np.sin(np.pi * through_day) - 2 / np.pi) - 0.2 * (np.floor(hour) == 12)
    attendance = np.repeat(rng.normal(0, 0.15, len(hour) // STEPS_PER_DAY), STEPS_PER_DAY)
    # Some equipment stays on for two hours after closing.
    evening = np.convolve(present, np.ones(2 * STEPS_PER_HOUR))[: len(hour)] > 0
    keep = np.exp(-1 / (DRIFT_HOURS * STEPS_PER_HOUR))
    shocks = rng.normal(0, DRIFT * np.sqrt(1 - keep**2), len(hour))
    drift = np.array(list(accumulate(shocks, lambda level, shock: keep * level + shock)))
    hidden = IN_USE * present * (profile + attendance) + 2 * evening * (1 - present) + drift
    return building.gains * np.maximum(STANDBY + IN_USE * present + unlogged * hidden, 0)
