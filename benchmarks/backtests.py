"""Backtests on measured buildings: python -m benchmarks.backtests FOLDER

FOLDER holds the five files named below; docs/accuracy.md credits them. Three buildings' later
controllers are known. The other two's are not, so a rule is fitted to the first two thirds of each
log, and its errors count against both methods.
"""

import argparse
from pathlib import Path

import numpy as np

import forerun
from forerun.core.parser import parse
from forerun.core.signals import CLOCK
from forerun.study.load import load_study


def studies(folder: Path) -> dict[str, tuple[dict, str, str | dict]]:
    """Each study, its split, and its later rule or the hours in which its plant runs."""
    power = {"min": 0, "kind": "power"}
    polydome = {
        "log": {
            "path": str(folder / "polydome_summer.csv"),
            "time": "time_str",
            "logged_timezone": "UTC",
            "timezone": "Europe/Zurich",
        },
        "points": {
            "zone": {"expression": f"mean({', '.join(f'sensor_temp_{n}' for n in range(1, 5))})"},
            "setpoint": {"name": "setpoint_heat", "scale": 0.1},
            "electric": {"expression": "abs(power)"},
        },
        "signals": {
            "states": ["zone"],
            "actions": {"setpoint": {"min": 15, "max": 27}},
            "meters": ["electric"],
            "disturbances": ["weather_temp", "weather_rad"],
        },
        "quantities": {"weather_temp": "outdoor_temperature", "weather_rad": "sun"},
        "equipment": {
            "rooftop": {
                "kind": "air",
                "cooling_setpoint": "setpoint",
                "cooling": {"by": "compressor", "meter": "electric"},
                "fan": {"meter": "electric"},
            }
        },
        "costs": {"electricity": "electric * step_hours"},
    }
    varennes = {
        "log": {"path": str(folder / "varennes_library.csv"), "time": "Datetime"},
        "signals": {
            "states": ["T_int", "T_slab"],
            "actions": {"Q_slab": power | {"max": 28}, "Q_rest": power | {"max": 85}},
            "meters": ["cons"],
            "disturbances": ["T_ext", "GHI"],
        },
        "costs": {"heat": "(Q_slab + Q_rest) * step_hours", "electricity": "cons * step_hours"},
    }
    canteen = {
        "log": {"path": str(folder / "canteen_building.csv"), "timezone": "Europe/London"},
        "signals": {
            "states": ["Ti"],
            "actions": {"Ph": power | {"max": 160}},
            "disturbances": ["Ta"],
        },
        "costs": {"heat": "Ph * step_hours"},
    }
    # Judged from the temperatures, each room's floor loop has a thermostat at 21 °C.
    rooms = [f"{name}_temp_c" for name in ("living", "dining", "kitchen", "bed", "bath", "child2")]
    heat_pump = {"by": "compressor", "backup": "resistance", "meter": "electric_kw"}
    annex: dict = {
        "log": {"path": str(folder / "annex71_heat_pump.csv"), "time": "time"},
        "points": {"setpoint": {"expression": "21 + 0 * outdoor_temp_c"}},
        "signals": {
            "states": rooms,
            "actions": {"setpoint": {"min": 15, "max": 25}},
            "meters": ["electric_kw"],
            "disturbances": ["outdoor_temp_c", "solar_south_w_m2", "internal_gain_kw"],
        },
        "quantities": {"outdoor_temp_c": "outdoor_temperature", "solar_south_w_m2": "sun"},
        "equipment": {
            "floors": {
                "kind": "water",
                "heating_setpoint": "setpoint",
                "heating": heat_pump,
            }
        },
        "costs": {"electricity": "electric_kw * step_hours"},
    }
    # The same house, asked only what electricity the heat that was later measured takes.
    pump = {"kind": "water", "power": "heat_kw", "supply_temp": "flow_temp_c"}
    delivered = {"heat_kw": {"min": 0, "max": 10}, "flow_temp_c": {"min": 20, "max": 55}}
    annex_pump = annex | {
        "points": {},
        "signals": annex["signals"] | {"states": ["zone_temp_c"], "actions": delivered},
        "equipment": {"floors": pump | {"heating": heat_pump}},
    }
    # The setback before the split was not logged, so the heat itself is the action.
    purdue = {
        "log": {"path": str(folder / "purdue_house.csv"), "time": "time", "end": "2023-01-22"},
        "signals": {
            "states": ["zone_temp_c"],
            "actions": {"heat_kw": {"min": 0, "max": 25}},
            "disturbances": ["outdoor_temp_c", "solar_w_m2", "wind_m_s"],
        },
        "quantities": {"outdoor_temp_c": "outdoor_temperature", "solar_w_m2": "sun"},
        "equipment": {
            "heat_pump": {"kind": "air", "power": "heat_kw", "heating": {"by": "compressor"}}
        },
        "costs": {"heat": "heat_kw * step_hours"},
    }
    error = "(20.2 - zone_temp_c)"
    thermostat = f"before(heat_kw, 1) + 2 * {error} - 1.5 * before({error}, 1)"
    return {
        "Annex 71 house": (annex, "2019-03-01", {"setpoint": "21"}),
        "Annex 71 heat pump": (annex_pump, "2019-03-01", {a: f"logged({a})" for a in delivered}),
        "Purdue house": (purdue, "2022-12-11", {"heat_kw": thermostat}),
        "Polydome": (polydome, "2021-08-20", {"setpoint": "25"}),
        "Varennes library": (varennes, "2018-03-02", "6 <= hour < 21"),
        "Canteen": (canteen, "2020-01-14", "3 <= hour < 16 and weekday < 6"),
    }


