"""d3rlpy's FQE, at its defaults, for one of a study's rules and one of its costs.

    python benchmarks/speed/rival.py STUDY

Days are episodes. FQE copies its target network every 100 updates, and each copy carries the cost
back by one step, so a 96-step day needs at least 9,600 updates. It prints their time as JSON.
"""

import json
import os
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import d3rlpy
import numpy as np
import torch
from script import FUNCTIONS, STEPS, formula, read_study


def main():
    torch.set_num_threads(1)  # a batch of 100 is too small to share
    study, columns = read_study(Path(sys.argv[1]))
    signals = study["signals"]
    ((action, bounds),) = signals["actions"].items()
    rule = formula(next(iter(study["policies"].values()))["rule"][action])
    cost = eval(formula(next(iter(study["costs"].values()))), FUNCTIONS, columns)
    columns["step"] = np.arange(len(cost)) % STEPS
    wanted = (*signals["states"], *signals["disturbances"], *rule.co_names, "step")
    names = [name for name in dict.fromkeys(wanted) if name in columns]
    seen = np.column_stack([columns[name] for name in names]).astype(np.float32)
    mean, spread = seen.mean(0), seen.std(0) + 1e-6
    middle, half = (bounds["max"] + bounds["min"]) / 2, (bounds["max"] - bounds["min"]) / 2

    def act(observations):
        now = dict(zip(names, (observations.numpy() * spread + mean).T, strict=True))
        return torch.tensor((eval(rule, FUNCTIONS, now)[:, None] - middle) / half).clip(-1, 1)

    data = d3rlpy.dataset.MDPDataset(
        (seen - mean) / spread,
        (columns[action][:, None] - middle) / half,
        cost / (cost.mean() * STEPS),
        columns["step"] == STEPS - 1,
        action_space=d3rlpy.ActionSpace.CONTINUOUS,
    )
    policy = SimpleNamespace(impl=SimpleNamespace(predict_best_action=act))
    config = d3rlpy.ope.FQEConfig(gamma=1.0)
    updates = STEPS * config.target_update_interval
    clock = time.process_time if "SPEED_CPU" in os.environ else time.perf_counter
    start = clock()
    d3rlpy.ope.FQE(policy, config).fit(
        data,
        n_steps=updates,
        n_steps_per_epoch=updates,
        logger_adapter=d3rlpy.logging.NoopAdapterFactory(),
        show_progress=False,
    )
    print(json.dumps({"seconds": clock() - start, "updates": updates}))


if __name__ == "__main__":
    main()
