"""How much each logged step counts for a policy, and how much of the policy no step covers.

Discrete states give a Markov chain directly. Continuous ones give a chain by jumping from each
next state to the nearest logged steps that took the policy's action (Ormoneit and Sen 2002).
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from forerun.estimators.process.tabular import chain, solve
from forerun.logs.transitions.steps import Transitions
from forerun.policies.networks.dense import Scaler

MAX_ROWS = 20_000  # a longer log is sampled, which can only widen an interval
DIMENSIONS, WIDEST, _NEAREST = 8, 64, 4
_FOLLOWED = 200  # steps from the start


@dataclass(frozen=True)
class Visits:
    weight: np.ndarray  # the sum of weight * f over rows estimates the policy's discounted sum of f
    outside: float
    example: int  # the point that adds most to `outside`
    untried: float = 0.0  # the discounted chance of an action that the logger surely never tried


def table_visits(data: Transitions, policy: np.ndarray) -> Visits:
    """`outside` is the discounted chance of reaching a state and action that was never logged."""
    start = np.bincount(data.state[data.first], minlength=len(data.points)) / data.episodes
    visits = np.maximum(solve(chain(data.merged, policy).T, start[:, None]), 0)
    lost = visits[:, 0] * np.maximum(1 - (policy * (data.counts > 0)).sum(1) - 1e-12, 0)
    weight = visits * policy / np.maximum(data.counts, 1)
    outside = float(lost.sum())
    return Visits(weight.ravel()[data.pair], outside, int(lost.argmax()), outside)


class Neighbours:
    """The logged steps near each start and next state. One of these serves every policy."""

    def __init__(self, data: Transitions, seed: int) -> None:
        from scipy.spatial import KDTree

        self.data, self.seed, random = data, seed, np.random.default_rng(seed)
        self.rows = np.sort(random.permutation(len(data))[:MAX_ROWS])
        starts = random.permutation(data.first)[: MAX_ROWS // 4]
        self.asked = np.concatenate([data.next_state[self.rows], data.state[starts]])
        points = data.points[np.concatenate([data.state[self.rows], self.asked])]
        self.wide = _embed(points, WIDEST, random)
        logged, places = np.split(self._narrow(points, random), [len(self.rows)])
        count = min(int(np.clip(16 * data.actions, 64, 192)), max(len(self.rows) // 8, 1))
        ranks = np.arange(1, count + 1)
        self.distance, self.near = KDTree(logged).query(places, ranks, eps=0.5)
        radius = self.distance[:, min(count - 1, 15)]
        self.remote = radius > np.quantile(radius, 0.99)

    def _narrow(self, points: np.ndarray, random: np.random.Generator) -> np.ndarray:
        if points[0].size > WIDEST:  # already in the order of its main directions
            return self.wide[:, :DIMENSIONS]
        return _embed(points, DIMENSIONS, random)

    def visits(self, policy: np.ndarray) -> Visits:
        """`outside` is the share of the policy's discounted steps that are unlike any logged.

        A few such steps can hold most of the cost, as the first ones of a regulator do. So it is
        at least the discounted share at any one step, and the chance of an untried action.
        """
        data, size = self.data, len(self.rows)
        match = self._same_action if data.actions else self._close_action
        chance, missing = match(policy[self.asked])
        which = np.nonzero(chance)
        jumps = sparse.csr_array((chance[which], (which[0], self.near[which])), (len(chance), size))
        # Without a discount, a loop of neighbours must not hold an episode for ever.
        carry = np.minimum(data.carry[self.rows], 1 - 0.01 / data.horizon)
        start = np.full(len(chance) - size, 1 / (len(chance) - size))
        onward = (sparse.diags_array(carry) @ jumps[:size]).T
        first = start @ jumps[size:]
        counted = np.maximum(solve(onward, first[:, None])[:, 0], 0)
        reached = np.append(counted * carry, start)
        lost = reached * np.maximum(missing, self.remote)
        worst, now = start @ missing[size:], first
        for _ in range(_FOLLOWED):
            worst, now = max(worst, (now * carry) @ missing[:size]), onward @ now
        untried = 0.0
        if data.actions > 1 and size > 1:
            untried = min(float(reached @ (policy[self.asked] * self._untried).sum(1)), 1.0)
        weight = np.zeros(len(data))
        weight[self.rows] = counted
        outside = float(max(lost.sum() / reached.sum(), worst, untried))
        return Visits(weight, outside, int(self.asked[lost.argmax()]), untried)

    @cached_property
    def _untried(self) -> np.ndarray:
        from forerun.estimators.process.habits import Habits

        data, (logged, asked) = self.data, np.split(self.wide, [len(self.rows)])
        return Habits.of(logged, data.action[self.rows], data.actions, self.seed).untried(asked)

    @cached_property
    def _usual(self) -> list[np.ndarray]:
        """The logger's mean action at the logged states, and at those asked about."""
        from forerun.estimators.process.habits import usual_action

        size = len(self.rows)
        taken = Scaler.of(self.data.action)(self.data.action[self.rows])
        usual = usual_action(self.wide[:size], taken, self.wide, self.seed)
        return np.split(usual, [size])

    @cached_property
    def _shares(self) -> tuple[np.ndarray, np.ndarray]:
        """Each neighbour's action, and its share among the nearest few that took that action."""
        taken, shares = self.data.action[self.rows][self.near], np.zeros(self.near.shape)
        for action in range(self.data.actions):
            kept = (taken == action) & (np.cumsum(taken == action, axis=1) <= _NEAREST)
            shares += kept / np.maximum(kept.sum(1, keepdims=True), 1)
        return taken, shares

    def _same_action(self, policy: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        taken, shares = self._shares
        chance = np.take_along_axis(policy, taken, axis=1) * shares
        missing = np.maximum(1 - chance.sum(1), 0)
        chance[:, 0] += missing
        if self.data.propensity is not None:  # a sure logger tried nothing else, even nearby
            sure = self.data.propensity[self.rows][self.near[:, 0]] >= 1
            missing = np.maximum(missing, sure * (1 - policy[np.arange(len(taken)), taken[:, 0]]))
        return chance, missing

    def _close_action(self, policy: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        scale = Scaler.of(self.data.action)
        taken, wanted = scale(self.data.action[self.rows]), scale(policy)
        # What the state explains of the logged action is no evidence about other actions.
        own, other = taken - self._usual[0], wanted - self._usual[1]
        apart, missing = self.distance**2, np.zeros(len(wanted), bool)
        for k in range(taken.shape[1]):
            apart = apart + (taken[self.near, k] - wanted[:, k, None]) ** 2
            low, high = own[self.near, k].min(1), own[self.near, k].max(1)
            missing |= np.abs(other[:, k] - (low + high) / 2) > (high - low) / 2 + 1e-4
        count, chance = min(_NEAREST, apart.shape[1]), np.zeros(apart.shape)
        np.put_along_axis(chance, np.argpartition(apart, count - 1)[:, :count], 1 / count, axis=1)
        return chance, missing


def _embed(points: np.ndarray, dimensions: int, random: np.random.Generator) -> np.ndarray:
    """Standardised states along their few main directions."""
    scale, size = Scaler.of(points), points[0].size
    if size <= dimensions:
        return scale(points).reshape(len(points), -1).astype(float)
    sample = scale(points[random.integers(len(points), size=1000)]).reshape(-1, size)
    directions = np.linalg.svd(sample - sample.mean(0), full_matrices=False)[2][:dimensions].T
    chunks = np.array_split(points, 1 + len(points) // 1000)
    return np.vstack([scale(each).reshape(-1, size) @ directions for each in chunks]).astype(float)
