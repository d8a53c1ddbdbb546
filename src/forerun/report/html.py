"""A result as one HTML page that fetches nothing."""

import re
from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from functools import cache
from math import isfinite
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from forerun.report import axes, figures, owner, plots, scripts, summary
from forerun.report.notes import experiments, grouped
from forerun.report.text import visible
from forerun.study.result import PolicyResult, Result

GENERATOR = '<meta name="generator" content="forerun">'

# A sweep of a thousand candidates must still give a page that can be read and mailed.
LIMITS = {"open": 25, "rows": 1000, "cells": 2000, "folds": 12, "charts": 60, "findings": 200}

_JOBS = {
    "evaluate": "Controller evaluation",
    "backtest": "Backtest",
    "imitate": "Imitation of the logged controller",
    "learn": "Learned controller",
    "check": "Data check",
    "reproduce": "Reproduction",
    "trial": "Trial plan",
    "verify": "Measured saving",
}
_STAMP = re.compile(r"\d{4}-\d\d-\d\d \d\d:\d\d")  # a cell that leads to its time in the charts


def render(result: Result) -> str:
    answer = summary.summarise(result)
    ranked = summary.ordered(result)
    costs = summary.cost_names(result)
    everything = [cost for _, each in ranked for cost in each.costs.values()]
    cautions = summary.cautions(result, answer)
    places = {name: place for place, (name, _) in enumerate(ranked)}
    charts = _charts(result, places, answer.featured)
    trade_offs = plots.trade_offs(result)
    return page(
        "result.html",
        result=result,
        answer=answer,
        job=_JOBS[result.job],
        ranked=ranked,
        costs=costs,
        measured=any(cost.measured is not None for cost in everything),
        compared=any(cost.change or cost.measured is not None for cost in everything),
        today=summary.baseline_label(result),
        per="a day" if result.kind == "building" else "an episode",
        with_days=[
            (name, policy)
            for name, policy in sorted(ranked, key=lambda item: item[0] != answer.featured)
            if any(cost.worst_days for cost in policy.costs.values())
        ],
        coverage=[
            (name, policy)
            for name, policy in ranked
            if (policy.outside_range, policy.effective_sample_size) != (None, None)
        ],
        scales={name: axis for name in costs if (axis := _scale(result, ranked, name))},
        charts=charts,
        trade_offs=trade_offs,
        timeline=result.timeline and _timeline(result, answer.featured),
        drawn=bool(charts or trade_offs or result.timeline),
        cards=owner.cards(result, answer.featured) if answer.featured else [],
        lead=owner.lead(result, answer),
        frozen=summary.frozen(result),
        basis=owner.basis(result, answer.featured) if answer.featured else {},
        handover=owner.handover(result),
        listed=min(LIMITS["rows"], max(LIMITS["cells"] // max(len(costs), 1), LIMITS["open"])),
        findings=grouped(result.findings),
        cautions=[each for each in grouped(cautions) if not answer.detail.startswith(each.message)],
        experiments=experiments(result),
    )


def page(template: str, **values: Any) -> str:
    return _environment().get_template(template).render({"drawn": False, **values})


def _timeline(result: Result, featured: str | None) -> dict[str, Any]:
    """What the script draws. Lists stand for mappings, since a name may be `__proto__`."""
    assert result.timeline
    timeline = result.timeline
    runs, leading = [], {result.ranked_by, *result.limits}
    for name, run in sorted(timeline.runs.items(), key=lambda item: item[0] != featured):
        parts = run.model_dump(exclude={"daily"})
        series = {key: [each.get(it.name) for it in timeline.trends] for key, each in parts.items()}
        costs = result.policies[name].costs.items()
        days = {
            f"Worst for {key}": cost.worst_days[0].date
            for key, cost in sorted(costs, key=lambda item: item[0] not in leading)
            if cost.worst_days and cost.worst_days[0].estimate
        }
        runs.append({"name": visible(name), "days": list(days.items())[:4], **series})
    return {**timeline.model_dump(exclude={"runs", "daily", "dates"}), "runs": runs}


def _scale(
    result: Result, ranked: Sequence[tuple[str, PolicyResult]], name: str
) -> axes.Axis | None:
    """The axis for one cost's intervals, or None if there are none to draw."""
    costs = [policy.costs[name] for _, policy in ranked[: LIMITS["open"]] if name in policy.costs]
    if all(cost.estimate is None for cost in costs):
        return None
    values = [
        each for cost in costs for each in (cost.low, cost.estimate, cost.high, cost.measured)
    ]
    values += [result.baseline.get(name), result.limits.get(name)]
    return axes.linear([each for each in values if each is not None and isfinite(each)])


def _charts(result: Result, places: dict[str, int], featured: str | None) -> dict[str, Any]:
    """For each section: the plots in view, those folded away by candidate, and how many are not."""
    sections: dict[str, dict[str | None, list]] = defaultdict(lambda: defaultdict(list))
    for chart in result.charts:
        sections[chart.section][chart.policy].append(chart)
    content = {}
    for section, owners in sections.items():
        names = sorted(filter(None, owners), key=lambda it: (it != featured, places.get(it, 0)))
        shown = [*owners[None], *(chart for name in names[:1] for chart in owners[name])]
        shown = shown[: LIMITS["charts"]]
        folded, room = {}, LIMITS["charts"] - len(shown)
        for name in names[1 : LIMITS["folds"]]:
            if len(owners[name]) <= room:
                folded[name] = list(map(plots.draw, owners[name]))
                room -= len(owners[name])
        left_out = sum(map(len, owners.values())) - (LIMITS["charts"] - room)
        content[section] = (list(map(plots.draw, shown)), names[:1], folded, left_out)
    return content


def _date(stamp: str) -> str:
    when = datetime.fromisoformat(stamp)
    return f"{when.day} {when:%b %Y}"


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("forerun.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: visible(value) if type(value) is str else value,
    )
    environment.globals.update(f=figures, most=LIMITS, date=_date, scripts=scripts, stamp=_STAMP)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment
