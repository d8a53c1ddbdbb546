"""verify --split against OpenDSM, on a year of baseline in EnergyPlus.

python -m benchmarks.trials.before_after CACHE --opendsm PYTHON

The second year has a neighbouring city's weather and other occupants, and the same controller, so
the true saving is nil. Each quarter of it is one reporting period. PYTHON has OpenDSM installed,
with multimethod<2.
"""

import argparse
import json
import subprocess
import time
from datetime import timedelta
from pathlib import Path

import numpy as np
import polars as pl

import forerun
from benchmarks.trials.cases import Site, as_frame
from forerun.testbeds.scenario import Scenario
from forerun.testbeds.simulation import simulate

BUILDINGS = (
    ("office", "chicago", "illinois"),
    ("office_cooling", "tampa", "orlando"),
    ("radiant", "denver", "boulder"),
)
DAYS, QUARTER = 360, 90


def years(plant, cities, cache):
    """Both years as an hourly meter would log them. The second starts 52 weeks after the first."""
    frames = []
    for year, city in enumerate(cities):
        scenario = Scenario().changed(
            plant=plant, weather=city, start="01-01", days=DAYS, seed=year
        )
        if not (path := cache / f"year-{plant}-{city}.parquet").exists():
            as_frame(simulate(scenario)).write_parquet(path)
        hourly = pl.read_parquet(path).group_by_dynamic("time", every="1h").agg(pl.all().mean())
        frames.append(hourly.with_columns(pl.col("time") + timedelta(weeks=52 * year)))
    study = Site(plant, scenario, {}, cache).study
    meter = study["signals"]["meters"][0]
    return frames, meter, study | {"costs": {"heat": meter}, "policies": {}}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cache", type=Path)
    parser.add_argument("--opendsm", required=True)
    parser.add_argument("--buildings", type=int, help="run only the first so many")
    options, rows = parser.parse_args(), []
    options.cache.mkdir(parents=True, exist_ok=True)
    for plant, *cities in BUILDINGS[: options.buildings]:
        (first, second), meter, study = years(plant, cities, options.cache)
        quarters, spent, ours = list(second.iter_slices(24 * QUARTER)), [], []
        for quarter in quarters:
            clock = time.process_time()
            result = forerun.verify(study, pl.concat([first, quarter]), split=quarter["time"][0])
            spent.append(time.process_time() - clock)
            ours.append(result.policies["after"].costs["heat"].change)
        table = options.cache / "opendsm.csv"
        pl.concat([first, second]).with_columns(observed=meter).write_csv(table)
        command = [
            options.opendsm,
            Path(__file__).with_name("their_models.py"),
            table,
            str(len(first)),
        ]
        output = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
        true = np.array([24 * each[meter].mean() for each in quarters])
        found = {"forerun": (true - [each.estimate for each in ours], np.median(spent))}
        for name, (daily, seconds) in json.loads(output.splitlines()[-1]).items():
            found[name] = np.nanmean(np.array(daily, float)[:DAYS].reshape(-1, QUARTER), 1), seconds
        for name, (predicted, seconds) in found.items():
            errors = 100 * (predicted - true) / true.mean()
            rows.append(
                {
                    "building": plant,
                    "method": name,
                    "rmse": np.sqrt(np.mean(errors**2)),
                    "seconds": seconds,
                }
            )
        held = sum(each.low <= 0 <= each.high for each in ours)
        half = np.mean([each.high - each.low for each in ours]) * 50 / true.mean()
        print(f"{plant}: {held} of {len(ours)} intervals hold, at ±{half:.1f}%", flush=True)
    with pl.Config(tbl_rows=-1, float_precision=2):
        print(pl.DataFrame(rows))


if __name__ == "__main__":
    main()
