"""Safe learning on the lakes, and how many best responses each multiplier update needs.

python -m benchmarks.lake [--logs 20] [--first-seed 1000]
"""

import argparse
from functools import cache

import numpy as np

from forerun.learning.game import play
from forerun.learning.multipliers import player
from forerun.learning.process.learner import mixture_of
from forerun.study.process.learn import learn_process
from forerun.testbeds.process.lake.reproduction import LAKES, play_on_estimates

MOST_ROUNDS = 20_000


def safety(name, seeds, episodes):
    experiment = LAKES[name]
    process, limit = experiment.process, experiment.limit
    optimum, true = process.optimum([limit])[0], {"forerun": [], "published": []}
    for seed in seeds:
        study = experiment.study(seed, episodes)
        if (mixture := learn_process(study, seed)[1]) is not None:
            true["forerun"].append(process.mixture_value(mixture))
        outcome = play_on_estimates(study, limit, player("exponentiated", 1, 30, 50))
        true["published"].append(process.mixture_value(mixture_of(outcome.mixture, study.data)))
    for method, values in true.items():
        cost, falls = np.reshape(values, (-1, 2)).T
        print(
            f"{name}, {episodes} episodes, {method}: {len(cost)} policies from {len(seeds)} logs, "
            f"{(falls <= limit).sum()} meet the limit, most falls {falls.max(initial=0):.4f}, "
            f"mean cost {cost.mean():.4f}, {1 - cost.mean() / optimum:.1%} short of {optimum:.4f}"
        )


def responses():
    """With exact best responses, so that only the update differs."""
    process, limit = LAKES["slippery"].process, LAKES["slippery"].limit

    @cache
    def best(multiplier):
        return process.value(process.best_policy([1.0, multiplier]))

    settings = [("columns", 1), *(("exponentiated", rate) for rate in (5, 20, 50, 100))]
    for update, rate in [*settings, ("projected", 1), ("projected", 5), ("projected", 20)]:
        setter = player(update, 1, bound=30, rate=rate)
        outcome = play(
            lambda x: best(x[0]), lambda costs: costs, [limit], setter, rounds=MOST_ROUNDS
        )
        print(
            f"{update}, rate {rate}: {len(outcome.history)} rounds, {outcome.responses} best "
            f"responses, gap {outcome.history[-1].gap:.5f}, costs {outcome.mixture_costs.round(4)}"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--logs", type=int, default=20)
    parser.add_argument("--first-seed", type=int, default=1000)
    options = parser.parse_args()
    chosen = range(options.first_seed, options.first_seed + options.logs)
    for lake, count in (("paper", 5000), ("slippery", 5000), ("slippery", 1000)):
        safety(lake, chosen, count)
    responses()
