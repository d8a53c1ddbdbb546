"""Logs of plant with a flaw, from the resistor-capacitor network."""

import json
from dataclasses import dataclass, replace
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import tomlkit

from benchmarks.suite.flawed.network import (
    ROWS_A_DAY,
    SETTLING_DAYS,
    STEP_HOURS,
    Controller,
    Network,
    Plant,
)

FIRST_DAY = date(2024, 1, 8)
ROOMS = ("east", "north", "west")
# The action's name, its bounds, and the logging controller's bias and gain.
COMMANDS = {"water": ("supply_temp", (20, 65), 33, 7), "valve": ("valve", (0, 100), 25, 18)}


@dataclass(frozen=True)
class Case:
    plant: Plant
    trims: bool = False  # an operator moves the day's setpoint every week
    meter: str = ""  # "dead" or "frozen" on the `lost` days
    lost: tuple[int, ...] = ()
    crossed: bool = False  # circuit 1 heats room 2


CASES = {
    "thermostat_p_wide": Case(Plant("p", band=3)),
    "thermostat_p_narrow": Case(Plant("p", band=1), trims=True),
    "thermostat_p_cooling": Case(Plant("p", cools=True, outdoor=28, capacity=1.5), trims=True),
    "thermostat_pi": Case(Plant("pi")),
    "thermostat_pi_coarse": Case(Plant("pi", band=3, resolution=0.5), trims=True),
    "thermostat_on_off": Case(Plant("on-off", band=1)),
    "thermostat_late": Case(Plant("pi", band=1, late=2)),
    "thermostat_small_plant": Case(Plant("pi", band=1, capacity=1.1, outdoor=-2)),
    "thermostat_unlike_zones": Case(Plant("pi", 3, band=1.5, unlike=True)),
    "thermostat_unlike_p_zones": Case(Plant("p", 3, unlike=True), trims=True),
    "thermostat_windows": Case(Plant("pi", band=1.5, windows=True, outdoor=6), trims=True),
    "thermostat_lockout": Case(Plant("pi", band=1.5, off_days=(16, 17))),
    "thermostat_dead_meter": Case(Plant("p"), meter="dead", lost=tuple(range(9, 15))),
    "water_lockout": Case(Plant("water", off_days=(8, 22, 23))),
    "water_warm_weather_lockout": Case(Plant("water", off_above=11, outdoor=8)),
    "water_small_plant": Case(Plant("water", capacity=1.1, outdoor=-2)),
    "water_windows": Case(Plant("water", windows=True, outdoor=5)),
    "water_late": Case(Plant("water", late=2)),
    "water_frozen_meter": Case(Plant("water"), meter="frozen", lost=tuple(range(24, 28))),
    "valve_lockout": Case(Plant("valve", off_days=(30, 31))),
    "valve_dead_meter": Case(Plant("valve"), meter="dead", lost=tuple(range(3, 10))),
    "valve_crossed_numbers": Case(Plant("valve", 2, unlike=True), crossed=True),
}
SEEDS = {"tune": 3000, "report": 4000}


@dataclass(frozen=True)
class Schedule:
    """Setpoints for heating, which a cooling plant mirrors about 22.5 °C."""

    day: float = 21.0
    night: float = 17.0
    lead: int = 4  # rows before people come

    def mirrored(self, cools: bool) -> "Schedule":
        return replace(self, day=45 - self.day, night=45 - self.night) if cools else self

    @property
    def text(self) -> str:
        return f"where(max(occupied, ahead(occupied, {self.lead})) > 0, {self.day}, {self.night})"

    def values(self, occupied: np.ndarray, trim: np.ndarray | float = 0.0) -> np.ndarray:
        soon = occupied[np.minimum(np.arange(len(occupied)) + self.lead, len(occupied) - 1)]
        return np.where(np.maximum(occupied, soon) > 0, self.day + trim, self.night)


CANDIDATES = {
    "near_warmer": Schedule(day=21.5),
    "near_cooler": Schedule(day=20.5),
    "near_earlier": Schedule(lead=7),
    "far_late_start": Schedule(lead=1),
    "far_deep_setback": Schedule(night=13.0),
    "far_deep_early": Schedule(night=14.0, lead=12),
    "far_no_setback": Schedule(night=21.0),
    "far_warm": Schedule(day=22.5),
}


