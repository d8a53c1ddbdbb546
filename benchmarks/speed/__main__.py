"""Time forerun's commands and functions, beside their rivals, and print Markdown tables.

    python -m benchmarks.speed [SECTION ...] [--cpu] [--rivals PYTHON] [--release SRC]
                               [--study STUDY] [--days N]

PYTHON is an interpreter that has PyTorch and d3rlpy. Without it, their rows are left out. SRC is
the src folder of an earlier release, to compare with. STUDY replaces the testbed's office: whole
days of the same columns in log.csv, and rules to time. --cpu is for a machine that is not idle.
"""

import argparse
import os
import sys
import tomllib
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.speed import cases
from benchmarks.speed.timing import (
    COUNTING,
    HERE,
    apart,
    api,
    forerun,
    middle,
    on_cpu,
    table,
    timed,
)

FRESH = count()
# BLAS threads only get in each other's way on the script's small matrices.
SCRIPT = ("env", "OPENBLAS_NUM_THREADS=1", sys.executable, HERE / "script.py")


@dataclass
class Bench:
    folder: Path
    given: Path | None
    rivals: str | None
    release: Path | None
    days: int

    @cached_property
    def study(self):
        return self.given.resolve() if self.given else apart(cases.office, self.new())

    def new(self):
        """A path that nothing has used."""
        return self.folder / str(next(FRESH))

    def cold_and_warm(self, *arguments, repeats=1):
        """A command with an empty cache of compiled code, and then with what that run left."""
        cache = self.new()

        def run():
            return forerun(*arguments, "--out", self.new(), cache=cache)

        return run(), middle(run, repeats)


def startup(bench):
    broken = cases.variant(bench.study, bench.new(), '[policies.a.rule]\nsupply_temp = "1 +"')

    def row(name, arguments, code):
        imports = timed(sys.executable, "-X", "importtime", "-m", "forerun", *arguments, code=code)
        loaded = any(line.endswith(" jax") for line in imports.output.splitlines())
        return (
            name,
            middle(lambda: forerun(*arguments, code=code), 5).seconds,
            "yes" if loaded else "no",
        )

    rows = [
        row("`forerun --help`", ["--help"], 0),
        row("an error in a study file", ["evaluate", broken, "--out", bench.new()], 2),
    ]
    table("Start-up", ("command", "time (s)", "loads JAX"), rows)


def ratios(bench):
    header = ("work", "forerun (s)", "rival", "rival (s)", "rival / forerun")
    gaps = {}
    rows = ((*row, row[3] / row[1]) for row in _ratios(bench, gaps))
    table("Against the script and d3rlpy", header, rows)
    print()
    for name, gap in gaps.items():
        print(f"- The script's and forerun's `arx` estimates for the {name} are within {gap:.2%}.")


def _ratios(bench, gaps):
    study = bench.study
    tables = tomllib.loads(study.read_text())
    rules = f"{len(tables['policies'])} rules"
    if bench.rivals:
        networks, weights = _pretrained(bench)
        ours = api(f"forerun.evaluate({str(networks)!r}, method='arx', bootstrap=100)", repeats=4)
        theirs = timed(*SCRIPT[:2], bench.rivals, SCRIPT[-1], study, "--lstm", *weights).report
        gaps["LSTM policies"] = _gap(ours.value, theirs["figures"])
        work = "10 LSTM policies, `arx`, 100 refits, warm API"
        yield work, ours.warm, "script, PyTorch, after imports", theirs["seconds"]

    theirs = timed(*SCRIPT, study, "--refits", 2000)
    arx = bench.cold_and_warm("evaluate", study, "--method", "arx", "--bootstrap", 2000, repeats=3)
    for cache, ours in zip(("cold", "warm"), arx, strict=True):
        work = f"{rules}, `arx`, 2,000 refits, {cache} command"
        yield work, ours.seconds, "script", theirs.seconds
    ours = api(f"forerun.evaluate({str(study)!r}, method='arx')", repeats=1)
    gaps["rules"] = _gap(ours.value, theirs.report["figures"])

    rivals = {"script, 100 refits": middle(lambda: timed(*SCRIPT, study)).seconds}
    if bench.rivals:
        fits = len(tables["policies"]) * len(tables["costs"])
        one = timed(bench.rivals, HERE / "rival.py", study).report["seconds"]
        rivals[f"d3rlpy FQE, extrapolated: {fits} fits, one timed at {one:.1f} s"] = fits * one
    default = bench.cold_and_warm("evaluate", study, repeats=3)
    for rival, seconds in rivals.items():
        for cache, ours in zip(("cold", "warm"), default, strict=True):
            yield f"{rules}, default `evaluate`, {cache} command", ours.seconds, rival, seconds


