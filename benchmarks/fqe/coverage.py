"""How often each method's 95% interval holds the true value, and how wide it is.

python -m benchmarks.fqe.coverage [--logs 20] [--continuous-logs 4] [--only WORD]
"""

import argparse
from collections import defaultdict

import numpy as np

from benchmarks.fqe.tasks import TASKS, Drift
from forerun.study.load import load_study
from forerun.study.process.evaluate import Scoreboard, evaluator_for
from forerun.study.process.spec import METHODS


def once(function):
    """All methods ask one log about one policy, so they can share its fits."""
    kept = []
    return lambda *given: kept[0] if kept else kept.append(function(*given)) or kept[0]


def cell(rows):
    """Intervals that hold, of those given; those wholly too low, which pass falsely; the width."""
    low, high, truth = np.array([each for each in rows if None not in each]).reshape(-1, 3).T
    if not len(truth):
        return "withheld"
    held, below = ((low <= truth) & (truth <= high)).sum(), (high < truth).sum()
    width = np.median((high - low) / 2 / np.abs(truth))
    return f"{held}/{len(truth)}{f' ({below} low)' * bool(below)} ±{width:.0%}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--logs", type=int, default=20)
    parser.add_argument("--continuous-logs", type=int, default=4)
    parser.add_argument("--only", default="")
    options, every = parser.parse_args(), defaultdict(list)
    print("| task |", " | ".join(METHODS), "|")
    for title in (each for each in TASKS if options.only in each):
        task, found = TASKS[title], defaultdict(list)
        for seed in range(options.continuous_logs if isinstance(task, Drift) else options.logs):
            tables, log, policy, truth = task(1000 + seed)
            study = load_study(tables, log, {"it": policy})
            evaluator = evaluator_for(study, None, seed)
            evaluator.fit, evaluator.cross_fit = once(evaluator.fit), once(evaluator.cross_fit)
            board = Scoreboard(study, evaluator, "fqe")
            for method in METHODS:
                board.result.method = method
                board.add_candidates()
                (cost,) = board.result.policies["it"].costs.values()
                for rows in (found[method], every[method]):
                    rows.append((cost.low, cost.high, truth))
        print(f"| {title} |", " | ".join(map(cell, found.values())), "|", flush=True)
    print("| all |", " | ".join(map(cell, every.values())), "|")
