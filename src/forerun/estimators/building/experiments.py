"""The smallest change to the building's operation that would let its log answer."""

from math import ceil

import numpy as np

from forerun.core.findings import Experiment
from forerun.dynamics.fit.building import Building

DAYS = 14  # two of each weekday, under varied weather
HOLD_HOURS = 3.0  # long enough for a slab to respond, and short enough to spare comfort


def propose(building: Building, action: str) -> Experiment:
    """Random steps on top of today's controller: nothing else in the building can follow them.

    They are sized to make up a quarter of the action's movement over the log that will then exist.
    """
    log, values = building.log, building.log.column(action)
    span = float(np.ptp(log.signals.actions[action]))
    logged_days = len(log) / log.steps_per_day
    days = max(DAYS, 7 * ceil(logged_days / 42))
    wanted = 0.25 * values.std() * np.sqrt((logged_days + days) / days)
    size = float(f"{np.clip(wanted, 0.07 * span, 0.2 * span):.2g}")
    return Experiment(action, size, max(HOLD_HOURS, 2 * log.step / 3600), days)


def describe(experiment: Experiment) -> str:
    return (
        f"To settle it, add +{experiment.size:g} or -{experiment.size:g} to {experiment.signal}, "
        f"choosing at random every {experiment.hold_hours:g} hours for {experiment.days} days, "
        "and evaluate again with those days in the log. For a schedule to load, tried in "
        f"simulation, run forerun trial with --action {experiment.signal}."
    )