def make(name: str, part: str, folder: Path) -> None:
    case, seed = CASES[name], SEEDS[part] + list(CASES).index(name)
    plant, network = case.plant, Network(case.plant, seed)
    setpoint = ("cooling_setpoint", (19, 33)) if plant.cools else ("heating_setpoint", (12, 26))
    control, bounds, bias, gain = COMMANDS.get(plant.loop, (*setpoint, 0, 0))
    zones, actions = _names(case, control)
    plans = {name: [each] * plant.zones for name, each in CANDIDATES.items()}
    if plant.zones > 1:
        plans["far_one_room_cool"] = [Schedule(day=18.5), *[Schedule()] * (plant.zones - 1)]
    plans = {name: [each.mirrored(plant.cools) for each in own] for name, own in plans.items()}

    occupied, rng = network.given["occupied"], np.random.default_rng([seed, 1])
    weekly = rng.choice([-0.5, 0, 0.5, 1], (plant.zones, plant.days)) * case.trims
    trims = weekly.repeat(7 * ROWS_A_DAY, 1)[:, : network.rows] * (-1 if plant.cools else 1)
    targets = [[Schedule().mirrored(plant.cools).values(occupied, trim) for trim in trims]]
    targets += [[each.values(occupied) for each in own] for own in plans.values()]
    run = network.run([Controller(np.transpose(each), bias, gain) for each in targets], bounds)
    given = {key: each[SETTLING_DAYS * ROWS_A_DAY :] for key, each in network.given.items()}

    def rule(schedule: Schedule, zone: str) -> str:
        return f"{bias} + {gain} * ({schedule.text} - {zone})" if gain else schedule.text

    band = (21, 24.2) if plant.cools else (20.8, 24)
    study = {
        "log": {"path": "log.csv", "time": "timestamp"},
        "signals": {
            "states": zones,
            "actions": {each: {"min": bounds[0], "max": bounds[1]} for each in actions},
            "meters": ["plant_kw"],
            "disturbances": list(given),
        },
        "costs": {
            "heat": {"kind": "kwh", "power": "plant_kw"},
            "peak": {"kind": "peak", "power": "plant_kw"},
            "comfort": {"kind": "discomfort", "zones": zones, "when": "occupied"}
            | dict(zip(("low", "high"), band, strict=True)),
        },
        "limits": {"comfort": "1.1 * baseline + 0.05"},
        "policies": {
            name: {"rule": dict(zip(actions, map(rule, own, zones), strict=True))}
            for name, own in plans.items()
        },
    }
    times = np.datetime64(FIRST_DAY, "ms") + np.arange(len(run["heat"])) * np.timedelta64(15, "m")
    columns = {
        **dict(zip(zones, run["zone"][:, 0].T, strict=True)),
        **dict(zip(actions, run["action"][:, 0].T, strict=True)),
        "plant_kw": _as_metered(case, run["heat"][:, 0].sum(1)),
        **given,
    }
    folder.mkdir(parents=True, exist_ok=True)
    pl.DataFrame({"timestamp": times, **columns}).write_csv(
        folder / "log.csv", float_precision=2, datetime_format="%Y-%m-%d %H:%M"
    )
    (folder / "study.toml").write_text(tomlkit.dumps(study))
    truth = _truth(case, list(plans), run, given["occupied"], band)
    (folder / "truth.json").write_text(json.dumps(truth, indent=1))


def _names(case: Case, control: str) -> tuple[list[str], list[str]]:
    """The zones, and the action that serves each."""
    if case.crossed:
        return ["room_1", "room_2"], [f"{control}_2", f"{control}_1"]
    if case.plant.zones == 1:
        return ["zone_temp"], [control]
    rooms = ROOMS[: case.plant.zones]
    return [f"{room}_temp" for room in rooms], [f"{room}_{control}" for room in rooms]


def _as_metered(case: Case, heat: np.ndarray) -> np.ndarray:
    lost = np.isin(np.arange(len(heat)) // ROWS_A_DAY, case.lost)
    last_reading = heat[: lost.argmax()][heat[: lost.argmax()] > 1][-1:].sum()
    return np.where(lost, last_reading if case.meter == "frozen" else 0, heat)


def _truth(
    case: Case, names: list[str], run: dict, occupied: np.ndarray, band: tuple[float, float]
) -> dict:
    """Each cost's mean over the days on which plant and meter worked."""
    outside = np.maximum(np.maximum(band[0] - run["zone"], run["zone"] - band[1]), 0).mean(2)
    power = run["heat"].sum(2)[:-1].reshape(case.plant.days, ROWS_A_DAY, -1)
    daily = {
        "heat": power.sum(1) * STEP_HOURS,
        "peak": power.max(1),
        "comfort": (outside * occupied[:, None])[1:].reshape(power.shape).sum(1) * STEP_HOURS,
    }
    faulty = sorted({*case.lost, *case.plant.off_days})
    today, *means = (
        {cost: float(np.delete(each[:, lane], faulty).mean()) for cost, each in daily.items()}
        for lane in range(len(names) + 1)
    )
    return {
        "baseline": today,
        "policies": dict(zip(names, means, strict=True)),
        "faulty_days": [str(FIRST_DAY + timedelta(day)) for day in faulty],
    }
