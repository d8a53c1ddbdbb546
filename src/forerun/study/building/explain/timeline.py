"""The timeline of a result: every signal over the whole log, within a size that can be mailed."""

from collections.abc import Mapping
from itertools import count

import numpy as np

from forerun.core.costs import Cost, whole_days
from forerun.core.timeline import LEVELS, Gap, Packed, Role, Run, Timeline, Trend
from forerun.estimators.building.traces import Trace
from forerun.logs.log import Log
from forerun.study.building.explain import comfort, signals

# Characters for each 90 days. With the chart library, a report then stays within 3 MB.
BUDGET = 1_150_000
COARSE = 200  # levels, where the finer ones do not fit: still less than a pixel
MOST_GAPS = 2000
_LEFT_OUT = "left out: see the findings"
_ROLES: dict[str, Role] = {
    "states": "state",
    "actions": "action",
    "meters": "meter",
    "disturbances": "disturbance",
    "schedules": "schedule",
}


def build_timeline(
    log: Log,
    costs: Mapping[str, Cost],
    candidates: Mapping[str, Trace],
    grid: Log | None = None,
    reference: str = "logged",
) -> Timeline:
    """The first candidate is always kept, and the others and their bands while there is room.

    `grid` is shown in place of `log`: all its steps, with NaN where a signal is lacking.
    """
    shown = grid or log
    columns = {name: shown.column(name) for name in log.signals.names}
    guides: dict[str, list[str]] = {}
    unit_of = signals.units(log)
    for name, cost in costs.items():
        if cost.band and cost.quantile is None:
            for side, values in comfort.edges(shown, cost.band).items():
                columns[key := f"{name}: {side} edge"], unit_of[key] = values, cost.band.unit
                for zone in cost.band.zones:
                    guides.setdefault(zone, []).append(key)
    longer = BUDGET * max(len(log.dates) / 90 - 1, 0)
    room = BUDGET + longer
    first = [each[1] for trace in list(candidates.values())[:1] for each in trace.values()]
    packer, packed = _fitting(shown, [*columns.values(), *first], room)
    room -= sum(len(each.data) for each in packed[: len(columns)])
    roles = {name: role for key, role in _ROLES.items() for name in getattr(log.signals, key)}
    for zone in log.signals.states:
        guides[zone] = [*signals.setpoints(log, zone, unit_of), *guides.get(zone, ())]
    if outdoor := signals.outdoor(log):
        unit_of.setdefault(outdoor, unit_of.get(next(iter(signals.zones(log)), ""), ""))
    return Timeline(
        seconds=Packed.of(shown.time[packer.starts].astype(np.int64).astype(float), unit=1),
        breaks=np.flatnonzero(shown.age[packer.starts] == 0)[1:].tolist(),
        step_seconds=log.step * packer.steps,
        thinned=packer.steps > 1,
        reference=reference,
        trends=[
            Trend(
                name=name,
                role=roles.get(name, "band"),
                unit=unit_of.get(name, ""),
                values=values,
                guides=guides.get(name, []),
            )
            for name, values in zip(columns, packed, strict=False)
        ],
        runs=_runs(candidates, packer, room, longer),
        outdoor=outdoor,
        occupancy=signals.occupancy(log),
        gaps=gaps(log, grid)[:MOST_GAPS],
        days=_extremes(log, outdoor) if outdoor else {},
    )


def gaps(log: Log, grid: Log | None = None) -> list[Gap]:
    """Each gap and, given the `grid` that the log was cut from, the signals that it lacks."""
    ends = [start for start, _ in log.spans[1:]]
    stamps = log.time.astype("datetime64[m]")
    causes = [""] * len(ends)
    if grid is not None and ends:
        names = log.signals.names
        lacking = np.isnan(grid.matrix(names))
        clock = np.maximum.accumulate(grid.time)
        for index, end in enumerate(ends):
            start, stop = np.searchsorted(clock, log.time[[end - 1, end]])
            steps = lacking[start : stop + 1].sum(0)
            found = [names[i] for i in np.argsort(-steps, kind="stable") if steps[i]]
            more = f" and {len(found) - 4:,} more" * (len(found) > 4)
            causes[index] = f"no {', '.join(found[:4])}{more}" if found else _LEFT_OUT
            if len(names) > 1 and steps.min() == steps.max() > 0:
                causes[index] = "no signal at all"
    return [
        Gap(start=str(stamps[end - 1]), end=str(stamps[end]), cause=cause)
        for end, cause in zip(ends, causes, strict=True)
    ]


class _Packer:
    """Packs the means of each `steps` rows of a segment."""

    def __init__(self, log: Log, steps: int, levels: int) -> None:
        self.steps, self.levels = steps, levels
        self.starts = np.flatnonzero(log.age % steps == 0)
        self._sizes = np.diff(self.starts, append=len(log))

    def __call__(self, values: np.ndarray, unit: float | None = None) -> Packed:
        return Packed.of(np.add.reduceat(values, self.starts) / self._sizes, self.levels, unit)


def _fitting(log: Log, columns: list[np.ndarray], room: float) -> tuple[_Packer, list[Packed]]:
    """Digits are given up before steps are."""
    steps = 1
    for attempt in count():
        packer = _Packer(log, steps, COARSE if attempt else LEVELS)
        packed = [packer(each) for each in columns]
        excess = sum(len(each.data) + 100 for each in packed) / room
        if excess <= 1 or steps * log.step >= 6 * 3600:
            break
        steps = int(np.ceil(steps * excess)) if attempt else 1
    return packer, packed


def _runs(
    candidates: Mapping[str, Trace], packer: _Packer, room: float, longer: float
) -> dict[str, Run]:
    """`longer` is the part of the room that a long log gets, which bands may not use."""

    def fits(*columns: Mapping[str, Packed]) -> bool:
        nonlocal room
        room -= sum(len(each.data) + 100 for group in columns for each in group.values())
        return room >= 0

    runs: dict[str, Run] = {}
    for name, trace in candidates.items():
        values = {signal: packer(each[1]) for signal, each in trace.items()}
        if not fits(values) and runs:
            break
        runs[name] = Run(values=values)
    room -= longer
    for name, run in runs.items():
        below, above = (
            {
                signal: packer(np.abs(each[side] - each[1]), 10 * run.values[signal].unit)
                for signal, each in (candidates[name].items() if room > 0 else ())
            }
            for side in (0, 2)
        )
        if fits(below, above):
            run.below, run.above = below, above
    return runs


def _extremes(log: Log, outdoor: str) -> dict[str, str]:
    rows = np.bincount(log.day)
    days = whole_days(rows)
    means = (np.bincount(log.day, log.column(outdoor)) / rows)[days]
    dates = log.dates[days].astype(str)
    return {"Coldest day": dates[means.argmin()], "Warmest day": dates[means.argmax()]}
