"""Gymnasium's CarRacing, seen through track-relative features instead of pixels."""

import math
from collections.abc import Callable, Iterable
from itertools import product
from typing import Any

import numpy as np

from forerun.core.errors import missing_extra

# Steer, gas and brake, each held for three frames, as in Le, Voloshin and Yue (2019).
ACTIONS = np.array(list(product((-1.0, 0.0, 1.0), (0.0, 1.0), (0.0, 0.2))))
_GAS = 2  # the bit of an action's index
FRAMES = 3
STEPS = 1000 // FRAMES  # Gymnasium's time limit
SECONDS_PER_STEP = FRAMES / 50
COSTS = ("cost", "braking", "lane")

_HALF_WIDTH = 40 / 6
_AHEAD = np.array([2, 4, 7, 11, 16, 22])  # tiles
_CENTRED, _LOST = 0.2, 2.5  # half-widths from the centre
_SHORTEST = 10  # steps in a logged episode
FEATURES = 8 + len(_AHEAD)


class Car:
    """The costs of a step are the negative reward, 1 if braking, and the distance from the
    lane's centre in half-widths of the road."""

    def __init__(self) -> None:
        try:
            from gymnasium.envs.box2d.car_racing import CarRacing
        except Exception as error:  # Gymnasium raises its own type where Box2D is missing
            raise missing_extra("The car", "rl") from error

        class Unrendered(CarRacing):
            def _render(self, mode: str) -> None:
                return None

        self.env: Any = Unrendered()

    def reset(self, track: int) -> np.ndarray:
        self.env.reset(seed=track)
        _, self.bearing, *centre = np.array(self.env.track).T
        self.centre = centre[0] + 1j * centre[1]
        self.tile, self.finished = 0, False
        # Gymnasium pays for the tiles under the start with the first step. Logged like that,
        # standing at the start would seem to pay at every step.
        self.head_start = self.env.prev_reward = self.env.reward
        return self._observe()

    @property
    def centred(self) -> bool:
        return abs(self.offset) < _CENTRED and abs(self.heading) < _CENTRED

    @property
    def lost(self) -> bool:
        return abs(self.offset) > _LOST

    def step(self, action: int) -> tuple[np.ndarray, np.ndarray, bool]:
        """The next features, the costs, and whether Gymnasium ended the episode."""
        reward = 0.0
        for _ in range(FRAMES):
            _, gained, over, _, info = self.env.step(ACTIONS[action])
            reward += gained
            if over:
                self.finished = info["lap_finished"]
                break
        state = self._observe()
        return state, np.array([-reward, ACTIONS[action, 2] > 0, abs(self.offset)]), over

    def _observe(self) -> np.ndarray:
        hull, wheels = self.env.car.hull, self.env.car.wheels
        position, tiles = complex(*hull.position), len(self.centre)
        near = (self.tile + np.arange(-4, 8)) % tiles
        self.tile = near[np.argmin(abs(self.centre[near] - position))]
        # In both frames the real axis points right and the imaginary axis ahead.
        on_road = (position - self.centre[self.tile]) * np.exp(-1j * self.bearing[self.tile])
        to_car = np.exp(-1j * hull.angle)
        velocity = complex(*hull.linearVelocity) * to_car
        ahead = (self.centre[(self.tile + _AHEAD) % tiles] - position) * to_car
        self.offset = on_road.real / _HALF_WIDTH
        self.heading = math.remainder(hull.angle - self.bearing[self.tile], math.tau)
        spin = (wheels[2].omega + wheels[3].omega) / 2 * wheels[2].wheel_rad - velocity.imag
        own = [
            velocity.imag / 40,
            velocity.real / 10,
            hull.angularVelocity / 2,
            self.offset,
            2 * self.heading,
            wheels[0].joint.angle * 3,
            math.asinh(spin / 10),
            wheels[2].gas,
        ]
        return np.append(own, 2 * np.angle(ahead * -1j)).astype(np.float32)


def drive(car: Car, act: Callable[[np.ndarray], int], tracks: Iterable[int]) -> np.ndarray:
    """For each track: the three costs summed over one episode, its seconds, and 1 if it lapped."""
    rows = []
    for track in tracks:
        state, total, steps, over = car.reset(track), np.zeros(len(COSTS)), 0, False
        total[0] = -car.head_start
        while steps < STEPS and not over:
            state, costs, over = car.step(act(state))
            total, steps = total + costs, steps + 1
        rows.append([*total, steps * SECONDS_PER_STEP, car.finished])
    return np.array(rows)


def noisy(act: Callable[[np.ndarray], int], share: float, seed: int) -> Callable[[np.ndarray], int]:
    """`act` with a `share` of random actions, and off the gas above a speed that keeps changing."""
    random, cap = np.random.default_rng(seed), np.inf

    def noisy_act(state: np.ndarray) -> int:
        nonlocal cap
        if random.random() < 0.02:
            cap = random.uniform(1.2, 2.6)
        if random.random() < share:
            return int(random.integers(len(ACTIONS)))
        return act(state) & ~_GAS if state[0] > cap else act(state)

    return noisy_act


def log_driver(
    car: Car, act: Callable[[np.ndarray], int], steps: int, seed: int
) -> dict[str, np.ndarray]:
    """Columns for a study, from driving on random tracks.

    A new episode starts whenever the car is back in the middle of the lane. Discounted costs then
    speak for the whole lap, and not for its start or for recovery from the noise.
    """
    random, episode = np.random.default_rng(seed), -1
    rows: list[tuple] = []
    while len(rows) < steps:
        state, age = car.reset(int(random.integers(1000, 2**31))), _SHORTEST
        for _ in range(STEPS):
            if age >= _SHORTEST and car.centred:
                episode, age = episode + 1, 0
            action = act(state)
            after, costs, over = car.step(action)
            rows.append((episode, state, action, after, car.lost, *costs))
            state, age = after, age + 1
            if over or car.lost:
                break
    names = ("episode", "state", "action", "next_state", "terminal", *COSTS)
    return dict(zip(names, map(np.array, zip(*rows, strict=True)), strict=True))
