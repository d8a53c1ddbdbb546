"""Each signal's column on the grid: from its trend, its expression, its schedule or the weather."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from forerun.core.signals import CALENDAR, Signals
from forerun.logs.log import Log
from forerun.logs.notes import Notes
from forerun.logs.points.formulas import formula
from forerun.logs.points.trend import Trend
from forerun.logs.settings import PointSettings
from forerun.logs.time.grid import Grid
from forerun.logs.time.resample import resample
from forerun.logs.time.silence import Role, outages


def roles(signals: Signals) -> dict[str, Role]:
    groups: dict[Role, tuple[str, ...]] = {
        "state": signals.states,
        "driver": (*signals.actions, *signals.meters),
        "disturbance": signals.disturbances,
        "schedule": signals.schedules,
    }
    return {name: role for role, names in groups.items() for name in names}


@dataclass(frozen=True)
class Columns:
    """An expression's points are put on the grid first, in the role of the signal that it makes."""

    signals: Signals
    points: Mapping[str, PointSettings]
    trends: Mapping[str, Trend]
    weather: Mapping[str, np.ndarray]
    grid: Grid
    local: np.ndarray  # each row's seconds on the local clock
    study: str
    notes: Notes
    _made: dict[tuple[str, Role, bool], np.ndarray] = field(default_factory=dict)

    def build(self) -> dict[str, np.ndarray]:
        return {name: self._column(name, role) for name, role in self._roles.items()}

    @cached_property
    def _roles(self) -> dict[str, Role]:
        return roles(self.signals)

    @cached_property
    def _calendar(self) -> Log:
        time = self.local.astype("datetime64[s]")
        return Log(self.signals, self.grid.step, time, np.zeros(len(time), int), {})

    @cached_property
    def _outages(self) -> np.ndarray:
        return outages(self.trends.values())

    def _column(self, name: str, role: Role, logged: bool = False) -> np.ndarray:
        role, point = self._roles.get(name, role), self.points.get(name, PointSettings())
        if (name, role, logged) not in self._made:
            if point.formula is not None and not logged:
                values = self._computed(name, point, role)
            elif name in self.weather:
                values = self.weather[name]
            else:
                trend = self.trends[name]
                silent = None if trend.period else self._outages
                values = resample(trend, role, self.grid, point.hold, name, self.notes, silent)
            self._made[name, role, logged] = values
        return self._made[name, role, logged]

    def _computed(self, name: str, point: PointSettings, role: Role) -> np.ndarray:
        expression, count = formula(name, point, self.study, self.grid.step), self.grid.count
        seen, known = {}, np.ones(count, bool)
        for read in expression.reads:
            if read.signal in CALENDAR:
                values = self._calendar.column(read.signal)
            else:
                values = self._column(read.signal, role, logged=read.signal == name)
            seen[read] = np.r_[np.full(-read.offset, np.nan), values][:count]
            known &= np.isfinite(seen[read])  # a comparison would turn a gap into 0
        values = np.broadcast_to(expression.evaluate(seen), count).astype(float)
        message = "Expressions gave no number, which leaves gaps, in steps: {}."
        self.notes.count(
            "not-a-number", message, name, (known & ~np.isfinite(values)).sum(), "warning"
        )
        days = self._calendar.time.astype("datetime64[D]")
        values[np.isin(days, np.array(point.holidays, "datetime64[D]"))] = point.otherwise
        return np.where(known & np.isfinite(values), values, np.nan)
