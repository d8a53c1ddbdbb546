"""Heat pumps, chillers and DX coils: a share of Carnot's COP across the lift."""

from types import ModuleType
from typing import NamedTuple

import numpy as np

from forerun.dynamics.equipment.emitter import Value
from forerun.dynamics.equipment.prior import Prior
from forerun.dynamics.equipment.source import firing

CARNOT_SHARE = 0.45
LEAST_LIFT = 4.0  # K: the head pressure is held up in mild weather
CAPACITY_SLOPE = 0.028  # of an air-source heat pump, for each kelvin outdoors


def cop(supply: Value, lift: Value, approach: Value, xp: ModuleType = np) -> Value:
    return CARNOT_SHARE * (supply + 273.15) / (xp.maximum(lift, LEAST_LIFT) + approach)


class HeatPump(NamedTuple):
    typical: Value = 1.0
    standby: Value = 0.0
    approach: Value = 12.0  # K, of both heat exchangers together
    # With a resistance backup: the compressor's most at 0 °C as a multiple of the typical load,
    # and the outdoor temperature below which it is locked out.
    capacity: Value = 1e3
    lockout: Value = -100.0
    droop: Value = 0.0  # of the share of Carnot's COP, for each kelvin of supply
    frost: Value = 0.0  # and for each kelvin colder outdoors

    def draw(self, load: Value, supply: Value, outdoor: Value, xp: ModuleType = np) -> Value:
        allowed = 1 / (1 + xp.exp(xp.minimum(self.lockout - outdoor, 30)))
        most = self.capacity * self.typical * xp.exp(CAPACITY_SLOPE * outdoor) * allowed
        # Units that share a meter do not all run out at once, so the corner is rounded.
        backup = (load - most + xp.hypot(load - most, 0.2 * xp.minimum(most, abs(load)))) / 2
        pumped = load - backup
        pumped = pumped + self.standby * firing(pumped, self.typical, xp)
        strained = xp.exp(self.droop * (supply - 35) + self.frost * (2 - outdoor))
        return pumped * strained / cop(supply, supply - outdoor, self.approach, xp) + backup


class Chiller(NamedTuple):
    typical: Value = 1.0
    standby: Value = 0.0
    approach: Value = 22.0

    def draw(self, load: Value, supply: Value, outdoor: Value, xp: ModuleType = np) -> Value:
        load = load + self.standby * firing(load, self.typical, xp)
        return load / cop(supply, outdoor - supply, self.approach, xp)


HEAT_PUMP = {
    "standby": Prior(0.04, 0.1),
    "approach": Prior(13.0, 4.0, 2.0),
    # Makers' tables lose about 2.5% a kelvin from 35 to 55 °C, more than Carnot's law gives.
    "droop": Prior(0.006, 0.004, -0.005),
    # A log shows the weather's effect best, and must not carry that over to the supply's.
    "frost": Prior(0.0, 0.006, -0.02),
}
BACKUP = {"capacity": Prior(2.0, 1.0, 0.3), "lockout": Prior(-16.0, 7.0, -40.0)}
CHILLER = {"standby": Prior(0.08, 0.2), "approach": Prior(22.0, 8.0, 6.0)}
