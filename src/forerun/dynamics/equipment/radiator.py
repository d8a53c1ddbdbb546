"""Radiators under thermostatic valves, and heaters under thermostats.

The water's temperature sets only the capacity: a room holds until its emitter runs out.
"""

from types import ModuleType
from typing import NamedTuple

import numpy as np

from forerun.dynamics.equipment.emitter import Value
from forerun.dynamics.equipment.fan import duty
from forerun.dynamics.equipment.prior import Prior
from forerun.dynamics.equipment.unit import Conditions, Loads


class Flows(NamedTuple):
    heating: Value
    cooling: Value
    pump: Value
    supply: Value


def emission(now: Conditions, usual: Value, exponent: Value, xp: ModuleType) -> tuple[Value, Value]:
    """What water can give to heat and to cool, as a share of that at the usual difference."""
    heating, cooling = (
        now.opening * (xp.maximum(difference, 1e-6) / usual) ** exponent
        for difference in (now.supply - now.zone, now.zone - now.supply)
    )
    return heating, cooling


class Radiator(NamedTuple):
    exponent: Value = 0.0  # on the difference from water to room; 0 for a heater
    usual: Value = 30.0  # K of that difference
    pipes: Value = 0.0  # conductance from the pipes into the room
    loss: Value = 0.0  # and from the pipes to nowhere
    fan: Value = 0.0  # a pump's or a fan coil's power
    rated: Value = 0.0  # its heat at the usual difference, with the valve wide open

    def exchange(self, now: Conditions, xp: ModuleType = np) -> tuple[Value, Value]:
        return self.pipes * now.opening * now.supply, self.pipes * now.opening

    def reach(self, now: Conditions, xp: ModuleType = np) -> tuple[Value, Value]:
        return emission(now, self.usual, self.exponent, xp)

    def flows(
        self, now: Conditions, end: Value, heating: Value, cooling: Value, xp: ModuleType = np
    ) -> Flows:
        on = duty(heating + cooling, 0.2, xp)
        lost = (self.pipes * now.opening + self.loss * on) * (now.supply - end)
        return Flows(
            heating + xp.maximum(lost, 0),
            cooling + xp.maximum(-lost, 0),
            self.fan * xp.maximum(now.running, on),
            now.supply + 0 * end,
        )

    def loads(self, mean: Flows, outdoor: Value, moisture: Value, xp: ModuleType = np) -> Loads:
        return Loads(mean.heating, mean.cooling, mean.pump, mean.supply, mean.supply)


WATER = {
    "exponent": Prior(1.15, 0.12, 0.9),
    "rated": Prior(5.0, 5.0, 0.0, 2.0),
    "pipes": Prior(0.0, 0.001),
    "loss": Prior(0.0, 0.0015),
}
PUMP = {"fan": Prior(0.05, 0.1)}
