"""A discrete process whose chances are known: it writes logs, and is solved exactly."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.optimize import linprog

from forerun.policies.process.mixture import Mixture
from forerun.policies.process.table import Table


@dataclass(frozen=True, eq=False)
class Process:
    chance: np.ndarray  # (states, actions, next states)
    costs: dict[str, np.ndarray]  # each broadcasts to the shape of `chance`
    ends: np.ndarray  # the states that finish an episode
    start: np.ndarray  # the chance of starting in each state
    discount: float

    @cached_property
    def mean_cost(self) -> np.ndarray:
        """With shape (states, actions, costs)."""
        return np.stack([(self.chance * each).sum(2) for each in self.costs.values()], axis=2)

    @cached_property
    def onward(self) -> np.ndarray:
        return self.discount * self.chance * ~self.ends

    def state_values(self, policy: np.ndarray) -> np.ndarray:
        system = np.eye(len(policy)) - np.einsum("sa,sat->st", policy, self.onward)
        return np.linalg.solve(system, np.einsum("sa,sak->sk", policy, self.mean_cost))

    def value(self, policy: np.ndarray) -> np.ndarray:
        return self.start @ self.state_values(policy)

    def mixture_value(self, mixture: Mixture) -> np.ndarray:
        states, actions = ([(float(i),) for i in range(size)] for size in self.chance.shape[:2])
        value = np.zeros(len(self.costs))
        for weight, member in mixture.members:
            assert isinstance(member, Table)
            policy = member.chances(states, actions)
            value += weight * self.value(policy)
        return value

    def best_policy(self, prices: Sequence[float] | np.ndarray) -> np.ndarray:
        """The optimum for the sum of the costs at `prices`, by policy iteration."""
        one_hot, choice = np.eye(self.chance.shape[1]), np.zeros(len(self.start), int)
        while True:
            q = self.mean_cost @ prices + self.onward @ (
                self.state_values(one_hot[choice]) @ prices
            )
            better = q.min(1) < q[np.arange(len(q)), choice] - 1e-12
            if not better.any():
                return one_hot[choice]
            choice = np.where(better, q.argmin(1), choice)

    def optimum(self, limits: Sequence[float] | np.ndarray) -> np.ndarray:
        """The costs of the best policy for the first cost within limits on the others.

        This is the linear program over discounted visits to each state and action.
        """
        states, actions, _ = self.chance.shape
        flow = np.repeat(np.eye(states), actions, axis=1) - self.onward.reshape(-1, states).T
        cost = self.mean_cost.reshape(states * actions, -1).T
        return cost @ linprog(cost[0], cost[1:], limits, flow, self.start).x

    def log(
        self, policy: np.ndarray, episodes: int, steps: int, seed: int
    ) -> dict[str, np.ndarray]:
        """Columns for a `[transitions]` study. An episode is cut off after `steps`."""
        random, rows = np.random.default_rng(seed), []
        acting, moving = policy.cumsum(1), self.chance.cumsum(2)

        def draw(cumulative: np.ndarray) -> np.ndarray:
            return (cumulative[:, :-1] <= random.random((len(cumulative), 1))).sum(1)

        episode, state = np.arange(episodes), random.choice(len(self.start), episodes, p=self.start)
        for _ in range(steps):
            action = draw(acting[state])
            after = draw(moving[state, action])
            rows.append(np.stack([episode, state, action, after]))
            episode, state = episode[~self.ends[after]], after[~self.ends[after]]
        table = np.hstack(rows)
        episode, state, action, after = table[:, np.argsort(table[0], kind="stable")]
        costs = {
            name: np.broadcast_to(each, self.chance.shape)[state, action, after]
            for name, each in self.costs.items()
        }
        steps_taken = {"episode": episode, "state": state, "action": action, "next_state": after}
        terminal = self.ends[after].astype(int)
        return {**steps_taken, "terminal": terminal, "propensity": policy[state, action], **costs}

    def study(self, **tables: object) -> dict[str, object]:
        """The study of one of its logs."""
        settings = {"propensity": "propensity", "discrete": True, "discount": self.discount}
        return {"transitions": settings, "costs": {name: name for name in self.costs}, **tables}
