"""Moist air near sea level."""

from types import ModuleType

import numpy as np

from forerun.dynamics.equipment.emitter import Value

LATENT_KELVIN = 2.45  # condensing 1 g/kg takes as much heat as cooling the air this far


def saturated(temperature: Value, xp: ModuleType = np) -> Value:
    """The g/kg of water in saturated air at so many °C, by the Magnus formula."""
    return 3.8 * xp.exp(17.625 * temperature / (temperature + 243.04))
