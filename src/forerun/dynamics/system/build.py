"""The one place where a System is made."""

from dataclasses import replace

import numpy as np

from forerun.dynamics.system.actions import infer_part
from forerun.dynamics.system.quantities import is_temperature, temperature_scale, weather_of
from forerun.dynamics.system.system import System
from forerun.dynamics.system.wiring import neighbours, served
from forerun.logs.log import Log
from forerun.logs.points.vocabulary import namesake


def build_system(log: Log) -> System:
    signals, actions = log.signals, tuple(log.signals.actions)
    zones = tuple(name for name in signals.states if is_temperature(log, name))
    moving = [name for name in signals.meters if np.ptp(log.column(name)) > 0]
    stated = [replace(part, zones=part.zones or zones) for part in log.equipment]
    inferred = [
        infer_part(log, action, own)
        for action, own in served(log, zones or signals.states).items()
        if not any(part.reads(action) for part in stated)
    ]
    return System(
        zones,
        neighbours(log, zones),
        weather_of(log),
        (*stated, *inferred),
        meter_of={name: own for name in actions if (own := namesake(name, actions, moving))},
        part_of={
            name: own for name in signals.meters if (own := namesake(name, signals.meters, actions))
        },
        quantities=signals.quantities,
        scale=temperature_scale(log, zones),
    )
