"""d3rlpy's FQE at its defaults, timed until it comes within 5%. Run by benchmarks.fqe."""

import json
import sys
import time

import d3rlpy
import numpy as np
import torch

CHECK_EVERY = 100  # its target network's interval


class Reached(Exception):
    pass


def main(path, seed, most_seconds):
    task = dict(np.load(path))
    d3rlpy.seed(seed)
    discrete, truth = bool(task["discrete"]), float(task["truth"])
    dataset = d3rlpy.dataset.MDPDataset(
        task["observations"],
        task["actions"],
        task["costs"],
        task["terminals"],
        task["timeouts"],
        action_space=d3rlpy.ActionSpace.DISCRETE if discrete else d3rlpy.ActionSpace.CONTINUOUS,
    )
    weights = torch.tensor(task["policy"], dtype=torch.float32)

    def act(observations):
        return (observations @ weights).argmax(1) if discrete else observations @ weights

    # FQE evaluates an algorithm's policy, so one is built and given the policy to evaluate.
    holder = (d3rlpy.algos.DQNConfig() if discrete else d3rlpy.algos.DDPGConfig()).create()
    holder.build_with_dataset(dataset)
    holder.impl.predict_best_action = act
    kind = d3rlpy.ope.DiscreteFQE if discrete else d3rlpy.ope.FQE
    fqe = kind(algo=holder, config=d3rlpy.ope.FQEConfig(gamma=float(task["discount"])))
    starts = task["starts"]
    actions = act(torch.tensor(starts)).numpy()
    spent = {"wall": -time.perf_counter(), "cpu": -time.process_time()}

    def check(algorithm, epoch, step):
        if step % CHECK_EVERY:
            return
        wall, cpu = time.perf_counter(), time.process_time()
        error = float(algorithm.predict_value(starts, actions).mean()) / truth - 1
        if abs(error) <= 0.05 or spent["cpu"] + cpu > most_seconds:
            times = {"wall": spent["wall"] + wall, "cpu": spent["cpu"] + cpu}
            raise Reached(json.dumps({**times, "error": error, "steps": step}))
        spent["wall"] -= time.perf_counter() - wall  # checking is not charged to it
        spent["cpu"] -= time.process_time() - cpu

    try:
        quiet = {"show_progress": False, "logger_adapter": d3rlpy.logging.NoopAdapterFactory()}
        fqe.fit(dataset, n_steps=10**7, n_steps_per_epoch=10**6, callback=check, **quiet)
    except Reached as done:
        print(done)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), float(sys.argv[3]))
