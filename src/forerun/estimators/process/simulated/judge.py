"""A policy's costs in the learned simulator, corrected by episodes that it never saw.

For any V, the true value is the simulated one plus the policy's discounted sum of the simulator's
one-step errors in cost + discount * V(next state). Each simulated visit is matched with the nearest
held-out steps, whose errors give that sum and its sampling error.
"""

from dataclasses import replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Float
from scipy.spatial import KDTree
from scipy.special import stdtrit

from forerun.core.arrays import Array
from forerun.estimators.process.figures import Figure, jumps, towards
from forerun.estimators.process.simulated.world import SAMPLE, Critic, Units, World
from forerun.estimators.process.supervised import forward
from forerun.logs.transitions.steps import Transitions, total

_TAIL, _LONGEST = 0.01, 5000  # the discount that a rollout leaves to the critic, and its most steps
_WORK, _LANES = 120_000, (256, 4096)  # steps simulated by each member, and its lanes
_MATCHES, _FEWEST, _MOST_ALIKE = 2, 8, 256
_ALIKE = 0.3  # a distance between steps, in standard deviations
_DRAWS, _ENOUGH_EPISODES = 4, 20
_USUAL = 0.999  # the share of logged steps that count as having a match
_APART = 100.0  # the distance between two discrete actions


class Rollout(NamedTuple):
    returns: Float[Array, "members lanes costs"]
    left: Float[Array, "members lanes"]  # the discount on what would follow
    last: Float[Array, "members lanes columns"]
    weight: Float[Array, "steps members lanes"]  # the discount, while the episode lasts
    state: Float[Array, "steps members lanes columns"]
    action: Float[Array, "steps members lanes actions"]


@partial(jax.jit, static_argnames="steps")
def rollout(world: World, policy: Any, starts: Array, key: Array, draws: Array, steps: int) -> Any:
    """Every member runs from the same starts with the same luck. The policy takes its likeliest
    actions, unless it `draws` them."""

    def step(carried: Any, key: Array) -> tuple[Any, Any]:
        (state, weight), (acting, moving, ending) = carried, jax.random.split(key, 3)
        outputs, actions = forward(policy, state), world.actions
        drawn = jax.vmap(actions.draw, (None, 0))(acting, outputs)
        action = actions.possible(jnp.where(draws, drawn, actions.likeliest(outputs)))
        after = world.dynamics.step(moving, state, action)
        goes_on = jax.random.uniform(ending, weight.shape[1:]) >= after.ending
        carried = after.state, weight * world.discount * goes_on
        return carried, (weight[..., None] * after.cost, weight, state, action)

    first = world.for_each_member(starts), world.for_each_member(jnp.ones_like(starts[:, 0]))
    (last, left), (paid, *visits) = jax.lax.scan(step, first, jax.random.split(key, steps))
    return Rollout(paid.sum(0), left, last, *visits)


@jax.jit
def _one_step_errors(world: World, critic: Critic, rows: Any, key: Array) -> Any:
    """What each logged step led to, less what the simulator expects, and the former."""
    state, action, cost, after, carry = rows

    def expected(key: Array) -> Array:
        step = world.dynamics.step(key, *map(world.for_each_member, (state, action)))
        onward = world.discount * (1 - step.ending[..., None]) * critic(step.state)
        return (step.cost + onward).mean(0)

    target = cost + carry[:, None] * critic(after)
    return target - jax.lax.map(expected, jax.random.split(key, _DRAWS)).mean(0), target


@jax.jit
def _support(world: World, state: Array, action: Array) -> tuple[Array, Array]:
    return world.strange(state, action), world.actions.untried(state, action)


_values = jax.jit(Critic.__call__)


