"""Many signals as a few, whatever their names, order and units."""

import numpy as np
from jaxtyping import Float

MOST = 5


def components(columns: Float[np.ndarray, "rows signals"]) -> Float[np.ndarray, "rows few"]:
    """The leading principal components, each with a standard deviation of one."""
    moving = columns[:, np.ptp(columns, axis=0) > 0]
    scaled = (moving - moving.mean(0)) / moving.std(0)
    variances, directions = np.linalg.eigh(scaled.T @ scaled / len(scaled))
    kept = np.flatnonzero(variances > 1e-6)[-MOST:]
    return scaled @ (directions[:, kept] / np.sqrt(variances[kept]))
