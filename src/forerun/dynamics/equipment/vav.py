"""An air handler with variable-volume boxes, reheat and an economiser.

A box opens to cool, and further as the supply air warms. It reheats at its minimum flow.
"""

from types import ModuleType
from typing import NamedTuple

import numpy as np

from forerun.dynamics.equipment.emitter import Value
from forerun.dynamics.equipment.fan import duty, variable_speed
from forerun.dynamics.equipment.prior import Prior
from forerun.dynamics.equipment.unit import Conditions, Loads
from forerun.dynamics.zones.air import LATENT_KELVIN, saturated

BALANCE = 16.0  # °C outdoors, below which a constant-volume unit heats
REHEAT = 55.0  # °C of its water
LEAST_DIFFERENCE = 2.0  # K from supply to zone, below which a box cannot cool


class Flows(NamedTuple):
    reheat: Value
    air: Value
    returned: Value  # the air times its temperature
    supplied: Value
    on: Value
    outdoor_air: Value


class Vav(NamedTuple):
    minimum: Value  # a box's least flow, as a conductance
    ventilation: Value  # outdoor air at a fixed rate
    outdoor_share: Value  # and in proportion to the flow
    economiser: Value  # the share of the rest that can come from outdoors
    high_limit: Value  # the outdoor temperature at which it closes
    fan: Value  # K by which it warms the usual flow
    fan_floor: Value  # and by which it would at no flow, from holding the ducts' pressure
    fan_exponent: Value
    plenum: Value  # K that the return air gains
    preheat: Value  # the share of the mixed air's lack of heat that the heating meter sees
    latent: Value
    knee: Value  # the load at which it cycles on for half of a step, after hours
    pumps: Value  # as `fan_floor`, for pumps and towers, whose power warms no air
    beside: Value  # outdoor air that other units, on the same hours and meter, warm for their rooms
    usual: Value = 0.2  # its flow

    def exchange(self, now: Conditions, xp: ModuleType = np) -> tuple[Value, Value]:
        return now.running * self.minimum * now.supply, now.running * self.minimum

    def reach(self, now: Conditions, xp: ModuleType = np) -> tuple[Value, Value]:
        return now.opening, xp.maximum(now.zone - now.supply, 0) / 10

    def flows(
        self, now: Conditions, end: Value, heating: Value, cooling: Value, xp: ModuleType = np
    ) -> Flows:
        cycled = (1 - now.running) * duty(heating + cooling, self.knee, xp)
        opened = cooling / xp.maximum(end - now.supply, LEAST_DIFFERENCE)
        air = now.running * self.minimum + opened
        on = now.running + cycled
        return Flows(
            heating, air, air * end, air * now.supply, on, on * now.running * now.outdoor_air
        )

    def loads(self, mean: Flows, outdoor: Value, moisture: Value, xp: ModuleType = np) -> Loads:
        air = xp.maximum(mean.air, 0) + 1e-4
        flowing = mean.air > 1e-3
        back = xp.where(flowing, mean.returned / air, 22.0) + self.plenum
        supply = xp.where(flowing, mean.supplied / air, 13.0)
        speed = variable_speed(air / self.usual, self.fan_exponent, xp)
        fan = self.usual * (self.fan_floor * mean.on + self.fan * speed)
        fresh = xp.minimum(mean.outdoor_air * (self.ventilation + self.outdoor_share * air), air)
        sensible = air * (back - supply) + fresh * (outdoor - back) + fan
        cooler = xp.maximum(back - outdoor, 1e-3)
        allowed = (outdoor < back) / (1 + xp.exp(outdoor - self.high_limit))
        spare = xp.minimum(self.economiser, 1) * allowed * (air - fresh)
        free = xp.clip(sensible / cooler, 0, spare)
        coil = xp.maximum(sensible - free * cooler, 0)
        water = (fresh + free) * xp.maximum(moisture - saturated(supply - 1, xp), 0)
        coil = coil + self.latent * LATENT_KELVIN * water * coil / (coil + 0.1)
        heating = mean.reheat + self.preheat * xp.maximum(-sensible, 0)
        heating = heating + self.beside * mean.outdoor_air * xp.maximum(BALANCE - outdoor, 0)
        moving = fan + self.usual * self.pumps * mean.on
        # Chilled water stays as it is, and a DX coil follows the air: this lies between the two.
        return Loads(heating, coil, moving, REHEAT, 6 + 0.3 * supply)


PRIORS = {
    "minimum": Prior(0.1, 0.08, 0.005, by_zone=0.04),
    "ventilation": Prior(0.05, 0.05),
    "outdoor_share": Prior(0.05, 0.12),
    "economiser": Prior(0.7, 0.5),
    "high_limit": Prior(22.0, 5.0),
    "fan": Prior(0.4, 0.1),
    "fan_floor": Prior(0.15, 0.08),
    "pumps": Prior(0.05, 0.5),
    "fan_exponent": Prior(2.1, 0.2, 1.0),
    "plenum": Prior(0.4, 0.3, -0.3),
    "preheat": Prior(0.9, 0.04),
    "beside": Prior(0.0, 0.08),
    "latent": Prior(0.9, 0.2),
    "knee": Prior(0.5, 0.6, 0.02),
}
