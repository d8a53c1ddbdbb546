"""The constrained game's history as charts: the gap, the multipliers and each cost by round."""

from collections.abc import Sequence

import numpy as np

from forerun.core.charts import Chart, Series
from forerun.learning.game import Outcome

MAX_POINTS = 400


def game_charts(
    outcome: Outcome, names: Sequence[str], scale: Sequence[float] | np.ndarray | None = None
) -> list[Chart]:
    """`names` has the main cost first. `scale` turns the game's costs back into their units."""
    units = np.ones(len(names)) if scale is None else np.asarray(scale, float)
    shown = np.unique(np.linspace(0, len(outcome.history) - 1, MAX_POINTS).round().astype(int))
    rounds, x = [outcome.history[index] for index in shown], (shown + 1.0).tolist()

    def chart(title: str, y_label: str, series: list[Series], caption: str = "") -> Chart:
        return Chart("learning", title, "round", y_label, series, caption)

    gaps = Series("gap", x, [float(each.gap * units[0]) for each in rounds])
    caption = "The most that a further round could gain, going by the policies found so far."
    charts = [chart("Duality gap", names[0], [gaps], caption)]
    if names[1:]:
        prices = np.array([each.multipliers for each in rounds]) * units[0] / units[1:]
        series = [Series(name, x, prices[:, i].tolist()) for i, name in enumerate(names[1:])]
        caption = f"The price of a unit of each limited cost, in units of {names[0]}."
        charts.append(chart("Multipliers", "multiplier", series, caption))
    for i, name in enumerate(names):
        responses = [float(each.response[i] * units[i]) for each in rounds]
        series = [
            Series("mixture", x, [float(each.mixture[i] * units[i]) for each in rounds]),
            Series("best response", x, list(responses), style="points"),
        ]
        if i:
            limit = float(outcome.limits[i - 1] * units[i])
            series.append(Series("limit", x, [limit] * len(x), style="dashed", reference=True))
        charts.append(chart(f"{name} by round", name, series))
    return charts
