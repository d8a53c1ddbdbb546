"""What each day should have cost under today's controller, from its weather alone.

Nothing here may know how a day of the trial went, or it would explain the effect away.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from jaxtyping import Float

from forerun.core.costs import Cost
from forerun.core.policy import Policy
from forerun.dynamics.fit.building import Building
from forerun.dynamics.fit.transfer import other_days
from forerun.dynamics.rollout.episodes import whole_log
from forerun.dynamics.rollout.simulate import simulate
from forerun.estimators.building.trials.assignment import TODAY, Assignment
from forerun.estimators.building.trials.days import Days
from forerun.estimators.building.trials.hourly import HourlyModel
from forerun.logs.log import Log

LEAST_DAYS = 14  # to learn the hours of the week from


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
    log: Log, earlier: Building, today: Policy, costs: Mapping[str, Cost], seed: int
) -> dict[str, Float[np.ndarray, " days"]]:
    """Each day's sum or peak, in a building that was fitted before the trial."""
    moved = other_days(earlier, log, seed).building
    borrowed = replace(log, columns={**log.columns, **moved.log.columns})
    _, run = next(simulate(borrowed, moved.ensemble, whole_log(log), {"today": today}, costs))
    return {name: daily.mean(1) for name, daily in run.daily.items()}
