"""Any burner. One that condenses gains up to 11 points as its return falls below the dew point."""

from types import ModuleType
from typing import NamedTuple

import numpy as np

from forerun.dynamics.equipment.emitter import Value
from forerun.dynamics.equipment.prior import Prior
from forerun.dynamics.equipment.source import firing

DRY, LATENT = 0.85, 0.11  # of the fuel's gross heat
HALF_CONDENSED = 52.0  # °C of supply, whose return is some 10 K cooler
RISE = 12.0  # K by which the return of throttled water warms, from no load to the typical one
THROTTLED = 0.55  # most systems also have a bypass, whose water comes back as it went


class Boiler(NamedTuple):
    typical: Value = 1.0
    standby: Value = 0.0
    condensing: Value = 0.0  # from 0 to 1
    throttled: Value = 0.0  # the share of its return's temperature that the load sets

    def draw(self, load: Value, supply: Value, outdoor: Value, xp: ModuleType = np) -> Value:
        # Behind valves, cooler water only flows faster, and comes back about as warm.
        loaded = HALF_CONDENSED + RISE * (xp.minimum(load / self.typical, 3) - 1)
        water = supply + self.throttled * (loaded - supply)
        condensed = 1 / (1 + xp.exp((water - HALF_CONDENSED) / 11))
        efficiency = DRY + LATENT * xp.minimum(self.condensing, 1.2) * condensed
        return (load + self.standby * firing(load, self.typical, xp)) / efficiency


PRIORS = {"standby": Prior(0.02, 0.08), "condensing": Prior(0.75, 0.35)}
