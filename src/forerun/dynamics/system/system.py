"""What the plant is: zones, equipment, controls and meters. The numerics see nothing else."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TypeVar, cast

import numpy as np

from forerun.core.arrays import Array
from forerun.core.equipment import Control, Part
from forerun.core.expressions import Expression
from forerun.core.signals import Quantity
from forerun.logs.log import Log
from forerun.logs.points.units import UNITS

T = TypeVar("T", bound=Array)
# K, over which equipment can usually be set
USUAL_SPANS: dict[Control, float] = {
    "heating_setpoint": 13,
    "cooling_setpoint": 13,
    "supply_temp": 20,
}


@dataclass(frozen=True)
class Weather:
    """The part that each disturbance plays."""

    outdoor: str | None
    sunny: tuple[str, ...]
    others: dict[str, float]  # each with its mean

    @property
    def names(self) -> tuple[str, ...]:
        return (*filter(None, [self.outdoor]), *self.sunny, *self.others)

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

    def span(self, log: Log, action: str) -> float:
        """What counts as a whole range when an action's moves are measured."""
        for controls in (part.controls for part in self.parts):
            for key, usual in USUAL_SPANS.items():
                if key in controls and any(read.signal == action for read in controls[key].reads):
                    return max(float(np.ptp(log.column(action))), usual * self.degree)
        return float(np.ptp(action_range(log, action)))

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


def action_range(log: Log, action: str) -> tuple[float, float]:
    """The range over which an action works, from its logged values alone.

    The study's bounds play no part: those that clip nothing must not change an answer.
    """
    values = log.column(action)
    signed = values.min() < -0.05 * np.abs(values).max()  # a sensor's noise about zero is not
    return -_full_scale(-values) if signed else 0.0, _full_scale(values)


def _full_scale(values: np.ndarray) -> float:
    """The 1 or 100 that a command nears, or the limit at which it rests, or twice its most."""
    most = float(values.max())
    if most <= 0:
        return float(not values.any())
    decimal = float(10 ** np.ceil(np.log10(most / 1.02)))
    return decimal if 2 * most >= decimal else most if (values == most).mean() > 0.005 else 2 * most


def command_range(log: Log, command: Expression) -> tuple[float, float]:
    """The least and the most of a control, with the actions at the ends of their ranges."""
    actions, ends = log.signals.actions, []
    for end in (0, 1):
        seen = {
            read: np.array(action_range(log, read.signal)[end])
            if read.signal in actions
            else log.read(read)
            for read in command.reads
        }
        ends += [np.min(values := command.evaluate(seen)), np.max(values)]
    return float(min(ends)), float(max(ends))
