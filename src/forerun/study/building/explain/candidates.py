"""Add to a result what its leading candidates would do, hour by hour and in words."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from forerun.core.costs import Cost
from forerun.core.timeline import Packed
from forerun.estimators.building.baseline import logged_days
from forerun.estimators.building.traces import traces
from forerun.study.building.explain import comfort, savings, signals, words, year
from forerun.study.building.explain.frames import Frames
from forerun.study.building.explain.timeline import build_timeline
from forerun.study.result import Result

MOST_SHOWN = 12
MOST_VALUES = 4_000_000  # rows times signals times candidates, past which fewer are shown


def explain(
    result: Result, costs: Mapping[str, Cost], frames: Frames, order: Sequence[str]
) -> None:
    """`order` ranks the candidates."""
    log, reference = frames.period, frames.reference
    today = replace(log, columns={**log.columns, **reference.signals()})
    most = np.clip(MOST_VALUES // (len(log) * len(log.signals.simulated)), 1, MOST_SHOWN)
    leading = {n: it for n in order if (it := frames.candidates[n].traceable) is not None}
    names = list(leading)[:most]
    traced = dict(zip(names, traces([leading[name] for name in names]), strict=True))
    result.timeline = timeline = build_timeline(today, costs, traced, reference=reference.label)
    timeline.dates = log.dates.astype(str).tolist()
    timeline.daily = _packed(frames.daily(None))
    for name, run in timeline.runs.items():
        run.daily = _packed(frames.daily(name))
    bands = {key: cost.band for key, cost in costs.items() if cost.band and cost.quantile is None}
    for key, band in bands.items():
        result.measures[key].outside = comfort.outside(today, band)
    if result.method != "replay" or result.job == "backtest":
        return
    _, share = logged_days(log, {})
    _add_years(result, costs, frames, share)
    units = signals.units(log)
    saved = [key for key, cost in costs.items() if cost.adds_up and _is_a_saving(result, key)][:3]
    for name, trace in traced.items():
        run_log = replace(log, columns={**log.columns, **{k: v[1] for k, v in trace.items()}})
        policy, found = result.policies[name], frames.candidates[name]
        policy.does = words.differences(today, run_log, units)
        for key, band in bands.items():
            policy.costs[key].outside = comfort.outside(run_log, band)
        for key in (key for key in saved if key in found.daily):  # one may be withheld
            days = found.days
            by_day = (reference.daily(key, days) - found.daily[key]) * share[days]
            result.charts += savings.by_month(name, key, costs[key], log.dates[days], by_day)
            result.charts += savings.by_hour(name, key, costs[key], today, run_log)
        result.tables += savings.by_part(name, today, run_log, units)


def _is_a_saving(result: Result, key: str) -> bool:
    """The cost that ranks, and the money and energy."""
    return key == result.ranked_by or result.measures[key].in_totals


def _add_years(
    result: Result, costs: Mapping[str, Cost], frames: Frames, share: np.ndarray
) -> None:
    log = frames.period
    days = year.weights(log.dates, share)
    if days is None or not (log is frames.read or year.was_met(frames.read, log)):
        return
    for name, found in frames.candidates.items():
        for key, figure in result.policies[name].costs.items():
            if figure.change and key in found.daily:
                today, on = frames.reference.daily(key, found.days), found.days
                both = today, found.daily[key]
                figure.year = year.year(costs[key], figure.change, *both, share[on], days[on])


def _packed(columns: Mapping[str, np.ndarray]) -> dict[str, Packed]:
    return {key: Packed.of(values, 100_000) for key, values in columns.items()}
