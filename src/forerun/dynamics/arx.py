"""The ARX model of Chen et al. (2020), equation 4, and its bootstrap refits."""

from dataclasses import replace

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Float

from forerun.core.arrays import Array
from forerun.core.errors import InputError
from forerun.core.signals import Read
from forerun.logs.log import Log

MAX_ORDER = 96
UNROLLED = 100  # up to so many products, one fused loop beats a matrix product


class Arx(eqx.Module):
    """x(t+1) = Σ aᵢ x(t-i) + b u(t) + c·d(t), with a constant among the disturbances.

    Each meter, which the paper does not have, is regressed on the same terms.
    """

    weights: Float[Array, "regressors outputs models"]
    regressors: Float[Array, "rows regressors"]  # as logged: state lags, actions, disturbances, 1
    outputs: Float[Array, "rows outputs"]  # as logged: the states, then the meters
    order: int = eqx.field(static=True)
    zones: int = eqx.field(static=True)

    def __len__(self) -> int:
        return self.weights.shape[-1]

    def take(self, models: np.ndarray) -> "Arx":
        return replace(self, weights=self.weights[..., models])

    def on(self, log: Log) -> "Arx":
        """The same models, to run on another log's days."""
        return Arx(self.weights, *terms(log, self.order), self.order, self.zones)

    def start(self, lanes: tuple[int, ...]) -> list[Array]:
        """The earlier states, newest first."""
        return [jnp.zeros((self.zones, *lanes))] * (self.order - 1)

    def step(
        self, hidden: list[Array], rows: Array, states: Array, actions: Array
    ) -> tuple[list[Array], Array, Array]:
        # The model's error on the logged row is a deviation too: ARX does not replay residuals.
        regressors, logged = self.regressors[rows], self.outputs[rows]
        was = regressors[:, self.order * self.zones :][:, : len(actions)].T
        moved = [states, *hidden, actions - was[:, None, :, None]]
        weights = self.weights[: sum(map(len, moved))]
        if weights.shape[0] * weights.shape[1] <= UNROLLED:
            terms = [each for group in moved for each in group]
            columns = [
                jnp.matmul(regressors, self.weights[:, index], precision="highest")
                - logged[:, index, None]
                + sum(weight * term for weight, term in zip(weights[:, index], terms, strict=True))
                for index in range(weights.shape[1])
            ]
            meters = columns[self.zones :]
            following = jnp.stack(columns[: self.zones])
            return moved[:-2], following, jnp.stack(meters) if meters else following[:0]
        outputs = jnp.einsum("rcem,rom->ocem", jnp.concatenate(moved), weights, precision="highest")
        fitted = jnp.einsum("er,rom->oem", regressors, self.weights, precision="highest")
        outputs += (fitted - logged.T[..., None])[:, None]
        return moved[:-2], outputs[: self.zones], outputs[self.zones :]


def terms(log: Log, order: int) -> tuple[np.ndarray, np.ndarray]:
    """Each row's regressors and outputs."""
    signals = log.signals
    reads = [Read(name, -lag) for lag in range(order) for name in signals.states]
    reads += map(Read, (*signals.actions, *signals.disturbances))
    outputs = [*(Read(name, 1) for name in signals.states), *map(Read, signals.meters)]
    regressors = np.column_stack([*map(log.read, reads), np.ones(len(log))])
    return regressors, np.column_stack([*map(log.read, outputs)])


def fitted_rows(log: Log, order: int) -> np.ndarray:
    """The rows whose lags and next state all lie in their own segment."""
    return np.flatnonzero(log.usable & (log.age >= order - 1))


def fit_arx(log: Log, order: int, refits: int = 0, seed: int = 0) -> Arx:
    """Least squares as model 0, then `refits` fits to rows drawn with replacement."""
    if not 1 <= order <= MAX_ORDER:
        raise InputError(f"The ARX order must be from 1 to {MAX_ORDER}, or 'auto', not {order}.")
    regressors, outputs = terms(log, order)
    rows = fitted_rows(log, order)
    count = regressors.shape[1]
    if len(rows) < 3 * count:
        raise InputError(
            f"The log has {len(rows)} rows with {order} unbroken steps before them, too few for "
            f"{count} ARX terms. Export a longer log, or lower the order."
        )
    # In an orthonormal basis the normal equations are well conditioned, and unused terms drop out.
    scale = np.maximum(np.sqrt((regressors[rows] ** 2).mean(0)), 1e-12)
    basis, spread, axes = np.linalg.svd(regressors[rows] / scale, full_matrices=False)
    kept = spread > 1e-10 * spread[0]
    basis, restore = basis[:, kept], axes[kept].T / spread[kept] / scale[:, None]
    solutions = [basis.T @ outputs[rows]]
    solutions += _refit(basis, outputs[rows], refits, np.random.default_rng(seed))
    weights = np.moveaxis(restore @ np.array(solutions), 0, -1)
    return Arx(weights, regressors, outputs, order, len(log.signals.states))


def _refit(
    basis: np.ndarray, outputs: np.ndarray, refits: int, rng: np.random.Generator
) -> list[np.ndarray]:
    """A resample's normal equations are the rows' own, weighted by how often each was drawn."""
    rows, count = basis.shape
    both = np.column_stack([basis, outputs])
    # With few terms, all refits are one product of the draws with the rows' outer products.
    left, right = np.triu_indices(count, 0, both.shape[1])
    products = basis[:, left] * both[:, right] if rows * len(left) < 2e7 else None
    solutions: list[np.ndarray] = []
    for done in range(0, refits, 100):
        draws = np.empty((min(100, refits - done), rows))
        for each in draws:
            each[:] = np.bincount(rng.integers(rows, size=rows), minlength=rows)
        if products is None:
            solutions += [_solve(basis.T * each @ both) for each in draws]
            continue
        grams = np.empty((len(draws), count, both.shape[1]))
        grams[:, left, right] = sums = draws @ products
        grams[:, right[right < count], left[right < count]] = sums[:, right < count]
        solutions += list(_solve(grams))
    return solutions


def _solve(grams: np.ndarray) -> np.ndarray:
    count = grams.shape[-2]
    return np.linalg.solve(grams[..., :count] + 1e-13 * np.eye(count), grams[..., count:])


def choose_order(log: Log, highest: int = 24) -> int:
    """The last lag at which a state's partial autocorrelation stands clear of its noise band."""
    highest = max(1, min(highest, int(log.usable.sum()) // 30))
    rows = fitted_rows(log, highest)
    order = 1
    for name in log.signals.states if len(rows) > 3 * highest else ():
        lags = [log.read(Read(name, -lag))[rows] for lag in (*range(highest), -1)]
        # The last column of R holds the part of the next state that each further lag explains.
        gains = np.linalg.qr(np.column_stack([np.ones(len(rows)), *lags])).R[1:, -1] ** 2
        left = np.cumsum(gains[::-1])[::-1]
        partial = np.sqrt(gains / (left + 1e-18 * len(rows)))[:-1]
        clear = np.flatnonzero(partial > 3 / np.sqrt(len(rows)))  # 1.96 fires once in 20 lags
        order = max([order, *(clear + 1)])
    return int(order)
