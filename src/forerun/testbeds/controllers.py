"""What can drive a testbed: rules, any policy, a fixed sequence, and a logger with dither."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from forerun.core import expressions
from forerun.core.errors import InputError
from forerun.core.expressions import Expression
from forerun.core.parser import parse
from forerun.core.policy import Policy, check_reads
from forerun.core.signals import CLOCK, Read
from forerun.logs.log import Log
from forerun.testbeds.scenario import Dither

Controller = Callable[[Log, int], Sequence[float]]
"""From the log so far and the present row, to a value for each action. Each run needs its own."""


class Reader:
    """Looks up `reads` in a log that is still being written."""

    def __init__(self, reads: Iterable[Read]) -> None:
        self.reads = tuple(reads)
        self._log: Log | None = None

    def __call__(self, log: Log, row: int) -> dict[Read, np.float64]:
        if log is not self._log:
            self._log, self._columns = log, [log.column(read.signal) for read in self.reads]
        last = len(log) - 1
        return {
            read: column[min(max(row + read.offset, 0), last)]
            for read, column in zip(self.reads, self._columns, strict=True)
        }


def from_expressions(rule: Sequence[Expression]) -> Controller:
    reader = Reader({read for expression in rule for read in expression.reads})

    def act(log: Log, row: int) -> list[float]:
        seen = reader(log, row)
        return [expressions.run(each.program, each.constants, seen, np) for each in rule]

    return act


def from_rule(rule: Mapping[str, str], log: Log, place: str) -> Controller:
    """From the text of an expression for each of `log`'s actions."""
    signals = log.signals
    if set(rule) != set(signals.actions):
        raise InputError(f"{place}: the rule must set {', '.join(signals.actions)}, and no more.")
    parsed = [
        parse(rule[name], place, (*signals.names, *CLOCK), log.step) for name in signals.actions
    ]
    check_reads((read for each in parsed for read in each.reads), signals, place)
    return from_expressions(parsed)


def from_sequence(actions: np.ndarray) -> Controller:
    """Open loop: one row of `actions` for each step."""
    rows = iter(actions.tolist())
    return lambda log, row: next(rows)


def dithered(logger: Controller, log: Log, dither: Dither, rng: np.random.Generator) -> Controller:
    """The logger remembers its own output, so an integrator or a latch does not keep the dither."""
    actions, rows = log.signals.actions, np.arange(len(log))
    own = {name: log.columns[name].copy() for name in actions}
    view = replace(log, columns={**log.columns, **own})
    block = rows // max(round(dither.hold_hours * 3600 / log.step), 1)
    offsets = dither.size * rng.choice([-1, 1], (block[-1] + 1, len(actions)))[block]
    if dither.days:
        offsets[rows < len(log) - dither.days * log.steps_per_day] = 0

    def act(_: Log, row: int) -> list[float]:
        for (name, bounds), value in zip(actions.items(), logger(view, row), strict=True):
            own[name][row] = np.clip(value, *bounds)
        return [own[name][row] + offset for name, offset in zip(actions, offsets[row], strict=True)]

    return act
