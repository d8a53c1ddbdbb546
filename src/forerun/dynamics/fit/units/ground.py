"""The loss to the ground, as a multiple of that to outdoors.

It sets how much heat a lastingly warmer zone needs. Heat that is stored for days passes for it, so
a fit overstates it, and is surer of it than it should be.
"""

import numpy as np

from forerun.dynamics.equipment.prior import Prior
from forerun.dynamics.fit.units.cluster import Cluster

WIDE = Prior(1.0, 1.5, by_zone=0.5)
# The odds, the mean and the spread for an insulated floor, and for a bare slab.
FLOORS = ((0.65, 0.22, 0.18), (0.35, 1.7, 0.7))
# On the tuning buildings, a fit gave BIAS + SLOPE times the truth, give or take ERROR.
BIAS, SLOPE, ERROR = 0.45, 0.75, 0.5


def loss(cluster: Cluster, vector: np.ndarray, to: str) -> float:
    """To "outdoor" or "ground", in the mean zone."""
    places = cluster.problem.theta[:, np.array(cluster.columns.names) == to]
    size = vector[cluster.model.parameters.index["size"]]
    return float(np.average(vector[places].sum(1), weights=size))


def ratios(fitted: float, quantiles: np.ndarray) -> np.ndarray:
    """Those quantiles of the true multiple, given the fitted one."""
    grid = np.linspace(0, 6, 601)

    def bell(apart: np.ndarray, spread: float) -> np.ndarray:
        return np.exp(-0.5 * (apart / spread) ** 2) / spread

    prior = sum(odds * bell(grid - mean, spread) for odds, mean, spread in FLOORS)
    posterior = np.cumsum(prior * bell(BIAS + SLOPE * grid - min(fitted, 5), ERROR))
    return np.interp(quantiles, posterior / posterior[-1], grid)
