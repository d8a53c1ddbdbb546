"""What every source of heat or cold offers, and the plainest one."""

from types import ModuleType
from typing import NamedTuple, Protocol

import numpy as np

from forerun.dynamics.equipment.emitter import Value
from forerun.dynamics.equipment.prior import Prior


class SourceLaw(Protocol):
    """A named tuple of parameters. One of them, `typical`, is the mean load while it runs."""

    def draw(self, load: Value, supply: Value, outdoor: Value, xp: ModuleType = np) -> Value:
        """The power that it takes to give `load` at the temperature `supply`, both in °C."""


def firing(load: Value, typical: Value, xp: ModuleType = np) -> Value:
    """What a source loses by running at all, for each unit of `standby`. It cycles at low load."""
    load = xp.maximum(load, 0)
    return typical * load / (load + 0.15 * typical)


class Plain(NamedTuple):
    """Resistance heat, a meter on the heat itself, or a source of unknown kind."""

    typical: Value = 1.0
    standby: Value = 0.0
    on_outdoor: Value = 0.0  # the share by which the draw grows for each kelvin
    on_supply: Value = 0.0

    def draw(self, load: Value, supply: Value, outdoor: Value, xp: ModuleType = np) -> Value:
        tilt = xp.exp(self.on_outdoor * (outdoor - 10) + self.on_supply * (supply - 35))
        return (load + self.standby * firing(load, self.typical, xp)) * tilt


# From a heat meter, which has no tilt, to a heat pump or a chiller.
UNKNOWN = {
    "standby": Prior(0.0, 0.1),
    "on_outdoor": Prior(0.0, 0.015, -0.05),
    "on_supply": Prior(0.003, 0.008),
}
