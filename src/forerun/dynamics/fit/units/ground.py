"""The loss to the ground, as a multiple of that to outdoors.

It sets how much heat a lastingly warmer zone needs. Heat that is stored for days passes for it, so
a fit may overstate it, and is surer of it than it should be.
"""

from collections.abc import Sequence

import numpy as np

from forerun.dynamics.equipment.prior import Prior
from forerun.dynamics.fit.units.cluster import Cluster
from forerun.dynamics.fit.units.units import SETBACK, SETPOINTS

WIDE = Prior(1.0, 1.5, by_zone=0.5)
# The odds, the mean and the spread for an insulated floor, and for a bare slab.
FLOORS = ((0.65, 0.22, 0.18), (0.35, 1.7, 0.7))
# The same for what a fit adds to the truth: on the tuning buildings, mostly little.
ERRORS = ((0.7, 0.0, 0.35), (0.3, 1.0, 1.0))
WEEK = np.timedelta64(7, "D")
TRIMMED = 0.1  # of the rows, on which a setpoint must differ from the week before


def doubtful(cluster: Cluster) -> bool:
    """Whether nothing in the log tests it.

    An operator's trims do. Air units mostly serve low buildings on a slab, and show its loss.
    """
    records = cluster.model.records
    if any(each.unit.moves_air and each.unit.part.stated for each in records):
        return False
    logged = [
        cluster.log.evaluate(control) / cluster.system.degree
        for each in records
        for sign in each.gap
        for control in set(each.unit.controls[SETPOINTS[sign]])
    ]
    _, now, then = np.intersect1d(cluster.log.time, cluster.log.time + WEEK, return_indices=True)
    moves = np.abs(np.array(logged)[:, now] - np.array(logged)[:, then])
    return bool(((moves > 0.2) & (moves < SETBACK)).any(0).sum() < TRIMMED * len(cluster.log))


def loss(cluster: Cluster, vector: np.ndarray, to: str) -> float:
    """To "outdoor" or "ground", in the mean zone."""
    places = cluster.problem.theta[:, np.array(cluster.columns.names) == to]
    size = vector[cluster.model.parameters.index["size"]]
    return float(np.average(vector[places].sum(1), weights=size))


def ratios(fitted: float, quantiles: np.ndarray) -> np.ndarray:
    """Those quantiles of the true multiple, given the fitted one."""
    grid = np.linspace(0, 6, 601)

    def density(values: np.ndarray, bells: Sequence[tuple[float, float, float]]) -> np.ndarray:
        odds, mean, spread = np.array(bells).T
        return np.exp(-0.5 * ((values[:, None] - mean) / spread) ** 2) @ (odds / spread)

    posterior = np.cumsum(density(grid, FLOORS) * density(min(fitted, 5) - grid, ERRORS))
    return np.interp(quantiles, posterior / posterior[-1], grid)
