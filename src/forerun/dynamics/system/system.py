"""What the plant is: zones, equipment, controls and meters. The numerics see nothing else."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from forerun.core.expressions import Expression
from forerun.logs.log import Log

Kind = Literal["water", "air", "vav", "direct"]
Control = Literal[
    "supply_temp",
    "valve",
    "power",
    "heating_setpoint",
    "cooling_setpoint",
    "outdoor_air",
    "running",
]
Fuel = Literal["resistance", "boiler", "compressor", "network"]


@dataclass(frozen=True)
class Source:
    """What makes a part's heat or cold, and where its energy shows."""

    by: Fuel
    meter: str | None = None
    backup: bool = False  # resistance heat, for what a compressor cannot give


@dataclass(frozen=True, eq=False)
class Part:
    """One piece of equipment."""

    name: str
    kind: Kind
    zones: tuple[str, ...]
    controls: Mapping[Control, Expression]
    heating: Source | None = None
    cooling: Source | None = None
    fan: str | None = None  # the meter on which its fan shows
    stated: bool = False  # by the study, and not inferred from the log
    rivals: tuple["Part", ...] = ()  # other readings of the same controls, for the fit to judge

    @property
    def readings(self) -> tuple["Part", ...]:
        return (self, *self.rivals)

    @property
    def thermostatic(self) -> bool:
        """Whether each zone has a thermostat that decides its heat."""
        return "heating_setpoint" in self.controls or "cooling_setpoint" in self.controls

    @property
    def control(self) -> Control:
        """The first of its controls: for a part with no thermostat, the one that sets its heat."""
        return next(iter(self.controls))

    @property
    def command(self) -> Expression:
        return self.controls[self.control]

    def reads(self, signal: str) -> bool:
        return any(read.signal == signal for each in self.controls.values() for read in each.reads)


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
