"""Neural FQE beside d3rlpy's, and tabular FQE beside the time to read its file.

python -m benchmarks.fqe [--rival PYTHON]    # a Python that has d3rlpy installed

Each side runs in a new process, and is timed from after its imports. Ours includes compiling,
the coverage check and the interval. d3rlpy is stopped the moment that it is first within 5%.
"""

import argparse
import json
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from forerun.study.load import load_study
from forerun.study.process.evaluate import evaluate_process
from forerun.testbeds.process.lake.grid import lake, noisy_best

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))
from processes import Chances, Regulator

GAIN = (0.2, 0.4)


def lake_task(seed):
    process = lake(slippery=True, discount=0.99)
    log, policy = process.log(noisy_best(process, 0.5), 5000, 200, seed), noisy_best(process, 0)
    theirs = {"observations": np.eye(64)[log["state"]], "actions": log["action"], "policy": policy}
    return process.study(), log, Chances(policy), process.value(policy)[0], theirs


def regulator_task(seed):
    plant = Regulator(discount=0.99)
    log = plant.log(2000, 50, seed)
    # d3rlpy does not scale by default, so it gets the states in their natural units.
    natural = (np.column_stack([log["x"], log["v"]]) - plant.ZERO) / plant.UNITS
    theirs = {"observations": natural, "actions": log["u"][:, None], "policy": -np.array([GAIN]).T}
    return plant.study(), log, plant.rule(GAIN), plant.value(GAIN), theirs


TASKS = {"slippery lake (discrete)": lake_task, "regulator (continuous)": regulator_task}


def timed(work):
    wall, cpu = time.perf_counter(), time.process_time()
    answer = work()
    return answer, {"wall": time.perf_counter() - wall, "cpu": time.process_time() - cpu}


def ours(name, seed):
    import scipy.spatial  # noqa: F401

    import forerun.estimators.process.network  # noqa: F401

    study, log, policy, truth, _ = TASKS[name](seed)
    loaded = load_study(study, log, {"it": policy})
    result, times = timed(lambda: evaluate_process(loaded, regressor="network", seed=seed))
    print(json.dumps({**times, "error": result.policies["it"].costs["cost"].estimate / truth - 1}))


def last_line(*command):
    done = subprocess.run(list(map(str, command)), stdout=subprocess.PIPE, text=True, check=True)
    return json.loads(done.stdout.splitlines()[-1])


def neural(name, rival, seed, most_seconds, folder):
    study, log, _, truth, theirs = TASKS[name](seed)
    last = np.diff(log["episode"], append=-1) != 0
    observations = theirs["observations"].astype(np.float32)
    np.savez(
        folder / "task.npz",
        **{**theirs, "observations": observations},
        costs=log["cost"],
        terminals=log["terminal"],
        timeouts=last & (log["terminal"] == 0),
        starts=observations[np.roll(last, 1)],
        discrete="lake" in name,
        discount=study["transitions"]["discount"],
        truth=truth,
    )
    own = last_line(sys.executable, "-m", __package__, "--ours", name, "--seed", seed)
    print(f"{name}, {len(last):,} steps\n  forerun {own}")
    if rival:
        other = last_line(
            rival, "-m", "benchmarks.fqe.rival", folder / "task.npz", seed, most_seconds
        )
        ratios = ", ".join(f"{other[each] / own[each]:.1f}x {each}" for each in ("wall", "cpu"))
        print(f"  d3rlpy {other}\n  {ratios}")


def tabular(folder):
    process = lake(slippery=True, discount=0.99)
    frame = pl.DataFrame(process.log(noisy_best(process, 0.5), 20_000, 200, 0)).head(1_000_000)
    frame.write_csv(path := folder / "steps.csv")
    runs = []
    for _ in range(5):
        _, parsing = timed(lambda: pl.read_csv(path))
        policy = {"it": Chances(noisy_best(process, 0.1))}
        study, reading = timed(lambda policy=policy: load_study(process.study(), path, policy))
        _, evaluating = timed(lambda study=study: evaluate_process(study))
        runs.append([[*each.values()] for each in (parsing, reading, evaluating)])
    print(f"tabular, {len(frame):,} steps, median of 5 (wall, cpu)")
    names = ("polars.read_csv alone", "reading and checking", "FQE with intervals")
    for label, seconds in zip(names, np.median(runs, axis=0), strict=True):
        print(f"  {label}: {seconds.round(3)} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rival")
    parser.add_argument("--seed", type=int, default=100)
    parser.add_argument("--most-seconds", type=float, default=300)
    parser.add_argument("--ours", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.ours:
        sys.exit(ours(options.ours, options.seed))
    with TemporaryDirectory() as scratch:
        for task in TASKS:
            neural(task, options.rival, options.seed, options.most_seconds, Path(scratch))
        tabular(Path(scratch))
