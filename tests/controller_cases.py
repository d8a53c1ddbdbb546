"""A small log with two zones and two actions, and ways to drive a controller along a log."""

import numpy as np

from forerun.core.parser import parse
from forerun.core.signals import CLOCK, Signals
from forerun.logs.log import Log
from forerun.policies.rules import Rule

SIGNALS = Signals(
    states=("north", "south"),
    actions={"water": (20.0, 60.3), "valve": (0.0, 100.0)},
    meters=("heat",),
    disturbances=("outdoor",),
    schedules=("setpoint",),
)


def two_zone_log(days=2):
    """Both actions follow proportional rules. The states are made up, and answer to nothing."""
    rng, rows = np.random.default_rng(0), np.arange(96 * days)
    setpoint = np.where((rows % 96 >= 32) & (rows % 96 < 72), 21.0, 18.0)
    north, south = setpoint + rng.normal(0, 1, (2, len(rows)))
    columns = {
        "north": north,
        "south": south,
        "water": 40 + 3 * (np.roll(setpoint, -2) - north),
        "valve": 50 + 10 * (setpoint - south),
        "heat": rng.uniform(0, 9, len(rows)),
        "outdoor": 5 * np.sin(rows / 15),
        "setpoint": setpoint,
    }
    time = np.datetime64("2024-01-07", "s") + rows * np.timedelta64(900, "s")
    return Log(SIGNALS, 900.0, time, np.zeros(len(rows), int), columns)


def rule_of(*texts, signals=SIGNALS):
    return Rule.of([parse(text, "test", (*signals.names, *CLOCK), 900) for text in texts])


def inputs_at(log, row, horizon):
    """`now` and `future` as a building's automation system would give them."""
    signals = log.signals
    now = {name: log.column(name)[row] for name in (*signals.states, *signals.given)}
    now |= {name: log.column(name)[row - 1] for name in signals.meters}
    future = {name: log.column(name)[row + 1 : row + 1 + horizon] for name in signals.given}
    return now | {"time": log.time[row].item()}, future


def drive(controller, log, rows):
    """The controller's actions, with shape (rows, actions)."""
    steps = [controller.step(*inputs_at(log, row, controller.horizon)) for row in rows]
    return np.array([list(actions.values()) for actions in steps])
