"""The `check` job for a building: what was read, what is wrong with it, and what it supports."""

import numpy as np

from forerun.core.charts import Table
from forerun.core.errors import InputError
from forerun.core.findings import Finding
from forerun.core.timeline import Gap
from forerun.estimators.building.baseline import baseline
from forerun.logs.log import Log
from forerun.logs.notes import length, moment
from forerun.logs.points.formulas import ingredients
from forerun.logs.points.health import longest_still, spikes
from forerun.logs.read import Reading
from forerun.study.building.explain.frames import Frames
from forerun.study.building.explain.timeline import build_timeline, gaps
from forerun.study.building.reference import Logged
from forerun.study.building.screened import screened
from forerun.study.building.study import BuildingStudy
from forerun.study.result import Period, Result

MOST_GAPS = 500
Rows = list[list[float | str | None]]


def check(study: BuildingStudy, reading: Reading, lack: str | None) -> Result:
    """`lack` is what the study must add before a controller can be judged on it."""
    study = screened(study)
    log = study.log
    days = float(log.usable.sum() / log.steps_per_day)
    logged = baseline(log, study.costs)
    result = Result(
        method="replay",
        job="check",
        title=study.title,
        baseline=logged,
        limits=study.limits_for(logged),
        definitions=study.definitions,
        measures=study.measures,
        policies={},
        findings=list(study.findings),
        period=Period(
            start=str(log.time[0]), end=str(log.time[-1]), step_seconds=log.step, days=days
        ),
        timeline=build_timeline(log, study.costs, {}, reading.grid),
    )
    result._live.frames = Frames(log, log, Logged(log, study.costs), {})
    costs: Rows = [
        [name, study.costs[name].unit, value, result.limits.get(name)]
        for name, value in logged.items()
    ]
    tables = [
        _span(log, days),
        _gaps(gaps(log, reading.grid)),
        _signals(reading),
        _actions(log),
        Table("data", "Costs for a day", ["cost", "unit", "logged", "limit"], costs),
    ]
    result.tables = [table for table in tables if table.rows]
    if lack:
        result.findings.append(Finding("incomplete-study", f"Before evaluating: {lack}", "warning"))
    if log.signals.states and log.signals.actions:
        from forerun.study.building.evaluate import support

        try:
            findings, charts, more = support(study)
        except (
            InputError
        ) as error:  # what was read is worth seeing, most of all when it is too little
            findings, charts, more = [Finding("cannot-evaluate", str(error), "refusal")], [], []
        result.findings += [each for each in findings if each not in result.findings]
        result.charts += charts
        result.tables += more
    return result


def _span(log: Log, days: float) -> Table:
    first, last = (moment(each) for each in log.time[[0, -1]].astype(np.int64))
    counts = (f"{len(log):,}", f"{days:,.1f}", f"{len(log.spans) - 1:,}")
    columns = ["from", "to", "step", "rows", "usable days", "gaps"]
    return Table(
        "data", "Span, on the local clock", columns, [[first, last, length(log.step), *counts]]
    )


def _signals(reading: Reading) -> Table:
    log, recipe = reading.log, reading.recipe
    rows: Rows = []
    for part in ("states", "actions", "meters", "disturbances", "schedules"):
        for name in getattr(log.signals, part):
            points = ingredients(name, recipe.points, recipe.study)
            periods = [reading.periods[each] for each in points if each in reading.periods]
            rates = dict.fromkeys(length(each) if each else "on change" for each in periods)
            rate = ", ".join(rates) or ("weather file" if points else "schedule")
            spread = np.quantile(log.columns[name], (0, 0.5, 1)).tolist()
            jumps = str(len(spikes(log, name))) if part == "states" else None
            still = longest_still(log, name)[1]
            rows.append(
                [name, part[:-1], log.signals.units.get(name, ""), rate, *spread, still, jumps]
            )
    columns = [
        "signal",
        "part",
        "unit",
        "logged",
        "min",
        "median",
        "max",
        "longest still (h)",
        "spikes",
    ]
    return Table("data", "Signals", columns, rows)


def _gaps(gaps: list[Gap]) -> Table:
    def hours(gap: Gap) -> float:
        return float((np.datetime64(gap.end) - np.datetime64(gap.start)) / np.timedelta64(1, "h"))

    rows: Rows = [
        [gap.start.replace("T", " "), gap.end.replace("T", " "), hours(gap), gap.cause]
        for gap in sorted(gaps, key=hours, reverse=True)[:MOST_GAPS]
    ]
    title = "Gaps" if len(gaps) <= MOST_GAPS else f"The longest of {len(gaps):,} gaps"
    caption = "Longest first. Nothing is fitted or simulated across a gap."
    columns = ["last row before", "first row after", "hours", "cause"]
    return Table("data", title, columns, rows, caption)


def _actions(log: Log) -> Table:
    rows: Rows = []
    for name, (low, high) in log.signals.actions.items():
        values, near = log.columns[name], 0.01 * (high - low)
        moves = np.abs(np.diff(values))[log.usable[:-1]] > near
        ends = (values <= low + near).mean(), (values >= high - near).mean()
        spread = np.quantile(values, (0.05, 0.95)).tolist()
        daily = float(moves.mean() * log.steps_per_day)
        rows.append([name, *spread, float(values.std()), daily, *(100 * float(x) for x in ends)])
    columns = ["action", "5%", "95%", "deviation", "moves a day", "at min (%)", "at max (%)"]
    caption = "A move is a change of more than 1% of the action's range in one step."
    return Table("data", "How much each action moves", columns, rows, caption)
