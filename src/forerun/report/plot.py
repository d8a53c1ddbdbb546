"""A chart as SVG paths in a square that the page stretches, so that it fits any width."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import cycle, groupby, pairwise
from typing import Any, TypeGuard

from forerun.core.charts import Chart, Series
from forerun.report import axes
from forerun.report.axes import Axis

Point = tuple[float, float]

SIZE = 2000  # the square's side: a unit is finer than a printer's dot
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
    bars = [each for each in chart.series if each.style == "bars"]
    x, position, timed = _horizontal(chart.series)
    columns = [
        column for each in chart.series for column in (each.y, each.low, each.high) if column
    ]
    heights = [value for column in columns for value in column if finite(value)]
    y = axes.logarithmic(heights) if chart.log_y else axes.linear(heights + [0] * bool(bars))
    colours, traces = cycle(_COLOURS), []
    for series in chart.series:
        xs = [x.place(position(value)) for value in series.x]
        ys, low, high = (
            [y.place(value) if finite(value) else None for value in column or ()]
            for column in (series.y, series.low, series.high)
        )
        spans = [
            (at, *ends) if None not in ends else None
            for at, *ends in zip(xs, low, high, strict=False)
        ]
        points = [(at, up) if up is not None else None for at, up in zip(xs, ys, strict=False)]
        if series.style == "bars":
            slot = min(_gap(xs), 20) * 0.8 / len(bars)
            shift = slot * (_index(bars, series) - (len(bars) - 1) / 2)
            marks, spread = _bars(points, shift, slot, y.place(0)), _whiskers(spans, shift)
        elif series.style == "points":
            marks, spread = _dots(points), _whiskers(spans, 0)
        else:
            marks = "".join(_path(_thin(run)) for run in _runs(points))
            spread = "".join(map(_band, _runs(spans)))
        grey = series.name.lower().startswith(_REFERENCE) and len(chart.series) > 1
        colour = "#8f9aa6" if grey else next(colours)
        traces.append(Trace(series.name, series.style, colour, marks, spread, len(xs) > 60))
    longest = max((len(each.x) for each in chart.series), default=0)
    return Plot(chart, x, y, traces, timed, wide=timed and longest > 100)


def _horizontal(series: Sequence[Series]) -> tuple[Axis, Callable[[Any], float], bool]:
    """The x axis, what turns an x into a number on it, and whether it is time."""
    values: list[Any] = list(dict.fromkeys(value for each in series for value in each.x))
    margin = 0.05 * any(each.style == "points" for each in series)
    if bars := [len(each.x) for each in series if each.style == "bars"]:
        margin = 0.6 / max(min(bars) - 1, 1)
    if not any(isinstance(value, str) for value in values):
        least = float(len(values) > 1 and all(value % 1 == 0 for value in values))  # rounds, epochs
        if bars and values:  # a bar at zero needs room on both sides too
            room = margin * (max(values) - min(values))
            return axes.linear([min(values) - room, max(values) + room], 8, 0, least), float, False
        return axes.linear(values, 8, margin, least), float, False
    try:
        moments = {value: axes.seconds(value) for value in values}
    except (TypeError, ValueError):
        places = {value: float(index) for index, value in enumerate(values)}
        return axes.categories(list(map(str, values))), places.__getitem__, False
    return axes.times(list(moments.values()), margin), moments.__getitem__, True


def finite(value: float | None) -> TypeGuard[float]:
    return value is not None and math.isfinite(value)


def _index(items: Sequence[Series], item: Series) -> int:
    return [each is item for each in items].index(True)


def _gap(xs: Sequence[float]) -> float:
    ordered = sorted(set(xs))
    return min((b - a for a, b in pairwise(ordered)), default=100)


def _runs(items: Iterable[Any]) -> Iterator[list[Any]]:
    """The stretches between one None and the next."""
    return (list(run) for present, run in groupby(items, key=bool) if present)


def _thin(points: list[Point]) -> list[Point]:
    """Fewer points with the same outline: no peak is lost."""
    kept = []
    for _, group in groupby(points, key=lambda point: int(point[0] * _COLUMNS / 100)):
        column = list(group)
        if len(column) > 2:
            heights = [up for _, up in column]
            ends = {heights.index(min(heights)), heights.index(max(heights))}
            column = [column[index] for index in sorted(ends)]
        kept += column
    return kept


def _at(point: Point) -> str:
    return f"{point[0] * SIZE / 100:.0f} {(100 - point[1]) * SIZE / 100:.0f}"


def _path(points: Sequence[Point]) -> str:
    """A lone point gets a stroke of no length, which a round cap turns into a dot."""
    return "M" + " ".join(map(_at, points)) + "h0" * (len(points) == 1)


def _band(spans: list[tuple[float, float, float]]) -> str:
    lower, upper = ([(span[0], span[side]) for span in spans] for side in (1, 2))
    return _path(_thin(upper) + _thin(lower)[::-1]) + "Z"


def _dots(points: Iterable[Point | None]) -> str:
    return "".join(dict.fromkeys(_path([point]) for point in points if point))


def _whiskers(spans: Iterable[Any], shift: float) -> str:
    pairs = ([(at + shift, low), (at + shift, high)] for at, low, high in filter(None, spans))
    return "".join(map(_path, pairs))


def _bars(points: Iterable[Point | None], shift: float, width: float, floor: float) -> str:
    outlines = []
    for at, top in filter(None, points):
        left, right = at + shift - width / 2, at + shift + width / 2
        outlines.append(_path([(left, floor), (left, top), (right, top), (right, floor)]) + "Z")
    return "".join(outlines)
