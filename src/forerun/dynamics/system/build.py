"""The one place where a System is made."""

from collections import Counter
from dataclasses import replace

import numpy as np

from forerun.core.equipment import Control, Part
from forerun.core.expressions import Expression
from forerun.core.tree import Number, Signal
from forerun.dynamics.system.contradictions import of_equipment, of_quantities, of_zones, stop_at
from forerun.dynamics.system.disturbances import Disturbances, having
from forerun.dynamics.system.parts import Inference
from forerun.dynamics.system.setpoints import SETPOINTS
from forerun.dynamics.system.states import state_quantities, temperature_scale
from forerun.dynamics.system.system import System
from forerun.dynamics.system.thermostats import landed_on, with_delays
from forerun.dynamics.system.wiring import neighbours, own_meters
from forerun.logs.log import Log
from forerun.logs.points.units import UNITS, convert

FROST = 5.0  # °C at which a unit that only ventilates would heat


def build_system(log: Log) -> System:
    """What the study states wins, unless the log plainly contradicts it. Data decide the rest."""
    scale = temperature_scale(log)
    of_states = state_quantities(log, scale)
    zones = having(of_states, "temperature")
    disturbances = Disturbances(log, zones, scale)
    stop_at(of_quantities(log, disturbances))
    _, weather = disturbances.read(())
    stated = [
        _whole(log, replace(part, zones=part.zones or zones), scale) for part in log.equipment
    ]
    stop_at(of_zones(log, of_states, stated))
    plant = Inference(log, zones or log.signals.states, scale, weather, stated).run()
    parts = tuple(with_delays(log, part, scale) for part in plant.parts)
    # A setpoint as a gain would take the credit for the plant's work, and so would a copy of it.
    held = tuple(dict.fromkeys(zone for part in parts if part.thermostatic for zone in part.zones))
    controls = [part.controls[key] for part in parts for key in SETPOINTS if key in part.controls]
    setpoints = {each.reads[0].signal for each in controls if isinstance(each.tree, Signal)}
    setpoints |= set(landed_on(log, held, scale)) if held else set()
    of_disturbances, weather = disturbances.read(setpoints)
    meter_of: dict[str, str] = {}
    for keys in dict.fromkeys(tuple(part.controls) for part in parts):
        like = [part for part in parts if tuple(part.controls) == keys]
        meter_of |= own_meters(log, like, 1 / UNITS[scale].size)
    owners = Counter(meter_of.values())
    system = System(
        zones,
        neighbours(log, zones),
        weather,
        parts,
        meter_of=meter_of,
        part_of={meter: part for part, meter in meter_of.items() if owners[meter] == 1},
        quantities={**log.signals.quantities, **of_states, **of_disturbances},
        scale=scale,
        unread=plant.unread,
        alike=tuple(plant.alike),
    )
    stop_at(of_equipment(log, system))
    return system


def _whole(log: Log, part: Part, scale: str) -> Part:
    """With the thermostats that it must have, though the log lacks their setpoints."""
    key: Control
    if part.kind == "vav" and not part.thermostatic:  # its boxes hold the zones where they are
        key, value = "cooling_setpoint", float(np.median(log.matrix(part.zones)))
    elif part.kind == "air" and set(part.controls) <= {"outdoor_air", "running"}:
        key, value = "heating_setpoint", float(convert(np.array(FROST), "°C", scale))
    else:
        return part
    return replace(part, controls={**part.controls, key: Expression(f"{value:.3g}", Number(value))})
