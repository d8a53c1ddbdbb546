"""A small log, and a way to run any policy on it as the rollout does."""

from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np

from forerun.core.signals import Signals
from forerun.logs.log import Log
from forerun.policies.host import raise_failure
from forerun.study.policies import as_spec
from forerun.study.policy_loading import build_policy

ROWS, GAP = 120, 70
OFFSETS = np.array([-1.5, 0.0, 0.7, 14.0])  # each lane's building is this much warmer than logged


def small_log(actions=("supply",)):
    t = np.arange(ROWS)
    columns = {
        "temp": 20.5 + 1.5 * np.sin(t / 5),
        "heat": 3 + np.cos(t / 7),
        "outdoor": 5 * np.cos(t / 15),
        "setpoint": np.where(t % 48 < 24, 21.0, 19.0),
        **{name: 30 + np.sin(t / 3 + i) for i, name in enumerate(actions)},
    }
    bounds = dict.fromkeys(actions, (20.0, 60.0))
    signals = Signals(("temp",), bounds, ("heat",), ("outdoor",), ("setpoint",))
    time = np.datetime64("2024-03-01T20:00:00") + (t + 9 * (t >= GAP)) * np.timedelta64(1200, "s")
    return Log(signals, 1200.0, time, (t >= GAP).astype(int), columns)


LOG = small_log()


def build(source, log=LOG, folder=Path()):
    return build_policy(as_spec(source, log.signals, "policies.mine"), "policies.mine", log, folder)


def drive(policy, log=LOG, exact=True):
    """The actions, as (rows, actions, lanes), with the memory restarted at the log's gap."""
    lanes = (1, len(OFFSETS))
    seen = {
        read: log.read(read)[:, None, None] + (OFFSETS if read.signal == "temp" else 0)
        for read in policy.reads
    }

    def step(memory, now):
        start = policy.start(lanes)
        memory = jax.tree.map(lambda a, b: jnp.where(now[1], a, b), start, memory)
        memory, actions = policy.act(memory, *now)
        return memory, jnp.stack([jnp.broadcast_to(each, lanes)[0] for each in actions])

    with jax.enable_x64(exact):
        fresh = log.first == np.arange(len(log))
        actions = np.asarray(jax.lax.scan(step, policy.start(lanes), (seen, fresh))[1])
    raise_failure(policy)
    return actions
