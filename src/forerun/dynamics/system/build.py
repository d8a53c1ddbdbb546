"""The one place where a System is made."""

import numpy as np

from forerun.dynamics.system.actions import infer_part
from forerun.dynamics.system.quantities import is_temperature, weather_of
from forerun.dynamics.system.system import System
from forerun.dynamics.system.wiring import neighbours, served
from forerun.logs.log import Log
from forerun.logs.points.vocabulary import namesake


def build_system(log: Log) -> System:
    signals, actions = log.signals, tuple(log.signals.actions)
    zones = tuple(name for name in signals.states if is_temperature(log, name))
    moving = [name for name in signals.meters if np.ptp(log.column(name)) > 0]
    return System(
        zones,
        neighbours(log, zones),
        weather_of(log),
        tuple(infer_part(log, *each) for each in served(log, zones or signals.states).items()),
        meter_of={name: own for name in actions if (own := namesake(name, actions, moving))},
        part_of={
            name: own for name in signals.meters if (own := namesake(name, signals.meters, actions))
        },
    )
