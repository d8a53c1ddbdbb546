"""A prototype, without what a run does not need, and sized for the weather that it will meet."""

from functools import cache
from pathlib import Path

from forerun.testbeds.energyplus.building import Building
from forerun.testbeds.energyplus.engine import wheel_data
from forerun.testbeds.energyplus.model import Record, parse
from forerun.testbeds.weather import design_conditions

# Reports, tariffs, generators, the run period, the home climate and the tap water.
DROPPED = (
    *("Output", "Meter:", "UtilityCost", "EnvironmentalImpactFactors", "FuelFactors", "LifeCycle"),
    *("ElectricLoadCenter", "Generator", "Photovoltaic", "Timestep", "ShadowCalculation"),
    *("SimulationControl", "RunPeriodControl:Daylight", "Site:Location"),
    *("Site:GroundTemperature:FC", "WaterHeater", "WaterUse"),
)
TAP_WATER = ("SWHSYS1", "SHWSYS1")


def read(file: str) -> list[Record]:
    return [list(record) for record in _parsed(file)]


@cache
def _parsed(file: str) -> list[Record]:
    return parse((wheel_data() / "model" / file).read_text("latin-1"))


def load(file: str, building: Building, weather: Path) -> list[Record]:
    records = [
        building.scaled(record)
        for record in read(file)
        if record[0] != "RunPeriod"
        and not str(record[0]).startswith(DROPPED)
        and not str(record[1]).upper().startswith(TAP_WATER)
    ]
    design = design_conditions(weather)
    for day in of_class(records, "SizingPeriod:DesignDay"):
        winter = day[4] == "WinterDesignDay"
        day[5], day[10] = (design.coldest,) * 2 if winter else (design.hottest, design.dew_point)
        day[9], day[15] = "Dewpoint", design.pressure
    for people in of_class(records, "People"):
        del people[11:]  # the comfort model
    of_class(records, "Building")[0][-2:] = [3, 1]  # warm-up days: the run-in does the rest
    return [
        *records,
        ["SimulationControl", "Yes", "Yes", "Yes", "No", "Yes"],
        building.air_capacity(),
    ]


def of_class(records: list[Record], *starts: str) -> list[Record]:
    """The records of that class, or of any class that begins so if it ends in a colon."""
    prefixes = tuple(start for start in starts if start.endswith(":"))
    return [each for each in records if each[0] in starts or str(each[0]).startswith(prefixes)]


def named(records: list[Record], start: str, name: str | float) -> Record:
    """EnergyPlus ignores case in names."""
    wanted = str(name).lower()
    return next(each for each in of_class(records, start) if str(each[1]).lower() == wanted)
