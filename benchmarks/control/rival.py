"""d3rlpy's discrete CQL at its defaults. Its network is saved after each of some CPU times."""

import sys
import time
from pathlib import Path

import d3rlpy
import numpy as np
import torch


def main(path, seed, marks):
    log = dict(np.load(path))
    d3rlpy.seed(seed)
    torch.set_num_threads(1)
    ends = log["terminal"], log["last"] & ~log["terminal"]
    dataset = d3rlpy.dataset.MDPDataset(log["state"], log["action"], log["reward"], *ends)
    cql = d3rlpy.algos.DiscreteCQLConfig(gamma=float(log["discount"])).create()
    start = time.process_time()

    def save(algorithm, epoch, step):
        if time.process_time() - start >= marks[0]:
            weights = [each.detach().numpy() for each in algorithm.impl.q_function.parameters()]
            np.savez(path.with_name(f"{marks.pop(0)}.npz"), *weights, updates=step)
        if not marks:
            sys.exit()

    quiet = {"show_progress": False, "logger_adapter": d3rlpy.logging.NoopAdapterFactory()}
    cql.fit(dataset, n_steps=10**7, n_steps_per_epoch=10**6, callback=save, **quiet)


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]), [*map(int, sys.argv[3:])])
