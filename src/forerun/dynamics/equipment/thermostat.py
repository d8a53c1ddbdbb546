"""A zone's thermostat: proportional, PI, or quick enough to hold its setpoint within a step."""

from types import ModuleType
from typing import NamedTuple

import numpy as np

from forerun.dynamics.equipment.emitter import Value


class Thermostat(NamedTuple):
    """The zone ends a step `droop * heat - reset * memory` short of its aim.

    The memory is a lag of the heat, so a `reset` equal to the `droop` is full integral action.
    An on/off loop gives the same heat on average, and its cycles are replayed from the log.
    """

    droop: Value = 0.0
    reset: Value = 0.0
    decay: Value = 0.0  # of the memory, in one step

    def demand(
        self, lack: Value, gain: Value, memory: Value, capacity: Value, xp: ModuleType = np
    ) -> Value:
        """`lack` is how far short the zone would end with no heat, and `gain` what heat adds."""
        return xp.clip((lack + self.reset * memory) / (gain + self.droop), 0, capacity)
