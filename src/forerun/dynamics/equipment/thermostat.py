"""A local loop that gives whatever heat holds its zone at a setpoint, from none to its most."""

from types import ModuleType
from typing import NamedTuple

import numpy as np

from forerun.dynamics.equipment.emitter import Lagged, Value


class Thermostat(NamedTuple):
    """heat = gain (setpoint - where the zone would go with none)."""

    gain: Value  # negative for a cooling setpoint
    capacity: Value
    floor: Value = 0.0

    def drive(self, setpoint: Value, xp: ModuleType = np) -> Value:
        return self.gain * setpoint

    def pushback(self, zone: Lagged, heat: Lagged, free: Value) -> Value:
        return self.gain * free

    def as_logged(self, drive: Value, wanted: Value) -> Value:
        return drive - wanted

    def heat(self, drive: Value, pushback: Value, earlier: Value, xp: ModuleType = np) -> Value:
        return xp.clip(drive - pushback, self.floor, self.capacity)
