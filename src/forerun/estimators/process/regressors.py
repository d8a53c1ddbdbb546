"""Choosing a regressor, and the adapter for scikit-learn style estimators."""

import math
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np

from forerun.core.errors import InputError, suggest
from forerun.estimators.process.fqe import Regressor
from forerun.estimators.process.linear import Inputs, Linear
from forerun.estimators.process.tabular import Tabular
from forerun.logs.transitions.steps import Batch
from forerun.policies.networks.dense import Dense, Scaler

NAMES = ("tabular", "linear", "network")


def choose_regressor(given: Any, batch: Batch, seed: int = 0) -> Regressor:
    """From a name, an Equinox module, an estimator with `fit` and `predict`, or a `Regressor`."""
    countable = bool(batch.discrete and batch.actions)
    if given is None:
        given = "tabular" if countable else "network"
    if isinstance(given, str) and given not in NAMES:
        raise InputError(f"regressor: {given!r} is not known. {suggest(given, NAMES)}")
    if given == "tabular" and not countable:
        raise InputError('regressor: "tabular" needs discrete states and actions. Use "network".')
    if given in ("tabular", "linear"):
        return Tabular() if given == "tabular" else Linear()
    if hasattr(given, "rounds"):
        return given
    if hasattr(given, "fit") and hasattr(given, "predict"):
        return Estimator(given)
    if given != "network" and not callable(given):
        raise InputError(
            f"regressor: give one of {', '.join(NAMES)}, an Equinox module, or an estimator with "
            f"fit and predict, not {type(given).__name__}."
        )
    from forerun.estimators.process.network import Network

    if given != "network":
        return Network(given, steps=100, batch_size=64, rate=1e-3, seed=seed)
    return Network(seed=seed)


def rows_for(regressor: Regressor, batch: Batch) -> Batch:
    """Equal rows are merged, except for an estimator, which may not take weights."""
    return batch if isinstance(regressor, Estimator) else batch.merged


@dataclass(frozen=True, eq=False)
class EstimatorQ:
    inputs: Inputs
    units: Scaler
    models: list[list[Any]]  # by action, then cost; empty for an action with no rows

    @property
    def unknown(self) -> np.ndarray:
        return self.units.mean

    def __call__(self, points: np.ndarray, action: np.ndarray | None = None) -> np.ndarray:
        seen = Dense([])(*self.inputs(points, action)).astype(float)
        values = np.zeros((len(points), len(self.models), len(self.unknown)))
        for choice, models in enumerate(self.models):
            for cost, model in enumerate(models):
                values[:, choice, cost] = np.ravel(model.predict(seen))
        return values * self.units.spread + self.units.mean

    def sweep(self, batch: Batch, policy: np.ndarray, times: int) -> "EstimatorQ":
        return self


@dataclass(frozen=True, eq=False)
class Estimator:
    """Fits a copy of `model` for each discrete action and each cost, on standardised data."""

    model: Any
    tolerance: float = 1e-5

    def rounds(self, horizon: float) -> int:
        return min(math.ceil(7 * horizon), 2000)

    def fit(self, batch: Batch, target: np.ndarray, previous: EstimatorQ | None) -> EstimatorQ:
        inputs, units = previous.inputs if previous else Inputs.of(batch), Scaler.of(target)
        seen = Dense([])(*inputs(batch.points[batch.state], batch.action)).astype(float)
        scaled = (target - units.mean) / units.spread
        groups = [batch.action == action for action in range(batch.actions)] or [slice(None)]
        models = [
            [self._fitted(seen[rows], column) for column in scaled[rows].T if len(column)]
            for rows in groups
        ]
        return EstimatorQ(inputs, units, models)

    def _fitted(self, seen: np.ndarray, target: np.ndarray) -> Any:
        model = deepcopy(self.model)
        try:
            model.fit(seen, target)
        except (ValueError, TypeError) as error:
            raise InputError(f"regressor: its fit failed on {len(seen)} rows: {error}") from error
        return model
