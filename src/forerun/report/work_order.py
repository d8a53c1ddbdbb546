"""A trial's schedule as CSV, and its work order as a page to print."""

import csv
import io
from datetime import date, timedelta

from forerun.report.html import page
from forerun.report.text import inert
from forerun.study.building.trials.order import WorkOrder

MOST_WEEKS = 9  # that fit on the page


def files(order: WorkOrder, building: str) -> dict[str, bytes]:
    weeks = _weeks(order)
    more = bool(weeks) and max(order.calendar) > str(weeks[-1][-1][0])
    html = page(
        "work_order.html",
        order=order,
        building=building,
        weeks=weeks,
        labels=_labels(order),
        more=more,
    )
    return {"schedule.csv": _table(order).encode(), "work_order.html": html.encode()}


def _table(order: WorkOrder) -> str:
    text = io.StringIO()
    rows = (
        [inert(it) if isinstance(it, str) else f"{it:.10g}" for it in row] for row in order.rows
    )
    csv.writer(text).writerows([order.columns, *rows])
    return text.getvalue()


def _labels(order: WorkOrder) -> dict[str, str]:
    """A word for each controller that fits a day's box."""
    others = sorted(set(order.calendar.values()) - {"baseline"})
    return {**{name: name if others[1:] else "new" for name in others}, "baseline": "old"}


def _weeks(order: WorkOrder) -> list[list[tuple[date, str]]]:
    """From Monday to Sunday, each date with its controller, or none outside the trial."""
    if not order.calendar:
        return []
    first, last = (date.fromisoformat(end(order.calendar)) for end in (min, max))
    monday = first - timedelta(first.weekday())
    weeks = range(min((last - monday).days // 7 + 1, MOST_WEEKS))
    dates = [[monday + timedelta(7 * week + day) for day in range(7)] for week in weeks]
    return [[(day, order.calendar.get(str(day), "")) for day in week] for week in dates]
