"""A prototype's own air systems: rooftop units, heat pumps and VAV air handlers."""

from dataclasses import dataclass

import numpy as np

from forerun.core.signals import Quantity
from forerun.logs.log import Log
from forerun.testbeds.energyplus.model import Record, constant
from forerun.testbeds.energyplus.prototypes import controls, retrofit
from forerun.testbeds.energyplus.prototypes.catalogue import PROTOTYPES
from forerun.testbeds.energyplus.prototypes.load import load, of_class
from forerun.testbeds.rigs import equipped
from forerun.testbeds.rigs.equipped import EquippedRig, Rule, Table, discomfort, extreme
from forerun.testbeds.rigs.rig import Actions, Readings
from forerun.testbeds.scenario import Scenario
from forerun.testbeds.weather import mean_temperature, weather_file

RUNS_FROM = 19  # the heating setpoint from which fans run, where they have no switch
DEADBAND = 0.5  # EnergyPlus stops if the heating setpoint passes the cooling one
WARM_FROM = 16  # °C, the period's mean outdoor temperature
OUTDOOR_CO2 = 400
SENSORS: dict[Quantity, tuple[str, float]] = {
    "temperature": ("Zone Air Temperature", 21),
    "co2": ("Zone Air CO2 Concentration", OUTDOOR_CO2),
    "humidity": ("Zone Air Relative Humidity", 50),
}
AIR_QUALITY: dict[str, tuple[str, Quantity]] = {
    "ventilation": ("co2", "co2"),
    "humid": ("rh", "humidity"),
}
PLANT_LOADS = {
    "Coil:Cooling:": "Cooling:Electricity",
    "Fan:": "Fans:Electricity",
    "Pump:": "Pumps:Electricity",
    "CoolingTower:": "HeatRejection:Electricity",
}


@dataclass(frozen=True)
class Program:
    """A sequence of operation. Its parts are expressions, and the operator's trims are added."""

    on: str = "hours"
    heat: str = "21"
    cool: str = "24"
    night: tuple[float, float] = (16, 28)
    supply: str = "13 + sat_trim"
    air: str = "70 + oa_trim"

    def rule(self) -> Rule:
        return {
            "heat_sp": f"where({self.on}, {self.heat} + heat_trim, {self.night[0]:g})",
            "cool_sp": f"where({self.on}, {self.cool} + cool_trim, {self.night[1]:g})",
            "fan_on": f"where({self.on}, 1, 0)",
            "supply_air_sp": self.supply,
            "oa_damper": f"where({self.on}, {self.air}, 0)",
        }


