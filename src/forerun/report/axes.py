"""The ruler under a row of intervals: where a value falls, and which values get a label."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

TICKS = 4


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    labels: Sequence[tuple[float, str]]

    def place(self, value: float) -> float:
        """From 0 to 100."""
        return 100 * (value - self.low) / (self.high - self.low)

    @property
    def ticks(self) -> list[tuple[float, str]]:
        return [(round(self.place(value), 2), label) for value, label in self.labels]


def linear(values: Sequence[float]) -> Axis:
    low, high = min(values, default=0), max(values, default=1)
    if high - low <= 1e-9 * max(abs(low), abs(high), 1e-100):
        low, high = low - (abs(low) or 1) / 10, high + (abs(high) or 1) / 10
    room = 0.05 * (high - low)
    low, high = low - room * (low != 0), high + room
    rough = (high - low) / TICKS
    power = math.floor(math.log10(rough))
    step = next(n * 10.0**power for n in (1, 2, 5, 10, 20) if n * 10.0**power >= rough)
    decimals = max(-math.floor(math.log10(step) + 1e-9), 0)
    form = f"z,.{decimals}f" if decimals < 7 and max(-low, high) < 1e8 else "z.4g"
    marks = [n * step for n in range(math.ceil(low / step), math.floor(high / step) + 1)]
    return Axis(low, high, [(mark, format(mark, form)) for mark in marks])
