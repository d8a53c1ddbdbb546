"""The script that forerun is timed against: Chen et al. (2020) in plain NumPy, for one zone.

    python benchmarks/speed/script.py STUDY [--refits 100] [--lstm WEIGHTS.npz ...]

It fits ARX(12), runs each policy for a day from every logged midnight with the days as one batch,
and repeats that for each bootstrap refit. It shares no code with forerun, and prints JSON. With
--lstm, the policies are PyTorch networks in place of the study's rules.
"""

import argparse
import json
import os
import re
import time
import tomllib
from functools import reduce
from pathlib import Path

import numpy as np

ORDER, STEPS = 12, 96
FUNCTIONS = {
    "where": np.where,
    "max": lambda *values: reduce(np.maximum, values),
    "min": lambda *values: reduce(np.minimum, values),
}


def formula(text):
    """Compiled once, so that it runs as fast as the same formula typed into this file."""
    return compile(re.sub(r"ahead\((\w+), (\d+)\)", r"\1__\2", text), "study", "eval")


def read_study(path):
    """The study, and each column of its log with the look-aheads that the study uses."""
    study = tomllib.loads(path.read_text())
    with open(path.parent / study["log"]["path"]) as file:
        names = file.readline().strip().split(",")[1:]
        table = np.loadtxt(file, delimiter=",", usecols=range(1, len(names) + 1))
    columns = dict(zip(names, table.T, strict=True))
    for name, count in re.findall(r"ahead\((\w+), (\d+)\)", path.read_text()):
        columns[f"{name}__{count}"] = ahead(columns[name], int(count))
    return study, columns


def ahead(values, count):
    return np.append(values[count:], np.full(count, values[-1]))


def rule_policy(text, state, columns, rows):
    code = formula(text)
    names = [name for name in code.co_names if name in columns]
    known = [{**FUNCTIONS, **{name: columns[name][at] for name in names}} for at in rows]
    return lambda t, x: eval(code, known[t], {state: x})


def lstm_policy(path, columns, rows):
    import torch

    saved = np.load(path)
    weights = {key: torch.tensor(saved[key]) for key in saved if key != "reads"}
    coming = np.stack([ahead(columns[name], int(n))[rows] for name, n in saved["reads"]], -1)
    coming = (torch.tensor(coming).float() - weights["coming_mean"]) / weights["coming_std"]
    lstm = torch.nn.LSTM(coming.shape[-1], 8, num_layers=2)
    lstm.load_state_dict({key: weights[key] for key in lstm.state_dict()})
    empty = torch.zeros(2, rows.shape[1], 8)

    @torch.inference_mode()
    def act(t, x):
        state = (torch.from_numpy(x).float()[:, None] - weights["state_mean"]) / weights[
            "state_std"
        ]
        hidden, _ = lstm(coming[t : t + 1], (state @ weights["encoder"], empty))
        return (hidden[0] @ weights["decoder"] + weights["bias"]).numpy()

    return act


def evaluate(study, columns, refits, networks=()):
    signals = study["signals"]
    (state,), ((action, bounds),) = signals["states"], signals["actions"].items()
    x = columns[state]
    outside = np.column_stack(
        [*(columns[name] for name in signals["disturbances"]), np.ones(len(x))]
    )
    fitted = np.arange(ORDER - 1, len(x) - 1)
    lags = np.arange(ORDER)
    terms = np.column_stack([x[fitted[:, None] - lags], columns[action][fitted], outside[fitted]])
    meters = signals.get("meters", [])
    targets = np.column_stack([x[fitted + 1], *(columns[name][fitted] for name in meters)])

    rows = np.arange(len(x) // STEPS * STEPS).reshape(-1, STEPS).T  # (steps, days)
    logged = {name: values[rows] for name, values in columns.items()}
    costs = {name: formula(text) for name, text in study["costs"].items()}
    policies = {path.stem: lstm_policy(path, columns, rows) for path in networks} or {
        name: rule_policy(each["rule"][action], state, columns, rows)
        for name, each in study["policies"].items()
    }

    def values(weights):
        driven = outside[rows] @ weights[ORDER + 1 :]
        return [rollout(policy, weights, driven) for policy in policies.values()]

    def rollout(policy, weights, driven):
        past, gain = weights[:ORDER][::-1].T.copy(), weights[ORDER][:, None]
        states = np.empty((ORDER + STEPS, rows.shape[1]))
        states[:ORDER] = x[np.maximum(rows[0] - lags[::-1, None], 0)]
        actions, outputs = np.empty(rows.shape), driven.transpose(0, 2, 1).copy()
        for t in range(STEPS):
            actions[t] = np.clip(policy(t, states[ORDER + t - 1]), bounds["min"], bounds["max"])
            outputs[t] += past @ states[t : t + ORDER] + gain * actions[t]
            states[ORDER + t] = outputs[t, 0]
        run = {state: states[ORDER - 1 : -1], f"{state}__1": states[ORDER:], action: actions}
        run |= {name: outputs[:, 1 + i] for i, name in enumerate(meters)}
        return [eval(code, FUNCTIONS, logged | run).sum(0).mean() for code in costs.values()]

    rng = np.random.default_rng(0)
    plain = np.array(values(np.linalg.lstsq(terms, targets)[0]))
    draws = (rng.integers(len(terms), size=len(terms)) for _ in range(refits))
    resampled = np.array([values(np.linalg.lstsq(terms[i], targets[i])[0]) for i in draws])
    low, high = np.percentile(resampled, [2.5, 97.5], axis=0)
    figures = np.stack([plain, low, high, 2 * plain - resampled.mean(0)], -1).tolist()
    return {
        name: dict(zip(costs, each, strict=True))
        for name, each in zip(policies, figures, strict=True)
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", type=Path)
    parser.add_argument("--refits", type=int, default=100)
    parser.add_argument("--lstm", type=Path, nargs="+", default=())
    given = parser.parse_args()
    if given.lstm:
        import torch  # before the clock starts, as this is compared with a warm API

        torch.set_num_threads(1)  # a batch of days is too small to share
    clock = time.process_time if "SPEED_CPU" in os.environ else time.perf_counter
    start = clock()
    figures = evaluate(*read_study(given.study), given.refits, given.lstm)
    print(json.dumps({"seconds": clock() - start, "figures": figures}))


if __name__ == "__main__":
    main()
