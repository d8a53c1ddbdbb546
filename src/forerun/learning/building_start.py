"""Where learning starts: the feedback policy that best imitates the logged actions."""

from dataclasses import replace

import numpy as np

from forerun.core.signals import Read
from forerun.logs.log import Log
from forerun.policies.network import Scale, single
from forerun.policies.network_feedback import HOUR, Context, Feedback, Loop, on_a_circle

UNITS = 16
# Hours ahead. A timetable is known exactly and its edges matter; weather is smooth and uncertain.
TIMETABLE_HOURS = (0, 0.25, 0.5, 0.75, 1, 1.5, 2, 3, 4, 6, 8, 12)
WEATHER_HOURS = (0, 1, 3, 6)
MEMORY_HOURS = (0.5, 4)
BEYOND_THE_LOG = 0.1  # how far past its logged range a signal may go, as a share of that range


def first_policy(log: Log, rng: np.random.Generator) -> Feedback:
    signals = log.signals
    context = _context(log)
    features, states, actions = len(context.whiten), len(signals.states), len(signals.actions)
    bounds = np.array(list(signals.actions.values())).T
    low, high = np.clip(evidence(log, tuple(signals.actions)), *bounds)
    loop = Loop(
        tuple(map(Read, signals.states)),
        Scale.of(log, signals.states),
        Scale.of(log, tuple(signals.actions)),
        low,
        high,
        single(np.zeros((2, actions))),
        single(1 - np.exp(-log.step / 3600 / np.array(MEMORY_HOURS))),
        single(np.zeros((actions, states))),
        single(np.zeros((actions, len(MEMORY_HOURS) * (states + actions)))),
    )
    blank = Feedback(
        context,
        loop,
        single(rng.normal(0, 1, (UNITS, features)) / np.sqrt(features)),
        single(rng.normal(0, 0.5, UNITS)),
        single(np.zeros((2 * actions + states, features + UNITS))),
        single(np.zeros(2 * actions + states)),
    )
    logged = log.matrix(tuple(signals.actions))
    return imitating(blank, context_of(blank, log).T, log.matrix(signals.states), logged)


def imitating(
    policy: Feedback, context: np.ndarray, states: np.ndarray, actions: np.ndarray
) -> Feedback:
    """The least-squares fit of its linear part to `actions`. Each array has a row for each step."""
    loop = policy.loop
    states = (states - loop.state_scale.centre) / loop.state_scale.spread
    actions = (actions - loop.action_scale.centre) / loop.action_scale.spread
    given = np.column_stack([context, np.ones(len(context))])
    targets = _ridge(given, states)
    fit = _ridge(np.column_stack([given, states - given @ targets]), actions)
    level, proportional = np.split(fit, [given.shape[1]])
    linear = np.hstack([level, np.zeros_like(level), targets]).T
    return replace(
        policy,
        loop=replace(loop, proportional=single(proportional.T), recent=0 * loop.recent),
        output=single(np.pad(linear[:, :-1], ((0, 0), (0, UNITS)))),
        output_bias=single(linear[:, -1]),
    )


def context_of(policy: Feedback, log: Log) -> np.ndarray:
    """What the network sees at each row, with shape (features, rows)."""
    return np.asarray(policy.context(single([log.read(read) for read in policy.context.reads])))


def weather_axes(policy: Feedback, log: Log) -> np.ndarray:
    """How the context moves with an error in each reading of the weather, or in all of one kind."""
    signals = np.array(["hour", *(read.signal for read in policy.context.reads)])
    weather = [name for name in log.signals.given if not _is_timetable(log, name)]
    each = np.eye(len(signals))[:, np.isin(signals, weather)]
    together = np.array([signals == name for name in weather]).reshape(-1, len(signals)).T
    return policy.context.whiten @ np.hstack([together, 0.5 * each])


def evidence(log: Log, names: tuple[str, ...]) -> np.ndarray:
    """The lowest and highest values that the log speaks for, with shape (2, names)."""
    low, high = np.quantile(log.matrix(names), [0.001, 0.999], axis=0)
    return np.array([low, high]) + BEYOND_THE_LOG * np.array([low - high, high - low])


def _context(log: Log) -> Context:
    reads = [HOUR]
    for name in log.signals.given:
        hours = TIMETABLE_HOURS if _is_timetable(log, name) else WEATHER_HOURS
        hours = hours if np.ptp(log.column(name)) else ()
        reads += dict.fromkeys(Read(name, round(ahead * 3600 / log.step)) for ahead in hours)
    values = np.asarray(on_a_circle(np.array([log.read(read) for read in reads])), float).T
    scale = Scale.over(values)
    unit = (values - scale.centre) / scale.spread
    # Neighbouring look-aheads are nearly equal, and descent would be slow along their differences.
    variances, axes = np.linalg.eigh(unit.T @ unit / len(unit))
    whiten = axes / np.sqrt(variances + 0.1) @ axes.T
    return Context(
        tuple(reads), single(values.min(0)), single(values.max(0)), scale, single(whiten)
    )


def _is_timetable(log: Log, name: str) -> bool:
    return name in log.signals.schedules or len(np.unique(log.column(name))) <= 4


def _ridge(inputs: np.ndarray, outputs: np.ndarray) -> np.ndarray:
    gram = inputs.T @ inputs + 1e-3 * len(inputs) * np.eye(inputs.shape[1])
    return np.linalg.solve(gram, inputs.T @ outputs)
