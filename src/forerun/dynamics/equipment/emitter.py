"""What every emitter's law offers. The fit and the rollout both call it, on NumPy or JAX."""

from dataclasses import dataclass
from types import ModuleType
from typing import TYPE_CHECKING, NamedTuple, Protocol, TypeAlias

import numpy as np
from jaxtyping import Float

from forerun.core.arrays import Array
from forerun.core.equipment import Part
from forerun.core.expressions import Expression

if TYPE_CHECKING:
    from forerun.dynamics.equipment.source import SourceLaw

Value: TypeAlias = float | Float[Array, "..."]  # all of one call's broadcast together
Lagged: TypeAlias = Float[Array, "lags ..."]


class Law(Protocol):
    """A named tuple of parameters. A command drives the heat, and a warm emitter pushes back."""

    @property
    def floor(self) -> Value: ...

    def drive(self, command: Value, xp: ModuleType = np, /) -> Value: ...

    def pushback(self, zone: Lagged, heat: Lagged) -> Value:
        """Linear in the lags of the zone and of the heat."""

    def as_logged(self, drive: Value, record: Value, /) -> Value:
        """The pushback on a logged row, from what the fit recorded there."""

    def heat(self, drive: Value, pushback: Value, earlier: Value, xp: ModuleType = np) -> Value:
        """The forward function. `earlier` is the heat on the step before."""


class FittedSource(NamedTuple):
    best: "SourceLaw"
    members: tuple["SourceLaw", ...]  # one for each resample


@dataclass(frozen=True, eq=False)
class Emitter:
    """One reading of a part, fitted. Heat is in the meter's units, or on a scale of its own."""

    part: Part
    zones: tuple[str, ...]  # which it heats, and whose mean temperature it feels
    sign: int  # 1 if it heats, -1 if it cools
    heat: Float[np.ndarray, " rows"]
    record: Float[np.ndarray, " rows"]  # see `Law.as_logged`
    laws: tuple[Law, ...]  # one for all models, or one for each resample
    meter: str | None = None  # the meter that measures this heat
    share: float = 1.0  # of a change in this heat, how much shows on that meter
    source: FittedSource | None = None
    drawn: bool = False  # whether that meter reads what the source draws, and not the heat itself
    most: Float[np.ndarray, " rows"] | None = None  # the capacity, where the log shows it
    # That meter as predicted on unseen days, less as read. Emitters fitted together share it.
    missed: Float[np.ndarray, " rows"] | None = None

    @property
    def setpoint(self) -> Expression:
        """Of its thermostat, if it has one."""
        return self.part.controls["heating_setpoint" if self.sign > 0 else "cooling_setpoint"]
