"""Backtests on measured buildings: python -m benchmarks.backtests FOLDER

FOLDER holds polydome_summer.csv, varennes_library.csv and canteen_building.csv; docs/accuracy.md
credits them. Polydome's later controller is known. The others' controllers are not, so a rule is
fitted to the first two thirds of each log, and its errors count against both methods.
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
        "costs": {"energy": "electric * step_hours"},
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
    return {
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
