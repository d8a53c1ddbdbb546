"""Python policies give, in every lane, what a fresh interpreter gives for that lane alone."""

import random
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import numpy as np
import pytest
from policy_cases import GAP, LOG, OFFSETS, ROWS, build, drive, small_log

from forerun.core.errors import InputError
from forerun.core.signals import Read, Signals
from forerun.policies.host import raise_failure
from forerun.policies.python import traced
from forerun.policies.python.symbols import explore
from forerun.policies.rows import StateRows

COMPILED = {
    "arithmetic": """
def policy(now):
    return {"supply": 30 + 4 * (now["setpoint"] - now["temp"]) + 0.1 * now["before"]["heat"]}
""",
    "pi_with_min_and_max": """
from dataclasses import dataclass
@dataclass
class policy:
    gain: float = 3.0
    integral: float = 0
    def step(self, now, future):
        error = now["setpoint"] - now["temp"]
        self.integral = max(-9, min(9, self.integral + error))
        return float(30 + self.gain * error + self.integral)
""",
    "hysteresis_in_a_global": """
on = False
def policy(now):
    global on
    if now["temp"] < 20:
        on = True
    elif now["temp"] > 21:
        on = False
    return 50 if on else 20
""",
    "closure_with_numpy_and_math": """
import numpy as np
from math import exp
def make():
    history = np.zeros(3)
    def act(now, future):
        nonlocal history
        history = np.append(history[1:], now["temp"])
        pull = np.array([0.2, 0.3, 0.5]) @ history - np.mean(future["setpoint"][:4])
        return [np.clip(30 - pull, 22, 40) + exp(-abs(now["outdoor"]))]
    return act
policy = make()
""",
    "truths_add_up": """
def policy(now):
    time = now["time"]
    stages = (now["temp"] < 25) + (now["temp"] < 21) + (time.weekday() in (5, 6))
    return 20 + 5 * stages + time.hour + time.minute / 7
""",
    "rare_branch_with_a_class_attribute": """
class policy:
    alarms = 0
    def __call__(self, now):
        if now["temp"] > 35:
            policy.alarms += 1
        return 30 + self.alarms
""",
    "first_values_in_the_class": """
class policy:
    on, peak = False, 0
    def step(self, now):
        self.on = now["temp"] < (21 if self.on else 20)
        if now["temp"] > 35:
            self.peak = max(self.peak, now["temp"])
        return 30 * self.on + self.peak
""",
    "jax": """
import jax, jax.numpy as jnp
class policy:
    horizon = 2
    def reset(self):
        self.h = jnp.zeros(2)
    def step(self, now, future):
        self.h = jax.nn.sigmoid(self.h + future["outdoor"] + now["temp"] / 9)
        return 30 + self.h.sum()
""",
}
ON_HOST = {
    "growing_list_in_a_default": """
def policy(now, seen=[]):
    seen.append(now["temp"])
    return sum(seen[-5:]) / 3
""",
    "none_at_first_and_real_time": """
class PD:
    last = None
    def step(self, now, future):
        last, self.last = self.last, (now["time"], now["temp"])
        if last is None:
            return 30
        return 30 - 9000 * (now["temp"] - last[1]) / (now["time"] - last[0]).total_seconds()
policy = PD()
""",
    "modes_and_a_table": """
import enum, threading
Mode = enum.Enum("Mode", "OFF ON")
LOCK, STATE, TABLE = threading.Lock(), {"mode": Mode.OFF}, [1, 2, 3, 4, 5, 6, 7]
def policy(now):
    with LOCK:
        if abs(now["temp"] - 20.5) > 1:
            STATE["mode"] = Mode.ON if now["temp"] < 20.5 else Mode.OFF
    print(STATE)
    return 20 * STATE["mode"].value + TABLE[now["weekday"]]
""",
    "rare_branch_that_swallows_errors": """
def policy(now):
    if now["temp"] < 35:
        return 30
    try:
        return float(str(round(now["temp"])))
    except Exception:
        return 20
""",
    "rare_branch_with_an_iterator": """
import itertools
ticks = itertools.cycle([1, 2, 3])
def policy(now):
    return 30 + (next(ticks) if now["temp"] > 35 else 0)
""",
    "function_attribute_and_own_generator": """
import numpy as np
rng = np.random.default_rng(3)
def policy(now):
    policy.total = getattr(policy, "total", 0) + now["temp"] / 100
    return policy.total + rng.normal()
""",
}


