"""Test a ladder of controllers on days and models that had no part in their training."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from forerun.core.costs import Cost
from forerun.core.estimates import verdict
from forerun.core.policy import Policy
from forerun.dynamics.fit.building import Building
from forerun.estimators.building.assessment import Assessment
from forerun.estimators.building.baseline import logged_days
from forerun.estimators.building.replay import replay_over
from forerun.estimators.building.support import Support
from forerun.logs.log import Log


@dataclass(frozen=True)
class Target:
    """What today's controller cost on some of the log's dates, and the limits there."""

    days: np.ndarray  # a mask of the dates
    baseline: dict[str, float]
    limits: dict[str, float]

    def on(self, days: np.ndarray, log: Log, costs: Mapping[str, Cost]) -> "Target":
        """The same demands on other days. Limits move with today's cost: a mild week is no help."""
        daily, share = logged_days(log, costs)
        days = days & (share > 0)
        there = {n: float(cost.figure(daily[n][days], share[days])) for n, cost in costs.items()}
        limits = {n: _moved(x, self.baseline[n], there[n]) for n, x in self.limits.items()}
        return Target(days, there, limits)

    @property
    def met_today(self) -> bool:
        return all(self.baseline[name] <= limit for name, limit in self.limits.items())


def _moved(limit: float, before: float, after: float) -> float:
    """In proportion, unless the limit has little to do with a logged cost that is near zero."""
    if before > 0 and after > 0 and limit <= 2 * before:
        return limit * after / before
    return limit + after - before if limit > before else limit


@dataclass(frozen=True)
class Trial:
    """Every rung's costs over the days of a target."""

    target: Target
    found: list[Assessment]

    def answered(self, rung: int) -> bool:
        return all(self.found[rung].costs[name].high is not None for name in self.target.limits)

    def within(self, rung: int) -> bool:
        return verdict(self.found[rung].costs, self.target.limits) == "pass"

    def saves(self, rung: int, name: str) -> bool:
        high = self.found[rung].costs[name].high
        return high is not None and high < self.target.baseline[name]


def try_out(
    building: Building, rungs: Sequence[Policy], costs: Mapping[str, Cost], *targets: Target
) -> list[Trial]:
    named = {f"trial {i + 1}": policy for i, policy in enumerate(rungs)}
    periods = [each.days for each in targets]
    found = replay_over(periods, building.log, building, named, costs, Support.of(building))
    return [Trial(t, list(each.values())) for t, each in zip(targets, found, strict=True)]


def certify(order: Sequence[int], unseen: Trial, whole: Trial, minimise: str) -> tuple[int, str]:
    """The rung to report, and "certified" or what stood in the way.

    `order` runs from the most cautious rung to the boldest, and was fixed in training. Testing
    stops at the first failure, so trying many rungs does not raise the chance of a false pass.
    """
    answered = [rung for rung in order if unseen.answered(rung) and whole.answered(rung)]
    if not answered:
        return order[len(order) // 2], "unanswered"
    safe = []
    for rung in answered:
        if not (unseen.within(rung) and whole.within(rung)):
            break
        safe.append(rung)
    if not safe:
        return answered[0], "limits"

    def cost(rung: int) -> float:
        estimate = whole.found[rung].costs[minimise].estimate
        return np.inf if estimate is None else estimate

    # Where today's controller breaks a limit, meeting it is the gain, whatever that costs.
    better = [
        rung
        for rung in safe
        if (unseen.saves(rung, minimise) and whole.saves(rung, minimise))
        or not whole.target.met_today
    ]
    return (min(better, key=cost), "certified") if better else (min(safe, key=cost), "saving")
