"""The heat that an action puts into its zones, and the law by which it would change."""

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from forerun.core.signals import Array
from forerun.dynamics.zones.lags import LAGS

PIECES = 8
Kind = Literal["water", "valve", "power", "setpoint"]


@dataclass(frozen=True)
class Law:
    """heat = clip(φ(u) - s), or clip(φ(u) (1 - s)) where the action `throttles` a flow.

    φ is piecewise linear over the action's range. s is the emitter's pushback, which follows the
    zone's temperature and the heat already delivered, through the bank of lags.
    """

    rise: np.ndarray  # of φ over each piece
    on_zone: np.ndarray = field(default_factory=lambda: np.zeros(LAGS))
    on_heat: np.ndarray = field(default_factory=lambda: np.zeros(LAGS))
    throttles: bool = False
    floor: float = 0.0
    cap: float = np.inf
    start_up: float = 0.0  # how much less heat comes on the first step after none
    awake: float = 1.0  # the heat from which the emitter counts as running
    holds: float = 0.0  # heat that a thermostat withdraws for each degree of free warming


@dataclass(frozen=True, eq=False)
class Drive:
    """One way to explain an action. Heat is in the meter's units, or on a scale of its own."""

    kind: Kind
    action: str
    zones: tuple[str, ...]  # which it heats, and whose mean temperature it feels
    sign: int  # 1 if it heats, -1 if it cools
    heat: np.ndarray  # on each logged row
    pushback: np.ndarray  # on each logged row: s where the law throttles, and s - φ(u) elsewhere
    laws: tuple[Law, ...]  # one for all models, or one for each resample
    meter: str | None = None  # the meter that measures this heat
    share: float = 1.0  # of a change in this heat, how much shows on that meter


def straight(slope: float, bounds: tuple[float, float]) -> np.ndarray:
    """The rises of a φ that is a straight line."""
    return np.full(PIECES, slope * (bounds[1] - bounds[0]) / PIECES)


def ramps(values: Array, bounds: Array, xp: Any = np) -> Array:
    """How far through each piece a value is, from 0 to 1, along a new first axis."""
    position = (values - bounds[0]) / (bounds[1] - bounds[0]) * PIECES
    index = np.arange(PIECES).reshape(-1, *[1] * np.ndim(values))
    # The end pieces run on, for logged values that lie outside the study's bounds.
    low, high = np.where(index == 0, -np.inf, 0), np.where(index == PIECES - 1, np.inf, 1)
    return xp.clip(position - index, low, high)


def start_up(loss: Array, awake: Array, earlier: Array, xp: Any = np) -> Array:
    """What divides the heat that is wanted, given the heat on the step before."""
    return 1 + loss * xp.clip(1 - earlier / awake, 0, 1)
