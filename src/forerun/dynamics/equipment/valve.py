"""Emitters whose heat follows a valve's opening, or a power command."""

from types import ModuleType
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from forerun.core.arrays import Array
from forerun.dynamics.equipment.emitter import Lagged, Value

PIECES = 8


class Valve(NamedTuple):
    """heat = φ(opening) (1 - pushback), where φ is piecewise linear from `shut` to `wide`."""

    rise: Float[Array, " pieces *models"]  # of φ over each piece
    shut: Value
    wide: Value
    on_zone: Float[Array, " lags *models"]
    on_heat: Float[Array, " lags *models"]
    floor: Value = 0.0

    def drive(self, opening: Value, xp: ModuleType = np) -> Value:
        pieces = ramps(opening, self.shut, self.wide, xp)
        return sum(rise * piece for rise, piece in zip(self.rise, pieces, strict=True))

    def pushback(self, zone: Lagged, heat: Lagged) -> Value:
        return sum(self.on_zone * zone + self.on_heat * heat)

    def as_logged(self, drive: Value, pushback: Value) -> Value:
        return pushback

    def heat(self, drive: Value, pushback: Value, earlier: Value, xp: ModuleType = np) -> Value:
        return xp.maximum(drive * (1 - pushback), self.floor)


def ramps(opening: Value, shut: Value, wide: Value, xp: ModuleType = np) -> Array:
    """How far through each piece an opening is, from 0 to 1, along a new first axis."""
    position = (opening - shut) / (wide - shut) * PIECES
    index = np.arange(PIECES).reshape(-1, *[1] * np.ndim(position))
    # The end pieces run on, for openings beyond those that the log suggests.
    low, high = np.where(index == 0, -np.inf, 0), np.where(index == PIECES - 1, np.inf, 1)
    return xp.clip(position - index, low, high)
