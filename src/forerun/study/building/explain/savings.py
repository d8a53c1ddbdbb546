"""Where a candidate's saving comes from: by month, by hour and by part of the plant."""

from collections.abc import Mapping

import numpy as np

from forerun.core.charts import Chart, Series, Table
from forerun.core.costs import Cost
from forerun.logs.log import Log
from forerun.logs.points.units import UNITS, quantity

Rows = list[list[float | str | None]]


def by_month(name: str, key: str, cost: Cost, dates: np.ndarray, saved: np.ndarray) -> list[Chart]:
    """`saved` is what was saved in the logged part of each date. A short log is shown by day."""
    months, month = np.unique(dates.astype("datetime64[M]"), return_inverse=True)
    if len(months) < 3:
        series = Series("saved", dates.astype(str).tolist(), saved.tolist(), style="bars")
        unit = f" {cost.unit}".rstrip()
        totals = " and ".join(
            f"{total:,.{0 if abs(total) >= 100 else 1}f}{unit} in {each.item():%B}"
            for each, total in zip(months, np.bincount(month, saved), strict=True)
        )
        title, caption = f"{key} saved, by day and month", f"In all, {totals}."
    else:
        labels = [f"{each.item():%b %Y}" for each in months]
        series = Series("saved", labels, np.bincount(month, saved).tolist(), style="bars")
        title, caption = f"{key} saved, by month", "Over the logged part of each month."
    return [Chart("savings", title, "", cost.unit, [series], caption, policy=name)]


def by_hour(name: str, key: str, cost: Cost, today: Log, run: Log) -> list[Chart]:
    """Only a sum can be told apart by the hour."""
    if cost.within_day != "sum":
        return []
    saved = (today.evaluate(cost.expression) - run.evaluate(cost.expression))[today.usable]
    hours, hour = np.unique(np.floor(today.column("hour")[today.usable]), return_inverse=True)
    totals = np.bincount(hour, saved)
    if not np.isfinite(totals).all():
        return []
    series = Series("saved", hours.tolist(), totals.tolist(), style="bars")
    title, caption = f"{key} saved, by hour of the day", "Below zero, it costs more than today."
    return [Chart("savings", title, "hour", cost.unit, [series], caption, policy=name)]


def by_part(name: str, today: Log, run: Log, units: Mapping[str, str]) -> list[Table]:
    """Each meter of power, with the equipment that shows on it."""
    parts: dict[str | None, list[str]] = {}
    for part in today.equipment:
        sources = {"heating": part.heating, "cooling": part.cooling}
        meters = {job: source.meter for job, source in sources.items() if source}
        for job, meter in {**meters, "fan": part.fan}.items():
            parts.setdefault(meter, []).append(f"{part.name} {job}")
    rows: Rows = []
    for meter in today.signals.meters:
        unit = units.get(meter, "kW" if meter in parts else "")
        if quantity(unit) == "power":
            size = UNITS[unit].size * today.step / 3600
            before, after = (each.column(meter)[today.usable].sum() * size for each in (today, run))
            rows.append([meter, ", ".join(parts.get(meter, ())), before, after, before - after])
    columns = ["meter", "equipment", "today, kWh", "new, kWh", "saved, kWh"]
    if not any(row[1] for row in rows):
        columns, rows = columns[:1] + columns[2:], [row[:1] + row[2:] for row in rows]
    caption = "Over the logged period. Parts that share a meter are not told apart."
    title = "Energy saved, by part of the plant"
    return [Table("savings", title, columns, rows, caption, policy=name)] if rows else []
