"""A heating curve, above radiators with or without thermostatic valves, or above a heated floor."""

import numpy as np

from forerun.logs.log import Log
from forerun.testbeds import occupants
from forerun.testbeds.energyplus import systems
from forerun.testbeds.energyplus.model import schedule
from forerun.testbeds.energyplus.prototypes import controls, retrofit
from forerun.testbeds.energyplus.prototypes.catalogue import PROTOTYPES
from forerun.testbeds.energyplus.prototypes.load import load, of_class
from forerun.testbeds.energyplus.workspace import workspace
from forerun.testbeds.rigs import equipped, sources
from forerun.testbeds.rigs.equipped import EquippedRig, Rule, Table, discomfort, extreme
from forerun.testbeds.rigs.rig import Actions, Readings
from forerun.testbeds.scenario import Scenario
from forerun.testbeds.tunings import mean
from forerun.testbeds.weather import design_conditions, weather_file

WATER = 4.18  # kJ/(kg K)
WIDE_OPEN = 45  # a heating setpoint that no room reaches
OVERSIZE = {"boiler": 1.0, "heat_pump": 1.8}  # of radiators: a heat pump gets larger ones
RATED = {True: 0.9, False: 2.0}  # a heat pump's size over the design load, with and without backup
FLOOR_LOSS = 1.3  # W/K for each m² of the workspace, by which its source is sized
ROOM_INFLUENCE = 1.5  # K of supply for each K that the rooms are too cold
NO_LOAD = 18  # the outdoor temperature at the foot of the usual curve


class WaterRig(EquippedRig):
    """EnergyPlus finds the heat that the emitters give, and `sources` what that heat takes."""

    ends: tuple[float, float]
    """The usual curve's supply temperature at NO_LOAD, and in the design weather."""

    def __init__(self, scenario: Scenario) -> None:
        self.scenario, self.hvac = scenario, scenario.hvac
        self.valves = scenario.plant == "radiators"
        self.source = scenario.source
        self.coldest = design_conditions(weather_file(scenario.weather)).coldest

    def wire(self, zones: dict[str, str], flows: list[tuple[str, str]], heat: str) -> None:
        """`flows` are the variables of the water in each emitter, and `heat` is their meter."""
        meter = "gas_kw" if self.source == "boiler" else "elec_kw"
        others = equipped.OTHER_LOADS[meter] if self.hvac.whole_building else {}
        self.meters = [heat, *equipped.present(self.records, others)]
        self.variables = [
            *(("Zone Air Temperature", zone) for zone in zones.values()),
            ("Site Outdoor Air Drybulb Temperature", "Environment"),
            ("Schedule Value", "supply"),
            ("Pump Mass Flow Rate", "pump"),
            *flows,
        ]
        self.warm_up = {"supply_temp": self.curve[0]} | ({"heat_sp": 20} if self.valves else {})
        self.resting = dict.fromkeys(zones, 21.0) | self.warm_up
        self.signals = equipped.signals_for(
            dict.fromkeys(zones, "temperature"), [*self.warm_up], [meter]
        )

    @property
    def curve(self) -> tuple[float, float]:
        """The supply temperature at 0 °C outdoors, and how much it rises for each K colder."""
        foot, top = self.ends
        slope = round((top - foot) / max(NO_LOAD - self.coldest, 10), 2)
        return self.hvac.curve or (round(foot + slope * NO_LOAD, 1), slope)

    def design_load(self, pumped: float) -> float:
        """In kW, from the pump's flow, which EnergyPlus has sized for the radiators."""
        return pumped * WATER * retrofit.DESIGN_DROP / OVERSIZE[self.source]

    def read(self, variables: Readings, kilowatts: Readings) -> tuple[Readings, Readings]:
        count = len(self.signals.states)
        outdoor, supply, pumped, *flows = variables[count:]
        heat, *others = kilowatts
        design, hvac = self.design_load(pumped), self.hvac
        if self.source == "boiler":
            returning = supply - heat / (WATER * max(sum(flows), 1e-9))
            used = sources.condensing_boiler(heat, returning, design)
        else:
            rated = RATED[hvac.backup] * design
            used = sources.heat_pump(heat, supply, outdoor, rated, hvac.minimum, hvac.backup)
        return variables[:count], [used + sum(others)]

    def part(self) -> Table:
        heating = {"by": "boiler" if self.source == "boiler" else "compressor"}
        heating["meter"] = self.signals.meters[0]
        if self.hvac.backup:
            heating["backup"] = "resistance"
        setpoint = {"heating_setpoint": "heat_sp"} if self.valves else {}
        return {"kind": "water", "supply_temp": "supply_temp", **setpoint, "heating": heating}

    def comfort(self) -> dict[str, Table]:
        return {"comfort": discomfort(self.comfort_zones, low=21)}

    def usual_rule(self) -> Rule:
        return self._rule()

    def _rule(self, shift: str = "", setpoint: str = "where(hours, 21 + heat_trim, 17)") -> Rule:
        level, slope = self.curve
        curve = f"{level:g} - {slope:g} * outdoor_temp + curve_trim"
        if self.valves:
            return {"supply_temp": f"{curve} {shift}".strip(), "heat_sp": setpoint}
        influence = f"{ROOM_INFLUENCE:g} * (21 - {mean(self.comfort_zones)})"
        return {"supply_temp": f"{curve} + {influence} {shift}".strip()}

    def candidates(self) -> dict[str, Rule]:
        rule, coldest = self._rule, extreme("min", self.comfort_zones)
        start, end = equipped.PEAK[False]
        if self.valves:
            notch = 4 if self.source == "boiler" else 2.5
            level, slope = self.curve
            demand = f"{level - 3 * notch:g} - {slope:g} * outdoor_temp"
            demand += f" + clip(10 * (before(heat_sp, 1) - {coldest}), 0, {5 * notch:g})"
            return {
                "near_lower_curve": rule(f"- {notch:g}"),
                "near_higher_curve": rule(f"+ {notch:g}"),
                "near_cooler_rooms": rule(setpoint="where(hours, 20 + heat_trim, 17)"),
                "far_much_lower_curve": rule(f"- {3.5 * notch:g}"),
                "far_demand_reset": rule() | {"supply_temp": demand},
                "far_short_hours": rule(
                    setpoint="where(occupied or ahead(occupied, '1h'), 21 + heat_trim, 15)"
                ),
                "far_no_setback": rule(f"- {2 * notch:g}", "21 + heat_trim"),
            }
        before_peak = f"where({start - 4} <= hour < {start}, 4, 0.5)"
        return {
            "near_lower_curve": rule("- 1.5"),
            "near_higher_curve": rule("+ 1.5"),
            "near_flatter_curve": rule("+ 0.2 * (outdoor_temp - 3)"),
            "far_much_lower_curve": rule("- 4.5"),
            "far_night_setback": rule("+ where(hour >= 21 or hour < 4, -8, 2.5)"),
            "far_avoid_peak": rule(f"+ where({start} <= hour < {end}, -30, {before_peak})"),
        }


