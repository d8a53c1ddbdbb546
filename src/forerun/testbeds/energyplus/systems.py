"""The heating and cooling systems that go into the workspace."""

from collections.abc import Sequence

from forerun.testbeds.energyplus.building import Building
from forerun.testbeds.energyplus.model import Actuator, Record, constant, heat_source, schedule
from forerun.testbeds.energyplus.workspace import System, zone_areas

HEATER_WATTS = 90
"""For each m² of floor, as are the water flows below, in kg/s."""
PANEL_FLOW = 0.003
VALVE_FLOWS = {False: 0.0012, True: 0.003}  # by whether the water cools
RADIANT = "ZoneHVAC:LowTemperatureRadiant:VariableFlow"
METERS = {False: ("HeatingCoils:EnergyTransfer",), True: ("CoolingCoils:EnergyTransfer",)}


def panels(building: Building, cooling: bool = False) -> System:
    """Ceiling panels at constant flow, driven by the supply water temperature."""
    records = _water(building, "panel", PANEL_FLOW * (2 if cooling else 1), 20, cooling)
    return System(records, (schedule("supply"),), METERS[cooling], _panel_share(building, cooling))


def slab(building: Building) -> System:
    """Pipes in a concrete floor at constant flow, driven by the supply water temperature."""
    records = _water(building, "floor", PANEL_FLOW, 20, cooling=False)
    return System(records, (schedule("supply"),), METERS[False], wet_floor=True)


def valves(building: Building, cooling: bool = False) -> System:
    """Ceiling panels on water of a fixed temperature, driven by each zone's flow."""
    records = _water(building, "panel", VALVE_FLOWS[cooling], 7 if cooling else 70, cooling)
    drives = tuple(
        Actuator("Hydronic Low Temp Radiant", "Water Mass Flow Rate", f"{zone} emitter")
        for zone in zone_areas(building)
    )
    return System(records, drives, METERS[cooling], _panel_share(building, cooling))


def heaters(building: Building) -> System:
    """Electric heaters, driven by their power."""
    zones = zone_areas(building)
    records = [r for zone in zones for r in heat_source(f"{zone} heater", zone, 0.3, "Heaters")]
    drives = tuple(schedule(f"{zone} heater") for zone in zones)
    return System(records, drives, ("Heaters:InteriorEquipment:Electricity",))


def thermostats(building: Building) -> System:
    """Electric convectors of limited power, driven by their thermostats' setpoints."""
    kind = "ZoneHVAC:Baseboard:Convective:Electric"
    single = "ThermostatSetpoint:SingleHeating"
    records: list[Record] = [
        ["ScheduleTypeLimits", "mode", 0, 4, "Discrete"],
        ["Schedule:Constant", "heating only", "mode", 1],
    ]
    for zone, area in zone_areas(building).items():
        watts = HEATER_WATTS * building.emitter * area
        records += [
            constant(f"{zone} setpoint", 20),
            [single, f"{zone} heating", f"{zone} setpoint"],
            ["ZoneControl:Thermostat", zone, zone, "heating only", single, f"{zone} heating"],
            [kind, f"{zone} emitter", "always", "HeatingDesignCapacity", watts, "", "", 1],
            *serve(zone, kind),
        ]
    drives = tuple(schedule(f"{zone} setpoint") for zone in zone_areas(building))
    return System(records, drives, ("Heating:Electricity",))


def _panel_share(building: Building, cooling: bool) -> float:
    return min((0.9 if cooling else 0.5) * building.emitter, 0.95)


def serve(zone: str, kind: str) -> list[Record]:
    equipment = f"{zone} equipment"
    return [
        ["ZoneHVAC:EquipmentConnections", zone, equipment, "", "", f"{zone} air"],
        ["ZoneHVAC:EquipmentList", equipment, "SequentialLoad", kind, f"{zone} emitter", 1, 1],
    ]


