"""One vector of named parameters, with a joint normal prior."""

from dataclasses import dataclass, field

import numpy as np
from scipy.linalg import block_diag

from forerun.dynamics.equipment.prior import Prior


@dataclass
class Parameters:
    zones: int
    index: dict[object, np.ndarray] = field(default_factory=dict)  # one place, or one for each zone
    priors: dict[object, Prior] = field(default_factory=dict)

    def add(self, name: object, prior: Prior) -> np.ndarray:
        count = self.zones if prior.by_zone else 1
        self.index[name] = sum(map(len, self.index.values())) + np.arange(count)
        self.priors[name] = prior
        return self.index[name]

    def column(self, field: str) -> np.ndarray:
        """That field of each place's prior."""
        counts = [len(each) for each in self.index.values()]
        return np.repeat([float(getattr(each, field)) for each in self.priors.values()], counts)

    def root(self) -> np.ndarray:
        """Times its own transpose, the prior's precision.

        Zones share what `spread` leaves open, so one that is well seen informs the rest.
        """
        covariances = (
            prior.spread**2 + prior.by_zone**2 * np.eye(len(self.index[name]))
            for name, prior in self.priors.items()
        )
        return block_diag(*(np.linalg.cholesky(np.linalg.inv(each)) for each in covariances))
