"""What the learned controller's network looks at: timetables and weather, now and ahead."""

from collections.abc import Iterable, Iterator

import jax
import numpy as np

from forerun.core.costs import Cost
from forerun.core.expressions import Program, reads_of
from forerun.core.signals import CLOCK, Read
from forerun.logs.log import Log
from forerun.policies.networks.feedback import HOUR, Context, features
from forerun.policies.networks.layers import Scale, single

# Hours ahead. A timetable is known exactly and its edges matter; weather is smooth and uncertain.
TIMETABLE_HOURS = (0, 0.25, 0.5, 0.75, 1, 1.5, 2, 3, 4, 6, 8, 12)
WEATHER_HOURS = (0, 1, 3, 6)
MOST_FROM_COSTS = 6


def choose_context(log: Log, costs: Iterable[Cost]) -> Context:
    """The given signals, and the timetables that costs spell out, as a tariff does."""
    constants: list[float] = []
    sources: list[tuple[Program, tuple[float, ...]]] = [
        ((("read", Read(name)),), TIMETABLE_HOURS if _is_timetable(log, name) else WEATHER_HOURS)
        for name in log.signals.given
        if np.ptp(log.column(name))
    ]
    spelled = dict.fromkeys(part for cost in costs for part in _timetables(cost, log))
    for part in list(spelled)[:MOST_FROM_COSTS]:
        program = []
        for step, argument in part:
            if step == "constant":
                constants.append(argument)
            program.append((step, len(constants) - 1 if step == "constant" else argument))
        sources.append((tuple(program), TIMETABLE_HOURS))
    programs = tuple(
        dict.fromkeys(
            _ahead(program, round(ahead * 3600 / log.step))
            for program, hours in sources
            for ahead in hours
        )
    )
    seen = {read: log.read(read) for read in (HOUR, *reads_of(sum(programs, ())))}
    values = features(programs, np.array(constants), seen, np).T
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
    plain = [each[0][1].signal if len(each) == 1 else "" for each in context.programs]
    signals = np.array(["", "", *plain])
    weather = [name for name in log.signals.given if not _is_timetable(log, name)]
    together = np.array([signals == name for name in weather]).reshape(-1, len(signals)).T
    return context.whiten @ np.hstack([together, 0.5 * np.eye(len(signals))[:, together.any(1)]])


def _is_timetable(log: Log, name: str) -> bool:
    return name in log.signals.schedules or len(np.unique(log.column(name))) <= 4


def _ahead(program: Program, steps: int) -> Program:
    return tuple((s, Read(a.signal, a.offset + steps) if s == "read" else a) for s, a in program)


def _timetables(cost: Cost, log: Log) -> Iterator[Program]:
    """A cost's largest parts that read the clock and nothing simulated, numbers inline."""

    def reads(program: Program, names: tuple[str, ...]) -> bool:
        return any(read.signal in names for read in reads_of(program))

    simulated = log.signals.simulated
    stack: list[Program] = []
    for step, argument in cost.expression.program:
        operands = [stack.pop() for _ in range(arity(step, argument))][::-1]
        value = cost.expression.constants[argument] if step == "constant" else argument
        stack.append((*sum(operands, ()), (step, value)))
        if reads(stack[-1], simulated):
            yield from (o for o in operands if reads(o, CLOCK) and not reads(o, simulated))


def arity(step: str, argument: int) -> int:
    """How many values a step of a program takes from the stack."""
    return {"read": 0, "constant": 0, "raise": 1}.get(step, argument)
