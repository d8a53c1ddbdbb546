"""A building's log on a regular grid, split at its gaps."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from forerun.core.equipment import Part
from forerun.core.expressions import Expression
from forerun.core.signals import AS_LOGGED, MONTH, Read, Signals

DAY = 86_400


@dataclass(frozen=True, eq=False)
class Log:
    """Only complete rows: every signal is finite. Within a segment, rows are one step apart."""

    signals: Signals
    step: float  # seconds
    time: np.ndarray  # datetime64[s] on the local clock, so the autumn hour can repeat
    segment: np.ndarray  # integers that rise at each gap
    columns: Mapping[str, np.ndarray]  # float64
    equipment: tuple[Part, ...] = ()  # as the study states it
    counters: tuple[str, ...] = ()  # signals that were logged as a running count, or as totals

    def __len__(self) -> int:
        return len(self.time)

    @property
    def steps_per_day(self) -> float:
        return DAY / self.step

    @cached_property
    def spans(self) -> list[tuple[int, int]]:
        """Each segment's rows, as (start, stop)."""
        edges = [0, *(np.flatnonzero(np.diff(self.segment)) + 1).tolist(), len(self)]
        return list(pairwise(edges))

    @cached_property
    def first(self) -> np.ndarray:
        """The first row of each row's segment."""
        return np.searchsorted(self.segment, self.segment, side="left")

    @cached_property
    def last(self) -> np.ndarray:
        """The last row of each row's segment."""
        return np.searchsorted(self.segment, self.segment, side="right") - 1

    @cached_property
    def age(self) -> np.ndarray:
        """Each row's steps since its segment began."""
        return np.arange(len(self)) - self.first

    @cached_property
    def usable(self) -> np.ndarray:
        """Which rows are whole steps: those whose next state was logged."""
        return np.arange(len(self)) < self.last

    @cached_property
    def day(self) -> np.ndarray:
        """Each row's index into `dates`."""
        return np.searchsorted(self.dates, self.time.astype("datetime64[D]"))

    @cached_property
    def dates(self) -> np.ndarray:
        return np.unique(self.time.astype("datetime64[D]"))

    def column(self, name: str) -> np.ndarray:
        """A signal, the calendar, or `@date`: days since Thursday 1 January 1970."""
        for key in (name, name.removeprefix(AS_LOGGED)):
            if key in self.columns:
                return self.columns[key]
        if name in (MONTH, "days_in_month"):
            months = self.time.astype("datetime64[M]")
            days = (months + 1).astype("datetime64[D]") - months.astype("datetime64[D]")
            return months.astype(int) % 12 + 1.0 if name == MONTH else days.astype(float)
        days, seconds = np.divmod(self.time.astype("datetime64[s]").astype(np.int64), DAY)
        return {"hour": seconds / 3600, "weekday": (days + 3.0) % 7, "@date": days + 0.0}[name]

    def read(self, read: Read) -> np.ndarray:
        """A shifted column. Past either end of a segment it holds the value at that end."""
        rows = np.clip(np.arange(len(self)) + read.offset, self.first, self.last)
        return self.column(read.signal)[rows]

    def evaluate(self, expression: Expression) -> np.ndarray:
        """An expression on each row."""
        seen = {read: self.read(read) for read in expression.reads}
        return np.broadcast_to(expression.evaluate(seen), len(self))

    def matrix(self, names: tuple[str, ...]) -> np.ndarray:
        """Columns side by side, with shape (rows, names)."""
        return np.array([self.column(name) for name in names]).reshape(len(names), len(self)).T

    def mean(self, names: tuple[str, ...]) -> np.ndarray:
        """The mean of those columns on each row."""
        return self.matrix(names).mean(1)

    def select(self, keep: np.ndarray) -> "Log":
        """The rows where `keep` is true. What is left out becomes a gap."""
        rows = np.flatnonzero(keep)
        breaks = (np.diff(rows, prepend=-1) > 1) | (self.first[rows] == rows)
        columns = {name: values[rows] for name, values in self.columns.items()}
        return replace(self, time=self.time[rows], segment=np.cumsum(breaks), columns=columns)
