"""The `trial` job for an action: the experiment that lets a blind log answer."""

from collections.abc import Sequence
from datetime import date
from itertools import pairwise

import numpy as np

from forerun.core.charts import Table
from forerun.core.errors import InputError, suggest
from forerun.core.expressions import Expression
from forerun.core.findings import Finding
from forerun.core.parser import parse
from forerun.core.signals import CLOCK
from forerun.dynamics.fit.building import MIN_MEMBERS, fit_building
from forerun.estimators.building.baseline import baseline
from forerun.estimators.building.support import Support
from forerun.estimators.building.trials.excitation import Choice, Design, Knob, choose, draws
from forerun.logs.log import Log
from forerun.logs.notes import length, listed
from forerun.logs.time.weekly import weekly
from forerun.study.building.screened import screened
from forerun.study.building.study import BuildingStudy
from forerun.study.building.summary import period
from forerun.study.building.trials import order
from forerun.study.building.trials.points import Point, with_units
from forerun.study.building.trials.words import amount, local_time, stamp
from forerun.study.result import Result, Trial

COLUMNS = ["start", "end", "signal", "add", "set", "unit", "min", "max", "point"]


def plan_experiment(
    study: BuildingStudy,
    action: str | Sequence[str],
    start: str | date,
    days: int | None = None,
    hours: str | Sequence[str] = (),
    seed: int = 0,
) -> tuple[Result, order.WorkOrder]:
    first, names, periods = local_time(start, "start"), _several(action), _several(hours)
    order.check_days(days, 7)
    for name in set(names) - set(actions := study.log.signals.actions):
        raise InputError(f"The study has no action {name!r}. {suggest(name, actions)}")
    study, permitted = screened(study), _permitted(periods)
    log, building = study.log, fit_building(study.log, seed, MIN_MEMBERS)
    study = with_units(study, building.system)
    evidence = {each.action: each for each in Support.of(building).evidence}
    for name in names:
        if evidence[name].grade == "blind" and evidence[name].experiment is None:
            raise InputError(f"No experiment on {name} would help. {evidence[name].reason}")
    knobs = [Knob.of(log, name) for name in names]
    choice = choose(building, knobs, permitted, study.policies, study.costs, days, seed)
    design, today = choice.design, baseline(log, study.costs)
    rows = _rows(study, knobs, design, permitted, first, seed)

    moves = listed(_instruction(study, knob, design) for knob in knobs)
    during = f", within {listed(periods)}" * bool(periods)
    sentence = f"For {design.days} days, {moves}, at random every {length(design.hold)}{during}."
    price = "; ".join(f"{name} {amount(v, today[name])}" for name, v in choice.changes.items())
    detail = f"Meanwhile the model, which is rough on this log, expects: {price}."
    findings = [*study.findings, *order.late_start(log, first)]
    if not choice.enough:
        message = (
            "No simulated design let the log answer, so this one may not be enough. Permit more "
            "hours or more days, or describe the plant in an [equipment] table."
        )
        findings.append(Finding("experiment-unproven", message, "warning"))
    if all(evidence[name].grade == "clear" for name in names):
        message = (
            f"The log already shows what {listed(names)} does, so evaluate needs no experiment."
        )
        findings.append(Finding("experiment-needless", message))
    if others := [
        n for n, it in evidence.items() if it.grade != "clear" and it.experiment and n not in names
    ]:
        message = (
            f"The log is unclear on {listed(others)} too. Repeat --action to test them together."
        )
        findings.append(Finding("other-actions", message, "warning"))
    result = Result(
        method="replay",
        job="trial",
        title=study.title,
        baseline=today,
        definitions=study.definitions,
        measures=study.measures,
        policies={},
        findings=findings,
        period=period(log),
        tables=[_tried(study, knobs, choice)],
        trial=Trial(label="Experiment", sentence=sentence, detail=detail, days=design.days),
    )
    ranges = {}
    for name, swing in choice.swings.items():
        low, high = order.logged_range(log, name)
        ranges[name] = low - min(swing, (high - low) / 4), high + min(swing, (high - low) / 4)
    return result, order.WorkOrder(
        title=f"Experiment on {listed(names)}",
        purpose=f"To learn what a change would do. {sentence} {detail}",
        steps=[
            f"Load schedule.csv. Its {len(rows)} rows start at {rows[0][0]}, in local time.",
            "Where a row has `add`, add that to today's command, and keep the sum within `min` and "
            "`max`. Where it has `set`, send that value instead.",
            "Between rows, today's controller runs as usual. Leave every safety in place.",
        ],
        trend=order.points_to_trend(study),
        abort=order.reasons_to_abort(study, building.system, ranges),
        afterwards="Export the log with these days added, and run forerun evaluate again.",
        columns=COLUMNS,
        rows=rows,
    )


