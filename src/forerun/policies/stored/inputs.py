"""From what an automation system hands a controller, to a number for each of its reads."""

import math
from collections import deque
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any

from forerun.core.arrays import Array
from forerun.core.signals import CALENDAR, MONTH, Read, spelled
from forerun.policies.stored.readings import LARGEST, is_possible


class Inputs:
    """Keeps the past values that the policy reads. Before the first, it reads the first."""

    def __init__(
        self, reads: Sequence[Read], ranges: Array, late: Sequence[str], step: float
    ) -> None:
        """`late` names the actions and meters, which are known only once their step is over."""
        self.reads = [r if r.signal == MONTH else Read(spelled(r.signal), r.offset) for r in reads]
        self.ranges = {read.signal: ends for read, ends in zip(self.reads, ranges, strict=True)}
        self.late, self.step = late, step
        depth: dict[str, int] = {}
        for name, offset in self.reads:
            if offset < 0 and name not in CALENDAR:
                depth[name] = max(depth.get(name, 0), 1 - offset)
        self.past: dict[str, deque[float]] = {name: deque(maxlen=n) for name, n in depth.items()}
        self.calls = 0

    def take(self, now: Mapping[str, Any], future: Mapping[str, Any]) -> list[float]:
        """Move on a step, and give the value of each read, or NaN where it is missing."""
        for name, values in self.past.items():
            value = _number(now.get(name))
            # One bad reading must not spoil the later steps that look back at it.
            sound = is_possible(value, *self.ranges[name])
            if values or sound:
                values.append(value if sound else values[-1])
        coming = {
            name: _listed(future.get(name))
            for name in {name for name, offset in self.reads if offset > 0}
        }
        taken = [self._read(read, now, coming) for read in self.reads]
        self.calls += 1
        return taken

    def _read(self, read: Read, now: Mapping[str, Any], coming: Mapping[str, list]) -> float:
        name, offset = read
        if name in CALENDAR:
            return _clock(name, now.get("time"), max(offset, -self.calls) * self.step)
        if offset > 0:
            return _number(coming[name][offset - 1]) if offset <= len(coming[name]) else math.nan
        back = -offset - (name in self.late)
        if back == 0:
            return _number(now.get(name))
        values = self.past[name]
        return values[max(-1 - back, -len(values))] if values else math.nan


def describe(read: Read) -> str:
    """A read as a study would write it."""
    name, offset = spelled(read.signal), read.offset
    return f"{'ahead' if offset > 0 else 'before'}({name}, {abs(offset)})" if offset else name


def _number(value: Any) -> float:
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        return math.nan
    return number if abs(number) < LARGEST else math.nan


def _listed(values: Any) -> list:
    try:
        return [] if isinstance(values, str | Mapping) else list(values)
    except TypeError:
        return []


def _clock(name: str, time: Any, seconds: float) -> float:
    try:
        then = datetime.fromisoformat(str(time)) + timedelta(seconds=seconds)
    except ValueError:
        return math.nan
    hour = then.hour + then.minute / 60 + then.second / 3600
    return {"hour": hour, "weekday": then.weekday(), MONTH: then.month}[name]
