"""Plant whose heat the action commands, behind real sources and meters. Nothing here uses forerun.

The laws differ from the model's on purpose: a COP is exponential in both temperatures, as makers'
tables are, and a radiator's output goes with the power 1.3.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from types import SimpleNamespace

import numpy as np
from rc_building import RcBuilding, value


def heat_pump(heat, supply, outdoor):
    return max(heat, 0) / (4.4 * np.exp(0.024 * (outdoor - 7) - 0.025 * (supply - 35)))


def chiller(heat, outdoor):
    return max(-heat, 0) / (4.0 * np.exp(-0.028 * (outdoor - 25)))


def boiler(heat, supply):
    return heat / np.interp(supply, [30, 65], [0.97, 0.86])


def panel(now):
    return 1.5 * max(now.supply - now.emitter, 0)


def radiator(now):
    return 0.18 * max(now.supply - now.air, 0) ** 1.3


@dataclass
class Commanded(RcBuilding):
    """`heat` and each meter are functions of the step: the columns, `air`, `emitter`, `heat`."""

    bounds: dict = field(default_factory=lambda: {"supply": (20, 65)})
    heat: Callable = panel
    meters: dict = field(default_factory=lambda: {"power": lambda now: abs(now.heat)})
    loss: Callable = lambda now: 0.0  # kW, besides that through the walls
    equipment: dict = field(default_factory=dict)
    season: float = 0.0  # K by which the weather warms over the log

    def __post_init__(self):
        super().__post_init__()
        rows, rng = len(self.gains), np.random.default_rng(self.seed + 1)
        self.given["outdoor"] += np.linspace(0, self.season, rows)
        self.given["trim"] = np.resize([0.0, 2, -1, 1, -2], rows)[np.arange(rows) * 5 // rows]
        self.given["plugs"] = 1 + 3 * self.given["occupied"] + 0.5 * rng.random(rows)

    def run(self, rule):
        rows = len(self.gains)
        columns = {n: np.zeros(rows) for n in ("zone", *self.meters, *self.bounds)} | self.given
        codes = {name: compile(text, name, "eval") for name, text in rule.items()}
        state, emitter = np.array([20.0, 20.0]), 20.0
        for row in range(rows):
            columns["zone"][row] = state[0] + self.errors[row]
            for name, (low, high) in self.bounds.items():
                columns[name][row] = min(max(value(codes[name], columns, row), low), high)
            now = SimpleNamespace(**{name: each[row] for name, each in columns.items()})
            now.air, now.emitter, now.row, now.columns = state[0], emitter, row, columns
            now.heat = self.heat(now)
            for name, meter in self.meters.items():
                columns[name][row] = meter(now)
            emitter += (1 - np.exp(-self.minutes / 60)) * (state[0] + 0.4 * now.heat - emitter)
            state = self.advance @ [
                *state,
                now.outdoor,
                self.gains[row] + now.heat - self.loss(now),
            ]
        return columns

    @property
    def costs(self):
        return {f"{name}_kwh": f"{name} * {self.minutes / 60}" for name in self.meters}

    def study(self, **rules):
        study = super().study(**rules) | {"limits": {}, "equipment": self.equipment}
        study["signals"] |= {
            "actions": {name: {"min": a, "max": b} for name, (a, b) in self.bounds.items()},
            "meters": list(self.meters),
            "schedules": ["setpoint", "dice", "trim"],
        }
        return study
