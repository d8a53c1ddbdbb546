"""Values that are linear in features: the linear regressor, and the last layer of a network."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from forerun.core.errors import InputError
from forerun.logs.transitions.steps import Batch
from forerun.policies.networks.dense import Dense, Scaler

MAX_ONE_HOT = 1000
MAX_WEIGHTS = 8000


@dataclass(frozen=True, eq=False)
class Inputs:
    """States, and continuous actions, on a common scale. Discrete states become indicators."""

    state: Scaler
    action: Scaler | None
    levels: list[np.ndarray] | None

    @classmethod
    def of(cls, batch: Batch, one_hot: bool = True) -> "Inputs":
        levels = None
        if batch.discrete and one_hot:
            levels = [np.unique(column) for column in batch.points.T]
            levels = levels if sum(map(len, levels)) <= MAX_ONE_HOT else None
        action = None if batch.actions else Scaler.of(batch.action)
        return cls(Scaler.of(batch.points), action, levels)

    def __call__(self, points: np.ndarray, action: np.ndarray | None) -> tuple[np.ndarray, ...]:
        if self.levels is None:
            state = self.state(points)
        else:
            pairs = zip(points.T, self.levels, strict=True)
            state = np.hstack([column[:, None] == each for column, each in pairs], dtype=np.float32)
        return (state,) if self.action is None or action is None else (state, self.action(action))


@dataclass(frozen=True, eq=False)
class Features:
    """A body's outputs and a constant. The last two answers are kept, as a round asks again."""

    inputs: Inputs
    body: Callable[..., np.ndarray]
    _kept: list[tuple[Any, Any, np.ndarray]] = field(default_factory=list)

    def __call__(self, points: np.ndarray, action: np.ndarray | None = None) -> np.ndarray:
        for old_points, old_action, features in self._kept:
            if old_points is points and old_action is action:
                return features
        outputs = self.body(*self.inputs(points, action))
        features = np.ones((len(points), outputs.shape[1] + 1), np.float32)
        features[:, :-1] = outputs
        self._kept[:] = [*self._kept[-1:], (points, action, features)]
        return features

    def forget(self) -> None:
        self._kept.clear()


@dataclass(frozen=True, eq=False)
class _Group:
    """The rows that share an action, ready for least squares."""

    rows: np.ndarray
    weighted: np.ndarray  # (features, rows)
    inverse: np.ndarray
    ridge: float


@dataclass(frozen=True, eq=False)
class LinearQ:
    features: Features
    weights: np.ndarray  # (actions, features, costs)
    unknown: np.ndarray
    groups: list[_Group]
    learned: Any = None  # a network's training state, where the features are not fixed

    @classmethod
    def fit(
        cls, batch: Batch, target: np.ndarray, features: Features, prior: np.ndarray, ridge: float
    ) -> "LinearQ":
        """Least squares for each action, pulled slightly towards the weights in `prior`."""
        if prior[..., 0].size > MAX_WEIGHTS:
            raise InputError(
                f"regressor: {len(prior)} actions times {prior.shape[1]} features is over the "
                f"limit of {MAX_WEIGHTS:,}. Use fewer of either, or another regressor."
            )
        groups, weights = [], []
        for action, guess in enumerate(prior):
            if batch.actions:
                rows = np.flatnonzero(batch.action == action)
                seen = features(batch.points)[batch.state[rows]]
            else:
                rows, seen = (
                    np.arange(len(batch)),
                    features(batch.points[batch.state], batch.action),
                )
            seen = seen.astype(float)
            weighted = (seen * batch.weight[rows, None]).T
            gram = weighted @ seen
            pull = ridge * (1 + np.trace(gram) / len(gram) / max(batch.weight[rows].sum(), 1))
            inverse = np.linalg.inv(gram + pull * np.eye(len(gram)))
            groups.append(_Group(rows, weighted, inverse, pull))
            weights.append(inverse @ (weighted @ target[rows] + pull * guess))
        return cls(features, np.array(weights), np.average(target, 0, batch.weight), groups)

    def __call__(self, points: np.ndarray, action: np.ndarray | None = None) -> np.ndarray:
        actions, size, costs = self.weights.shape
        weights = self.weights.transpose(1, 0, 2).reshape(size, -1)
        if self.learned is not None:  # as precise as the features, and twice as quick
            weights = weights.astype(np.float32)
        return (self.features(points, action) @ weights).reshape(-1, actions, costs)

    def sweep(self, batch: Batch, policy: np.ndarray, times: int) -> "LinearQ":
        """With the features held still, a round is an affine map of the weights."""
        if times < 1 or not self.groups:
            return self
        matrix, offset = self._round(batch, policy)
        best = weights = self.weights.reshape(len(matrix), -1)
        smallest = np.inf
        for _ in range(times):
            weights, before = offset + matrix @ weights, weights
            change = np.abs(weights - before).max()
            if change <= smallest or self.learned is None:
                best, smallest = weights, min(change, smallest)
            # Learned features that are unstable now may not be after their next fit.
            if not 1e-11 * np.abs(weights).max() < change < 1e3 * smallest:
                break
        return replace(self, weights=best.reshape(self.weights.shape))

    def _round(self, batch: Batch, policy: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        ahead = self.features(batch.points, None if batch.actions else policy)
        chance = policy if batch.actions else np.ones((len(policy), 1))
        blocks, offsets = [], []
        for group, weights in zip(self.groups, self.weights, strict=True):
            after, carry = batch.next_state[group.rows], batch.carry[group.rows, None]
            going = carry * chance[after]
            crossed = []
            for column in going.T:
                rows = np.flatnonzero(column)
                crossed.append(group.weighted[:, rows] @ (ahead[after[rows]] * column[rows, None]))
            cost = batch.cost[group.rows] + (carry - going.sum(1, keepdims=True)) * self.unknown
            blocks.append(group.inverse @ np.hstack(crossed))
            offsets.append(group.inverse @ (group.weighted @ cost + group.ridge * weights))
        return np.vstack(blocks), np.vstack(offsets)

    def light(self) -> "LinearQ":
        """Without what it holds of the batch, for keeping."""
        self.features.forget()
        return replace(self, groups=[])

    def dense(self) -> Dense | None:
        """Its outputs, by action and then cost, as a network that can be stored, if it is one."""
        body = self.features.body
        if not isinstance(body, Dense):
            return None
        head = self.weights.transpose(0, 2, 1).reshape(-1, self.weights.shape[1])
        return Dense([*body.layers, (head[:, :-1], head[:, -1])], self.features.inputs.state)


@dataclass(frozen=True)
class Linear:
    """Linear in the state and a continuous action, or in the state for each discrete action."""

    tolerance: float = 1e-8

    def rounds(self, horizon: float) -> int:
        return 60

    def fit(self, batch: Batch, target: np.ndarray, previous: LinearQ | None) -> LinearQ:
        if previous is not None:
            return LinearQ.fit(batch, target, previous.features, previous.weights, 1e-6)
        features = Features(Inputs.of(batch), Dense([]))
        size = features(batch.points[:1], None if batch.actions else batch.action[:1]).shape[1]
        prior = np.zeros((batch.actions or 1, size, target.shape[1]))
        return LinearQ.fit(batch, target, features, prior, 1e-6)