def alone(code):
    """The truth: the code, run anew for each lane and each segment, with no help from forerun."""
    actions = np.zeros((ROWS, 1, len(OFFSETS)))
    for lane, offset in enumerate(OFFSETS):
        for start, stop in ((0, GAP), (GAP, ROWS)):
            exec(code, space := {"__name__": "builtins"})
            policy = space["policy"]() if isinstance(space["policy"], type) else space["policy"]
            getattr(policy, "reset", dict)()
            for row in range(start, stop):
                now = {name: float(LOG.columns[name][row]) for name in LOG.columns}
                now |= {"temp": now["temp"] + float(offset), "time": LOG.time[row].astype(datetime)}
                now["weekday"] = now["time"].weekday()
                now["before"] = {"heat": LOG.columns["heat"][max(row - 1, start)]}
                coming = np.minimum(row + 1 + np.arange(getattr(policy, "horizon", 9)), stop - 1)
                future = {name: LOG.columns[name][coming] for name in ("outdoor", "setpoint")}
                step = getattr(policy, "step", policy)
                answer = step(now, future) if "future" in code else step(now)
                actions[row, :, lane] = answer["supply"] if isinstance(answer, dict) else answer
    return actions


def from_file(folder, code, **options):
    (folder / "mine.py").write_text(code)
    return build({"python": "mine.py:policy", **options}, folder=folder)


@pytest.mark.parametrize("name", [*COMPILED, *ON_HOST])
def test_each_lane_matches_the_code_run_alone(name, tmp_path):
    code = (COMPILED | ON_HOST)[name]
    policy = from_file(tmp_path, code)
    assert getattr(policy, "on_host", False) == (name in ON_HOST)
    np.testing.assert_allclose(drive(policy), alone(code), rtol=1e-6 if name == "jax" else 1e-12)


def test_a_host_policy_runs_again_from_its_start_and_in_single_precision(tmp_path):
    code = ON_HOST["none_at_first_and_real_time"]
    policy = from_file(tmp_path, code)
    drive(policy)
    np.testing.assert_allclose(drive(policy, exact=False), alone(code), atol=1e-3)


def test_a_compiled_policy_reads_only_what_it_uses(tmp_path):
    policy = from_file(tmp_path, COMPILED["arithmetic"])
    assert set(policy.reads) == {Read("temp"), Read("setpoint"), Read("heat", -1)}


def test_memory_in_a_helper_module_is_kept_apart_and_not_shared_between_folders(tmp_path):
    for gain in (1, 2):
        (folder := tmp_path / str(gain)).mkdir()
        helper = f"seen = []\ndef add(x):\n    seen.append(x)\n    return {gain} * sum(seen)"
        (folder / "helper.py").write_text(helper)
        code = "import helper\ndef policy(now):\n    return helper.add(now['temp'])"
        sums = np.cumsum(LOG.columns["temp"][:GAP, None] + OFFSETS, 0)
        np.testing.assert_allclose(drive(from_file(folder, code))[:GAP, 0], gain * sums)


def test_a_file_finds_its_neighbours_whenever_it_looks(tmp_path):
    (tmp_path / "gain.txt").write_text("2")
    (tmp_path / "late.py").write_text("BIAS = 5")
    code = """
from pathlib import Path
class policy:
    def __init__(self):
        self.gain = float(Path("gain.txt").read_text())
    def step(self, now):
        import late
        return self.gain * now["temp"] + late.BIAS
"""
    expected = 2 * (LOG.columns["temp"][:, None] + OFFSETS) + 5
    np.testing.assert_allclose(drive(from_file(tmp_path, code))[:, 0], expected)
    assert "late" not in sys.modules


def test_the_callers_objects_are_left_as_they_were():
    seen = []

    def policy(now):
        seen.append(now["temp"])
        return len(seen)

    assert drive(build(policy))[GAP - 1, 0].tolist() == [GAP] * len(OFFSETS)
    assert seen == []


def test_global_randomness_is_seeded_and_never_frozen_into_compiled_code():
    def policy(now):
        return 30 + (random.random() < 1e-3) + (np.random.rand() if now["temp"] > 35 else 0)

    random.seed(5)
    first, second = drive(build(policy)), drive(build(policy))
    np.testing.assert_array_equal(first, second)
    assert len(np.unique(first)) > 10
    assert random.random() == random.Random(5).random()


