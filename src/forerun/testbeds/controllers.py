"""What can drive a testbed: rules, a fixed sequence, and a logger with dither."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from forerun.core.errors import InputError
from forerun.core.expressions import run
from forerun.core.parser import parse
from forerun.core.policy import check_reads
from forerun.core.signals import CLOCK, Read, Signals
from forerun.core.tree import Node, reads_of
from forerun.logs.log import Log
from forerun.testbeds.scenario import Dither

Controller = Callable[[Log, int], Sequence[float]]
"""From the log so far and the present row, to a value for each action. Each run needs its own."""


@dataclass(frozen=True)
class Stateless:
    """A controller that is known to depend on its `reads` and on nothing else."""

    act: Controller
    reads: tuple[Read, ...]

    def __call__(self, log: Log, row: int) -> Sequence[float]:
        return self.act(log, row)


def open_loop(controller: Controller, signals: Signals) -> bool:
    """Whether it can act without waiting for the building to answer."""
    return isinstance(controller, Stateless) and _planned(controller.reads, signals)


def _planned(reads: Iterable[Read], signals: Signals) -> bool:
    return not any(read.signal in signals.simulated for read in reads)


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


def clipped(name: str, action: float, bounds: tuple[float, float], log: Log, row: int) -> float:
    if not math.isfinite(action):
        raise InputError(f"the controller set {name} to {action} at {log.time[row]}.")
    return min(max(float(action), bounds[0]), bounds[1])


def from_programs(programs: Sequence[Node], constants: Sequence[Sequence[float]]) -> Controller:
    """A rule, run by NumPy: one step at a time, that is several times faster than JAX."""
    each = [_from_program(*pair) for pair in zip(programs, constants, strict=True)]
    return Stateless(lambda log, row: [action(log, row) for action in each], reads_of(*programs))


def _from_program(program: Node, constants: Sequence[float]) -> Callable[[Log, int], float]:
    reader = Reader(reads_of(program))

    @cache
    def planned(log: Log) -> list[float] | None:
        """All of its values at once, if it reads nothing that the run has yet to find."""
        if not _planned(reader.reads, log.signals):
            return None
        seen = {read: log.read(read) for read in reader.reads}
        return np.broadcast_to(run(program, constants, seen, np), len(log)).tolist()

    def act(log: Log, row: int) -> float:
        values = planned(log)
        return float(values[row] if values else run(program, constants, reader(log, row), np))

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
    return from_programs([each.tree for each in parsed], [()] * len(parsed))


def from_sequence(actions: np.ndarray) -> Controller:
    """Open loop: one row of `actions` for each step."""
    rows = np.reshape(actions, (len(actions), -1)).tolist()
    remaining = iter(rows)

    def act(log: Log, row: int) -> list[float]:
        values = next(remaining, None)
        if values is None:
            raise InputError(f"The {len(rows)} actions run out at {log.time[row]}. Give more.")
        return values

    return act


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
            own[name][row] = clipped(name, value, bounds, log, row)
        return [own[name][row] + offset for name, offset in zip(actions, offsets[row], strict=True)]

    return act