def _water(
    building: Building, surface: str, flow: float, supply: float, cooling: bool
) -> list[Record]:
    # A control temperature that no room reaches keeps the emitters' own valves wide open.
    wanted: Record = [0.5, "never reached"]
    heating, chilling = (["", ""], wanted) if cooling else (wanted, ["", ""])
    design: Record = [f"{RADIANT}:Design", "pipes", "ISOStandard", 0.013, 0.016, 0.35]
    design += ["MeanAirTemperature", "HalfFlowPower"]
    design += ["HeatingDesignCapacity", "", "", *heating, "CoolingDesignCapacity", "", ""]
    records: list[Record] = [
        constant("supply", supply),
        constant("never reached", -20 if cooling else 80),
        [*design, *chilling, "Off"],
    ]
    areas = zone_areas(building)
    flow *= building.emitter / 1000  # m³/s
    for zone, area in areas.items():
        name = f"{zone} emitter"
        used: Record = [0, flow * area, f"{name} in", f"{name} out"]
        unused: Record = [0, 0, "", ""]
        sides = [*unused, *used] if cooling else [*used, *unused]
        tubing = 4 * area * building.emitter
        head: Record = [RADIANT, name, "pipes", "always", zone, f"{zone} {surface}", tubing]
        records += [[*head, *sides, "CalculateFromCircuitLength", 100], *serve(zone, RADIANT)]
    return records + water_loop(
        RADIANT, [f"{zone} emitter" for zone in areas], flow * building.area
    )


def water_loop(kind: str, emitters: Sequence[str], flow: float | None = None) -> list[Record]:
    """A loop with next to no water in it, so that the emitters get `supply` in the same step.

    With no `flow`, EnergyPlus sizes it.
    """

    def ends(name: str) -> Record:
        return [f"{name} in", f"{name} out"]

    def side(name: str, branches: Sequence[tuple[str, str]]) -> list[Record]:
        first, *parallel, last = [branch for _, branch in branches]
        split, mix = f"{name} splitter", f"{name} mixer"
        records: list[Record] = [
            ["Branch", each, "", kind, each, *ends(each)] for kind, each in branches
        ]
        return [
            *records,
            ["BranchList", name, first, *parallel, last],
            ["Connector:Splitter", split, first, *parallel],
            ["Connector:Mixer", mix, last, *parallel],
            ["ConnectorList", name, "Connector:Splitter", split, "Connector:Mixer", mix],
        ]

    pipe, pump, source = "Pipe:Adiabatic", "Pump:ConstantSpeed", "PlantComponent:TemperatureSource"
    load, scheme = "LoadProfile:Plant", "PlantEquipmentOperation:Uncontrolled"
    pipes: list[Record] = [
        [pipe, name, *ends(name)] for name in ("outlet", "feed", "bypass", "return")
    ]
    most: float | str = 1.5 * flow if flow else "autosize"
    loop: Record = [
        "PlantLoop",
        "water",
        "Water",
        "",
        "schemes",
        "outlet out",
        100,
        1,
        most,
        0,
        1e-6,
    ]
    loop += [
        "pump in",
        "outlet out",
        "supply",
        "supply",
        "feed in",
        "return out",
        "demand",
        "demand",
    ]
    parallel = [*((kind, emitter) for emitter in emitters), (load, "trickle"), (pipe, "bypass")]
    return [
        loop,
        # A pump that followed demand would starve an emitter for a step after each pause.
        [pump, "pump", *ends("pump"), most, 1, 1, 1, 0, "Continuous"],
        [source, "source", *ends("source"), most, "Scheduled", "", "supply"],
        # Without a flow of its own the loop can stall, and never learn that the supply has changed.
        constant("no load", 0),
        [load, "trickle", *ends("trickle"), "no load", 0.2 * flow if flow else 1e-5, "always"],
        *pipes,
        *side("supply", [(pump, "pump"), (source, "source"), (pipe, "outlet")]),
        *side("demand", [(pipe, "feed"), *parallel, (pipe, "return")]),
        ["PlantEquipmentList", "sources", source, "source"],
        [scheme, "always on", "sources"],
        ["PlantEquipmentOperationSchemes", "schemes", scheme, "always on", "always"],
        ["SetpointManager:Scheduled", "supply", "Temperature", "supply", "outlet out"],
    ]
