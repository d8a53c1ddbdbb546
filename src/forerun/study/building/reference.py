"""What candidates are compared with: today's controller, as logged or as simulated."""

from collections.abc import Mapping
from typing import Protocol

import numpy as np

from forerun.core.costs import Cost
from forerun.core.estimates import Estimate
from forerun.estimators.building.assessment import Assessment
from forerun.estimators.building.baseline import baseline, logged_days
from forerun.estimators.building.traces import Traceable, traces
from forerun.logs.log import Log


class Reference(Protocol):
    label: str  # its name in charts
    baseline: dict[str, float]
    measured: dict[str, float]  # the candidate's true costs, where the log holds them

    def change(self, cost: str, candidate: Assessment) -> Estimate | None:
        """The candidate's cost less the reference's, over the same days."""

    def against_moving_limit(self, cost: str, candidate: Assessment) -> Estimate:
        """The figure to hold against a limit that is a function of the baseline."""

    def daily(self, cost: str, days: np.ndarray) -> np.ndarray:
        """The cost on some of the period's dates."""

    def signals(self) -> Mapping[str, np.ndarray]:
        """Its states, actions and meters on the period's rows."""


class Logged:
    """Today's controller as it ran during the period. Its costs are exact."""

    label = "logged"

    def __init__(self, log: Log, costs: Mapping[str, Cost], discount: float = 1.0) -> None:
        self.baseline = baseline(log, costs, discount)
        self.measured: dict[str, float] = {}
        self._log, self._costs = log, costs
        self._daily, self._share = logged_days(log, costs, discount)

    def change(self, cost: str, candidate: Assessment) -> Estimate | None:
        figure, days = candidate.costs[cost], candidate.days
        if figure.estimate is None:
            return None
        logged = self._costs[cost].figure(self._daily[cost][days], self._share[days])
        return figure.plus(-float(logged))

    def against_moving_limit(self, cost: str, candidate: Assessment) -> Estimate:
        return candidate.costs[cost]

    def daily(self, cost: str, days: np.ndarray) -> np.ndarray:
        return self._costs[cost].by_day(self._daily[cost], self._share)[days]

    def signals(self) -> Mapping[str, np.ndarray]:
        return self._log.columns


class BeforeSplit(Logged):
    """Today's controller ran before a split, and the candidate itself ran after it."""

    def __init__(self, before: Log, after: Log, costs: Mapping[str, Cost]) -> None:
        super().__init__(after, costs)
        self.measured, self.baseline = self.baseline, baseline(before, costs)

    def change(self, cost: str, candidate: Assessment) -> None:
        """The two periods share no days, so there is no paired change."""


class Simulated:
    """Today's controller on the candidates' own models, under weather that it never met."""

    label = "today"

    def __init__(self, today: Assessment) -> None:
        self.baseline = {name: figure.estimate or 0.0 for name, figure in today.costs.items()}
        self.measured: dict[str, float] = {}
        self._today = today

    def change(self, cost: str, candidate: Assessment) -> Estimate:
        return candidate.changes.get(cost, Estimate())

    def against_moving_limit(self, cost: str, candidate: Assessment) -> Estimate:
        # Such a limit shares the baseline's error, which leaves only that of the change.
        return self.change(cost, candidate).plus(self.baseline[cost])

    def daily(self, cost: str, days: np.ndarray) -> np.ndarray:
        return self._today.daily[cost][np.searchsorted(self._today.days, days)]

    def signals(self) -> Mapping[str, np.ndarray]:
        (trace,) = traces([self._today.traceable or Traceable({})])
        return {name: typical for name, (_, typical, _) in trace.items()}
