"""A building's series as Polars frames: from the run itself, or else from what was stored."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from forerun.core.errors import InputError, suggest
from forerun.core.timeline import Packed, Run, Timeline
from forerun.study.result import Result

if TYPE_CHECKING:
    import polars as pl

_AGAIN = "Run the study again, and use the result that the call returns."


def trajectory(result: Result, name: str) -> "pl.DataFrame":
    _check_name(result, name)
    if not (live := result._live.frames):
        timeline = _stored(result, whole=True)
        return _frame({"time": _times(timeline), **_unpacked(_run(timeline, name).values)})
    if (columns := live.trajectory(name)) is None:
        raise InputError(f"The log cannot tell what {name!r} would do. The findings say why.")
    return _frame(columns)


def daily_costs(result: Result, name: str | None) -> "pl.DataFrame":
    if name is not None:
        _check_name(result, name)
    if live := result._live.frames:
        return _frame({"date": live.period.dates, **live.daily(name)})
    timeline = _stored(result)
    costs = timeline.daily if name is None else _run(timeline, name).daily
    if not costs:
        raise InputError(f"This stored result holds no daily costs. {_AGAIN}")
    return _frame({"date": np.array(timeline.dates, "datetime64[D]"), **_unpacked(costs)})


def cleaned_log(result: Result) -> "pl.DataFrame":
    if live := result._live.frames:
        return _frame(live.log())
    timeline = _stored(result, whole=True)
    if timeline.reference != "logged" or result.job not in ("evaluate", "learn"):
        raise InputError(f"This stored result does not hold the log as it was used. {_AGAIN}")
    columns = {each.name: each.values for each in timeline.trends if each.role != "band"}
    return _frame({"time": _times(timeline), **_unpacked(columns)})


def _check_name(result: Result, name: str) -> None:
    if name not in result.policies:
        raise InputError(f"{name!r} is not a candidate. {suggest(str(name), result.policies)}")


def _stored(result: Result, whole: bool = False) -> Timeline:
    if result.kind != "building" or result.job == "imitate":
        raise InputError("Only a building's evaluation, backtest, check or learning has series.")
    if result.timeline is None or (whole and result.timeline.thinned):
        raise InputError(f"This stored result does not hold each step of the log. {_AGAIN}")
    return result.timeline


def _run(timeline: Timeline, name: str) -> Run:
    if name not in timeline.runs:
        raise InputError(f"This stored result holds no series of {name!r}. {_AGAIN}")
    return timeline.runs[name]


def _times(timeline: Timeline) -> np.ndarray:
    return timeline.seconds.values().astype(np.int64).astype("datetime64[s]")


def _unpacked(columns: Mapping[str, Packed]) -> dict[str, np.ndarray]:
    return {name: each.values() for name, each in columns.items()}


def _frame(columns: Mapping[str, np.ndarray]) -> "pl.DataFrame":
    import polars as pl

    # Polars has no unit of whole seconds.
    return pl.DataFrame(
        {
            name: values.astype("datetime64[us]") if values.dtype == "datetime64[s]" else values
            for name, values in columns.items()
        },
        nan_to_null=True,
    )
