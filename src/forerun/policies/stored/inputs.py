"""What a deployed controller is told at each step, turned into what its policy reads."""

import math
from collections import deque
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any

from forerun.core.signals import CLOCK, Read

_LARGEST = 1e30  # within single precision, in which networks are stored


class Inputs:
    """Keeps the past values that the policy reads. Before the first, it reads the first."""

    def __init__(self, reads: Sequence[Read], late: Sequence[str], step: float) -> None:
        """`late` names the actions and meters, which are known only once their step is over."""
        self.reads, self.late, self.step = reads, late, step
        depth: dict[str, int] = {}
        for name, offset in reads:
            if offset < 0 and name not in CLOCK:
                depth[name] = max(depth.get(name, 0), 1 - offset)
        self.past: dict[str, deque[float]] = {name: deque(maxlen=n) for name, n in depth.items()}
        self.calls = 0

    def take(self, now: Mapping[str, Any], future: Mapping[str, Any]) -> list[float]:
        """Move on a step, and give the value of each read, or NaN where it is missing."""
        for name, values in self.past.items():
            value = _number(now.get(name))
            # One bad reading must not spoil the later steps that look back at it.
            if values or not math.isnan(value):
                values.append(values[-1] if math.isnan(value) else value)
        coming = {
            name: _listed(future.get(name))
            for name in {name for name, offset in self.reads if offset > 0}
        }
        taken = [self._read(read, now, coming) for read in self.reads]
        self.calls += 1
        return taken

    def _read(self, read: Read, now: Mapping[str, Any], coming: Mapping[str, list]) -> float:
        name, offset = read
        if name in CLOCK:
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
    name, offset = read
    return f"{'ahead' if offset > 0 else 'before'}({name}, {abs(offset)})" if offset else name


def _number(value: Any) -> float:
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        return math.nan
    return number if abs(number) < _LARGEST else math.nan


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
    return (
        then.weekday() if name == "weekday" else then.hour + then.minute / 60 + then.second / 3600
    )
