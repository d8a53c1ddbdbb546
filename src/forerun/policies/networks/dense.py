"""A small network in NumPy, so that a learned policy runs and is stored without JAX."""

from dataclasses import dataclass

import numpy as np

_SAMPLE = 20_000


@dataclass(frozen=True, eq=False)
class Scaler:
    mean: np.ndarray
    spread: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray) -> "Scaler":
        """Each column on its own scale. An image has one scale for all its pixels."""
        if values.ndim > 2:
            sample = values[:: 1 + values.size // (100 * _SAMPLE)].astype(float)
            return cls(np.array(sample.mean()), np.array(sample.std() or 1.0))
        mean, spread = values.mean(0, dtype=float), values.std(0, dtype=float)
        return cls(mean, np.where(spread > 1e-12 * np.abs(mean), spread, 1.0))

    def __call__(self, values: np.ndarray) -> np.ndarray:
        if values.ndim > 2:
            return (values.astype(np.float32) - float(self.mean)) / float(self.spread)
        return ((values - self.mean) / self.spread).astype(np.float32)


@dataclass(frozen=True, eq=False)
class Dense:
    """Layers of (weight, bias) with ReLUs. With a `scaler` it is a whole network, from raw states
    to a linear last layer. Without one it is a body, from scaled inputs to features."""

    layers: list[tuple[np.ndarray, np.ndarray]]
    scaler: Scaler | None = None

    def __call__(self, *inputs: np.ndarray) -> np.ndarray:
        if self.scaler is not None:
            inputs = (self.scaler(inputs[0]),)
        values = np.hstack([each.reshape(len(each), -1) for each in inputs])
        for depth, (weight, bias) in enumerate(self.layers, 1):
            values = values @ weight.T
            values += bias
            if self.scaler is None or depth < len(self.layers):
                np.maximum(values, 0, out=values)
        return values
