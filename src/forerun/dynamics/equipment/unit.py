"""What every unit under thermostats offers. The fit and the rollout both call it.

Temperatures are in °C. Heat is given for each unit of a zone's size, which is the heat that holds
it one kelvin warmer for two hours. So heat is in kelvin, a conductance is a pure number, and one
prior suits a house and a hall.
"""

from types import ModuleType
from typing import Any, NamedTuple, Protocol

import numpy as np

from forerun.dynamics.equipment.emitter import Value


class Conditions(NamedTuple):
    """One step, in each zone that a unit serves."""

    zone: Value  # at the start of the step
    outdoor: Value
    moisture: Value  # g/kg outdoors
    running: Value  # 1 while it is scheduled on
    supply: Value
    outdoor_air: Value  # as a share of the usual
    opening: Value  # of a valve or a power command, from 0 to 1
    early: Value  # 1 in the hours before people come


class Loads(NamedTuple):
    """What a unit asks of its sources, and at what temperatures."""

    heating: Value
    cooling: Value
    fan: Value
    hot: Value
    cold: Value


class UnitLaw(Protocol):
    """A named tuple of parameters."""

    def exchange(self, now: Conditions, xp: ModuleType = np) -> tuple[Value, Value]:
        """What a zone gets with its thermostat idle: gain - conductance * its temperature."""

    def reach(self, now: Conditions, xp: ModuleType = np) -> tuple[Value, Value]:
        """How its capacities to heat and to cool vary, as factors."""

    def flows(
        self, now: Conditions, end: Value, heating: Value, cooling: Value, xp: ModuleType = np
    ) -> Any:
        """A named tuple of what adds up over the zones. `end` is where each ends the step."""

    def loads(self, mean: Any, outdoor: Value, moisture: Value, xp: ModuleType = np) -> Loads:
        """From the flows' mean over the zones, weighted by size."""
