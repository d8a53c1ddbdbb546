"""Two zones under thermostats, with plant whose true costs are exact. Nothing here uses forerun.

The plant's curves are lines, squares and exponentials, not the laws that forerun fits.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl
from rc_building import RcBuilding, value

ZONES = ("north", "south")
SIZES, WINDOWS = np.array([1.0, 0.6]), np.array([0.4, 1.6])
EQUIPMENT = {
    "air": {
        "heating_setpoint": "heat_sp",
        "running": "fans",
        "outdoor_air": "damper",
        "heating": {"by": "boiler", "meter": "gas"},
        "fan": {"meter": "elec"},
    },
    "vav": {
        "heating_setpoint": 20,
        "cooling_setpoint": "cool_sp",
        "supply_temp": "supply",
        "running": "fans",
        "heating": {"by": "resistance", "meter": "gas"},
        "cooling": {"by": "compressor", "meter": "elec"},
        "fan": {"meter": "elec"},
    },
    "water": {
        "heating_setpoint": "heat_sp",
        "supply_temp": "supply",
        "heating": {"by": "compressor", "meter": "elec"},
    },
}
LOGGERS = {
    "air": {"heat_sp": "17 + (4 + trim) * hours", "fans": "hours", "damper": "60 + 20 * trim"},
    "vav": {"cool_sp": "24 + trim", "supply": "13 - trim", "fans": "hours"},
    "water": {"heat_sp": "18 + 3 * hours", "supply": "48 - outdoor + 3 * trim"},
}


@dataclass
class RcPlant:
    kind: str
    days: int = 28

    def __post_init__(self):
        weather = RcBuilding(days=self.days, outdoor=24 if self.kind == "vav" else 0, seed=4)
        hour = np.arange(len(weather.gains)) / 4
        self.given = {name: weather.given[name] for name in ("outdoor", "sun", "occupied")}
        self.given["hours"] = 1.0 * ((hour % 24 >= 5) & (hour % 24 < 21) & (hour // 24 % 7 < 5))
        self.given["trim"] = np.array([0, 1, -1, 0.5, -0.5, 0])[(hour // 120).astype(int) % 6]
        self.noise = 0.03 * np.random.default_rng(0).normal(size=(len(hour), 2))

    def run(self, **changes):
        """The log's columns under the logging controller, with some of its rules changed."""
        codes = {n: compile(t, n, "eval") for n, t in (LOGGERS[self.kind] | changes).items()}
        columns = {n: np.zeros(len(self.noise)) for n in (*ZONES, "co2", "gas", "elec", *codes)}
        columns |= self.given
        air, mass, co2 = np.full(2, 20.0), np.full(2, 20.0), 420.0
        for row, noise in enumerate(self.noise):
            outdoor, people = self.given["outdoor"][row], self.given["occupied"][row]
            columns["north"][row], columns["south"][row], columns["co2"][row] = *air + noise, co2
            told = {name: float(value(code, columns, row)) for name, code in codes.items()}
            gains = (5 * people + 0.01 * WINDOWS * self.given["sun"][row]) * SIZES
            # One implicit step of 15 minutes: admittance * next = pull + heat, in kW.
            admittance = SIZES * (4 + 3 + 0.5)
            pull = SIZES * (4 * air + 3 * mass + 0.5 * outdoor) + gains
            air, gas, elec, changes = getattr(self, self.kind)(told, air, admittance, pull, outdoor)
            mass = mass + 0.03 * (air - mass)
            steady = 420 + 900 * people / changes
            co2 = steady + (co2 - steady) * np.exp(-changes / 4)
            for name, each in (told | {"gas": gas, "elec": elec}).items():
                columns[name][row] = each
        return columns

    def air(self, told, _, admittance, pull, outdoor):
        fresh = told["fans"] * told["damper"] / 100
        admittance = admittance + 0.6 * fresh * SIZES
        pull = pull + SIZES * (0.6 * fresh * outdoor + 1.2 * told["fans"])
        heat = np.clip(told["heat_sp"] * admittance - pull, 0, 45 * SIZES)
        fan = 1.2 * np.maximum(told["fans"] * SIZES, heat / 45)
        return (pull + heat) / admittance, heat.sum() / 0.8, fan.sum(), 0.2 + 2 * fresh

    def vav(self, told, _, admittance, pull, outdoor):
        supply, on = told["supply"], told["fans"]
        wanted = (pull - told["cool_sp"] * admittance) / (told["cool_sp"] - supply)
        flow = on * np.clip(wanted, 0.35 * SIZES, 2.5 * SIZES)
        reheat = on * np.maximum(20 * (admittance + flow) - pull - flow * supply, 0)
        air = (pull + flow * supply + reheat) / (admittance + flow)
        fan = on * (0.2 + 0.35 * flow.sum() ** 2)
        coil = max(flow @ (air - supply) + on * 0.3 * (outdoor - air.mean()) + fan, 0)
        return air, reheat.sum(), fan + coil / (6.2 - 0.1 * outdoor), 1.0

    def water(self, told, air, admittance, pull, outdoor):
        most = 0.75 * SIZES * np.maximum(told["supply"] - air, 0)
        heat = np.clip(told["heat_sp"] * admittance - pull, 0, most)
        cop = 8.5 * np.exp(-0.022 * (told["supply"] - outdoor))
        return (pull + heat) / admittance, 0, heat.sum() / cop, 1.0

    def truth(self, **changes):
        columns = self.run(**changes)
        people = columns["occupied"][1:]
        cold = np.mean([np.maximum(21 - columns[zone][1:], 0) for zone in ZONES], axis=0)
        stale = np.maximum(columns["co2"][1:] - 900, 0)
        steps = {name: columns[name][:-1] for name in ("gas", "elec")}
        steps |= {"cold": people * cold, "stale": people * stale}
        return {name: 24 * each.mean() for name, each in steps.items()}

    def frame(self, **changes):
        columns = self.run(**changes)
        time = np.datetime64("2024-01-01", "ms") + np.arange(len(self.noise)) * 900_000
        return pl.DataFrame({"time": time, **columns})

    def study(self, **candidates):
        logger, airy = LOGGERS[self.kind], self.kind == "air"
        meters = ["elec"] if self.kind == "water" else ["gas", "elec"]
        band = {"kind": "discomfort", "when": "occupied"}
        costs = {name: {"kind": "kwh", "power": name} for name in meters}
        costs["cold"] = band | {"low": 21, "zones": list(ZONES)}
        costs |= {"stale": band | {"high": 900, "zones": ["co2"]}} if airy else {}
        return {
            "log": {"time": "time"},
            "signals": {
                "states": [*ZONES, *["co2"] * airy],
                "actions": {name: {"min": 0, "max": 100} for name in logger},
                "meters": meters,
                "disturbances": ["outdoor", "sun", "occupied"],
                "schedules": ["hours", "trim"],
            },
            "equipment": {"plant": {"kind": self.kind} | EQUIPMENT[self.kind]},
            "costs": costs,
            "policies": {name: {"rule": logger | rule} for name, rule in candidates.items()},
        }
