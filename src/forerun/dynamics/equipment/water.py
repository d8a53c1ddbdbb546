"""Radiators, panels and floors whose heat follows the temperature of their water."""

from types import ModuleType
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from forerun.core.arrays import Array
from forerun.dynamics.equipment.emitter import Lagged, Value


class Water(NamedTuple):
    """heat = UA (supply - emitter). The emitter trails the zone and the heat already given."""

    conductance: Value  # UA, and negative where the water cools
    on_zone: Float[Array, " lags *models"]
    on_heat: Float[Array, " lags *models"]
    floor: Value = 0.0  # or -inf, for water that cools a zone as readily as it heats it
    capacity: Value = np.inf
    start_up: Value = 0.0  # how much less heat comes on the first step after none
    awake: Value = 1.0  # the heat from which the emitter counts as running

    def drive(self, supply: Value, xp: ModuleType = np) -> Value:
        return self.conductance * supply

    def pushback(self, zone: Lagged, heat: Lagged) -> Value:
        return sum(self.on_zone * zone + self.on_heat * heat)

    def as_logged(self, drive: Value, wanted: Value) -> Value:
        return drive - wanted

    def heat(self, drive: Value, pushback: Value, earlier: Value, xp: ModuleType = np) -> Value:
        return xp.clip(drive - pushback, self.floor, self.capacity) / self.slowing(earlier, xp)

    def slowing(self, earlier: Value, xp: ModuleType = np) -> Value:
        """What divides the heat that is wanted, given the heat on the step before."""
        return 1 + self.start_up * xp.clip(1 - earlier / self.awake, 0, 1)
