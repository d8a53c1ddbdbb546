"""A best response by fitted Q iteration on the ensemble's rollouts.

Each hour, exploration nudges one action up or down from the present policy. FQI finds the best
nudge in each state, and the policy is refitted to the nudged actions.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import equinox as eqx
import numpy as np
from scipy.signal import lfilter

from forerun.core.signals import Array, Read
from forerun.dynamics.rollout.episodes import whole_log
from forerun.dynamics.rollout.simulate import simulate
from forerun.estimators.building.baseline import step_costs
from forerun.estimators.process.fqe import DivergenceError
from forerun.estimators.process.network import Network
from forerun.learning.building.context import context_of
from forerun.learning.building.costs import penalty
from forerun.learning.building.problem import Problem
from forerun.learning.building.start import imitating
from forerun.learning.process.fqi import fqi
from forerun.logs.log import Log
from forerun.logs.transitions.steps import Batch
from forerun.policies.networks.feedback import Feedback

MODELS = 4
NUDGE = 0.3  # of an action's logged standard deviation
DISCOUNT = 0.95  # for each hour
TAKEN = 0.5  # the share of the best nudge that one response makes its own


class _Nudged(eqx.Module):
    inner: Feedback
    nudges: tuple[Read, ...] = eqx.field(static=True)

    @property
    def reads(self) -> tuple[Read, ...]:
        return (*self.inner.reads, *self.nudges)

    def start(self, lanes: tuple[int, ...]) -> Array:
        return self.inner.start(lanes)

    def act(
        self, memory: Array, seen: Mapping[Read, Array], fresh: Array
    ) -> tuple[Array, Sequence[Array]]:
        memory, actions = self.inner.act(memory, seen, fresh)
        return memory, [each + seen[read] for each, read in zip(actions, self.nudges, strict=True)]


class FittedQ:
    """Each response is one step of improvement on the one before."""

    def __init__(self, problem: Problem, start: Feedback, rng: np.random.Generator) -> None:
        self.problem, self.policy, self.rng = problem, start, rng
        log = problem.log
        self.context = context_of(start.context, log).T
        self.hold = max(1, round(3600 / log.step))
        sizes = np.diag(NUDGE * start.loop.action_scale.spread)
        self.nudges = np.vstack([0 * sizes[:1], sizes, -sizes])
        rows = np.arange(len(log))
        self.turn = rows - (rows - log.first) % self.hold  # the row at which each nudge is chosen
        self.starts = rows[(self.turn == rows) & (rows + self.hold <= log.last)]

    def __call__(self, multipliers: np.ndarray) -> Feedback:
        runs = [self._explore(multipliers) for _ in range(MODELS)]
        points, states, chosen, cost = map(np.array, zip(*runs, strict=True))
        now, then = (np.concatenate(points[:, self.starts + n]) for n in (0, self.hold))
        taken = chosen[:, self.starts].ravel()
        paid = cost[:, self.starts[:, None] + np.arange(self.hold)].sum(-1).reshape(-1, 1)
        batch = Batch.of(now, taken, paid, then, 0 * taken, DISCOUNT, len(self.nudges))
        allowed = np.ones((len(batch.points), len(self.nudges)), bool)
        try:
            q = fqi(batch, Network(widths=(32, 32), steps=100, tolerance=0.02), allowed)
        except DivergenceError:
            return self.policy
        best = self.nudges[q(now)[..., 0].argmin(1)]
        context = np.tile(self.context[self.starts], (MODELS, 1))
        states, loop = np.concatenate(states[:, self.starts]), self.policy.loop
        offset, gain = self.policy.schedule(context.T)
        present = offset + gain * (loop.proportional @ loop.state_scale.to_unit(states.T))
        wanted = np.asarray(loop.action_scale.from_unit(present)).T + TAKEN * best
        self.policy = imitating(self.policy, context, states, wanted)
        return self.policy

    def _explore(self, multipliers: np.ndarray) -> tuple[np.ndarray, ...]:
        """On one model, each row's features, states, nudge and Lagrangian cost."""
        problem, signals = self.problem, self.problem.log.signals
        chosen = self.rng.integers(len(self.nudges), size=len(problem.log))[self.turn]
        nudges = {f"@{i}": column for i, column in enumerate(self.nudges[chosen].T)}
        log = replace(problem.log, columns={**problem.log.columns, **nudges})
        policy = problem.guarded(_Nudged(self.policy, tuple(map(Read, nudges))))
        model = problem.dynamics.take(self.rng.integers(len(problem.dynamics), size=1))
        rows = np.arange(len(log))
        ((_, run),) = simulate(
            log,
            model,
            whole_log(log),
            {"": policy},
            problem.relevant,
            rows,
            signals=signals.simulated,
        )
        log = replace(log, columns={**log.columns, **{n: v[:, 0] for n, v in run.trace.items()}})
        states = log.matrix(signals.states)
        earlier = np.array([log.read(Read(n, -1)) for n in (*signals.states, *signals.actions)]).T
        recent = [lfilter([r], [1, r - 1], earlier, axis=0) for r in self.policy.loop.rates]
        points = np.column_stack([self.context, states, *recent])
        return points, states, chosen, self._lagrangian(log, multipliers)

    def _lagrangian(self, log: Log, multipliers: np.ndarray) -> np.ndarray:
        problem = self.problem
        total = problem.caution * step_costs(log, "penalty", penalty(problem.log, {}))
        prices = np.append(1.0, multipliers)
        for name, price, scale in zip(problem.names, prices, problem.scale, strict=True):
            values = step_costs(log, name, problem.costs[name]) / scale
            if problem.costs[name].within_day == "max":  # a sum can only price what nears the peak
                values = np.maximum(values - 0.8, 0) / self.hold
            total = total + price * values
        return total
