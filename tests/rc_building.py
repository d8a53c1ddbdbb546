"""Resistor-capacitor buildings with exact true costs. Nothing here uses forerun.

Rules and costs are run by Python's own `eval`, so they also check the expression language.
"""

from dataclasses import dataclass, field
from datetime import datetime, timedelta

import numpy as np
import polars as pl
from scipy.linalg import expm
from scipy.signal import lfilter

BOUNDS = {
    "water": {"supply": (20, 65)},
    "linear": {"supply": (10, 65)},
    "power": {"power": (0, 40)},
    "valve": {"valve": (0, 100)},
    "chiller": {"valve": (0, 100)},
    "thermostat": {"target": (12, 26)},
    "droop": {"target": (12, 26)},
    "dual": {"heating_sp": (12, 24), "cooling_sp": (22, 32)},
}
COMFORT = "ahead(occupied, 1) * (ahead(zone, 1) - 21) ** 2"


class Sample(float):
    """A signal's value that remembers where it came from, for ahead and before."""

    def __new__(cls, series, row):
        self = super().__new__(cls, series[min(max(row, 0), len(series) - 1)])
        self.series, self.row = series, row
        return self


FUNCTIONS = {
    "ahead": lambda sample, n: Sample(sample.series, sample.row + n),
    "before": lambda sample, n: Sample(sample.series, sample.row - n),
    "where": lambda test, yes, no: yes if test else no,
}


def value(code, columns, row):
    names = {name: Sample(columns[name], row) for name in code.co_names if name in columns}
    return eval(code, FUNCTIONS, names)


@dataclass
class RcBuilding:
    """Air and a mass, in kW, kWh and °C. With `mass=0`, the air alone."""

    plant: str = "water"
    days: int = 28
    minutes: int = 15
    mass: float = 25.0
    noise: float = 0.05
    unlogged: float = 1.0
    outdoor: float = 0.0
    meter: bool = True
    seed: int = 0
    given: dict = field(init=False)

    def __post_init__(self):
        rng, hours = np.random.default_rng(self.seed), self.minutes / 60
        t = np.arange(round(self.days * 24 / hours) + 1) * hours

        def drift(span):
            keep = np.exp(-hours / span)
            return lfilter([np.sqrt(1 - keep**2)], [1, -keep], rng.normal(size=len(t)))

        daylight = np.maximum(-np.cos(t * np.pi / 12) - 0.2, 0)
        occupied = 1.0 * ((t % 24 >= 8) & (t % 24 < 18) & (t // 24 % 7 < 5))
        fronts = lfilter([hours / 4], [1, hours / 4 - 1], drift(48))
        self.given = {
            "outdoor": self.outdoor + 5 * fronts - 4 * np.cos((t - 3) * np.pi / 12),
            "sun": 500 * daylight * np.clip(0.6 + 0.3 * drift(12), 0.1, 1),
            "occupied": occupied,
            "setpoint": 17 + 4 * occupied,
            "dice": np.repeat(rng.choice([-1.0, 1.0], len(t)), max(1, round(3 / hours)))[: len(t)],
        }
        self.gains = 3 * occupied + 0.012 * self.given["sun"] + self.unlogged * 0.7 * drift(6)
        self.errors = self.noise * rng.normal(size=len(t))
        coupling = 3.0 if self.mass else 0.0
        flows = np.zeros((4, 4))
        flows[0] = np.array([-0.7 - coupling, coupling, 0.7, 1]) / 2.5
        flows[1, :2] = np.array([coupling, -coupling]) / (self.mass or 1)
        self.advance = expm(flows * hours)[:2]

    def run(self, rule):
        """Every column of the log that this controller would leave."""
        bounds, rows = BOUNDS[self.plant], len(self.gains)
        columns = {name: np.zeros(rows) for name in ("zone", "heat", *bounds)} | self.given
        codes = {name: compile(text, name, "eval") for name, text in rule.items()}
        state, emitter = np.array([19.0, 19.0]), 19.0
        for row in range(rows):
            columns["zone"][row] = state[0] + self.errors[row]
            actions = [np.clip(value(codes[n], columns, row), *bounds[n]) for n in bounds]
            free = self.advance @ [*state, self.given["outdoor"][row], self.gains[row]]
            heat = self._heat(actions, state[0], free[0], emitter)
            for name, each in zip((*bounds, "heat"), (*actions, abs(heat)), strict=True):
                columns[name][row] = each
            emitter += (1 - np.exp(-self.minutes / 60)) * (state[0] + 0.4 * heat - emitter)
            state = free + self.advance[:, 3] * heat
        return columns

    def _heat(self, actions, air, free, emitter):
        action, effect = actions[0], self.advance[0, 3]
        match self.plant:
            case "water":
                return 1.5 * max(action - emitter, 0)
            case "linear":
                return 0.9 * (action - air)
            case "power":
                return action
            case "valve":
                return 40 * (action / 100) ** 0.6
            case "chiller":
                return -25 * action / 100
            case "droop":
                return np.clip(8 * (action - air), 0, 40)
        cooling = np.clip((free - actions[1]) / effect, 0, 25) if len(actions) > 1 else 0
        return np.clip((action - free) / effect, 0, 40) - cooling

    @property
    def costs(self):
        energy = "heat" if self.meter else next(iter(BOUNDS[self.plant]))
        return {"energy": f"{energy} * {self.minutes / 60}", "comfort": COMFORT}

    def truth(self, rule, start=0):
        """Each cost's daily mean under this controller, from row `start` on."""
        columns, found = self.run(rule), {}
        for name, text in self.costs.items():
            code = compile(text, name, "eval")
            steps = [value(code, columns, row) for row in range(start, len(self.gains) - 1)]
            found[name] = np.mean(steps) * 24 * 60 / self.minutes
        return found

    def frame(self, rule):
        columns = self.run(rule)
        step = timedelta(minutes=self.minutes)
        time = [datetime(2024, 1, 1) + row * step for row in range(len(self.gains))]
        return pl.DataFrame({"time": time, **columns})

    def study(self, **rules):
        return {
            "log": {"time": "time"},
            "signals": {
                "states": ["zone"],
                "actions": {n: {"min": a, "max": b} for n, (a, b) in BOUNDS[self.plant].items()},
                "meters": ["heat"] if self.meter else [],
                "disturbances": ["outdoor", "sun", "occupied"],
                "schedules": ["setpoint", "dice"],
            },
            "costs": self.costs,
            "limits": {"comfort": "1.05 * baseline"},
            "policies": {name: {"rule": rule} for name, rule in rules.items()},
        }
