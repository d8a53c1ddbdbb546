"""What each of a controller's inputs can truly read. Anything else is a fault or a wrong unit."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from forerun.core.arrays import Array
from forerun.core.policy import Policy
from forerun.core.signals import AS_LOGGED, MONTH, Read
from forerun.core.tree import Signal
from forerun.logs.log import Log
from forerun.logs.points.units import convert
from forerun.logs.points.vocabulary import point_kind, suggests
from forerun.policies.networks.feedback import Feedback
from forerun.policies.networks.layers import Scale
from forerun.policies.networks.lstm import Lstm

Range = tuple[float, float]

LARGEST = 1e30  # within single precision, in which networks are stored
# What sensors and gateways send for "no reading": rows of nines, and the ends of 16 bits.
FAULT_CODES = (
    *(-9999, -999.9, -999, -127, -99.9, -99, 9999),
    *(-32768, -3276.8, -327.68, 327.67, 3276.7, 6553.5, 32767, 65535),
)
UNKNOWN = (-LARGEST, LARGEST)
CALENDAR = {"hour": (0.0, 24.0), "weekday": (0.0, 6.0), MONTH: (1.0, 12.0)}

# In °C. A dead sensor reads 0, and no room in °F reads under 45.
ROOM = (0.5, 45.0)
USUAL_ROOM = (4.0, 40.0)
OUTDOORS = (-60.0, 58.0)
OTHER_SEASON = 25.0  # K beyond the logged outdoor temperatures
ANY_TEMPERATURE = (-80.0, 325.0)  # of a room or outdoors, on a scale that is not known


def possible(log: Log, quantities: Mapping[str, str]) -> dict[str, Range]:
    """For each signal of a log: wide enough for another season, and too narrow for another unit."""
    signals, ranges = log.signals, dict(CALENDAR)
    rooms = (_room_scale(*np.quantile(log.column(name), [0.1, 0.9])) for name in signals.states)
    scale = next(filter(None, rooms), None)
    for name in signals.names:
        low, high = float(log.column(name).min()), float(log.column(name).max())
        quantity = quantities.get(name)
        width = max(high - low, abs(high), abs(low)) or 1.0
        if name in signals.actions:
            low, high = min(low, signals.actions[name][0]), max(high, signals.actions[name][1])
            found = low - 0.1 * (high - low), high + 0.1 * (high - low)
        elif quantity == "outdoor_temperature" and scale:
            coldest, hottest = _on(scale, OUTDOORS)
            beyond = OTHER_SEASON * (hottest - coldest) / (OUTDOORS[1] - OUTDOORS[0])
            found = max(low - beyond, coldest), min(high + beyond, hottest)
        elif quantity == "co2" and high > 250:
            found = 250.0, max(5000.0, 1.5 * high)
        elif quantity == "humidity" and 30 < high <= 105:
            found = 1.0, 105.0
        elif quantity == "sun":
            found = -0.05 * width, 1500.0 if 150 < high < 1500 else 5 * width
        elif quantity == "occupancy":
            found = 0.0, 3 * width
        elif name in signals.meters:
            found = low - 0.1 * width, 10 * width
        elif high == low:  # the log shows nothing of its range
            found = UNKNOWN
        else:
            room = name in signals.states and quantity in (None, "temperature")
            weather = name in signals.disturbances and len(np.unique(log.column(name))) > 4
            usual = np.quantile(log.column(name), [0.001, 0.999]).tolist()
            found = _guessed(name, usual[0], usual[1], room, weather)
        ranges[name] = ranges[AS_LOGGED + name] = min(found[0], low), max(found[1], high)
    return ranges


def remembered(policy: Policy) -> dict[str, Range]:
    """For a controller stored with no ranges, from what its network kept of the log."""
    ranges = {name: ANY_TEMPERATURE for name, _ in policy.reads if _is_air_temperature(name)}
    states: dict[str, Range] = {}
    given: dict[str, Range] = {}
    if isinstance(policy, Feedback):
        states, context = _spans(policy.loop.states, policy.loop.state_scale), policy.context
        ends = zip(context.programs, context.low[2:], context.high[2:], strict=True)
        given = {n.read.signal: (float(a), float(b)) for n, a, b in ends if isinstance(n, Signal)}
    elif isinstance(policy, Lstm):
        states = _spans(policy.states, policy.state_scale)
        given = _spans(policy.coming, policy.coming_scale)
    for name, (low, high) in (given | states).items():
        guess = _guessed(name, low, high, name in states, weather=True)
        known = ranges.get(name, guess)
        ranges[name] = max(guess[0], known[0]), min(guess[1], known[1])
    return ranges | CALENDAR


def is_possible(value: Array | float, low: Array | float, high: Array | float, xp: Any = np) -> Any:
    """NaN is not. A code counts only where the range is unknown: 327.67 is a fair irradiance."""
    codes = xp.reshape(xp.asarray(FAULT_CODES), (-1, *[1] * xp.ndim(value)))
    coded = (xp.abs(value - codes) < 1e-3).any(0) & (high >= LARGEST / 2)
    return (low <= value) & (value <= high) & ~coded


def _guessed(name: str, low: float, high: float, state: bool, weather: bool) -> Range:
    other = any(suggests(name, trait) for trait in ("moisture", "other quantity", "no room"))
    if (state or suggests(name, "setpoint")) and not other and (scale := _room_scale(low, high)):
        return _on(scale, ROOM)
    # Weather may be the outdoor air, which another season takes far from its log.
    width = max(high - low, abs(high), abs(low), OTHER_SEASON * weather)
    return max(low - 2 * width, min(2 * low, 0) - 60), high + 2 * width


def _room_scale(low: float, high: float) -> str | None:
    """The one scale on which a room could have these temperatures."""
    ranges = {scale: _on(scale, USUAL_ROOM) for scale in ("°C", "°F", "K")}
    return next((scale for scale, (a, b) in ranges.items() if a <= low and high <= b), None)


def _is_air_temperature(name: str) -> bool:
    return point_kind(name) in ("dry_bulb", "zone_temp")


def _spans(reads: tuple[Read, ...], scale: Scale) -> dict[str, Range]:
    ends = zip(reads, scale.centre.tolist(), scale.spread.tolist(), strict=True)
    return {read.signal: (centre - 2 * sd, centre + 2 * sd) for read, centre, sd in ends}


def _on(scale: str, celsius: Range) -> Range:
    low, high = convert(np.array(celsius), "°C", scale).tolist()
    return low, high
