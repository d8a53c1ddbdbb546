"""A cheap guess at how untried settings would score, so that rollouts go to the promising ones."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float, Int
from scipy.linalg import solve
from scipy.spatial.distance import cdist

from forerun.learning.building.problem import Scores
from forerun.learning.building.rules.knobs import Knob

REACH = 0.25  # of the distance across all knobs. So long a reach is close to a sum over the knobs
JUMP = 0.3  # of a knob's range: what dropping its term counts for
RIDGE = 1e-4
SQUEEZE = 2.0  # scores far from 0 are fitted on a logarithmic scale

Settings = Int[np.ndarray, "settings knobs"]


class Surrogate:
    """Kernel ridge regression. The Laplace kernel suits knobs that are steep, flat or kinked."""

    def __init__(self, knobs: Sequence[Knob], settings: Settings, scores: Scores) -> None:
        self._knobs, self._widths = knobs, [each.shape[1] for each in scores]
        self._known = self._features(settings)
        targets = np.arcsinh(SQUEEZE * np.nan_to_num(np.hstack(scores), nan=1e3).clip(-3, 1e3))
        self._mean = targets.mean(0)
        kernel = self._kernel(self._known) + RIDGE * np.eye(len(settings))
        self._weights = solve(kernel, targets - self._mean, assume_a="pos")

    def __call__(self, settings: Settings) -> Scores:
        fitted = self._kernel(self._features(settings)) @ self._weights + self._mean
        return Scores(*np.split(np.sinh(fitted) / SQUEEZE, np.cumsum(self._widths)[:-1], 1))

    def _kernel(self, features: np.ndarray) -> Float[np.ndarray, "settings known"]:
        return np.exp(-cdist(features, self._known, "cityblock") / (REACH * len(self._knobs)))

    def _features(self, settings: Settings) -> Float[np.ndarray, "settings features"]:
        columns = []
        for knob, at in zip(self._knobs, settings.T, strict=True):
            if knob.ordered:
                columns.append(at / max(knob.positions - 1, 1))
            apart = [knob.off] * (knob.off is not None) if knob.ordered else range(knob.positions)
            columns += [JUMP * (at == position) for position in apart]
        return np.transpose(columns)
