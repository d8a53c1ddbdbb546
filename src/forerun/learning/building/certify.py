"""Test a ladder of controllers on days and models that had no part in their training."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile

import numpy as np
import polars as pl

from forerun.core.costs import Cost, whole_days
from forerun.core.estimates import verdict
from forerun.core.policy import Policy
from forerun.dynamics.fit.building import Building
from forerun.estimators.building.assessment import Assessment
from forerun.estimators.building.baseline import logged_days
from forerun.estimators.building.replay import replay_over
from forerun.estimators.building.support import Support
from forerun.learning.building.forecasts import misled, with_forecasts
from forerun.learning.building.safety import Safeguard, Safety
from forerun.logs.log import Log

SAFE_MODELS = 0.8  # the share of the models on which each safeguard must hold
LEAST_SHARE = 0.6  # of a limit, that is left on days when today's controller cost next to nothing
WEATHER_SETS = (0.3, 0.6)  # rank correlations of a cost with the weather: chance, and no chance
# The last of a limit is kept for other weather and the models' errors, unless it buys this much.
RESERVE = 0.4  # of the limit
RESERVE_PRICE = 0.03  # of today's cost, for a whole limit


@dataclass(frozen=True)
class Target:
    """What today's controller cost on some of the log's dates, and the limits there."""

    days: np.ndarray  # a mask of the dates
    baseline: dict[str, float]
    limits: dict[str, float]

    def on(
        self,
        days: np.ndarray,
        log: Log,
        costs: Mapping[str, Cost],
        weather: np.ndarray | None = None,
    ) -> "Target":
        """The same demands on other days. Limits move with today's cost: a mild week is no help.

        `weather`, for each date, is what the days were chosen by.
        """
        daily, share = logged_days(log, costs)
        days = days & (share > 0)
        there = {n: float(cost.figure(daily[n][days], share[days])) for n, cost in costs.items()}
        limits, whole = {}, whole_days(share)
        for name, limit in self.limits.items():
            chance = 1.0 if weather is None else _chance(daily[name][whole], weather[whole])
            limits[name] = _moved(limit, self.baseline[name], there[name], chance * LEAST_SHARE)
        return Target(days, there, limits)

    @property
    def met_today(self) -> bool:
        return all(self.baseline[name] <= limit for name, limit in self.limits.items())


def _chance(costs: np.ndarray, weather: np.ndarray) -> float:
    """0 where the weather sets a day's cost, so that a climate could keep it low, up to 1."""
    likeness = pl.select(pl.corr(pl.lit(costs), pl.lit(weather), method="spearman")).item()
    return float(np.interp(abs(np.nan_to_num(likeness or 0.0)), WEATHER_SETS, (1, 0)))


def _moved(limit: float, before: float, after: float, least: float) -> float:
    """In proportion, unless the limit has little to do with a logged cost that is near zero.

    A week in which an operator ran the rooms warm has no discomfort, and must not ask for none.
    """
    if before > 0 and after >= 0 and limit <= 2 * before:
        return limit * max(after / before, least)
    return limit + after - before if limit > before else limit


@dataclass(frozen=True)
class Trial:
    """Every rung's costs over the days of a target."""

    target: Target
    found: list[Assessment]
    broken: Sequence[list[Safeguard]]  # by each rung

    def answered(self, rung: int, minimise: Sequence[str]) -> bool:
        costs = self.found[rung].costs
        return all(costs[name].high is not None for name in (*minimise, *self.target.limits))

    def within(self, rung: int) -> bool:
        return verdict(self.found[rung].costs, self.target.limits) == "pass"

    def saving(self, rung: int, minimise: Sequence[str], surely: bool = False) -> float:
        """On the sum of those costs: its estimate, or the least that their intervals allow."""
        costs = self.found[rung].costs
        figures = [costs[name].high if surely else costs[name].estimate for name in minimise]
        today = sum(self.target.baseline[name] for name in minimise)
        return today - sum(np.inf if figure is None else figure for figure in figures)

    def worth(self, rung: int, minimise: Sequence[str]) -> float:
        """The saving as a share of today's cost, less a price on coming close to each limit."""
        costs, today = self.found[rung].costs, sum(self.target.baseline[name] for name in minimise)
        rooms = (
            (x - (costs[n].high or 0)) / (abs(x) or 1.0) for n, x in self.target.limits.items()
        )
        used = sum(max(RESERVE - room, 0) for room in rooms)
        return self.saving(rung, minimise) / (abs(today) or 1.0) - RESERVE_PRICE * used


def try_out(
    building: Building,
    support: Support,
    safety: Safety,
    rungs: Sequence[Policy],
    costs: Mapping[str, Cost],
    targets: Sequence[Target],
    rng: np.random.Generator,
) -> list[Trial]:
    """Replay the rungs under forecast errors, and assess them for each target."""
    log = with_forecasts(safety.log, building.system, rungs, rng)
    named = {f"trial {i + 1}": misled(policy, log) for i, policy in enumerate(rungs)}
    building, guards = replace(building, log=log), safety.safeguards
    periods, probes = [each.days for each in targets], {n: x.cost for n, x in guards.items()}
    support = replace(support, building=building)
    assessed = replay_over(periods, log, building, named, costs, support, probes)

    def broken(found: Assessment) -> list[Safeguard]:
        figures = {name: np.quantile(x, SAFE_MODELS) for name, x in found.probed.items()}
        return [each for name, each in guards.items() if figures[name] > each.limit]

    return [
        Trial(target, list(found.values()), list(map(broken, found.values())))
        for target, found in zip(targets, assessed, strict=True)
    ]


def certify(
    order: Sequence[int], unseen: Trial, whole: Trial, minimise: Sequence[str]
) -> tuple[int, str]:
    """The rung to report, and "certified" or what stood in the way.

    `order` runs from the most cautious rung to the boldest, and was fixed in training. Testing on
    the whole log stops at the first failure, so trying many rungs does not raise the chance of a
    false pass. The unseen days can only strike out more.
    """
    answered = [rung for rung in order if all(t.answered(rung, minimise) for t in (unseen, whole))]
    if not answered:
        return order[len(order) // 2], "unanswered"
    guarded = [rung for rung in answered if not whole.broken[rung]]
    if not guarded:
        return answered[0], "safety"
    safe = [rung for rung in takewhile(whole.within, guarded) if unseen.within(rung)]
    if not safe:
        return guarded[0], "limits"

    # Where today's controller breaks a limit, meeting it is the gain, whatever that costs.
    better = [
        rung
        for rung in safe
        if (unseen.saving(rung, minimise) > 0 and whole.saving(rung, minimise, surely=True) > 0)
        or not whole.target.met_today
    ]
    best = max(better or safe, key=lambda rung: whole.worth(rung, minimise))
    return best, "certified" if better else "saving"


def best_of(
    ladders: Sequence[Sequence[int]], unseen: Trial, whole: Trial, minimise: Sequence[str]
) -> tuple[int, str]:
    """The best that any ladder certifies, or else what stood in the first one's way."""
    found = [certify(order, unseen, whole, minimise) for order in ladders]
    certified = [each for each in found if each[1] == "certified"]
    return max(certified or found[:1], key=lambda each: whole.worth(each[0], minimise))