class AirRig(EquippedRig):
    def __init__(self, scenario: Scenario) -> None:
        self.scenario, plant = scenario, scenario.plant
        self.prototype = prototype = PROTOTYPES[scenario.prototype]
        self.comfort_zones = prototype.comfort_zones
        weather = weather_file(scenario.weather)
        self.warm = mean_temperature(weather, scenario.first_day, scenario.days) > WARM_FROM
        self.records = records = _fitted(load(prototype.file, scenario.building, weather), plant)

        sensed: dict[str, tuple[Quantity, str]] = {
            name: ("temperature", zone) for name, zone in prototype.zones.items()
        }
        self._air_states = []
        if plant in AIR_QUALITY:
            prefix, quantity = AIR_QUALITY[plant]
            for name in self.comfort_zones[:2]:
                self._air_states.append(f"{prefix}_{name}")
                sensed[f"{prefix}_{name}"] = quantity, prototype.zones[name]
        self.variables = [(SENSORS[quantity][0], zone) for quantity, zone in sensed.values()]

        self._heating = controls.setpoints(records, prototype, controls.HEATING)
        self._cooling = controls.setpoints(records, prototype, controls.COOLING)
        self._dampers = controls.dampers(records)
        self._fans = controls.fans(records, prototype)
        self.actuators = [*self._heating, *self._cooling, *self._fans, *self._dampers]
        self.warm_up = {"heat_sp": 20.0, "cool_sp": 25.0}
        if scenario.hvac.switch:
            self.warm_up["fan_on"] = 1
        if plant == "vav":
            self.warm_up["supply_air_sp"] = 13
            self.actuators.append(controls.supply_air(records))
        if plant in AIR_QUALITY:
            self.warm_up["oa_damper"] = 70

        self._metered = self._meters()
        self.meters = [meter for group in self._metered.values() for meter in group]
        states = {name: quantity for name, (quantity, _) in sensed.items()}
        self.signals = equipped.signals_for(states, [*self.warm_up], [*self._metered])
        self.resting = {name: SENSORS[each][1] for name, each in states.items()} | self.warm_up

    def _meters(self) -> dict[str, list[str]]:
        records, whole = self.records, self.scenario.hvac.whole_building
        meters = {"elec_kw": equipped.present(records, PLANT_LOADS)}
        if of_class(records, retrofit.BURNER, "Boiler:"):
            meters = {"gas_kw": ["Heating:NaturalGas"]} | meters
            if whole:
                meters["elec_kw"] += equipped.present(
                    records, {retrofit.ELEMENT: "Heating:Electricity"}
                )
        else:
            apart = self.scenario.plant == "vav" and not whole
            meters.setdefault("heat_kw" if apart else "elec_kw", []).append("Heating:Electricity")
        if whole:
            for name, group in meters.items():
                group += equipped.present(records, equipped.OTHER_LOADS[name])
        return meters

    def timetable(self, log: Log) -> dict[str, np.ndarray]:
        return equipped.own_timetable(self.prototype, log)

    def drive(self, actions: Actions) -> list[float]:
        cool = actions["cool_sp"]
        heat = min(actions["heat_sp"], cool - DEADBAND)
        on = actions["fan_on"] >= 0.5 if "fan_on" in actions else actions["heat_sp"] >= RUNS_FROM
        return [
            *(heat - kelvin for kelvin in self._heating.values()),
            *(cool + kelvin for kelvin in self._cooling.values()),
            *[float(on)] * len(self._fans),
            *[on * actions.get("oa_damper", 100) / 100] * len(self._dampers),
            *([actions["supply_air_sp"]] if "supply_air_sp" in actions else []),
        ]

    def read(self, variables: Readings, kilowatts: Readings) -> tuple[Readings, Readings]:
        rest = iter(kilowatts)
        return variables, [sum(next(rest) for _ in group) for group in self._metered.values()]

    def equipment(self) -> dict[str, Table]:
        actions, meters, plant = self.signals.actions, self.signals.meters, self.scenario.plant
        heating = {"by": "boiler" if "gas_kw" in meters else "resistance"}
        if plant == "rooftop_heat_pump":
            heating = {"by": "compressor", "backup": "resistance"}
        heating["meter"] = next((meter for meter in meters if meter != "elec_kw"), "elec_kw")
        optional = {"supply_temp": "supply_air_sp", "outdoor_air": "oa_damper"}
        part = {
            "kind": "vav" if plant == "vav" else "air",
            "heating_setpoint": "heat_sp",
            "cooling_setpoint": "cool_sp",
            **{key: action for key, action in optional.items() if action in actions},
            "running": "fan_on >= 0.5" if "fan_on" in actions else f"heat_sp >= {RUNS_FROM}",
            "heating": heating,
            "cooling": {"by": "compressor", "meter": "elec_kw"},
            "fan": {"meter": "elec_kw"},
        }
        name = "air_handlers" if plant == "vav" else "rooftops"
        return equipped.by_band(self.prototype, name, part)

    def comfort(self) -> dict[str, Table]:
        air = {
            "ventilation": {"stale_air": discomfort(self._air_states, high=800)},
            "humid": {"damp": discomfort(self._air_states, high=55)},
        }
        return super().comfort() | air.get(self.scenario.plant, {})

    def usual_rule(self) -> Rule:
        return self._rule(Program())

    def candidates(self) -> dict[str, Rule]:
        return {name: self._rule(program) for name, program in self._measures().items()}

    def _rule(self, program: Program) -> Rule:
        return {action: program.rule()[action] for action in self.signals.actions}

    def _measures(self) -> dict[str, Program]:
        coldest, warmest = (extreme(which, self.comfort_zones) for which in ("min", "max"))
        opening = "occupied or ahead(occupied, '0.5h')"
        # Once started it stays on, as a real optimiser latches.
        needed = f"{coldest} < 18 or {warmest} > 26 or before(heat_sp, 1) >= {RUNS_FROM}"
        start, end = equipped.PEAK[self.warm]
        dear = f"where({start} <= hour < {end}, {{}}, {{}})"
        shift = f"where({start - 3} <= hour < {start}, {{}}, {dear})"
        wider = Program(heat="20.5", cool="24.5")
        short = Program(on=opening)
        off_peak = (
            {"far_precool": Program(heat="20", cool=shift.format(22.5, 25.5, 24))}
            if self.warm
            else {"far_preheat": Program(heat=shift.format(22, 19.5, 21))}
        )
        match self.scenario.plant:
            case "vav":
                step = f"where({warmest} > 24.2 + cool_trim, -0.6, 0.2)"
                return {
                    "near_wider_band": wider,
                    "near_warmer_air": Program(supply="14.5 + sat_trim"),
                    "far_air_reset": Program(supply="clip(17 - 0.4 * (outdoor_temp - 14), 13, 17)"),
                    "far_trim_and_respond": Program(
                        supply=f"where(hours, clip(before(supply_air_sp, 1) + {step}, 12, 18), 15)"
                    ),
                    "far_short_hours": short,
                    **off_peak,
                }
            case "ventilation":
                stalest = extreme("max", self._air_states)
                return {
                    "near_less_air": Program(air="55 + oa_trim"),
                    "near_more_air": Program(air="85 + oa_trim"),
                    "far_half_the_air": Program(air="35 + oa_trim"),
                    "far_air_when_occupied": Program(air="occupied * (70 + oa_trim)"),
                    "far_demand_control": Program(air=f"clip(({stalest} - 550) / 4, 10, 100)"),
                    "far_short_hours": short,
                }
            case "humid":
                return {
                    "near_less_air": Program(air="55 + oa_trim"),
                    "near_wider_band": wider,
                    "near_cooler": Program(cool="23"),
                    "far_half_the_air": Program(air="35 + oa_trim"),
                    "far_short_hours": short,
                    **off_peak,
                }
        return {
            "near_wider_band": wider,
            "near_deeper_setback": Program(night=(13, 31)),
            "near_earlier_start": Program(on="hours or ahead(hours, '1h')"),
            "far_short_hours": short,
            "far_optimum_start": Program(on=f"{opening} or (ahead(occupied, '2h') and ({needed}))"),
            "far_shallow_setback": Program(night=(18.5, 25.5)),
            **off_peak,
        }


def _fitted(records: list[Record], plant: str) -> list[Record]:
    if plant == "rooftop_heat_pump":
        return retrofit.with_heat_pumps(records)
    if plant == "vav" and not of_class(records, "Boiler:"):
        # With electric reheat, the air handler's coil is made electric too: one source of heat.
        return retrofit.with_electric_coils(records)
    if plant == "ventilation":
        balance: Record = ["ZoneAirContaminantBalance", "Yes", "outdoor co2"]
        return [*records, balance, constant("outdoor co2", OUTDOOR_CO2)]
    return records
