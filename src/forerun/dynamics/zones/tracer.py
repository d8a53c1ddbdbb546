"""CO₂ and moisture as mass balances: people add them, and outdoor air and a wet coil take them."""

from types import ModuleType
from typing import NamedTuple

import numpy as np

from forerun.dynamics.equipment.emitter import Value
from forerun.dynamics.zones.air import saturated


class Airflow(NamedTuple):
    """What the air units do on one step."""

    running: Value
    outdoor_air: Value  # as a share of the usual
    cooling: Value  # of each state, if it is a zone; the rest are means over the zones
    moisture: Value  # g/kg outdoors
    supply: Value  # °C off the coil
    economising: Value  # the cooling that comes while outdoor air is cool enough to give it


class Tracer(NamedTuple):
    """Rates are air changes in one step."""

    infiltration: Value  # while the fans are off
    running: Value  # and while they run, which pressure may make less
    ventilation: Value
    economiser: Value
    outdoors: Value  # ppm of CO₂, or a factor on the outdoor moisture
    coil: Value = 0.0  # while the unit runs
    coil_load: Value = 0.0  # and for each unit of cooling
    dew: Value = 1.0  # the moisture off the coil, as a share of saturation

    def step(
        self, level: Value, air: Airflow, moist: bool, xp: ModuleType = np
    ) -> tuple[Value, Value, Value]:
        """The next level is kept * level + brought + retained * what is released in the step."""
        rate = self.infiltration * (1 - air.running) + self.economiser * air.economising
        rate = rate + air.running * (self.running + self.ventilation * air.outdoor_air)
        inflow = rate * self.outdoors * (air.moisture if moist else 1)
        if moist:
            dew = self.dew * saturated(air.supply, xp)
            drying = (self.coil * air.running + self.coil_load * air.cooling) * (level > dew)
            rate, inflow = rate + drying, inflow + drying * dew
        kept = xp.exp(-rate)
        retained = (1 - kept) / rate
        return kept, inflow * retained, retained
