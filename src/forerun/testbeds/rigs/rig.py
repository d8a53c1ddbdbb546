"""What a simulation needs to know of a plant."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence

import numpy as np

from forerun.core.signals import Signals
from forerun.logs.log import Log
from forerun.testbeds.energyplus.model import Actuator, Record
from forerun.testbeds.scenario import Scenario

Actions = Mapping[str, float]
Readings = Sequence[float]
WEATHER = ("outdoor_temp", "diffuse_solar", "direct_solar", "wind")


class Rig(ABC):
    """A scenario's model, and the wiring between it and the log."""

    scenario: Scenario
    signals: Signals
    """Every signal of the plant, whether or not the scenario logs it."""
    records: list[Record]
    actuators: Sequence[Actuator]
    variables: Sequence[tuple[str, str]]
    meters: Sequence[str]
    resting: Mapping[str, float]
    """The states and actions before anything has been measured."""
    warm_up: Actions

    @abstractmethod
    def usual_rule(self) -> dict[str, str]:
        """The logging controller, unless the scenario has a rule of its own."""

    @abstractmethod
    def plan(self, log: Log) -> dict[str, np.ndarray]:
        """The occupancy and the schedules, on a log that has only its times and its weather."""

    def feeds(self, log: Log) -> np.ndarray:
        """A column for each of the last actuators, whose values no controller changes."""
        return np.zeros((len(log), 0))

    @abstractmethod
    def drive(self, actions: Actions) -> list[float]:
        """The values of the other actuators."""

    @abstractmethod
    def read(self, variables: Readings, kilowatts: Readings) -> tuple[Readings, Readings]:
        """The log's states and meters, from the model's variables and meters."""
