"""A trial's log day by day: what the regression is fitted to."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from jaxtyping import Bool, Float

from forerun.core.costs import Cost
from forerun.estimators.building.baseline import logged_days
from forerun.estimators.building.trials.assignment import Assignment, day_means
from forerun.estimators.building.trials.hourly import conditions, lagged, standard

LAG_HOURS = (0, 6, 24, 96)


@dataclass(frozen=True)
class Days:
    """The trial's days and those before it."""

    dates: np.ndarray
    share: Float[np.ndarray, " days"]  # the part of each that was logged
    exposure: Float[np.ndarray, "days candidates"]
    in_trial: Bool[np.ndarray, " days"]
    compared: Bool[np.ndarray, " days"]
    conditions: Float[np.ndarray, "signals days lags"]

    @classmethod
    def of(cls, trial: Assignment, compared: np.ndarray) -> "Days":
        log, share = trial.log, logged_days(trial.log, {})[1]
        lags = [
            [day_means(log, lagged(signal, hours * 3600 / log.step)) for hours in LAG_HOURS]
            for signal in conditions(log, trial.given).T
        ]
        given = np.array([standard(np.transpose(each)) for each in lags])
        in_trial = trial.in_trial & (share > 0)
        return cls(log.dates, share, trial.exposure[:, 1:], in_trial, compared, given)

    @property
    def number(self) -> np.ndarray:
        return self.dates.astype(int)

    @property
    def weekday(self) -> np.ndarray:
        return (self.number + 3) % 7

    @property
    def kept(self) -> Bool[np.ndarray, " days"]:
        return self.compared | self.in_trial

    def mean(self, values: np.ndarray) -> np.ndarray:
        """Over the trial, along the first axis."""
        return np.average(values, axis=0, weights=self.share * self.in_trial)

    def whole(self, cost: Cost, daily: np.ndarray) -> np.ndarray:
        """Each day's sum or peak, along the first axis, with part days scaled up."""
        return np.nan_to_num(cost.by_day(daily, self.share), posinf=0, neginf=0)

    def figure(self, cost: Cost, daily: np.ndarray) -> np.ndarray:
        """The cost's figure over the trial, from whole days."""
        share, daily = self.share[self.in_trial], daily[self.in_trial]
        logged = daily / cost.by_day(np.ones(daily.shape), share)
        return cost.figure(cost.settled(logged, self.dates[self.in_trial]), share)


def unsettled(costs: Mapping[str, Cost]) -> dict[str, Cost]:
    """With each day's own peak in place of its month's, so that days can be compared."""
    return {name: replace(cost, monthly=False) for name, cost in costs.items()}