def test_another_thread_s_draws_do_not_stop_a_compiled_policy(monkeypatch):
    def policy(now):
        return 30 + (now["temp"] < 21)

    def disturbed(function):
        with ThreadPoolExecutor(1) as thread:
            thread.submit(random.random)
        return explore(function)

    expected, compiled = drive(build(policy)), build(policy)
    assert isinstance(compiled, traced.TracedPolicy)
    monkeypatch.setattr(traced, "explore", disturbed)
    np.testing.assert_array_equal(drive(compiled), expected)


def test_an_unseeded_generator_is_seeded(tmp_path):
    code = ON_HOST["function_attribute_and_own_generator"].replace("rng(3)", "rng()")
    np.testing.assert_array_equal(*(drive(from_file(tmp_path, code)) for _ in range(2)))


def test_args_and_several_actions(tmp_path):
    (tmp_path / "mine.py").write_text("def f(now, gain):\n    return {'b': gain, 'a': now['temp']}")
    log = small_log(("a", "b"))
    policy = build({"python": "mine.py:f", "args": {"gain": 7}}, log, tmp_path)
    np.testing.assert_allclose(drive(policy, log)[3, :, 1], [log.columns["temp"][3], 7])


class Regression:
    def predict(self, features):
        return features @ np.array([2.0, 1.0])


class MixesItsRows:
    def predict(self, features):
        return np.cumsum(features @ np.array([2.0, 1.0]))


@pytest.mark.parametrize("target", [Regression, MixesItsRows, lambda x: 2 * x[0] + x[1]])
def test_a_function_of_features(target):
    policy = build({"python": target, "inputs": ["temp", "hour"], "mean": [20, 0], "std": [4, 1]})
    expected = (LOG.columns["temp"][:, None] + OFFSETS - 20) / 2 + LOG.column("hour")[:, None]
    np.testing.assert_allclose(drive(policy)[:, 0], expected)
    assert getattr(policy, "batched", False) == (target is Regression)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("return now['tmp']", r"KeyError.*mine.py, line 4.*Did you mean 'temp'"),
        ("return now['heat']", r'now\["before"\]\["heat"\]'),
        ("return float('nan')", "at 2024-03-01 20:00:00, with temp = 20.5.*NaN"),
        ("return [1, 2]", "returned 2 values for 1 action"),
        ("return {'Supply': 1}", "no 'supply', only 'Supply'"),
        ("pass", "returned None"),
        ("return '30'", "returned '30'"),
        ("raise SystemExit(3)", "SystemExit"),
        ("return max(future['outdoor'])", "horizon = 12"),
        ("return future['outdoor'][60]", "holds 48 steps"),
        ("return next(ticks)", "different actions in two runs"),
        ("return (", "SyntaxError"),
        ("assert now['temp'] < 35, 'too hot'; return 30", r"temp = 35.*\(too hot\)"),
        ("big[0] += now['temp'] > 35; return 30", "changed 'big'"),
    ],
)
def test_faults_name_the_policy_and_the_cause(body, message, tmp_path):
    head = "import numpy\nticks, big = (n for n in range(10**9)), numpy.zeros(10_000)\n"
    with pytest.raises(InputError, match=f"policies.mine: .*{message}"):
        drive(from_file(tmp_path, f"{head}def policy(now, future):\n    {body}\n"))


def test_a_division_by_zero_is_not_hidden_by_compiling():
    policy = build(lambda now: min(60, 1 / max(0, 35 - now["temp"])))
    too_hot = LOG.columns["temp"][:, None] + OFFSETS >= 35
    np.testing.assert_array_equal(np.isnan(drive(policy)[:, 0]), too_hot)


def test_a_process_policy_sees_whole_numbers_and_may_not_remember():
    states = np.arange(30) % 3
    rows = StateRows(Signals(("cell",), {"move": (-np.inf, np.inf)}), {"cell": states})
    policy = build(lambda now: [2, 0, 1][now["cell"]], rows)
    _, (moves,) = policy.act(policy.start((30,)), {Read("cell"): states}, True)
    raise_failure(policy)
    assert moves.tolist() == [2, 0, 1] * 10
    with pytest.raises(InputError, match="state alone"):
        build(lambda now, seen=[]: seen.append(1) or len(seen), rows)
