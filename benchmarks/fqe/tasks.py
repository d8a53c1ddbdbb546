"""Tasks on which no estimator was tuned. Each gives a study, a log, a policy and its true cost."""

import sys
from functools import cache, partial
from pathlib import Path

import gymnasium
import numpy as np
from scipy.special import softmax

from forerun.testbeds.process.tabular import Process

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))
from processes import Chances, random_process


@cache
def toy_text(name, discount, **options):
    """One of Gymnasium's tables of moves, with one more state in which every episode ends."""
    env = gymnasium.make(name, **options).unwrapped
    states = len(env.P) + 1
    chance, paid = np.zeros((2, states, env.action_space.n, states))
    chance[-1, :, -1] = 1
    for state, actions in env.P.items():
        for action, outcomes in actions.items():
            for probability, after, reward, done in outcomes:
                place = state, action, -1 if done else after
                chance[place] += probability
                paid[place] -= probability * reward
    start, ends = np.append(env.initial_state_distrib, 0), np.arange(states) == states - 1
    return Process(chance, {"cost": paid / np.maximum(chance, 1e-12)}, ends, start, discount)


@cache
def noisy_best(process, noise):
    best = process.best_policy([1.0])
    policy = (1 - noise) * best + noise / best.shape[1]
    return policy, process.value(policy)[0]


def discrete(make, logger_noise, noise, episodes, seed):
    process = make()
    log = process.log(noisy_best(process, logger_noise)[0], episodes, 200, seed)
    policy, truth = noisy_best(process, noise)
    return process.study(), log, Chances(policy), truth


class Drift:
    """A stable system that three actions push about. Policies are softmaxes of the state."""

    def __init__(self, size, steps, discount):
        random = np.random.default_rng(size)
        self.size, self.steps, self.discount = size, steps, discount
        self.turn = 0.7 * np.linalg.qr(random.normal(size=(size, size)))[0]
        self.pushes = random.normal(size=(3, size)) / np.sqrt(size)
        self.aim, self.gain = self.pushes[0] - self.pushes[1], 2 * self.pushes.T

    def probabilities(self, states, sharpness=1.0):
        return softmax(-sharpness * states @ self.turn @ self.gain, axis=1)

    def run(self, episodes, sharpness, seed):
        random, steps = np.random.default_rng(seed), []
        state = random.normal(size=(episodes, self.size))
        for _ in range(self.steps):
            chances = self.probabilities(state, sharpness)
            action = (chances.cumsum(1)[:, :-1] < random.random((episodes, 1))).sum(1)
            after = state @ self.turn + self.pushes[action] + 0.4 * random.normal(size=state.shape)
            done = random.random(episodes) < 0.15
            cost = np.abs(after @ self.aim) + 0.2 * (action == 2)
            steps.append((state, action, after, done, cost, chances[np.arange(episodes), action]))
            state = after
        columns = [np.stack(each, axis=1) for each in zip(*steps, strict=True)]
        alive = np.cumsum(columns[3], axis=1) - columns[3] == 0
        names = ("state", "action", "next_state", "terminal", "cost", "propensity")
        log = {name: each[alive] for name, each in zip(names, columns, strict=True)}
        value = (columns[4] * alive) @ self.discount ** np.arange(self.steps)
        return {"episode": np.nonzero(alive)[0], **log}, value.mean()

    @cache  # noqa: B019
    def truth(self):
        return np.mean([self.run(5000, 1.0, 10_000 + part)[1] for part in range(8)])

    def __call__(self, seed):
        settings = {"discount": self.discount, "propensity": "propensity"}
        study = {"transitions": settings, "costs": {"cost": "cost"}}
        return study, self.run(600, 0.3, seed)[0], self, self.truth()


@cache
def scattered(states, actions):
    return random_process(77, states, actions, costs=1, discount=0.95, stop=0.08)


TAXI = partial(toy_text, "Taxi-v4", 0.97)
CLIFF = partial(toy_text, "CliffWalking-v1", 0.97)
LAKE = partial(toy_text, "FrozenLake-v1", 0.97)
TASKS = {
    "Taxi, a policy near the logger": partial(discrete, TAXI, 0.3, 0.2, 500),
    "Taxi, a policy far from it": partial(discrete, TAXI, 0.3, 0.55, 500),
    "CliffWalking": partial(discrete, CLIFF, 0.3, 0.15, 300),
    "FrozenLake 4x4": partial(discrete, LAKE, 0.5, 0.25, 500),
    "random, 30 states": partial(discrete, partial(scattered, 30, 3), 0.8, 0.5, 300),
    "random, 200 states": partial(discrete, partial(scattered, 200, 4), 0.8, 0.6, 500),
    **{f"drift, {size} dimensions": Drift(size, 50, 0.9) for size in (2, 5, 10, 20)},
}
