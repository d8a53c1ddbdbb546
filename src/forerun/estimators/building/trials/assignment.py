"""Which controller each row and each day of a trial's log was given."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from forerun.core.errors import InputError
from forerun.estimators.building.trials.hourly import standard
from forerun.logs.log import DAY, Log

TODAY, UNSCHEDULED = 0, -1  # the candidates are the arms from 1 on
EARLIER_DAYS = 120  # older days say little about the building as it is now
WHOLE = 0.9  # of a day must be logged, for it to be compared with others


class Block(NamedTuple):
    start: np.datetime64
    end: np.datetime64  # not included
    arm: int


@dataclass(frozen=True, eq=False)
class ShiftedLog(Log):
    """A log whose days begin when the trial switches controllers, which may not be midnight."""

    day_starts: int = 0  # seconds after midnight

    @cached_property
    def _date(self) -> np.ndarray:
        return (self.time - np.timedelta64(self.day_starts, "s")).astype("datetime64[D]")

    @cached_property
    def dates(self) -> np.ndarray:
        return np.unique(self._date)

    @cached_property
    def day(self) -> np.ndarray:
        return np.searchsorted(self.dates, self._date)


def _fields(log: Log) -> dict[str, Any]:
    return {each.name: getattr(log, each.name) for each in fields(Log)}


def day_means(log: Log, values: np.ndarray) -> np.ndarray:
    return np.bincount(log.day, values) / np.bincount(log.day)


@dataclass(frozen=True)
class Assignment:
    """Before the schedule begins, today's controller is taken to have run."""

    log: Log
    arm: Int[np.ndarray, " rows"]
    scheduled: Bool[np.ndarray, " rows"]
    arms: int
    randomised: bool = True

    @classmethod
    def of(cls, log: Log, blocks: Sequence[Block], count: int = 2) -> "Assignment":
        """`blocks` are in order, and do not overlap."""
        starts, ends, arms = map(np.array, zip(*blocks, strict=True))
        switches = starts[np.diff(arms, prepend=UNSCHEDULED) != 0].astype(np.int64) % DAY
        times, counts = np.unique(switches, return_counts=True)
        kept = (log.time >= starts[0] - np.timedelta64(EARLIER_DAYS, "D")) & (log.time <= ends[-1])
        log = log.select(kept)
        log = ShiftedLog(**_fields(log), day_starts=int(times[counts.argmax()]))
        block = np.searchsorted(starts, log.time, side="right") - 1
        scheduled = (block >= 0) & (log.time < ends[block])
        arm = np.where(scheduled, arms[block], np.where(block < 0, TODAY, UNSCHEDULED))
        if not (scheduled & log.usable).any():
            raise InputError("No sound day of the log lies in the schedule. Run forerun check.")
        return cls(log, arm, scheduled, count)

    @property
    def by_calendar(self) -> Log:
        """The same rows, in days that begin at midnight."""
        return Log(**_fields(self.log))

    @cached_property
    def exposure(self) -> Float[np.ndarray, "days arms"]:
        """The share of each day's scheduled steps that each arm had."""
        shares = np.column_stack([day_means(self.log, self.arm == a) for a in range(self.arms)])
        return shares / np.maximum(shares.sum(1, keepdims=True), 1e-9)

    @cached_property
    def in_trial(self) -> Bool[np.ndarray, " days"]:
        """The days that the result is about. Those left out between blocks are among them."""
        span = self.log.time[self.scheduled][[0, -1]]
        return day_means(self.log, (self.log.time >= span[0]) & (self.log.time <= span[1])) >= 0.5

    @cached_property
    def whole(self) -> Bool[np.ndarray, " days"]:
        """The days that were logged, and under a known controller, nearly throughout."""
        log = self.log
        known = np.bincount(log.day, log.usable & (self.arm != UNSCHEDULED))
        return known >= WHOLE * log.steps_per_day

    @cached_property
    def given(self) -> tuple[str, ...]:
        """The disturbances and schedules, but for any that just marks which controller runs."""
        marks = standard(1.0 * (self.arm[self.scheduled, None] == np.arange(self.arms)))

        def is_mark(name: str) -> bool:
            values = standard(self.log.column(name)[self.scheduled])
            return bool(np.abs(values @ marks).max() > 0.95 * len(values))

        return tuple(
            name for name in self.log.signals.given if not (self.randomised and is_mark(name))
        )
