"""`learn` at its defaults on Gymnasium's control tasks, judged by driving what it hands over.

python -m benchmarks.control [TASK ...] [--seeds 1 2 3 4 5]
python -m benchmarks.control TASK ... --rival PYTHON    # with no limit, beside d3rlpy's CQL
"""

import argparse
import subprocess
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import forerun
from benchmarks.control.tasks import DISCOUNT, TASKS
from forerun.policies.networks.dense import Dense, Scaler
from forerun.policies.process.mixture import Mixture


def driven(task, controller, episodes):
    """Every member drives every start, which gives a mixture's costs without its lottery."""
    space = controller.space

    def alone(member):
        it = Mixture(space, [(1.0, member)])
        return lambda state: it.step(dict(zip(space.states, state, strict=True)))[space.actions[0]]

    return sum(weight * task.drive(alone(each), episodes) for weight, each in controller.members)


def shown(totals):
    pairs = zip(totals.mean(0), totals.std(0) / np.sqrt(len(totals)), strict=True)
    return ", ".join(f"{mean:.1f} (se {error:.1f})" for mean, error in pairs)


def learn(task, log, seed, episodes, limited):
    start = time.process_time()
    result = forerun.learn(task.study(limited), log, seed=seed)
    seconds, costs = time.process_time() - start, result.policies["learned"].costs.values()
    logger = ", ".join(f"{each:.1f}" for each in result.baseline.values())
    said = [f"{it.low:.1f} to {it.high:.1f}" for it in costs if it.estimate is not None]
    truth = result.learned.message
    if controller := result.controller:
        truth = f"{shown(driven(task, controller, episodes))}, of {len(controller.members)}"
    print(f"  seed {seed}: logger {logger}; said {said}; driven {truth}; {seconds:.0f} s of CPU")


def rival(task, log, seed, episodes, python, seconds):
    last = np.diff(log["episode"], append=-1) != 0
    with TemporaryDirectory() as scratch:
        np.savez(path := Path(scratch) / "log.npz", **log, last=last, discount=DISCOUNT)
        script = Path(__file__).with_name("rival.py")
        subprocess.run(list(map(str, [python, script, path, seed, *seconds])), check=True)
        for each in seconds:
            saved = np.load(path.with_name(f"{each}.npz"))
            arrays = [saved[f"arr_{index}"] for index in range(len(saved) - 1)]
            q = Dense(list(zip(arrays[::2], arrays[1::2], strict=True)), Scaler(0.0, 1.0))
            totals = task.drive(lambda state, q=q: greedy(q, state), episodes)
            print(f"    CQL after {each} s, {saved['updates']} updates: {shown(totals)}")


def greedy(q, state):
    return int(q(state[None]).argmax())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", default=list(TASKS))
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3, 4, 5])
    parser.add_argument("--episodes", type=int, default=100)
    parser.add_argument("--rival")
    parser.add_argument("--rival-seconds", type=int, nargs="+", default=[25, 50, 125])
    options = parser.parse_args()
    for name in options.tasks:
        task, episodes = TASKS[name], options.episodes
        print(f"{name}, limit {task.limit}; the rule: {shown(task.drive(task.rule, episodes))}")
        for seed in options.seeds:
            learn(task, log := task.log(seed), seed, episodes, limited=not options.rival)
            if options.rival:
                rival(task, log, seed, episodes, options.rival, options.rival_seconds)