class RadiatorRig(WaterRig):
    def __init__(self, scenario: Scenario) -> None:
        super().__init__(scenario)
        self.prototype = prototype = PROTOTYPES[scenario.prototype]
        self.comfort_zones, oversize = prototype.comfort_zones, OVERSIZE[self.source]
        top = 20 + (retrofit.DESIGN_SUPPLY - 20) / oversize
        self.ends = (20 + 12 / oversize, top) if self.valves else (20, 20 + 0.65 * (top - 20))
        emitter = {"emitter": scenario.building.emitter * oversize}
        building = scenario.building.model_copy(update=emitter)
        self.records = records = retrofit.with_radiators(
            load(prototype.file, building, weather_file(scenario.weather)), self.valves
        )
        self._heating = controls.setpoints(records, prototype, controls.HEATING)
        self._cooling = controls.setpoints(records, prototype, controls.COOLING)
        self.actuators = [schedule("supply"), *self._heating, *self._cooling]
        flows = [
            ("Baseboard Hot Water Mass Flow Rate", str(radiator[1]))
            for radiator in of_class(records, retrofit.RADIATOR, retrofit.CONVECTOR)
        ]
        self.wire(dict(prototype.zones), flows, "Baseboard:EnergyTransfer")

    def timetable(self, log: Log) -> dict[str, np.ndarray]:
        return equipped.own_timetable(self.prototype, log)

    def drive(self, actions: Actions) -> list[float]:
        heat = actions.get("heat_sp", WIDE_OPEN)
        return [
            actions["supply_temp"],
            *(heat - kelvin for kelvin in self._heating.values()),
            *[WIDE_OPEN + 1] * len(self._cooling),
        ]

    def equipment(self) -> dict[str, Table]:
        if self.valves:
            return equipped.by_band(self.prototype, "radiators", self.part())
        return {"radiators": self.part()}


class FloorRig(WaterRig):
    def __init__(self, scenario: Scenario) -> None:
        super().__init__(scenario)
        building = scenario.building
        self._model = model = workspace(building, systems.slab)
        self._loss = FLOOR_LOSS * (0.3 + 0.7 / building.insulation) * (20 - self.coldest)
        self.ends = 20, 21 + 0.3 * self._loss / building.emitter
        self.records, self.comfort_zones = model.records, list(model.zones)
        self.actuators = (*model.drives, *model.gains, model.presence)
        flows = [("Zone Radiant HVAC Mass Flow Rate", f"{zone} emitter") for zone in model.zones]
        self.wire(dict(model.zones), flows, *model.meters)

    def design_load(self, pumped: float) -> float:
        return max(self._loss, 10) * self.scenario.building.area / 1000

    def timetable(self, log: Log) -> dict[str, np.ndarray]:
        hour, weekday = log.column("hour"), log.column("weekday")
        present = occupants.occupied(self.scenario.building, hour, weekday)
        return {"occupied": present, "hours": present}

    def feeds(self, log: Log) -> np.ndarray:
        return occupants.feeds(self.scenario, self._model, log)

    def drive(self, actions: Actions) -> list[float]:
        return [actions["supply_temp"]]

    def equipment(self) -> dict[str, Table]:
        return {"floor": self.part()}