def fitted_rule(study: dict, split: str, running: str) -> dict[str, str]:
    """Each action as a line in the room temperature and the weather, on and off the schedule."""
    log = load_study(study).log
    names = (log.signals.states[0], *log.signals.disturbances)
    schedule = parse(running, "schedule", CLOCK)
    on = schedule.evaluate({read: log.read(read) for read in schedule.reads}) > 0
    earlier = log.time < np.datetime64(split)
    causes = np.column_stack([np.ones(len(log)), log.matrix(names)])
    total = sum(map(log.column, log.signals.actions))
    # Holidays, when the plant stayed off all day, say nothing of how it is run.
    earlier &= (np.bincount(log.day, total) > 0.1 * total.sum() / len(log.dates))[log.day]

    def line(action: str, rows: np.ndarray) -> str:
        weights = np.linalg.lstsq(causes[rows], log.column(action)[rows])[0]
        return " + ".join(f"{w} * {name}" for w, name in zip(weights, ("1", *names), strict=True))

    return {
        action: f"where({running}, {line(action, earlier & on)}, {line(action, earlier & ~on)})"
        for action in log.signals.actions
    }


def steered(study: dict, rule: dict[str, str]) -> dict:
    """The study with that rule, steered towards the temperature that was measured.

    This asks only what heat those temperatures need, so it leaves the rule's errors out.
    """
    room, actions = study["signals"]["states"][0], study["signals"]["actions"]
    pull = {a: f"{rule[a]} + {actions[a]['max'] / 2} * (measured - {room})" for a in rule}
    return study | {
        "points": {"measured": {"name": room}},
        "signals": study["signals"] | {"schedules": ["measured"]},
        "policies": {"later": {"rule": pull}},
    }


def figure(cost) -> str:
    if cost.estimate is None:
        return "withheld"
    held = "held" if cost.low <= cost.measured <= cost.high else "missed"
    error = cost.estimate / cost.measured - 1
    return f"{error:+.1%} ({cost.low:.0f} to {cost.high:.0f}, {held})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    print("| building | controller | cost | measured | `replay` | `arx` | nothing changes |")
    print("|---" * 7 + "|")
    for name, (study, split, later) in studies(parser.parse_args().folder.resolve()).items():
        known = isinstance(later, dict)
        rule = later if known else fitted_rule(study, split, later)
        variants = {"known" if known else "fitted": study | {"policies": {"later": {"rule": rule}}}}
        if not known:
            variants["steered"] = steered(study, rule)
        for variant, each in variants.items():
            results = [
                forerun.backtest(each, split=split, policy="later", method=method)
                for method in ("replay", "arx")
            ]
            for key, before in results[0].baseline.items():
                ours, theirs = (result.policies["later"].costs[key] for result in results)
                cells = [name, variant, key, f"{ours.measured:.0f}", figure(ours), figure(theirs)]
                print(f"| {' | '.join(cells)} | {before / ours.measured - 1:+.1%} |")


if __name__ == "__main__":
    main()
