"""What a building's learner is given: which days, models of them, and the costs to trade."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from jaxtyping import Float

from forerun.core.arrays import Array
from forerun.core.costs import Cost
from forerun.core.errors import InputError
from forerun.core.policy import Policy
from forerun.dynamics.rollout.episodes import Episodes, Run, whole_log
from forerun.dynamics.rollout.scan import Dynamics
from forerun.dynamics.rollout.simulate import simulate
from forerun.estimators.building.baseline import baseline
from forerun.logs.log import Log
from forerun.policies.stored.guard import Guarded

FEWEST_DAYS = 14
WINDOW_DAYS, WARM_UP_DAYS = 3, 1
MOST_WINDOWS = 200


@dataclass(frozen=True, eq=False)
class Problem:
    """Vectors of costs have the main cost first, then one for each limit, in units of `scale`."""

    log: Log
    dynamics: Dynamics
    costs: Mapping[str, Cost]
    minimise: str
    limits: Mapping[str, float]  # for these days
    rate_limit: Mapping[str, float] = field(default_factory=dict)
    caution: float = 1.0  # 0 trusts the mean model, wherever the policy takes it

    @property
    def names(self) -> list[str]:
        return [self.minimise, *self.limits]

    @property
    def relevant(self) -> dict[str, Cost]:
        return {name: self.costs[name] for name in self.names}

    @cached_property
    def scale(self) -> np.ndarray:
        logged = baseline(self.log, self.relevant)
        sizes = [max(abs(logged[name]), abs(self.limits.get(name, 0))) for name in self.names]
        return np.array([size or 1.0 for size in sizes])

    @property
    def scaled_limits(self) -> np.ndarray:
        return np.array(list(self.limits.values())) / self.scale[1:]

    @property
    def deviations(self) -> np.ndarray:
        """How far into the models' bad cases each cost is taken, in standard deviations."""
        return self.caution * np.array([1.0, *[2.0] * len(self.limits)])

    def guarded(self, policy: Policy) -> Guarded:
        return Guarded.of(policy, self.log.signals, self.rate_limit)

    def evaluate(self, *policies: Policy) -> np.ndarray:
        """Each policy's bad-case costs over all the days, with shape (policies, costs)."""
        named = {f"trial {i + 1}": self.guarded(policy) for i, policy in enumerate(policies)}
        costs, episodes = self.relevant, whole_log(self.log)
        runs = dict(simulate(self.log, self.dynamics, episodes, named, costs, exact=False))
        figures = [runs[name].figures(costs) for name in named]
        by_model = np.array([[each[name] for name in self.names] for each in figures])
        return np.asarray(bad_case(by_model / self.scale[:, None], self.deviations))


def bad_case(
    by_model: Float[Array, "*policies costs models"], deviations: Float[Array, " costs"]
) -> Float[Array, "*policies costs"]:
    return by_model.mean(-1) + deviations * (by_model.var(-1) + 1e-12) ** 0.5


def held_out(log: Log) -> np.ndarray:
    """Which of the log's dates are kept for certification: the middle week of each three."""
    days = log.usable.sum() / log.steps_per_day
    if days < FEWEST_DAYS - 0.5:
        raise InputError(
            f"learning needs {FEWEST_DAYS} days of log, so that some can be kept back to certify "
            f"the controller, and this log has {days:.1f}. Export a longer period."
        )
    count = len(log.dates)
    return np.arange(count) // min(7, round(count / 3)) % 3 == 1


def training_windows(log: Log) -> Episodes:
    """Overlapping windows. Each opens unscored, so that heat drawn from the walls is not free."""
    per_day = round(log.steps_per_day)
    stride = max(round(0.29 * per_day), len(log) // MOST_WINDOWS, 1)
    runs = []
    for start, stop in log.spans:
        length = min(WINDOW_DAYS * per_day, stop - 1 - start)
        warm_up = length * WARM_UP_DAYS // WINDOW_DAYS
        firsts = range(start, stop - length if length else start, stride)
        runs += [[Run(np.arange(first, first + length), warm_up)] for first in firsts]
    longest = max(len(each[0].rows) for each in runs)
    runs = [each for each in runs if 2 * len(each[0].rows) >= longest]
    return Episodes(runs * (2 if len(runs) == 1 else 1))