def _pretrained(bench):
    """The paper's ten policies: as a study, and as weights for PyTorch."""
    out = bench.new()
    forerun("imitate", bench.study, "--out", out)
    folders = sorted((out / "checkpoints").iterdir())[11::2]
    weights = [out / f"{folder.name}.npz" for folder in folders]
    apart(cases.write_torch_weights, folders, weights)
    text = "".join(f"[policies.{each.name}]\ncontroller = '{each}'\n" for each in folders)
    return cases.variant(bench.study, bench.new(), text), weights


def _gap(rows, figures):
    return np.max([abs(value / figures[name][cost][0] - 1) for name, cost, value, *_ in rows])


_JOBS = (
    *("job", "days", "cold command (s)", "warm command (s)"),
    *("first call (s)", "warm call (s)", "peak memory (MB)"),
)


def _job(bench, job, study, days, **options):
    source = study.parent / "log.csv" if job == "init" else study
    flags = [f"--{key}={value}" for key, value in options.items()]
    cold, warm = bench.cold_and_warm(job, source, *flags)
    calls = api(f"forerun.{job}({str(source)!r}, **{options!r})")
    name = f"`{job}{' --method arx' if options.get('method') else ''}`"
    return name, days, cold.seconds, warm.seconds, calls.first, calls.warm, round(cold.megabytes)


def commands(bench):
    def rows():
        for study in (cases.variant(bench.study, bench.new(), rows=14 * 96), bench.study):
            lines = (study.parent / "log.csv").read_text().splitlines()[1:]
            days, split = len(lines) // 96, lines[len(lines) * 3 // 4][:10]
            policy = next(iter(tomllib.loads(study.read_text())["policies"]))
            for job in ("init", "check", "evaluate"):
                yield _job(bench, job, study, days)
            yield _job(bench, "evaluate", study, days, method="arx")
            yield _job(bench, "backtest", study, days, split=split, policy=policy)
            yield _job(bench, "trial", study, days, policy=policy, start=lines[-1][:10])
            if days > 14:
                schedule = str(cases.schedule(study, bench.new(), policy))
                yield _job(bench, "verify", study, days, schedule=schedule)

    table("Commands and functions", _JOBS, rows())


def learning(bench):
    study = cases.variant(bench.study, bench.new(), "")
    days = len((study.parent / "log.csv").read_text().splitlines()) // 96
    table("Learning", _JOBS, (_job(bench, job, study, days) for job in ("imitate", "learn")))


def scaling(bench):
    def rows():
        start = {"days": 36, "zones": 2, "candidates": 10}
        base = None
        for size in (start, *({**start, key: 10 * value} for key, value in start.items())):
            study = apart(cases.building, bench.new(), **size)
            calls = api(f"forerun.evaluate({str(study)!r})")
            figures = np.array([calls.first, calls.warm, calls.megabytes])
            base = figures if base is None else base
            yield *size.values(), *figures, *figures / base

    header = ("days", "zones", "candidates", "first call (s)", "warm call (s)", "peak memory (MB)")
    table("Scaling", (*header, "first, times", "warm, times", "memory, times"), rows())


def _beside_release(bench, work, *arguments, repeats=1):
    """A cold command of each, in turn. The studies are those that every release can read."""
    sources = (None, bench.release) if bench.release else (None,)
    turns = [
        [forerun(*arguments, "--out", bench.new(), source=each) for each in sources]
        for _ in range(repeats)
    ]
    medians = np.median([[(run.seconds, run.megabytes) for run in turn] for turn in turns], 0)
    return work, *medians.ravel(), *(medians[1:, 0] / medians[0, 0])


_RELEASE = ("cold command", "now (s)", "now (MB)", "release (s)", "release (MB)", "release / now")


def release(bench):
    study = cases.undescribed(cases.variant(bench.study, bench.new()))

    def rows():
        yield _beside_release(bench, "`demo`", "demo", repeats=3)
        yield _beside_release(bench, "`evaluate`, one zone", "evaluate", study, repeats=3)
        yield _beside_release(bench, "`learn`, one zone", "learn", study)

    table("Against an earlier release", _RELEASE, rows())


