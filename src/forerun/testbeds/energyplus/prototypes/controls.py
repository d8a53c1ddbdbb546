"""Hand a prototype's setpoints, fans and dampers over to Python.

Each function changes `records`. Design days keep the original schedules, and so size the plant.
"""

from forerun.testbeds.energyplus.model import Actuator, Record, constant, schedule
from forerun.testbeds.energyplus.prototypes.catalogue import Prototype
from forerun.testbeds.energyplus.prototypes.load import named, of_class

HEATING, COOLING = 2, 3  # the fields of a dual setpoint


def setpoints(records: list[Record], prototype: Prototype, side: int) -> dict[Actuator, float]:
    """The thermostats' setpoints on one side, each with the K by which it is relaxed."""
    wider = {prototype.zones[zone]: kelvin for zone, kelvin in prototype.wider.items()}
    found = {}
    for thermostat in of_class(records, "ZoneControl:Thermostat"):
        if (zone := str(thermostat[2])) not in prototype.left_alone:
            dual = named(records, "ThermostatSetpoint:DualSetpoint", thermostat[5])
            kelvin = wider.get(zone, 0)
            found[_take(records, dual, side, f"setpoint {kelvin}")] = kelvin
    return found


def fans(records: list[Record], prototype: Prototype) -> list[Actuator]:
    """1 while the fans run. At 0 they still cycle for load, and the exhaust fans stop."""
    for exhaust in of_class(records, "Fan:ZoneExhaust"):
        exhaust[2] = prototype.hours[0]
    return [schedule(name, "Schedule:Compact") for name in prototype.hours]


def dampers(records: list[Record]) -> list[Actuator]:
    """The least outdoor air, as a share of design. An economiser may bring in more."""
    fields = {"Controller:OutdoorAir": 17, "Controller:MechanicalVentilation": 2}
    taken = [
        _take(records, record, fields[str(record[0])], "damper")
        for record in of_class(records, *fields)
    ]
    return list(dict.fromkeys(taken))


def supply_air(records: list[Record]) -> Actuator:
    """The temperature that leaves each variable-volume air handler."""
    for manager in of_class(
        records, "SetpointManager:Scheduled", "SetpointManager:OutdoorAirReset"
    ):
        if "VAV" in str(manager[1]):
            kind = "SetpointManager:Scheduled"
            manager[:] = [kind, manager[1], "Temperature", "supply air", manager[-1]]
    records.append(constant("supply air", 12.8))
    return schedule("supply air")


def _take(records: list[Record], user: Record, field: int, purpose: str) -> Actuator:
    """Give `user` a copy of its schedule, which nothing else reads or overrides."""
    original = named(records, "Schedule:", user[field])
    name = user[field] = f"{original[1]} {purpose}"
    if not any(record[1] == name for record in records):
        records.append([original[0], name, *original[2:]])
    return schedule(name, str(original[0]))
