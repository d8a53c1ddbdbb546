"""Decision processes with exact values, for tests and benchmarks."""

from dataclasses import dataclass

import numpy as np

from forerun.study.load import load_study
from forerun.study.process.evaluate import evaluate_process
from forerun.testbeds.process.tabular import Process


def random_process(seed, states=6, actions=2, costs=2, discount=0.9, stop=0.2):
    """The last state ends an episode, and each step goes there with a chance of about `stop`."""
    random = np.random.default_rng(seed)
    ending = random.uniform(0.5, 1.5, (states, actions, 1)) * stop
    going = random.dirichlet(np.full(states - 1, 0.5), (states, actions)) * (1 - ending)
    chance = np.concatenate([going, ending], axis=2)
    paid = {
        f"c{k}": random.random((states, actions, 1)) + 0.5 * random.random(states)
        for k in range(costs)
    }
    return Process(chance, paid, np.arange(states) == states - 1, np.eye(states)[0], discount)


class Chances:
    """A stochastic policy over numbered states."""

    def __init__(self, table):
        self.table = np.asarray(table, float)

    def probabilities(self, states):
        return self.table[states[:, 0].astype(int)]


def judge(study, log, policy, method=None, **options):
    """One policy's result, and the codes of the findings."""
    result = evaluate_process(load_study(study, log, {"it": policy}), method, **options)
    return result.policies["it"], {each.code for each in result.findings}


@dataclass(frozen=True)
class Regulator:
    """x' = A x + B u + noise at a cost of |x|^2 + u^2 / 2, logged in awkward units."""

    discount: float = 0.9
    noise: float = 0.2
    A = np.array([[0.8, 0.2], [0.0, 0.7]])
    B = np.array([0.0, 0.5])
    UNITS, ZERO = np.array([1000.0, 0.01]), np.array([5e4, 0.0])

    def study(self, **tables):
        settings = {"state": ["x", "v"], "action": "u", "discount": self.discount}
        return {"transitions": settings, "costs": {"cost": "cost"}, **tables}

    def rule(self, gain):
        return {"u": f"-{gain[0]} * (x - 5e4) / 1000 - {gain[1]} * v / 0.01"}

    def value(self, gain):
        """From the Lyapunov equation, for u = -gain @ x and standard normal starts."""
        gain = np.array(gain)
        closed, cost = self.A - np.outer(self.B, gain), np.eye(2) + np.outer(gain, gain) / 2
        system = np.eye(4) - self.discount * np.kron(closed.T, closed.T)
        trace = np.trace(np.linalg.solve(system, cost.ravel()).reshape(2, 2))
        return trace * (1 + self.noise**2 * self.discount / (1 - self.discount))

    def log(self, episodes, steps, seed, gain=(0.0, 0.0), dither=0.7, levels=None):
        random = np.random.default_rng(seed)
        states, actions = [random.normal(size=(episodes, 2))], []
        for _ in range(steps):
            action = dither * random.normal(size=episodes) - states[-1] @ gain
            if levels is not None:
                action = levels[np.abs(action[:, None] - levels).argmin(1)]
            moved = states[-1] @ self.A.T + np.outer(action, self.B)
            states.append(moved + self.noise * random.normal(size=moved.shape))
            actions.append(action)
        path, action = np.stack(states, axis=1), np.stack(actions, axis=1).ravel()
        now, after = path[:, :-1].reshape(-1, 2), path[:, 1:].reshape(-1, 2)
        shown = np.hstack([now * self.UNITS + self.ZERO, after * self.UNITS + self.ZERO])
        return {
            "episode": np.repeat(np.arange(episodes), steps),
            **dict(zip(["x", "v", "next_x", "next_v"], shown.T, strict=True)),
            "u": action,
            "terminal": np.zeros(len(now), int),
            "cost": (now**2).sum(1) + action**2 / 2,
        }
