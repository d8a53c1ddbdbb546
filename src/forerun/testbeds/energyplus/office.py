"""The DOE reference small office: five zones, each with a packaged gas and DX unit.

The model is read from the EnergyPlus wheel and changed here, not copied.
"""

from forerun.testbeds.energyplus.building import Building
from forerun.testbeds.energyplus.engine import wheel_data
from forerun.testbeds.energyplus.model import Model, Record, heat_source, parse, schedule

ZONES = {
    "Core_ZN": 149.66,
    "Perimeter_ZN_1": 113.45,
    "Perimeter_ZN_2": 67.3,
    "Perimeter_ZN_3": 113.45,
    "Perimeter_ZN_4": 67.3,
}
# Reports, tariffs, the calendar, and the tap water loop, which has no bearing on the zones.
DROPPED = (
    *("Output", "UtilityCost", "EnvironmentalImpactFactors", "FuelFactors", "Exterior:Lights"),
    *("RunPeriod", "Timestep", "ShadowCalculation", "Site:Location", "SimulationControl"),
    *("Water", "Plant", "Pump", "Pipe", "Connector", "Sizing:Plant"),
)
# The original schedules size the units. In the run these are zero, and `gains` takes over.
SIZING_ONLY = ("BLDG_LIGHT_SCH", "BLDG_EQUIP_SCH")


def office(building: Building, cooling: bool = False) -> Model:
    text = (wheel_data() / "model" / "RefBldgSmallOfficeNew2004_Chicago.idf").read_text("latin-1")
    records = [
        _adapt(record, building, cooling)
        for record in parse(text)
        if not str(record[0]).startswith(DROPPED) and not str(record[1]).startswith("SWHSys1")
    ]
    records.append(["SimulationControl", "Yes", "Yes", "No", "No", "Yes"])
    records.append(building.air_capacity())
    for zone in ZONES:
        records += heat_source(f"{zone} gains", zone, radiant=0.5)
        design = "CLGSETP_SCH" if cooling else "HTGSETP_SCH"
        original = next(record for record in records if record[1] == design)
        records.append([original[0], f"{zone} setpoint", *original[2:]])
    return Model(
        records=records,
        zones=dict(zip(("core", "south", "east", "north", "west"), ZONES, strict=True)),
        areas=tuple(ZONES.values()),
        drives=tuple(schedule(f"{zone} setpoint", "Schedule:Compact") for zone in ZONES),
        gains=tuple(schedule(f"{zone} gains") for zone in ZONES),
        presence=schedule("BLDG_OCC_SCH", "Schedule:Compact"),
        meters=("Cooling:Electricity", "Fans:Electricity") if cooling else ("Heating:NaturalGas",),
    )


def _adapt(record: Record, building: Building, cooling: bool) -> Record:
    record = building.scaled(record)
    kind, name = record[0], str(record[1])
    if kind == "Building":
        record[-2:] = [3, 1]
    elif kind == "ConvergenceLimits":
        record[1] = 5
    elif kind == "People":
        return record[:11]  # without the comfort model
    elif kind == "ThermostatSetpoint:DualSetpoint":
        driven = name.replace("DualSPSched", "setpoint")
        record[2:] = ["HTGSETP_SCH", driven] if cooling else [driven, "CLGSETP_SCH"]
    elif name in SIZING_ONLY:
        return _by_day(record, summer=1, winter=0, run=0)
    elif name == ("HTGSETP_SCH" if cooling else "CLGSETP_SCH"):
        # The other season's setpoint stays out of the action's range.
        return _by_day(record, 15.6, 21, 15.6) if cooling else _by_day(record, 24, 26.7, 26.7)
    return record


def _by_day(record: Record, summer: float, winter: float, run: float) -> Record:
    days = {"SummerDesignDay": summer, "WinterDesignDay": winter, "AllOtherDays": run}
    fields = [
        field for day, value in days.items() for field in (f"For: {day}", "Until: 24:00", value)
    ]
    return [*record[:3], "Through: 12/31", *fields]
