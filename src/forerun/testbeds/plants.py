"""The kinds of plant: a model, what its action means, and how an engineer would first tune it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from forerun.testbeds.energyplus import systems
from forerun.testbeds.energyplus.building import Building
from forerun.testbeds.energyplus.model import Model
from forerun.testbeds.energyplus.office import office
from forerun.testbeds.energyplus.workspace import System, workspace

Transfer = Callable[[float, float], float]
"""From an action and a zone's floor area times `emitter`, to the value of the zone's actuator."""


def _as_it_is(action: float, size: float) -> float:
    return action


def _heater_watts(percent: float, size: float) -> float:
    return percent / 100 * systems.HEATER_WATTS * size


def _valve_flow(percent: float, size: float, cooling: bool = False) -> float:
    """An equal-percentage valve with a rangeability of 5, shifted so that it shuts at 0."""
    return float((5 ** (percent / 100) - 1) / 4 * systems.VALVE_FLOWS[cooling] * size)


@dataclass(frozen=True)
class Plant:
    build: Callable[[Building], Model]
    action: str
    idle: float
    """The end of the action's range that asks for nothing."""
    full: float
    """The end that asks for the most."""
    bias: float = 0
    """A P controller's share of the range at zero error."""
    gain: float = 0
    """Its share of the range for each K of error. Zero where the action is itself a setpoint."""
    lead: int = 4
    """How many steps before people arrive the controller starts."""
    cooling: bool = False
    transfer: Transfer = _as_it_is

    @property
    def low(self) -> float:
        return min(self.idle, self.full)

    @property
    def high(self) -> float:
        return max(self.idle, self.full)

    @property
    def by_setpoint(self) -> bool:
        return self.gain == 0

    @property
    def meter(self) -> str:
        return "cooling_kw" if self.cooling else "heat_kw"


def _in_workspace(fit: Callable[..., System], **options: bool) -> Callable[[Building], Model]:
    return partial(workspace, fit=partial(fit, **options))


_chilled_panels = _in_workspace(systems.panels, cooling=True)
_chilled_valves = _in_workspace(systems.valves, cooling=True)

PLANTS = {
    "radiant": Plant(_in_workspace(systems.panels), "supply_temp", 20, 65, 0.2, 0.18),
    "slab": Plant(_in_workspace(systems.slab), "supply_temp", 20, 50, 0.2, 0.15, lead=12),
    "heater": Plant(
        _in_workspace(systems.heaters), "power", 0, 100, 0.2, 0.15, 4, False, _heater_watts
    ),
    "valve": Plant(
        _in_workspace(systems.valves), "valve", 0, 100, 0.2, 0.25, 6, False, _valve_flow
    ),
    "thermostat": Plant(_in_workspace(systems.thermostats), "heating_setpoint", 12, 25),
    "office": Plant(office, "heating_setpoint", 12, 25),
    "chilled": Plant(_chilled_panels, "supply_temp", 26, 8, 0.4, 0.25, 6, True),
    "chilled_valve": Plant(
        _chilled_valves, "valve", 0, 100, 0.35, 0.3, 6, True, partial(_valve_flow, cooling=True)
    ),
    "office_cooling": Plant(
        partial(office, cooling=True), "cooling_setpoint", 32, 20, cooling=True
    ),
}

# Whole HVAC systems, with several actions and meters. Each is wired up in `rigs`.
AIR_PLANTS = ("rooftop", "rooftop_heat_pump", "vav", "ventilation", "humid")
RADIATOR_PLANTS = ("radiators", "open_radiators")
EQUIPPED = (*AIR_PLANTS, *RADIATOR_PLANTS, "floor")