def large(bench):
    study = apart(cases.building, bench.new(), bench.days, zones=50, candidates=20, minutes=5)
    work = f"`evaluate`, 50 zones, {bench.days} days at 5 minutes, 20 candidates"
    table("A large building", _RELEASE, [_beside_release(bench, work, "evaluate", study)])


def energyplus(bench):
    study, one = apart(cases.vav_office, bench.new(), candidates=100)
    ours, theirs = forerun("evaluate", study, "--out", bench.new()).seconds, 100 * one
    theirs /= 1 if on_cpu() else os.cpu_count()
    header = ("work", "forerun (s)", "EnergyPlus (s)", "EnergyPlus / forerun")
    work = "100 candidates, 15 zones on VAV, 63 days"
    table("Against EnergyPlus", header, [(work, ours, theirs, theirs / ours)])


def export(bench):
    study = apart(cases.long_export, bench.new(), 10**9)
    file = study.parent / "export.csv"

    def counted(setup, call):
        return timed(sys.executable, "-c", f"{setup}; print(len({call}))")

    ours = counted("from forerun.study.load import *", f"load_study({str(study)!r}).log")
    dated, plain = (
        counted("import polars", f"polars.read_csv({str(file)!r}, try_parse_dates={dates})")
        for dates in (True, False)
    )
    timings = {
        f"read, check and resample to {ours.report:,} steps": ours,
        "`init`": forerun("init", file, "--out", bench.new()),
        "`polars.read_csv` alone, parsing the dates": dated,
        "`polars.read_csv` alone, leaving them as text": plain,
    }
    rows = [(work, each.seconds, each.megabytes) for work, each in timings.items()]
    size = f"{file.stat().st_size / 1e9:.2f} GB, {plain.report:,} rows"
    table(f"A long export ({size})", ("work", "time (s)", "peak memory (MB)"), rows)
    file.unlink()


def sweep(bench):
    def row(settings):
        study = cases.variant(bench.study, bench.new(), cases.sweep(settings))
        calls = api(f"forerun.evaluate({str(study)!r})", COUNTING, 1)
        rollouts = sum(n for name, n in calls.compiled.items() if "rollout" in name)
        return settings, calls.first, calls.megabytes, rollouts, sum(calls.compiled.values())

    header = ("settings", "first call (s)", "peak memory (MB)", "rollouts compiled", "all compiled")
    table("Sweeping one rule", header, map(row, (10, 1000)))


def policies(bench):
    (folder := bench.new()).mkdir()
    (folder / "loops.py").write_text(cases.PYTHON)
    inputs = apart(cases.write_onnx, folder / "net.onnx")
    kinds = {
        "rule": f'rule.supply_temp = "{cases.RULES[0]}"',
        "plain Python, compiled": f"python = '{folder}/loops.py:Compiled'",
        "plain Python, on the host": f"python = '{folder}/loops.py:OnHost'",
        "ONNX, 64 and 64 units": f"onnx = '{folder}/net.onnx'\ninputs = {inputs}",
    }

    def row(kind):
        study = str(cases.variant(bench.study, bench.new(), f"[policies.only]\n{kinds[kind]}"))
        runs = (api(f"forerun.evaluate({study!r}, method={m!r})") for m in ("replay", "arx"))
        return kind, *(seconds for run in runs for seconds in run[:2])

    header = ("policy", "first call (s)", "warm call (s)", "`arx`, first (s)", "`arx`, warm (s)")
    table("One candidate of each kind", header, map(row, kinds))


SECTIONS = (startup, release, large, energyplus, ratios, commands)
SECTIONS += (policies, sweep, scaling, export, learning)


def main():
    sections = {each.__name__: each for each in SECTIONS}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(sections)}; all by default")
    parser.add_argument("--cpu", action="store_true", help="give CPU time, not wall-clock time")
    parser.add_argument("--rivals")
    parser.add_argument("--release", type=Path)
    parser.add_argument("--days", type=int, default=365, help="of the large building's log")
    parser.add_argument("--study", type=Path)
    given = parser.parse_args()
    if unknown := set(given.sections) - sections.keys():
        parser.error(f"no section {min(unknown)!r}")
    os.environ.update({"SPEED_CPU": "1"} if given.cpu else {})
    print(f"{os.cpu_count()} cores, load {os.getloadavg()[0]:.1f} at the start")
    with TemporaryDirectory() as folder:
        bench = Bench(Path(folder), given.study, given.rivals, given.release, given.days)
        for name in given.sections or sections:
            sections[name](bench)


if __name__ == "__main__":
    main()