def _several(given: str | Sequence[str]) -> list[str]:
    return list(dict.fromkeys([given] if isinstance(given, str) else given))


def _permitted(periods: Sequence[str]) -> Expression:
    try:
        text = weekly(dict.fromkeys(periods, 1.0), float(not periods))
    except ValueError as error:
        raise InputError(f"hours: {error}") from None
    return parse(text, "hours", (*CLOCK, "month"))


def _instruction(study: BuildingStudy, knob: Knob, design: Design) -> str:
    point = Point.of(study, knob.name)
    if knob.on_off:
        return f"force {point.name} on or off for {2 * design.strength:.0%} of the time"
    size = point.amount(abs(point.gain) * knob.size(design.strength))
    return f"move {point.name} up or down by {size}"


def _rows(
    study: BuildingStudy,
    knobs: Sequence[Knob],
    design: Design,
    permitted: Expression,
    first: np.datetime64,
    seed: int,
) -> list[list[str | float]]:
    # Every minute, so that no row reaches past the permitted hours.
    times = first + np.arange(design.days * 1440 + 1) * np.timedelta64(60, "s")
    minutes = Log(study.log.signals, 60, times, np.zeros(len(times), int), {})
    allowed = minutes.evaluate(permitted) > 0
    rng, rows = np.random.default_rng(seed), list[list[str | float]]()
    for knob in knobs:
        drawn = draws(times[:-1].astype(np.int64), allowed[:-1], design.hold, rng)
        signs = np.sign(drawn) * (not knob.on_off or abs(drawn) <= 2 * design.strength)
        point = Point.of(study, knob.name)
        step = point.gain * knob.size(design.strength)
        bounds: list[str | float] = [point.unit, *point.span(knob.low, knob.high), point.name]
        for a, b in pairwise(np.flatnonzero(np.diff(signs, prepend=2, append=2))):
            forced = point.logged(knob.high if signs[a] > 0 else knob.low)
            move: list[str | float] = ["", forced] if knob.on_off else [signs[a] * step, ""]
            if signs[a]:
                rows.append([stamp(times[a]), stamp(times[b]), knob.name, *move, *bounds])
    if not rows:
        raise InputError(f"hours: none of them fall in the {design.days} days from {stamp(first)}.")
    return sorted(rows, key=lambda row: row[0])


def _tried(study: BuildingStudy, knobs: Sequence[Knob], choice: Choice) -> Table:
    tried = sorted(choice.tried, key=lambda each: each[1])
    rows: list[list[float | str | None]] = [
        [
            listed(_instruction(study, knob, d) for knob in knobs),
            length(d.hold),
            d.days,
            upset / (tried[0][1] or 1),
            "yes" if enough else "no",
        ]
        for d, upset, enough in tried
    ]
    columns = ["design", "held for", "days", "disturbance", "the log then answers"]
    caption = "Each was simulated, added to the log, and put to evaluate's own checks."
    return Table("results", "Designs that were tried", columns, rows, caption)
