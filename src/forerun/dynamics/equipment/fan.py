"""Fans, whose power ends up as heat in the air that they move."""

from types import ModuleType

import numpy as np

from forerun.dynamics.equipment.emitter import Value


def duty(load: Value, knee: Value, xp: ModuleType = np) -> Value:
    """The share of a step for which a fan cycles on. A minimum run time makes it rise steeply."""
    load = xp.maximum(load, 0)
    return load / (load + knee)


def variable_speed(flow: Value, exponent: Value, xp: ModuleType = np) -> Value:
    """Power against flow, both as shares of the usual."""
    return xp.maximum(flow, 1e-6) ** exponent
