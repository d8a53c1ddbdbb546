"""Other plant for a prototype: heat pumps, electric coils or radiators."""

from forerun.testbeds.energyplus.model import Record, constant
from forerun.testbeds.energyplus.prototypes.catalogue import PROTOTYPES
from forerun.testbeds.energyplus.prototypes.load import named, of_class, read
from forerun.testbeds.energyplus.systems import serve, water_loop

BURNER, ELEMENT = "Coil:Heating:Fuel", "Coil:Heating:Electric"
FURNACE, HEAT_PUMP = "AirLoopHVAC:UnitaryHeatCool", "AirLoopHVAC:UnitaryHeatPump:AirToAir"
COMPRESSOR = "Coil:Heating:DX:SingleSpeed"
RADIATOR = "ZoneHVAC:Baseboard:RadiantConvective:Water"
CONVECTOR = "ZoneHVAC:Baseboard:Convective:Water"
DESIGN_SUPPLY, DESIGN_DROP = 70, 15  # °C and K, at which radiators give the design load
AIRING = 0.4  # air changes an hour, in place of the air handlers' outdoor air
HVAC = (
    *("Air", "Availability", "Boiler", "Branch", "Coil", "Connector", "Controller", "Fan", "Node"),
    *("OutdoorAir", "Pipe", "Plant", "Pump", "Refrigeration", "SetpointManager", "Sizing:Plant"),
    *("Sizing:System", "SimulationControl", "ConvergenceLimits", "ZoneHVAC", "ZoneMixing"),
    "EnergyManagementSystem",
)


def with_electric_coils(records: list[Record]) -> list[Record]:
    """Resistance in place of each gas coil."""
    for coil in of_class(records, BURNER):
        coil[:] = [ELEMENT, coil[1], coil[2], 1, *coil[5:9]]
    return _renamed(records, BURNER, ELEMENT)


def with_heat_pumps(records: list[Record]) -> list[Record]:
    """Each furnace becomes the 90.1 small office's heat pump, and its burner the backup."""
    donor = read(PROTOTYPES["small_office_2019"].file)
    template, added = of_class(donor, COMPRESSOR)[0], []
    for unit in of_class(records, FURNACE):
        backup = named(records, BURNER, unit[15])
        name, inlet, outlet = f"{unit[1]} compressor", backup[6], f"{unit[1]} compressor outlet"
        added.append([COMPRESSOR, name, *template[2:8], inlet, outlet, *template[10:]])
        backup[6] = outlet
        coils = [COMPRESSOR, name, *unit[16:18], *unit[14:16]]
        lockout = of_class(donor, HEAT_PUMP)[0][17:19]
        unit[:] = [*unit[:5], *unit[7:13], *coils, *lockout, unit[13], unit[5]]
    if added:
        added += [curve for curve in of_class(donor, "Curve:") if curve[1] in template]
    return with_electric_coils(_renamed([*records, *added], FURNACE, HEAT_PUMP))


def with_radiators(records: list[Record], valves: bool) -> list[Record]:
    """The envelope and its gains, with an emitter under each thermostat and no other plant.

    Behind valves they are convectors. EnergyPlus's radiant ones stick wide open in small zones
    while a larger zone's valve throttles.
    """
    kept = [record for record in records if not str(record[0]).startswith(HVAC)]
    zones = [str(thermostat[2]) for thermostat in of_class(kept, "ZoneControl:Thermostat")]
    kind = CONVECTOR if valves else RADIATOR
    for zone in zones:
        airing: Record = [zone, "always", "AirChanges/Hour", "", "", "", AIRING, 1, 0, 0, 0]
        kept += [
            _convector(zone) if valves else _radiator(records, zone),
            ["ZoneInfiltration:DesignFlowRate", f"{zone} airing", *airing],
            *serve(zone, kind),
        ]
    return [
        *kept,
        ["SimulationControl", "Yes", "No", "Yes", "No", "Yes"],
        ["ConvergenceLimits", 0, 20],  # no substeps, so that a flow is the whole step's
        [f"{RADIATOR}:Design", "radiators", "HeatingDesignCapacity", "", "", 0.001, 0.3, 0],
        ["Sizing:Plant", "water", "Heating", DESIGN_SUPPLY, DESIGN_DROP],
        constant("always", 1),
        constant("supply", DESIGN_SUPPLY),
        *water_loop(kind, [f"{zone} emitter" for zone in zones]),
    ]


def _convector(zone: str) -> Record:
    name = f"{zone} emitter"
    rating: Record = ["HeatingDesignCapacity", "autosize", "", "", "autosize", "autosize"]
    return [CONVECTOR, name, "always", f"{name} in", f"{name} out", *rating, 0.001]


def _radiator(records: list[Record], zone: str) -> Record:
    name = f"{zone} emitter"
    floor = next(
        surface[1]
        for surface in of_class(records, "BuildingSurface:Detailed")
        if (str(surface[2]).lower(), str(surface[4]).lower()) == ("floor", zone.lower())
    )
    rating: Record = [DESIGN_SUPPLY - DESIGN_DROP / 2, 0.063, "autosize", "autosize"]
    return [RADIATOR, name, "radiators", "always", f"{name} in", f"{name} out", *rating, floor, 1]


def _renamed(records: list[Record], old: str, new: str) -> list[Record]:
    """A class's name also stands wherever a branch or a unit refers to one of its objects."""
    return [[new if field == old else field for field in record] for record in records]
