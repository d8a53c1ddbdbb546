"""How often each method's 95% interval holds the exact value, and how wide it is.

python -m benchmarks.fqe.coverage
"""

import sys
from pathlib import Path

import numpy as np

from forerun.study.load import load_study
from forerun.study.process.evaluate import evaluate_process
from forerun.study.process.spec import METHODS

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))
from processes import Chances, Regulator, random_process

# The chance that a step finishes an episode, the cut-off, the episodes, and the policy's bias.
SETTINGS = {
    "30 short episodes": (0.2, 200, 30, 0.8),
    "300 short episodes": (0.2, 200, 300, 0.8),
    "200 cut off at 10 steps": (0.03, 10, 200, 0.7),
    "200 long episodes": (0.03, 300, 200, 0.85),
}


def show(name, pairs):
    given = np.array([(c.estimate, c.low, c.high, t) for c, t in pairs if c.estimate is not None])
    estimate, low, high, truth = given.reshape(-1, 4).T
    held = np.mean((low <= truth) & (truth <= high))
    print(
        f"  {name}: {len(given)} of {len(pairs)} given, {held:.1%} hold, "
        f"half-width {np.median((high - low) / 2 / truth):.1%}, "
        f"error {np.mean(np.abs(estimate / truth - 1)):.1%}"
    )


if __name__ == "__main__":
    for title, (stop, steps, episodes, bias) in SETTINGS.items():
        found, policy = {method: [] for method in METHODS}, np.tile([bias, 1 - bias], (6, 1))
        for seed in range(1000, 1200):
            process = random_process(seed, costs=1, stop=stop)
            log = process.log(np.full((6, 2), 0.5), episodes, steps, seed)
            study = load_study(process.study(), log, {"it": Chances(policy)})
            for method, pairs in found.items():
                cost = evaluate_process(study, method).policies["it"].costs["c0"]
                pairs.append((cost, process.value(policy)[0]))
        print(title)
        for method, pairs in found.items():
            show(method, pairs)
    plant, pairs = Regulator(), []
    for seed in range(1000, 1020):
        gain = np.random.default_rng(seed).uniform(-0.2, 0.8, 2).round(2)
        study = load_study(plant.study(), plant.log(500, 20, seed), {"it": plant.rule(gain)})
        cost = evaluate_process(study, seed=seed).policies["it"].costs["cost"]
        pairs.append((cost, plant.value(gain)))
    print("continuous regulator, 500 episodes")
    show("fqe", pairs)
