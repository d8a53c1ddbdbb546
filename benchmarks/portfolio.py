"""Time a portfolio: a first run, then a second that finds nothing to do.

    python -m benchmarks.portfolio [--buildings 200] [--job learn] [--workers=N] [STUDY_DIR ...]

Each building is a copy of the demo, or of the given folders in turn, with its log.csv cut to a
length of its own, as in a real portfolio.
"""

import argparse
import os
import resource
import shutil
import subprocess
import sys
import time
from importlib.resources import files
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory


def make_buildings(sources: list[Path], count: int, folder: Path) -> list[Path]:
    studies = []
    for number, source in zip(range(count), cycle(sources), strict=False):
        site = shutil.copytree(source, folder / f"building_{number:03}")
        header, *rows = (site / "log.csv").read_bytes().splitlines(keepends=True)
        keep = round(len(rows) * (1 - 0.3 * number / count))
        (site / "log.csv").write_bytes(b"".join([header, *rows[:keep]]))
        studies.append(site / "study.toml")
    return studies


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", nargs="*", type=Path, default=[files("forerun") / "demo"])
    parser.add_argument("--buildings", type=int, default=200)
    parser.add_argument("--job", choices=["evaluate", "learn"], default="evaluate")
    given, passed_on = parser.parse_known_args()
    with TemporaryDirectory() as name:
        folder = Path(name)
        studies = make_buildings(given.sources, given.buildings, folder)
        command = [sys.executable, "-m", "forerun", given.job, *studies, "--out", folder / "out"]
        environment = {**os.environ, "FORERUN_CACHE_DIR": str(folder / "cache")}
        for label in ("first run", "resumed"):
            start, before = time.perf_counter(), resource.getrusage(resource.RUSAGE_CHILDREN)
            subprocess.run(
                [*command, *passed_on], env=environment, stdout=subprocess.DEVNULL, check=True
            )
            wall, after = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
            cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
            print(
                f"{label}: {wall:.1f} s ({wall / len(studies):.2f} s a building), {cpu:.1f} CPU-s"
            )
        written = sum(path.stat().st_size for path in (folder / "out").rglob("*") if path.is_file())
        print(f"largest process: {after.ru_maxrss / 1e3:.0f} MB; written: {written / 1e6:.1f} MB")


if __name__ == "__main__":
    main()
