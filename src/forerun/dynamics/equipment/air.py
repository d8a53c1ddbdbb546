"""Constant-volume units. While one runs, it costs fan power and outdoor air."""

from types import ModuleType
from typing import NamedTuple

import numpy as np

from forerun.dynamics.equipment.emitter import Value
from forerun.dynamics.equipment.fan import duty
from forerun.dynamics.equipment.prior import Prior
from forerun.dynamics.equipment.radiator import emission
from forerun.dynamics.equipment.unit import Conditions, Loads

HOT = 36.0  # °C of the air off a heating coil
DRY_COIL = 7.0  # g/kg outdoors, below which a coil takes out no water


class Flows(NamedTuple):
    heating: Value
    cooling: Value
    fan: Value
    supply: Value


def aired(now: Conditions, shut: Value, xp: ModuleType) -> Value:
    """Outdoor air as a share of the usual. Many dampers stay shut while the building warms up."""
    return now.outdoor_air * (1 - xp.minimum(shut, 1) * now.early)


class Air(NamedTuple):
    ventilation: Value = 0.0  # the conductance of the usual outdoor air
    leakage: Value = 0.0  # what running adds with the damper shut; pressure can make it negative
    fan: Value = 0.0
    warmth: Value = 0.0  # the share of its power that heats the zone
    staging: Value = 0.0  # the share by which a running fan speeds up under load
    cycling: Value = 0.0  # its power while it cycles for a large load, as a share
    knee: Value = 1.0  # the load at which it is on for half of a step
    economiser: Value = 0.0  # the conductance of free cooling
    latent: Value = 0.0  # the share of cooling added by 10 g/kg of moisture outdoors
    shut: Value = 0.0  # the share of outdoor air that it keeps out until people come
    exponent: Value = 0.0  # 1 where a supply temperature sets its capacity, as in a fan coil
    usual: Value = 30.0  # K from that supply to the zone

    def exchange(self, now: Conditions, xp: ModuleType = np) -> tuple[Value, Value]:
        conductance = now.running * (self.ventilation * aired(now, self.shut, xp) + self.leakage)
        return conductance * now.outdoor + now.running * self.fan * self.warmth, conductance

    def reach(self, now: Conditions, xp: ModuleType = np) -> tuple[Value, Value]:
        return emission(now, self.usual, self.exponent, xp)

    def flows(
        self, now: Conditions, end: Value, heating: Value, cooling: Value, xp: ModuleType = np
    ) -> Flows:
        free = self.economiser * now.running * xp.maximum(end - now.outdoor - 1, 0)
        share = duty(heating + cooling, self.knee, xp)
        speed = now.running * (1 + self.staging * share) + (1 - now.running) * self.cycling * share
        return Flows(
            heating,
            cooling - xp.clip(cooling, 0, free),
            self.fan * speed,
            now.supply + 0 * end,
        )

    def loads(self, mean: Flows, outdoor: Value, moisture: Value, xp: ModuleType = np) -> Loads:
        wet = 1 + self.latent * xp.maximum(moisture - DRY_COIL, 0) / 10
        hot = xp.where(self.exponent > 0, mean.supply, HOT)
        return Loads(mean.heating, mean.cooling * wet, mean.fan, hot, mean.supply)


PRIORS = {
    "ventilation": Prior(0.1, 0.15, by_zone=0.06),
    "leakage": Prior(0.0, 0.04, -0.1),
    "fan": Prior(0.45, 0.2),
    "warmth": Prior(0.9, 0.15),
    "staging": Prior(0.0, 0.5),
    "cycling": Prior(1.0, 0.5),
    "knee": Prior(1.0, 1.0, 0.05),
    "economiser": Prior(0.05, 0.2),
    "latent": Prior(0.25, 0.2),
    "shut": Prior(0.0, 0.5),
}
# With no hours of its own, a fan runs for as long as the load asks. A log of full bursts could not
# show that, and a steep rise would charge a steady small load for a whole fan.
UNSCHEDULED = PRIORS | {"cycling": Prior(2.5, 1.0), "knee": Prior(10.0, 0.3)}
# For plant that nobody described. Its fan is one unit of power, which a meter may see.
UNSEEN = {name: PRIORS[name] for name in ("cycling", "knee")} | {
    "ventilation": Prior(0.0, 0.1, -0.05, by_zone=0.03),
    "warmth": Prior(0.0, 0.25),
    "economiser": Prior(0.0, 0.1),
    "latent": Prior(0.0, 0.2),
}
