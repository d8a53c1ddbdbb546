"""Charts as the data that the page's script hands to the chart library."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import cycle
from typing import Any

from forerun.core.charts import Chart, Series
from forerun.report import figures, summary
from forerun.report.text import visible
from forerun.study.result import Result

_COLOURS = ("#0b6e99", "#d1600f", "#2f855a", "#8a4fb0", "#b8860b", "#c23b6e", "#3aa5b5", "#6b4f3a")
_VERDICTS = {"pass": "#1f7a4a", "undecided": "#c98a00", "fail": "#b3322b", None: _COLOURS[0]}
GREY = "#8f9aa6"
FEWEST_IN_SWEEP, MOST_TRADES, MOST_NUMBERED = 3, 4, 15


@dataclass(frozen=True)
class Plot:
    chart: Chart
    data: dict[str, Any]

    @property
    def wide(self) -> bool:
        return self.data["axis"] == "time" and max(len(it.x) for it in self.chart.series) > 100


def draw(chart: Chart, colours: Sequence[str] = _COLOURS) -> Plot:
    values = [value for each in chart.series for value in each.x]
    axis, places = _horizontal(list(dict.fromkeys(values)))
    palette = cycle(colours)
    series = [
        {
            "name": visible(each.name),
            "style": each.style,
            "colour": GREY if each.reference else next(palette),
            "x": [places[value] for value in each.x],
            **{key: _numbers(getattr(each, key)) for key in ("y", "low", "high")},
        }
        for each in chart.series
    ]
    return Plot(chart, {"axis": axis, "log": chart.log_y, "series": series})


def trade_offs(result: Result) -> list[Plot]:
    """For a sweep, the ranking cost against each other one, with a point for each candidate."""
    main, *others = summary.cost_names(result) or [""]
    others.sort(key=lambda name: name not in result.limits)
    others = [name for name in others if not _proportional(result, main, name)]
    return [plot for name in others[:MOST_TRADES] if (plot := _trade_off(result, main, name))]


def _proportional(result: Result, first: str, second: str) -> bool:
    """As a flat tariff and its energy are, between which there is nothing to trade."""
    pairs = [(it.costs.get(first), it.costs.get(second)) for it in result.policies.values()]
    ratios = [a.estimate / b.estimate for a, b in pairs if a and b and a.estimate and b.estimate]
    return len(ratios) > 1 and math.isclose(min(ratios), max(ratios), rel_tol=1e-4)


def _trade_off(result: Result, main: str, other: str) -> Plot | None:
    points: dict[Any, list[tuple]] = {verdict: [] for verdict in _VERDICTS}
    for name, policy in summary.ordered(result)[:1000]:
        x, y = policy.costs.get(other), policy.costs.get(main)
        if x and y and x.estimate is not None and y.estimate is not None:
            points[policy.verdict].append((x.estimate, y.estimate, y.low, y.high, name))
    points = {verdict: each for verdict, each in points.items() if each}
    if sum(map(len, points.values())) < FEWEST_IN_SWEEP:
        return None
    series, names = [], []
    for verdict, group in points.items():
        xs, ys, lows, highs, labels = map(list, zip(*group, strict=True))
        low, high = (lows, highs) if len(group) <= 30 else (None, None)
        series.append(Series(verdict or "candidate", xs, ys, low, high, "points"))
        names.append(labels)
    heights = [y for each in series for y in (*each.y, *(each.low or ())) if y is not None]
    if main in result.baseline and other in result.baseline:
        label, height = summary.baseline_label(result).lower(), result.baseline[main]
        series.append(Series(label, [result.baseline[other]], [height], None, None, "points", True))
        heights.append(height)
    if other in result.limits:
        span: list[float | None] = [min(heights), max(heights)]
        series.append(Series("limit", [result.limits[other]] * 2, span, None, None, "dashed", True))
    across, up = (figures.labelled(result, name) for name in (other, main))
    few = sum(map(len, names)) <= MOST_NUMBERED
    caption = (
        f"Each point is a candidate{', with its number in the table above' * few}. "
        "Point at one for its name. Lower and further left is better."
    )
    chart = Chart("results", f"{main} against {other}", across, up, series, caption)
    plot = draw(chart, [_VERDICTS[verdict] for verdict in points])
    for drawn, labels in zip(plot.data["series"], names, strict=False):
        drawn["labels"] = list(map(visible, labels))
        drawn["ranks"] = [result.policies[name].rank for name in labels] if few else None
    return plot


def _horizontal(values: list[Any]) -> tuple[str, dict[Any, Any]]:
    """The kind of axis, and each x as the script takes it. Times are in minutes."""
    if not any(isinstance(value, str) for value in values):
        return "number", dict(zip(values, _numbers(values) or (), strict=True))
    try:
        times = (datetime.fromisoformat(value).replace(tzinfo=UTC) for value in values)
        minutes = [round(time.timestamp() / 60) for time in times]
    except (TypeError, ValueError):
        return "category", {value: visible(str(value)) for value in values}
    return "time", dict(zip(values, minutes, strict=True))


def _numbers(values: Sequence[float | None] | None) -> list[float | None] | None:
    if values is None:
        return None
    return [float(f"{x:.6g}") if x is not None and math.isfinite(x) else None for x in values]
