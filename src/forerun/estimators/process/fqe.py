"""Fitted Q evaluation, and the loop that it shares with fitted Q iteration."""

from collections.abc import Callable
from typing import Any, Protocol

import numpy as np

from forerun.logs.transitions.steps import Batch


class Q(Protocol):
    """A fitted value for each state, action and cost."""

    @property
    def unknown(self) -> np.ndarray:
        """The value given to an action that the log never shows."""

    def __call__(self, points: np.ndarray, action: np.ndarray | None = None) -> np.ndarray:
        """Shape (points, actions, costs). A continuous `action` is the only one."""

    def sweep(self, batch: Batch, policy: np.ndarray, times: int) -> "Q":
        """A shortcut for up to `times` more rounds under `policy`, or itself if it has none."""


class Regressor(Protocol):
    @property
    def tolerance(self) -> float:
        """The relative change in value at which more rounds are pointless."""

    def rounds(self, horizon: float) -> int:
        """How many fits to allow."""

    def fit(self, batch: Batch, target: np.ndarray, previous: Any) -> Q:
        """Regress `target` on the rows' states and actions. `previous` is its last Q, or None."""


class DivergenceError(ArithmeticError):
    """The fitted values ran away, or never settled."""


def fqe(batch: Batch, policy: np.ndarray, regressor: Regressor, start: Q | None = None) -> Q:
    """Every cost's Q under `policy`, in one pass (Le, Voloshin and Yue 2019, Algorithm 3)."""
    return fitted_q(batch, lambda q: policy, regressor, start, improving=False)


def fitted_q(
    batch: Batch,
    choose: Callable[[Q], np.ndarray],
    regressor: Regressor,
    start: Q | None,
    improving: bool,
) -> Q:
    """Regress Q(s, a) on c + discount * Q(s', a') until it settles, with a' from `choose`."""
    sweeps = int(batch.horizon / 8 if improving else 20 * batch.horizon)
    value = np.zeros((len(batch.points), batch.cost.shape[1]))
    if start is not None:
        value = state_values(start, batch, choose(start))
    q, watch = start, _Watch(batch, regressor.rounds(batch.horizon))
    for _ in range(watch.rounds):
        q = regressor.fit(batch, targets(batch, value), q)
        policy = choose(q)
        q = q.sweep(batch, policy, sweeps)
        before, value = value, state_values(q, batch, policy)
        if watch.change(q, before, value) <= regressor.tolerance:
            return q
    return q if improving and q is not None else watch.steadiest()


def targets(batch: Batch, value: np.ndarray) -> np.ndarray:
    return batch.cost + batch.carry[:, None] * value.take(batch.next_state, axis=0)


def state_values(q: Q, batch: Batch, policy: np.ndarray) -> np.ndarray:
    """The value of each point under `policy`, with shape (points, costs)."""
    if not batch.actions:
        return q(batch.points, policy)[:, 0]
    missing = 1 - policy.sum(1, keepdims=True)
    return np.einsum("pa,pak->pk", policy, q(batch.points)) + missing * q.unknown


def row_values(q: Q, batch: Batch) -> np.ndarray:
    """The value of each row's own action, with shape (rows, costs)."""
    if not batch.actions:
        return q(batch.points[batch.state], batch.action)[:, 0]
    return q(batch.points).reshape(-1, batch.cost.shape[1]).take(batch.pair, axis=0)


class _Watch:
    """Follows the values from round to round, and raises where they diverge."""

    def __init__(self, batch: Batch, rounds: int) -> None:
        self.rounds, self.possible = rounds, np.abs(batch.value_range).max(0)
        self.share = np.bincount(batch.state, batch.weight, len(batch.points)) / batch.weight.sum()
        self.moves: list[np.ndarray] = []
        self.best: tuple[float, bool, Q] | None = None

    def change(self, q: Q, before: np.ndarray, after: np.ndarray) -> float:
        """The largest relative change in any cost's values."""
        size, move = self.share @ np.abs(after), self.share @ np.abs(after - before)
        if not np.all(size <= 3 * self.possible + 1e-9):
            raise DivergenceError("the values grew past anything the logged costs can add up to")
        self.moves.append(move)
        changes = move / (size + 1e-3 * self.possible + 1e-300)
        late = len(self.moves) > 0.7 * self.rounds
        if late and (self.best is None or changes.max() < self.best[0]):
            # A contraction's steps shrink, down to the regressor's own noise.
            stuck = np.any(move > np.maximum(0.5 * np.max(self.moves[:2], 0), 0.01 * self.possible))
            self.best = float(changes.max()), bool(stuck), q
        return float(changes.max())

    def steadiest(self) -> Q:
        """A noisy regressor never settles, so its quietest late round stands for it."""
        assert self.best is not None
        change, stuck, q = self.best
        if stuck:
            raise DivergenceError(f"the values still moved by {change:.0%} a round at the end")
        return q
