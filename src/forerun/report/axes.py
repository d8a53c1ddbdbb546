"""Axes: where a value falls, from 0 to 100, and which round values get a label."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

HOUR, DAY = 3600, 86_400
_MONDAY = datetime(1970, 1, 5)  # time is counted from a Monday, so weekly ticks fall on one
_TIME_STEPS = [HOUR * n for n in (1, 2, 3, 6)] + [DAY * n for n in (1, 2, 7, 14, 28, 91, 364)]
_MOST_TICKS = 8


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    labels: Sequence[tuple[float, str]]
    log: bool = False

    def place(self, value: Any) -> Any:
        """Of a number or an array."""
        if self.log:
            value = np.log10(np.maximum(value, 10.0**self.low))
        return 100 * (value - self.low) / (self.high - self.low)

    @property
    def ticks(self) -> list[tuple[float, str]]:
        return [(round(self.place(value), 2), label) for value, label in self.labels]


def linear(values: ArrayLike, ticks: int = 6, margin: float = 0.05, least: float = 0) -> Axis:
    """At most about `ticks` labels, at least `least` apart."""
    values = np.asarray(values, float)
    low, high = (float(values.min()), float(values.max())) if values.size else (0, 1)
    if high - low <= 1e-9 * max(abs(low), abs(high), 1e-100):
        low, high = low - (abs(low) or 1) / 10, high + (abs(high) or 1) / 10
    room = margin * (high - low)
    low, high = low - room * (low != 0), high + room
    rough = max((high - low) / ticks, least)
    power = math.floor(math.log10(rough))
    step = next(n * 10.0**power for n in (1, 2, 5, 10, 20) if n * 10.0**power >= rough)
    decimals = max(-math.floor(math.log10(step) + 1e-9), 0)
    form = f"z,.{decimals}f" if decimals < 7 and max(-low, high) < 1e8 else "z.4g"
    marks = [n * step for n in range(math.ceil(low / step), math.floor(high / step) + 1)]
    return Axis(low, high, [(mark, format(mark, form)) for mark in marks])


def logarithmic(values: np.ndarray) -> Axis:
    """Whole decades. Zero and below are drawn at the bottom."""
    powers = np.log10(values[values > 0]).tolist() or [0]
    low, high = math.floor(min(powers)), math.floor(max(powers)) + 1
    marks = [10.0**n for n in range(low, high + 1, math.ceil((high - low) / _MOST_TICKS))]
    return Axis(low, high, [(mark, f"{mark:g}") for mark in marks], log=True)


@lru_cache(10_000)  # a report's charts share their times
def seconds(stamp: str) -> float:
    """An ISO time as a position on a `times` axis."""
    return (datetime.fromisoformat(stamp).replace(tzinfo=None) - _MONDAY).total_seconds()


def times(values: Sequence[float], margin: float = 0) -> Axis:
    low, high = min(values), max(values)
    room = margin * (high - low) if high > low else DAY / 2
    low, high = low - room, high + room
    span = high - low
    step = next((each for each in _TIME_STEPS if span / each <= _MOST_TICKS), span / _MOST_TICKS)
    labels = []
    for n in range(math.ceil(low / step), math.floor(high / step) + 1):
        when = _MONDAY + timedelta(seconds=n * step)
        if step < DAY and (when.hour or when.minute):
            label = f"{when:%H:%M}"
        elif step <= DAY:
            label = f"{when:%a} {when.day} {when:%b}"
        else:
            label = f"{when.day} {when:%b}" if span < 400 * DAY else f"{when:%b %Y}"
        labels.append((n * step, label))
    return Axis(low, high, labels)


def categories(names: Sequence[str]) -> Axis:
    every = math.ceil(len(names) / 12)
    return Axis(-0.5, len(names) - 0.5, list(enumerate(names))[::every])
