"""What the learned controller's network looks at: timetables and weather, now and ahead."""

from collections.abc import Iterable

import jax
import numpy as np

from forerun.core.costs import Cost
from forerun.core.signals import CLOCK, Read
from forerun.core.tree import Node, Signal, fold, map_reads, reads_of, separate
from forerun.logs.log import Log
from forerun.policies.networks.feedback import HOUR, Context, features
from forerun.policies.networks.layers import Scale, single

# Hours ahead. A timetable is known exactly and its edges matter; weather is smooth and uncertain.
TIMETABLE_HOURS = (0, 0.25, 0.5, 0.75, 1, 1.5, 2, 3, 4, 6, 8, 12)
WEATHER_HOURS = (0, 1, 3, 6)
MOST_FROM_COSTS = 6


def choose_context(log: Log, costs: Iterable[Cost]) -> Context:
    """The given signals, and the timetables that costs spell out, as a tariff does."""
    sources: list[tuple[Node, tuple[float, ...]]] = [
        (Signal(Read(name)), TIMETABLE_HOURS if is_timetable(log, name) else WEATHER_HOURS)
        for name in log.signals.given
        if np.ptp(log.column(name))
    ]
    distinct = {separate(part): part for cost in costs for part in _timetables(cost, log)}
    spelled, constants = separate(*list(distinct.values())[:MOST_FROM_COSTS])
    sources += [(program, TIMETABLE_HOURS) for program in spelled]
    programs = tuple(
        dict.fromkeys(
            _ahead(program, round(ahead * 3600 / log.step))
            for program, hours in sources
            for ahead in hours
        )
    )
    seen = {read: log.read(read) for read in (HOUR, *reads_of(*programs))}
    values = np.transpose(features(programs, np.array(constants), seen, np))
    scale = Scale.over(values)
    unit = (values - scale.centre) / scale.spread
    # Neighbouring look-aheads are nearly equal, and descent would be slow along their differences.
    variances, axes = np.linalg.eigh(unit.T @ unit / len(unit))
    whiten = axes / np.sqrt(variances + 0.1) @ axes.T
    low, high = single(values.min(0)), single(values.max(0))
    return Context(programs, single(constants), low, high, scale, single(whiten))


def context_of(context: Context, log: Log) -> np.ndarray:
    """What the network sees at each row, with shape (features, rows)."""
    return np.asarray(jax.jit(Context.__call__)(context, {r: log.read(r) for r in context.reads}))


def weather_axes(context: Context, log: Log) -> np.ndarray:
    """How the context moves with an error in all readings of one kind of weather, or in one."""
    plain = [node.read.signal if isinstance(node, Signal) else "" for node in context.programs]
    signals = np.array(["", "", *plain])
    weather = [name for name in log.signals.given if not is_timetable(log, name)]
    together = np.array([signals == name for name in weather]).reshape(-1, len(signals)).T
    errors = np.hstack([together, 0.5 * np.eye(len(signals))[:, together.any(1)]])
    return np.asarray(context.whiten @ errors)


def is_timetable(log: Log, name: str) -> bool:
    return name in log.signals.schedules or len(np.unique(log.column(name))) <= 4


def _ahead(program: Node, steps: int) -> Node:
    return map_reads(program, lambda read: read._replace(offset=read.offset + steps))


def _timetables(cost: Cost, log: Log) -> list[Node]:
    """A cost's largest parts that read the clock and nothing simulated."""
    simulated, clock = set(log.signals.simulated), set(CLOCK)
    parts: list[Node] = []

    def visit(node: Node, operands: list[tuple[Node, set[str]]]) -> tuple[Node, set[str]]:
        """The node, and the signals that it reads."""
        if isinstance(node, Signal):
            return node, {node.read.signal}
        signals = set().union(*(names for _, names in operands))
        if signals & simulated:
            parts.extend(
                part for part, names in operands if names & clock and not names & simulated
            )
        return node, signals

    fold(cost.expression.tree, visit)
    return parts
