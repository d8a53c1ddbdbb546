"""Series for a building's charts, and the chart of where a candidate leaves the log's range."""

import numpy as np

from forerun.core.charts import Chart, Series
from forerun.estimators.building.assessment import Assessment
from forerun.logs.log import Log


def rounded(values: np.ndarray) -> list[float | None]:
    return np.where(np.isfinite(values), np.round(values, 3), None).tolist()  # type: ignore[call-overload]


def stamps(log: Log, rows: np.ndarray) -> list[str]:
    return log.time[rows].astype("datetime64[m]").astype(str).tolist()


def range_charts(log: Log, name: str, found: Assessment) -> list[Chart]:
    if found.outside is None or found.outside.max() <= 0.01:
        return []
    dates = log.dates[found.days].astype(str).tolist()
    series = Series(name, dates, rounded(100 * found.outside), style="bars")
    caption = "Steps on which a state or an action lies outside everything in the log."
    title = f"Where {name} leaves the log's range"
    return [Chart("range", title, "Day", "% of the day", [series], caption, policy=name)]
