"""A chart as SVG paths in a square that the page stretches, so that it fits any width."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import count, cycle
from typing import Any

import numpy as np

from forerun.core.charts import Chart, Series
from forerun.report import axes
from forerun.report.axes import Axis

SIZE = 2000  # the square's side: a unit is about a printer's dot
_COLUMNS = 500  # a longer line keeps the lowest and highest point of each column
_COLOURS = ("#0b6e99", "#d1600f", "#2f855a", "#8a4fb0", "#b8860b", "#c23b6e", "#3aa5b5", "#6b4f3a")
_REFERENCE = ("logged", "today", "baseline", "measured", "limit")  # drawn in grey


@dataclass(frozen=True)
class Trace:
    name: str
    style: str
    colour: str
    marks: str
    spread: str  # a band around a line, or whiskers on points and bars
    crowded: bool


@dataclass(frozen=True)
class Plot:
    chart: Chart
    x: Axis
    y: Axis
    traces: list[Trace]
    timed: bool
    wide: bool


def draw(chart: Chart) -> Plot:
    bars = sum(each.style == "bars" for each in chart.series)
    x, position, timed = _horizontal(chart.series)
    columns = [_columns(each) for each in chart.series]
    heights = np.concatenate([np.zeros(0), *(each[~np.isnan(each)] for each in columns)])
    y = axes.logarithmic(heights) if chart.log_y else axes.linear(np.append(heights, [0][:bars]))
    colours, slots, traces = cycle(_COLOURS), count(), []
    for series, values in zip(chart.series, columns, strict=True):
        xs = x.place(np.array(list(map(position, series.x)), float))
        middle, low, high = y.place(values)
        if series.style == "bars":
            width = 0.8 * np.diff(np.unique(xs)).min(initial=20) / bars
            xs = xs + width * (next(slots) - (bars - 1) / 2)
            floor = np.full(len(xs), y.place(0))
            left, right = xs - width / 2, xs + width / 2
            marks = _shapes([left, left, right, right], [floor, middle, middle, floor])
        elif series.style == "points":
            marks = _shapes([xs, xs], [middle, middle])  # a round cap makes a dot of no length
        else:
            marks = "".join(_path(_thin(xs[run], middle[run])) for run in _runs(middle))
        if series.style in ("bars", "points"):
            spread = _shapes([xs, xs], [low, high])
        else:
            spread = "".join(
                _path(np.vstack([_thin(xs[run], high[run]), _thin(xs[run], low[run])[::-1]]))
                for run in _runs(low + high)
            )
        grey = series.name.lower().startswith(_REFERENCE) and len(chart.series) > 1
        colour = "#8f9aa6" if grey else next(colours)
        traces.append(Trace(series.name, series.style, colour, marks, spread, len(xs) > 60))
    longest = max((len(each.x) for each in chart.series), default=0)
    return Plot(chart, x, y, traces, timed, wide=timed and longest > 100)


def _columns(series: Series) -> np.ndarray:
    """Its y, low and high, with NaN for whatever cannot be drawn."""
    absent = [None] * len(series.x)
    values = np.array([each or absent for each in (series.y, series.low, series.high)], float)
    return np.where(np.isfinite(values), values, np.nan)


def _horizontal(series: Sequence[Series]) -> tuple[Axis, Callable[[Any], float], bool]:
    """The x axis, what turns an x into a number on it, and whether it is time."""
    values: list[Any] = list(dict.fromkeys(value for each in series for value in each.x))
    margin = 0.05 * any(each.style == "points" for each in series)
    if bars := [len(each.x) for each in series if each.style == "bars"]:
        margin = 0.6 / max(min(bars) - 1, 1)
    if not any(isinstance(value, str) for value in values):
        least = float(len(values) > 1 and all(value % 1 == 0 for value in values))  # rounds, epochs
        room = margin * (max(values) - min(values)) if values else 0
        ends = [min(values, default=0) - room, max(values, default=1) + room]
        return axes.linear(ends, 8, 0, least), float, False
    try:
        moments = {value: axes.seconds(value) for value in values}
    except (TypeError, ValueError):
        places = {value: float(index) for index, value in enumerate(values)}
        return axes.categories(list(map(str, values))), places.__getitem__, False
    return axes.times(list(moments.values()), margin), moments.__getitem__, True


def _runs(values: np.ndarray) -> list[slice]:
    """The stretches between one NaN and the next."""
    edges = np.flatnonzero(np.diff(~np.isnan(values), prepend=False, append=False))
    return [slice(*pair) for pair in edges.reshape(-1, 2)]


def _thin(xs: np.ndarray, ys: np.ndarray) -> np.ndarray:
    """Fewer points with the same outline: no peak is lost."""
    turns = np.diff(np.floor(xs * _COLUMNS / 100), prepend=np.inf) != 0
    order, starts = np.lexsort((ys, turns.cumsum())), np.flatnonzero(turns)
    kept = np.union1d(order[starts], order[starts - 1])
    kept = kept if len(kept) > 1 else kept.repeat(2)
    return np.column_stack([xs[kept], ys[kept]])


def _shapes(xs: list[np.ndarray], ys: list[np.ndarray]) -> str:
    """A small path for each row that has all its corners."""
    shapes = np.array([xs, ys]).T
    return "".join(dict.fromkeys(map(_path, shapes[~np.isnan(shapes).any((1, 2))])))


def _path(points: np.ndarray) -> str:
    """Each point as a step from the last, which takes half the digits."""
    units = np.rint((points * [1, -1] + [0, 100]) * SIZE / 100).astype(int)
    steps = " ".join(map(str, np.diff(units, axis=0).ravel().tolist()))
    return f"M{units[0, 0]} {units[0, 1]}l{steps}"
