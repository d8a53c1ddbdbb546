"""A piece of a building's equipment: what it serves, what controls it, and what meters it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from forerun.core.expressions import Expression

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
