"""`learn` at its defaults on Gymnasium's control tasks, judged by driving what it hands over.

python -m benchmarks.control [TASK ...] [--seeds 1 2 3 4 5]
"""

import argparse
import time

import numpy as np

import forerun
from benchmarks.control.tasks import TASKS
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


def learn(task, seed, episodes):
    log = task.log(seed)
    start = time.process_time()
    result = forerun.learn(task.study(), log, seed=seed)
    seconds, costs = time.process_time() - start, result.policies["learned"].costs.values()
    logger = ", ".join(f"{each:.1f}" for each in result.baseline.values())
    said = [f"{it.low:.1f} to {it.high:.1f}" for it in costs if it.estimate is not None]
    truth = result.learned.message
    if controller := result.controller:
        truth = f"{shown(driven(task, controller, episodes))}, of {len(controller.members)}"
    print(f"  seed {seed}: logger {logger}; said {said}; driven {truth}; {seconds:.0f} s of CPU")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", default=list(TASKS))
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3, 4, 5])
    parser.add_argument("--episodes", type=int, default=100)
    options = parser.parse_args()
    for name in options.tasks:
        task, episodes = TASKS[name], options.episodes
        print(f"{name}, limit {task.limit}; the rule: {shown(task.drive(task.rule, episodes))}")
        for seed in options.seeds:
            learn(task, seed, episodes)
