"""What the plant is: zones, equipment, controls and meters. The numerics see nothing else."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TypeVar, cast

import numpy as np

from forerun.core.arrays import Array
from forerun.core.equipment import Part
from forerun.core.expressions import Expression
from forerun.core.signals import Quantity
from forerun.logs.log import Log
from forerun.logs.points.units import UNITS

T = TypeVar("T", bound=Array)


@dataclass(frozen=True)
class Weather:
    """The part that each disturbance plays."""

    outdoor: str | None
    sunny: tuple[str, ...]
    others: dict[str, float]  # each with its mean

    def without_outdoor(self) -> "Weather":
        """For a state that is no temperature, and so has no loss to outdoors."""
        return Weather(
            None, self.sunny, self.others | dict.fromkeys(filter(None, [self.outdoor]), 0)
        )

    def draughts(self, log: Log) -> np.ndarray:
        """What may open a zone to outdoors, such as wind or people, about its mean."""
        others = self.others if self.outdoor else {}
        return log.matrix(tuple(others)) - list(others.values())


@dataclass(frozen=True, eq=False)
class System:
    zones: tuple[str, ...]  # the states that are temperatures
    neighbours: Mapping[str, tuple[str, ...]]  # of each state
    weather: Weather
    parts: tuple[Part, ...]
    # A part's own meter, and a meter's own part, where either has one.
    meter_of: Mapping[str, str] = field(default_factory=dict)
    part_of: Mapping[str, str] = field(default_factory=dict)
    quantities: Mapping[str, Quantity] = field(default_factory=dict)  # of states and disturbances
    scale: str = "°C"  # of every temperature
    # Actions that fit nothing modelled, each with why, and what the study should add.
    unread: Mapping[str, str] = field(default_factory=dict)
    alike: tuple[
        tuple[str, ...], ...
    ] = ()  # actions of which the log cannot say which serves where

    @property
    def degree(self) -> float:
        """A kelvin, on the log's scale."""
        return 1 / UNITS[self.scale].size

    def celsius(self, temperature: T) -> T:
        return cast(T, (temperature - UNITS[self.scale].zero) / self.degree)

    def meters_for(self, log: Log, part: str, activity: np.ndarray) -> list[str]:
        """The meters that may measure a part's heat: its own, or those that follow it best."""
        if part in self.meter_of:
            return [self.meter_of[part]]
        centred = activity - activity.mean()
        likeness = {
            name: abs(centred @ values) / values.std()
            for name in log.signals.meters
            if np.ptp(values := log.column(name)) > 0
        }
        return sorted(likeness, key=likeness.__getitem__, reverse=True)[:2]


def command_range(log: Log, command: Expression) -> tuple[float, float]:
    """The least and the most that a control can be, with the actions at their bounds."""
    bounds, ends = log.signals.actions, []
    for end in (0, 1):
        seen = {
            read: np.array(bounds[read.signal][end]) if read.signal in bounds else log.read(read)
            for read in command.reads
        }
        ends += [np.min(values := command.evaluate(seen)), np.max(values)]
    return float(min(ends)), float(max(ends))
