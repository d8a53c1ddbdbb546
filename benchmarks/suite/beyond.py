"""Two checks on the suite's buildings: python -m benchmarks.suite.beyond FOLDER tune|report

On each blind log, run the experiment that forerun proposes, and ask again. On some others, evaluate
under another city's weather. EnergyPlus gives the truth for both.
"""

import argparse
import json
import tempfile
from pathlib import Path

import numpy as np

import forerun
from benchmarks.suite.cases import recipes
from benchmarks.suite.make import make_missing
from forerun.testbeds.weather import weather_file

OTHER_CITY = {"tune": "newark", "report": "sterling"}


def scores(result, truth) -> str:
    """Figures given, those held, and the mean error and median half-width of the meter or proxy."""
    pairs = [
        (key, result.policies[name].costs[key], value)
        for name, costs in truth.policies.items()
        for key, value in costs.items()
    ]
    given = [(key, cost, value) for key, cost, value in pairs if cost.estimate is not None]
    held = sum(cost.low <= value <= cost.high for _, cost, value in given)
    energy = [(cost, value) for key, cost, value in given if key == result.ranked_by]
    errors = [abs(cost.estimate / value - 1) for cost, value in energy]
    widths = [(cost.high - cost.estimate) / value for cost, value in energy]
    return (
        f"{len(given)} of {len(pairs)} | {held} | {np.mean(errors):.1%} | {np.median(widths):.1%}"
    )


def experiment(case: Path) -> str:
    before = forerun.evaluate(case)
    trial = next(each for policy in before.policies.values() for each in policy.experiments)
    days = json.loads((case / "testbed.json").read_text())["days"] + trial.days
    dither = {"size": trial.size, "hold_hours": trial.hold_hours, "days": trial.days}
    with tempfile.TemporaryDirectory() as folder:
        forerun.testbed_log(folder, like=case / "testbed.json", days=days, dither=dither)
        study = Path(folder) / "study.toml"
        study.write_text((case / "study.toml").read_text())
        after = scores(forerun.evaluate(study), forerun.testbed_truth(study))
    return f"| {case.name} | ±{trial.size:g} on {trial.signal}, {trial.days} days | {after} |"


def weather(case: Path, city: str) -> str:
    result = forerun.evaluate(case, weather=weather_file(city))
    truth, key = forerun.testbed_truth(case, weather=city), result.ranked_by
    logged = json.loads((case / "truth.json").read_text())["baseline"][key]
    return f"| {case.name} | {truth.baseline[key] / logged - 1:+.0%} | {scores(result, truth)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("part", choices=["tune", "report"])
    options = parser.parse_args()
    make_missing(options.folder, options.part)
    cases = {options.folder / options.part / n: r for n, r in recipes(options.part).items()}
    columns = "figures given | held | energy error | half-width |\n" + "|---" * 6 + "|"
    print(f"| blind log | experiment | {columns}")
    for case in (case for case, recipe in cases.items() if recipe.blind):
        print(experiment(case), flush=True)
    print(f"\n| log | energy under the other weather | {columns}")
    plants = {}
    for case, recipe in cases.items():
        plants.setdefault(recipe.scenario.plant, case)
    for plant in ("radiant", "slab", "heater", "valve", "thermostat"):
        print(weather(plants[plant], OTHER_CITY[options.part]), flush=True)


if __name__ == "__main__":
    main()