class Judge:
    """`logged` is the logger's own figure, which the simulator must reproduce."""

    def __init__(
        self,
        data: Transitions,
        held: np.ndarray,
        units: Units,
        world: World,
        logged: Figure,
        seed: int,
    ) -> None:
        self.data, self.units, self.world, self.logged, self.seed = data, units, world, logged, seed
        steps = 2 * data.longest
        if data.discount < 1:
            steps = np.ceil(np.log(_TAIL) / np.log(max(data.discount, _TAIL)))
        self.steps = 1 if data.terminal.all() else int(min(steps, _LONGEST))
        random = np.random.default_rng(seed)
        lanes = int(np.clip(_WORK // self.steps, *_LANES))
        if lanes > data.episodes:  # so that each start counts the same
            lanes = data.episodes * -(-lanes // data.episodes)
        self.origin = np.resize(random.permutation(data.episodes), lanes)
        self.starts, self.actions = units.states(data, data.first[self.origin]), units.actions(data)
        self.rows, self.held = np.flatnonzero(held[data.episode]), int(held.sum())
        self.tree = KDTree(self._place(units.states(data, self.rows), self.actions[self.rows]))
        others = random.choice(np.flatnonzero(~held[data.episode]), SAMPLE)
        apart = self._apart(units.states(data, others), self.actions[others])
        self.reach = max(np.quantile(apart, _USUAL), _ALIKE)

    def figure(self, policy: Any, critic: Critic) -> Figure:
        """`critic` values states under this policy, or one like it."""
        data, run = self.data, self._run(policy, draws=False)
        onward = np.asarray(_values(critic, run.last))
        returns = np.asarray(run.returns + run.left[..., None] * onward)
        simulated, spread = returns.mean((0, 1)), returns.mean(1).std(0, ddof=1)
        state, action, time = self._visits(run)
        rows, counts = np.unique(self._matches(state, action), return_counts=True)
        length = float(run.weight.sum(0).mean())
        weight, (errors, targets) = length * counts / counts.sum(), self._errors(rows, critic)
        value = simulated + weight @ errors
        value = np.where(data.cost.min(0) >= 0, np.maximum(value, 0), value)
        outside = self._outside(state, action, time, length)
        low, high = np.quantile(targets, [0.01, 0.99], axis=0)
        terms = self._by_unit(rows, weight[:, None] * (errors - weight @ errors / length))
        # The matches are only near the visits, so part of a member's own error stays.
        luck = 2 * np.sqrt((terms**2).sum(0))
        own = stdtrit(len(returns) - 1, 0.975) * spread
        slack = (
            np.hypot(luck, own + towards(value, simulated, simulated))
            - luck
            + outside * towards(value, low, high)
            + max(run.left.mean() - _TAIL, 0) * towards(value, *data.value_range)
            + self.misfit
        )
        # An outcome that the simulator lacks was in neither its own episodes nor the held-out ones.
        typical = length * (counts @ (counts - 1)) / counts.sum() ** 2 * len(self.rows) / len(data)
        jump = np.maximum(
            jumps(typical, 0 * errors[:1], errors),
            jumps(np.array(1 / data.episodes), data.returns.mean(0, keepdims=True), data.returns),
        )
        by_lane = (returns.mean(0) - simulated) / len(self.origin)
        terms[: data.episodes] += total(self.origin, by_lane, data.episodes)
        return Figure(value, terms, jump, slack, outside)

    @cached_property
    def simulated_logger(self) -> Figure:
        run = self._run(self.world.actions.logger, draws=True)
        # What a discount leaves is taken to go on as the rest did.
        whole = 1 / (1 - run.left.mean()) if run.left.mean() <= _TAIL else 1.0
        returns, none = whole * np.asarray(run.returns).mean(0), 0 * self.logged.slack
        figure = Figure(returns.mean(0), returns / len(returns), none, none)
        return replace(figure, slack=run.left.mean() * np.abs(self.data.value_range) * (whole == 1))

    @cached_property
    def misfit(self) -> np.ndarray:
        """How far the simulator is from the logger's own costs, past what luck explains."""
        ours, logged = self.simulated_logger, self.logged
        sides = [np.abs(each.interval() - each.value) for each in (ours, logged)]
        luck = np.hypot(sides[0], sides[1][::-1])
        return np.maximum(towards(ours.value, logged.value, logged.value) - luck, 0).max(0)

    def _run(self, policy: Any, draws: bool) -> Rollout:
        key = np.array([self.seed, 1], np.uint32)
        return jax.device_get(rollout(self.world, policy, self.starts, key, draws, self.steps))

    def _visits(self, run: Rollout) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """States, actions and their times, as often as the policy comes to them, discounted."""
        shares = np.cumsum(run.weight, dtype=float)
        marks = np.arange(SAMPLE) + np.random.default_rng(self.seed).random(SAMPLE)
        at = np.unravel_index(
            np.searchsorted(shares, marks / SAMPLE * shares[-1]), run.weight.shape
        )
        return np.asarray(run.state[at]), np.asarray(run.action[at]), at[0]

    def _matches(self, state: np.ndarray, action: np.ndarray) -> np.ndarray:
        """For each visit, rows drawn from the nearest few, or from all that are alike."""
        places, count = self._place(state, action), min(_MOST_ALIKE, len(self.rows))
        nearest = self.tree.query(places, np.arange(1, min(_FEWEST, count) + 1), eps=1)[1]
        distance, alike = self.tree.query(places, np.arange(1, count + 1), 1, 2, _ALIKE)
        sizes = np.isfinite(distance).sum(1)
        alike[:, : nearest.shape[1]], sizes = nearest, np.maximum(sizes, nearest.shape[1])
        drawn = np.random.default_rng(self.seed).integers(sizes[:, None], size=(SAMPLE, _MATCHES))
        return self.rows[np.take_along_axis(alike, drawn, axis=1)]

    def _apart(self, state: np.ndarray, action: np.ndarray) -> np.ndarray:
        return self.tree.query(self._place(state, action), eps=1)[0]

    def _place(self, state: np.ndarray, action: np.ndarray) -> np.ndarray:
        return np.hstack(
            [state, _APART * action.argmax(1)[:, None] if self.data.actions else action]
        )

    def _errors(self, rows: np.ndarray, critic: Critic) -> tuple[np.ndarray, np.ndarray]:
        data, units, padded = self.data, self.units, np.resize(rows, SAMPLE * _MATCHES)
        after = units.state(data.points[data.next_state[padded]])
        cost, carry = data.cost[padded].astype("f"), data.carry[padded].astype("f")
        given = units.states(data, padded), self.actions[padded], cost, after, carry
        found = _one_step_errors(self.world, critic, given, np.array([self.seed, 2], np.uint32))
        errors, targets = (np.asarray(each, float)[: len(rows)] for each in found)
        return errors, targets

    def _outside(
        self, state: np.ndarray, action: np.ndarray, time: np.ndarray, length: float
    ) -> float:
        """The share of steps that the log cannot vouch for. As in `Neighbours.visits`, it is at
        least the share at any one time, and the chance of a discrete action that is untried."""
        strange, untried = jax.device_get(_support(self.world, state, action))
        # Members may agree on a smooth guess across a gap in the log.
        lost = strange | untried | (self._apart(state, action) > self.reach)
        # A time has too few of the visits to count alone unless episodes are short.
        worst = np.bincount(time, lost).max() * min(length / SAMPLE, 1 / 200)
        chance = length * untried.mean() if self.data.actions else 0.0
        return float(min(max(lost.mean(), worst, chance), 1.0))

    def _by_unit(self, rows: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Summed by episode, or after them by row where too few are held out to show a spread."""
        data = self.data
        if self.held >= _ENOUGH_EPISODES:
            return total(data.episode[rows], values, data.episodes)
        units = data.episodes + np.searchsorted(self.rows, rows)
        return total(units, values, data.episodes + len(self.rows))
