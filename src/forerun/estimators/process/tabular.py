"""The tabular regressor, and the Markov chain that a discrete log describes."""

from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np
from scipy import sparse

from forerun.logs.transitions.steps import Batch, total

_DENSE_STATES = 400
_moves: WeakKeyDictionary[Batch, sparse.csr_array] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class TableQ:
    table: np.ndarray  # (points, actions, costs)
    unknown: np.ndarray

    def __call__(self, points: np.ndarray, action: np.ndarray | None = None) -> np.ndarray:
        return self.table

    def sweep(self, batch: Batch, policy: np.ndarray, times: int) -> "TableQ":
        """Endless rounds, which for a table are one linear system."""
        cost, known = _means(batch, batch.cost, np.zeros_like(self.unknown)), batch.counts > 0
        missing = 1 - (policy * known).sum(1, keepdims=True)
        step = np.einsum("pa,pak->pk", policy, cost) + missing * self.unknown
        table = cost + (moves(batch) @ solve(chain(batch, policy), step)).reshape(cost.shape)
        return TableQ(np.where(known[..., None], table, self.unknown), self.unknown)


@dataclass(frozen=True, eq=False)
class Tabular:
    """The mean for each state and action. One that is never logged is worth `unknown`, which by
    default is the worst possible value."""

    unknown: np.ndarray | None = None
    tolerance: float = 1e-8

    def rounds(self, horizon: float) -> int:
        return 1000

    def fit(self, batch: Batch, target: np.ndarray, previous: TableQ | None) -> TableQ:
        unknown = batch.value_range[1] if self.unknown is None else self.unknown
        return TableQ(_means(batch, target, unknown), unknown)


def _means(batch: Batch, values: np.ndarray, otherwise: np.ndarray) -> np.ndarray:
    counts = batch.counts.reshape(-1, 1)
    sums = total(batch.pair, values * batch.weight[:, None], len(counts))
    means = np.where(counts > 0, sums / np.maximum(counts, 1e-300), otherwise)
    return means.reshape(*batch.counts.shape, -1)


def moves(batch: Batch) -> sparse.csr_array:
    """The discounted chance of going on to each point, from each pair of point and action."""
    if batch not in _moves:
        chance = batch.carry * batch.weight / batch.counts.ravel()[batch.pair]
        shape = batch.counts.size, len(batch.points)
        _moves[batch] = sparse.csr_array((chance, (batch.pair, batch.next_state)), shape)
    return _moves[batch]


def chain(batch: Batch, policy: np.ndarray) -> sparse.csr_array:
    """The discounted chance of going from point to point under `policy`."""
    edges = np.arange(0, policy.size + 1, batch.actions)
    return sparse.csr_array((policy.ravel(), np.arange(policy.size), edges)) @ moves(batch)


def solve(matrix: sparse.sparray, step: np.ndarray) -> np.ndarray:
    """The x with x = step + matrix @ x, for each column of `step`."""
    if len(step) <= _DENSE_STATES:
        return np.linalg.solve(np.eye(len(step)) - matrix.toarray(), step)
    from scipy.sparse.linalg import gmres, splu

    system = sparse.eye_array(len(step), format="csr") - matrix
    columns = []
    for column in step.T:
        # Iteration is quick where the chain mixes well. Where it does not, the factors are sparse.
        answer, failed = gmres(system, column, rtol=1e-11, restart=40, maxiter=10)
        if failed:
            return splu(system.tocsc()).solve(step)
        columns.append(answer)
    return np.stack(columns, axis=1)
