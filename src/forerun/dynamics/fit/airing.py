"""No log shows what people do in warmer rooms than it holds, so a few members open windows."""

import numpy as np

from forerun.dynamics.fit.forms import Fits, Group
from forerun.dynamics.system.system import System
from forerun.dynamics.zones.airing import Airing, Rooms
from forerun.logs.log import Log

SHARE = 8  # one member in so many
EXTRA_LOSS = 2.0  # with the windows wide open, as a multiple of the usual loss to outdoors
COMFORTABLE = 21.0  # °C, below which nobody opens them for the heat
WIDTH = 0.3  # K


def airing(log: Log, system: System, forms: list[Fits], members: int) -> Airing | None:
    """For the zones that no thermostat holds."""
    free = [group for group in forms[0] if type(group) is Group and group.physical]
    if not (free and system.weather.outdoor):
        return None
    states = log.signals.states
    loss = np.zeros((len(states), members, len(forms)))
    headroom, lift = np.zeros((2, len(log), len(states)))
    for group in free:
        zone, logged = states.index(group.zones[0]), group.temperature
        short = max(COMFORTABLE - system.celsius(top := np.quantile(logged, 0.98)), 0)
        headroom[:, zone] = np.maximum(top + short * system.degree - logged, 0)
        lift[:, zone] = np.maximum(logged - log.column(system.weather.outdoor), 0)
        for form, fits in enumerate(forms):
            fit = fits[group]
            usual = fit.thetas[fit.places["outdoor"]].sum(0)
            loss[zone, form % SHARE :: SHARE, form] = EXTRA_LOSS * usual[form % SHARE :: SHARE]
    return Airing(loss.reshape(len(states), -1), Rooms(headroom, lift), WIDTH * system.degree)
