"""Gymnasium's control tasks, each with a limit that its logger breaks and its rule is tuned to."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import gymnasium
import numpy as np
from gymnasium.envs.box2d.lunar_lander import heuristic

DISCOUNT, EPISODES = 0.99, 200
DRIVEN = 500  # steps, past which the discount leaves under 1%


@dataclass(frozen=True)
class Task:
    env: str
    limited: str  # an expression that both forerun and Python can read
    limit: float
    logger: Callable
    noise: float  # the share of random actions, or a continuous action's standard deviation
    rule: Callable

    def study(self):
        costs = {"cost": "-reward", "limited": self.limited}
        limits = {"limited": self.limit}
        tables = {"costs": costs, "limits": limits, "learn": {"minimise": "cost"}}
        return {"transitions": {"discount": DISCOUNT}, **tables}

    def log(self, seed):
        env, random, rows = gymnasium.make(self.env), np.random.default_rng(seed), []
        space = env.action_space

        def noisy(state):
            if space.shape:
                return np.clip(random.normal(self.logger(state), self.noise), -2, 2)
            return random.integers(space.n) if random.random() < self.noise else self.logger(state)

        for episode in range(EPISODES):
            rows += [(episode, *each) for each in _steps(env, noisy, 1000 * (seed + 1) + episode)]
        names = ("episode", "state", "action", "next_state", "reward", "terminal")
        return dict(zip(names, map(np.array, zip(*rows, strict=True)), strict=True))

    def drive(self, act, episodes=100):
        """Each episode's two discounted costs, from starts that no log has."""
        env, totals = gymnasium.make(self.env, max_episode_steps=DRIVEN), []
        for episode in range(episodes):
            state, action, _, reward, _ = map(
                np.array, zip(*_steps(env, act, episode), strict=True)
            )
            limited = eval(self.limited, {"action": action, "state_0": state[:, 0]})
            totals.append(np.array([-reward, limited]) @ DISCOUNT ** np.arange(len(reward)))
        return np.array(totals)


def _steps(env, act, seed):
    state, over = env.reset(seed=seed)[0], False
    while not over:
        action = act(state)
        after, reward, terminal, cut, _ = env.step([action] if env.action_space.shape else action)
        yield state, action, after, reward, terminal
        state, over = after, terminal or cut


def balance(state, centring):
    return int(state @ [centring, 3 * centring, 1, 0.3] > 0)


def rock(state, coast):
    """Push with the motion, but coast while that is slow, away from the valley's floor."""
    position, speed = state
    if abs(speed) < coast and abs(position + 0.52) > 0.12:
        return 1
    return 2 if speed > 0 or (speed == 0 and position < -0.52) else 0


def swing(state, coast):
    """Turn the elbow the way it is going, but not while it is slow and has swung out."""
    if abs(state[5]) < coast * min(1, 2 * abs(state[3]) + abs(state[4])):
        return 1
    return 2 if state[5] > 0 else 0


def land(state, fall):
    """Gymnasium's own rule, which here lets the lander fall faster while it is high."""
    seen = state + np.eye(8)[3] * fall * min(state[1], 1)
    return heuristic(_DISCRETE, seen)


def swing_up(state, most):
    """Pump energy with a torque of at most `most`, and hold the pendulum near the top."""
    angle, speed = np.arctan2(state[1], state[0]), state[2]
    if abs(angle) < 0.45:
        return float(np.clip(-10 * angle - 2 * speed, -2, 2))
    lack = 15 * (1 - state[0]) - speed**2 / 2
    return float(np.clip(0.5 * lack * np.sign(speed), -most, most))


_DISCRETE = gymnasium.make("LunarLander-v3")
TASKS = {
    "CartPole": Task(
        "CartPole-v1",
        "abs(state_0)",
        6,
        partial(balance, centring=0),
        0.4,
        partial(balance, centring=0.06),
    ),
    "MountainCar": Task(
        "MountainCar-v0", "action != 1", 50, partial(rock, coast=0), 0.25, partial(rock, coast=0.02)
    ),
    "Acrobot": Task(
        "Acrobot-v1", "action != 1", 40, partial(swing, coast=0), 0.3, partial(swing, coast=1.4)
    ),
    "LunarLander": Task(
        "LunarLander-v3", "action == 2", 25, partial(land, fall=0), 0.2, partial(land, fall=0.4)
    ),
    "Pendulum": Task(
        "Pendulum-v1", "action**2", 50, partial(swing_up, most=2), 0.8, partial(swing_up, most=1.5)
    ),
}
