"""What a building's learner is given: some days, models of them, and the costs to trade."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from forerun.core.costs import Cost
from forerun.core.policy import Policy
from forerun.core.signals import Array
from forerun.dynamics.rollout.episodes import whole_log
from forerun.dynamics.rollout.scan import Dynamics
from forerun.dynamics.rollout.simulate import simulate
from forerun.estimators.building.baseline import baseline
from forerun.logs.log import Log
from forerun.policies.stored.guard import Guarded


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
        return bad_case(by_model / self.scale[:, None], self.deviations)


def bad_case(by_model: Array, deviations: Array) -> Array:
    """From (..., costs, models) to (..., costs)."""
    return by_model.mean(-1) + deviations * (by_model.var(-1) + 1e-12) ** 0.5
