"""Time and memory to read a large export, beside pandas reading the same columns.

python -m benchmarks.reading FOLDER [--megabytes 1000]
"""

import argparse
import json
import resource
import subprocess
import sys
import time
from datetime import datetime
from pathlib import Path

import numpy as np
import polars as pl

POINTS = 100
USED = [f"point_{i}" for i in range(0, POINTS, 10)]
CHUNK = 20_000
LAYOUTS = {"wide": "%Y-%m-%d %H:%M:%S", "long": "%m/%d/%Y %I:%M:%S %p"}


def write(path: Path, layout: str, size: int) -> None:
    """Readings a minute apart. The long layout has US dates, and units in its cells."""
    random, start = np.random.default_rng(0), 0
    with path.open("wb") as file:
        while file.tell() < size:
            minutes = (
                np.datetime64(datetime(2020, 1, 1), "ms") + np.arange(start, start + CHUNK) * 60_000
            )
            values = np.round(random.normal(21, 1, (CHUNK, POINTS)), 2)
            frame = pl.DataFrame(values, [f"point_{i}" for i in range(POINTS)])
            frame.insert_column(0, pl.Series("time", minutes).dt.strftime(LAYOUTS[layout]))
            if layout == "long":
                frame = frame.unpivot(index="time", variable_name="name")
                frame = frame.with_columns(pl.col("value").cast(pl.String) + " °C")
            frame.write_csv(file, include_header=start == 0)
            start += CHUNK


def with_forerun(path: Path, layout: str) -> float:
    from forerun.study.load import load_study

    signals = {"states": USED[:5], "actions": {x: {"min": 0, "max": 50} for x in USED[5:]}}
    log = {"path": str(path), "step": "15min"}
    study = load_study({"log": log, "signals": signals, "costs": {"heat": USED[5]}})
    return study.log.columns[USED[5]][:1000].mean()


def with_pandas(path: Path, layout: str) -> float:
    """What someone who knows the file would write. It checks nothing."""
    import pandas as pd

    if layout == "wide":
        frame = pd.read_csv(path, usecols=["time", *USED])
        frame["time"] = pd.to_datetime(frame["time"], format=LAYOUTS[layout])
        frame = frame.set_index("time")
    else:
        frame = pd.concat(x[x["name"].isin(USED)] for x in pd.read_csv(path, chunksize=10**6))
        frame["value"] = frame["value"].str.removesuffix(" °C").astype(float)
        frame = frame.pivot(index="time", columns="name", values="value")
        frame.index = pd.to_datetime(frame.index, format=LAYOUTS[layout])
    steps = frame.resample("15min").agg({x: "first" if x in USED[:5] else "mean" for x in USED})
    return steps[USED[5]][:1000].mean()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="for the exports, which are removed afterwards")
    parser.add_argument("--megabytes", type=int, default=1000)
    parser.add_argument("--one", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.one:
        reader, layout = options.one
        began = time.perf_counter()
        mean = globals()[f"with_{reader}"](options.folder / f"{layout}.csv", layout)
        used = resource.getrusage(resource.RUSAGE_SELF)
        wall, cpu = time.perf_counter() - began, used.ru_utime + used.ru_stime
        print(json.dumps([wall, cpu, used.ru_maxrss / 1e6, mean]))
        return
    print("| layout | size (MB) | reader | seconds | CPU seconds | peak memory (GB) |")
    options.folder.mkdir(parents=True, exist_ok=True)
    for layout in LAYOUTS:
        path, means = options.folder / f"{layout}.csv", []
        if path.exists():
            parser.error(f"{path} is already there")
        try:
            write(path, layout, options.megabytes * 10**6)
            for reader in ("forerun", "pandas"):
                command = [sys.executable, __file__, str(options.folder), "--one", reader, layout]
                wall, cpu, memory, mean = json.loads(subprocess.check_output(command))
                size = path.stat().st_size / 1e6
                print(
                    f"| {layout} | {size:.0f} | {reader} | {wall:.1f} | {cpu:.1f} | {memory:.2f} |"
                )
                means.append(mean)
        finally:
            path.unlink(missing_ok=True)
        np.testing.assert_allclose(*means)


if __name__ == "__main__":
    main()
