"""What each day should have cost under today's controller, from its weather alone.

No prediction may rest on how its own day went, or it would explain the effect away.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from jaxtyping import Float

from forerun.core.costs import Cost
from forerun.core.errors import InputError
from forerun.core.policy import Policy
from forerun.dynamics.fit.building import Building
from forerun.dynamics.fit.transfer import other_days
from forerun.dynamics.rollout.episodes import whole_log
from forerun.dynamics.rollout.simulate import Simulation, simulate
from forerun.estimators.building.trials.assignment import TODAY, Assignment, day_means
from forerun.estimators.building.trials.days import Days
from forerun.estimators.building.trials.hourly import HourlyModel

LEAST_DAYS = 14  # to learn the hours of the week from
BORROWED = 4  # days for each one that is predicted, so that their own chance averages out


def by_regression(
    trial: Assignment, days: Days, costs: Mapping[str, Cost]
) -> dict[str, Float[np.ndarray, " days"]]:
    """From today's controller's days: if there are enough, those with no other's heat in them."""
    usual = trial.exposure[:, TODAY] > 0.5
    train = days.compared & usual & np.roll(usual, 1)
    if train.sum() < LEAST_DAYS:
        train = days.compared & (usual if usual.any() else True)
    model = HourlyModel(trial.log, trial.given, train)
    return {name: days.whole(cost, model.expect(name, cost).daily) for name, cost in costs.items()}


def by_model(
    trial: Assignment, days: Days, building: Building, today: Policy, costs: Mapping[str, Cost]
) -> dict[str, Float[np.ndarray, " days"]]:
    """In the building, which must be fitted to the trial's rows on the calendar's own days.

    The model moves a similar logged day into each day's weather, and keeps what it missed on that
    day's meters. So no day may borrow itself, or one on which another controller ran.
    """
    log, logged = trial.log, building.log
    barred = np.tile(day_means(logged, trial.arm != TODAY) > 0, (len(log.dates), 1))
    barred[log.day, logged.day] = True
    runs: list[Simulation] = []
    for seed in range(BORROWED):
        try:
            moved, rows = other_days(building, log, seed, barred)
        except InputError:
            if runs:
                break
            raise
        barred[log.day, logged.day[rows]] = True
        borrowed = replace(log, columns={**log.columns, **moved.log.columns})
        runs.append(
            next(simulate(borrowed, moved.ensemble, whole_log(log), {"today": today}, costs))[1]
        )
    return {
        name: days.whole(cost, np.mean([run.daily[name].mean(1) for run in runs], 0))
        for name, cost in costs.items()
    }
