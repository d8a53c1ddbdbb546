"""The named signals of a building, and the part that each one plays."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

# Derived from the time stamp: the local hour with its fraction, and 0 (Monday) to 6.
CLOCK = ("hour", "weekday")
MONTH = "@month"  # `month` in an expression, 1 to 12, unless a signal has that name
CALENDAR = (*CLOCK, MONTH)
AS_LOGGED = "@logged "  # before a signal's name: its logged value, whatever a simulation does

Quantity = Literal[
    "temperature", "outdoor_temperature", "sun", "occupancy", "humidity", "co2", "other"
]


class Read(NamedTuple):
    """A signal `offset` steps from now. Negative offsets are in the past."""

    signal: str
    offset: int = 0


def spelled(signal: str) -> str:
    """A read's signal as a study would write it."""
    if signal.startswith(AS_LOGGED):
        return f"logged({signal.removeprefix(AS_LOGGED)})"
    return "month" if signal == MONTH else signal


def as_logged(reads: Iterable[Read]) -> tuple[str, ...]:
    """The signals that are read through `logged`."""
    names = (name for name, _ in reads if name.startswith(AS_LOGGED))
    return tuple(dict.fromkeys(name.removeprefix(AS_LOGGED) for name in names))


@dataclass(frozen=True)
class Signals:
    """Row t holds the states at t, and the actions, meters and disturbances from t to t+1."""

    states: tuple[str, ...]
    actions: Mapping[str, tuple[float, float]]  # name to (min, max)
    meters: tuple[str, ...] = ()
    disturbances: tuple[str, ...] = ()
    schedules: tuple[str, ...] = ()
    # What each action is, where the user said: "water", "valve", "power" or "setpoint".
    kinds: Mapping[str, str] = field(default_factory=dict)
    # Of the signals for which a file or the study gives one.
    units: Mapping[str, str] = field(default_factory=dict)
    quantities: Mapping[str, Quantity] = field(default_factory=dict)

    @property
    def simulated(self) -> tuple[str, ...]:
        """The signals that a new controller changes."""
        return (*self.states, *self.actions, *self.meters)

    @property
    def given(self) -> tuple[str, ...]:
        """The signals that stay as logged, and that a policy may look ahead at."""
        return (*self.disturbances, *self.schedules)

    @property
    def names(self) -> tuple[str, ...]:
        return (*self.simulated, *self.given)
