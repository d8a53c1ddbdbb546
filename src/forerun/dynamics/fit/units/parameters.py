"""One vector of named parameters, with a joint normal prior."""

from dataclasses import dataclass, field

import numpy as np
from scipy.linalg import block_diag

from forerun.dynamics.equipment.prior import Prior


@dataclass
class Parameters:
    zones: int
    index: dict[object, np.ndarray] = field(default_factory=dict)  # one place, or one for each zone
    mean: list[float] = field(default_factory=list)
    floor: list[float] = field(default_factory=list)
    roots: list[np.ndarray] = field(default_factory=list)

    def add(self, name: object, prior: Prior) -> np.ndarray:
        """Zones share what `spread` leaves open, so one that is well seen informs the rest."""
        count = self.zones if prior.by_zone else 1
        self.index[name] = len(self.mean) + np.arange(count)
        self.mean += [prior.mean] * count
        self.floor += [prior.floor] * count
        covariance = prior.spread**2 + prior.by_zone**2 * np.eye(count)
        self.roots.append(np.linalg.cholesky(np.linalg.inv(covariance)))
        return self.index[name]

    def root(self) -> np.ndarray:
        """Times its own transpose, the prior's precision."""
        return block_diag(*self.roots)
