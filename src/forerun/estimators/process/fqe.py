"""Fitted Q evaluation, and the loop that it shares with fitted Q iteration."""

from collections.abc import Callable
from typing import Any, Protocol

import numpy as np

from forerun.logs.transitions import Batch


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
    tolerance: float  # the relative change in value at which more rounds are pointless

    def rounds(self, horizon: float, improving: bool) -> int:
        """How many fits to allow, for evaluation or for policy improvement."""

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
    q, changes = start, []
    for _ in range(regressor.rounds(batch.horizon, improving)):
        q = regressor.fit(batch, targets(batch, value), q)
        policy = choose(q)
        q = q.sweep(batch, policy, sweeps)
        before, value = value, state_values(q, batch, policy)
        changes.append(_change(batch, before, value))
        if changes[-1] <= regressor.tolerance:
            break
    else:
        if not improving and changes[-1] > max(0.03, min(0.3, 2 * min(changes))):
            raise DivergenceError(f"the values still moved by {changes[-1]:.0%} in the last round")
    assert q is not None
    return q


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


def _change(batch: Batch, before: np.ndarray, after: np.ndarray) -> float:
    """The relative change in value. Raises if values pass what the logged costs can add up to."""
    share = np.bincount(batch.state, batch.weight, len(after)) / batch.weight.sum()
    size, possible = share @ np.abs(after), np.abs(batch.value_range).max(0)
    if not np.all(size <= 3 * possible + 1e-9):
        raise DivergenceError("the values grew past anything that the logged costs can add up to")
    return float(np.max(share @ np.abs(after - before) / (size + 1e-3 * possible + 1e-300)))
