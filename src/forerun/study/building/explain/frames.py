"""A run's series as columns, in full precision and for every candidate."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from forerun.estimators.building.assessment import Assessment
from forerun.estimators.building.traces import traces
from forerun.logs.log import Log
from forerun.study.building.reference import Reference

Columns = dict[str, np.ndarray]


@dataclass(frozen=True)
class Frames:
    read: Log  # the study's own
    period: Log  # over which the candidates ran
    reference: Reference
    candidates: Mapping[str, Assessment]

    def log(self) -> Columns:
        log = self.read
        return {"time": log.time, **{name: log.column(name) for name in log.signals.names}}

    def trajectory(self, name: str) -> Columns | None:
        if (traceable := self.candidates[name].traceable) is None:
            return None
        (trace,) = traces([traceable])
        return {"time": self.period.time, **{key: each[1] for key, each in trace.items()}}

    def daily(self, name: str | None) -> Columns:
        """Each cost on the period's dates, or NaN. Without a name, under today's controller."""
        found, days = self.candidates.get(name) if name is not None else None, self.period.dates
        columns = {key: np.full(len(days), np.nan) for key in self.reference.baseline}
        counted = np.unique(self.period.day[self.period.usable])
        for key, column in columns.items():
            if found is None:
                column[counted] = self.reference.daily(key, counted)
            elif key in found.daily:
                column[found.days] = found.daily[key]
        return columns
