"""What the model says that each day of a trial would have cost, had one arm run throughout."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Float

from forerun.core.arrays import Array
from forerun.core.costs import Cost
from forerun.core.policy import Memory, Policy
from forerun.core.signals import AS_LOGGED, Read, as_logged
from forerun.dynamics.fit.building import MIN_MEMBERS, Building
from forerun.dynamics.rollout.episodes import Episodes, Run, whole_log
from forerun.dynamics.rollout.simulate import simulate
from forerun.estimators.building.trials.assignment import Assignment


class Resumed(eqx.Module):
    """A policy that builds on the logged action must not do so where it ran itself."""

    policy: Policy
    ran: Read = eqx.field(static=True)
    logged: tuple[Read, ...] = eqx.field(static=True)

    @property
    def reads(self) -> tuple[Read, ...]:
        return tuple(dict.fromkeys((*self.policy.reads, self.ran, *self.logged)))

    def start(self, lanes: tuple[int, ...]) -> Memory:
        return self.policy.start(lanes)

    def act(
        self, memory: Memory, seen: Mapping[Read, Array], fresh: Array
    ) -> tuple[Memory, Sequence[Array]]:
        memory, wanted = self.policy.act(memory, seen, fresh)
        pairs = zip(self.logged, wanted, strict=True)
        return memory, [jnp.where(seen[self.ran] > 0, seen[read], own) for read, own in pairs]


def throughout(
    trial: Assignment, building: Building, policies: Sequence[Policy], costs: Mapping[str, Cost]
) -> dict[str, Float[np.ndarray, "arms days models"]]:
    """Each day's sum or peak, under each arm's policy. Each starts afresh with the trial."""
    log, arm = trial.log, trial.arm
    columns, named = dict(log.columns), {}
    for index, policy in enumerate(policies):
        if as_logged(policy.reads):
            columns[f"@ran {index}"] = 1.0 * (arm == index)
            logged = tuple(Read(AS_LOGGED + name) for name in log.signals.actions)
            policy = Resumed(policy, Read(f"@ran {index}"), logged)
        named[f"arm {index}"] = policy
    log = replace(log, columns=columns)
    first = int(trial.scheduled.argmax())
    since = np.arange(len(log)) - first
    earlier, later = log.select(since <= 0), log.select(since >= 0)
    (before,), (during,) = whole_log(earlier).runs, whole_log(later).runs
    episodes = Episodes([[*before, *(Run(rows + first, warm_up) for rows, warm_up in during)]])
    runs = dict(simulate(log, building.ensemble, episodes, named, costs))
    daily = {cost: [runs[name].daily[cost][:, :MIN_MEMBERS] for name in named] for cost in costs}
    return {cost: np.array(each) for cost, each in daily.items()}
