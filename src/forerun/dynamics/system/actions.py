"""What an action controls, where the study does not say."""

import numpy as np

from forerun.core.equipment import Control
from forerun.dynamics.system.setpoints import FAR, NEAR, STEERED, Approach, feedback
from forerun.dynamics.system.states import SCALES
from forerun.dynamics.system.system import action_range
from forerun.logs.log import Log
from forerun.logs.points.units import convert, quantity
from forerun.logs.points.vocabulary import suggests

SUPPLY = (3.5, 95.0)  # °C: no water or air that conditions a zone is beyond these
NAME = 0.5  # a name's vote on heating or cooling, where each sign in the log has a whole one


def is_setpoint(action: str, approach: Approach, outdoor: str | None) -> bool:
    """Zones land on a setpoint, or at least stay near it while the plant works."""
    log = approach.log
    if kind := log.signals.kinds.get(action):
        return kind == "setpoint"
    if not approach.on_room_scale or log.signals.units.get(action, "K") not in SCALES:
        return False
    _, share, contrast = approach.landing
    if share > 0.2 and contrast > 6 and approach.holds_still:
        return True
    if feedback(log, approach.logged, approach.zones) < -STEERED:
        return False
    if (np.abs(approach.gap) < NEAR).mean() > (0.05 if approach.holds_still else 0.3):
        return not approach.acts_from_afar(outdoor)
    # No zone comes near: an idle setpoint and a mild supply temperature look alike.
    return suggests(action, "setpoint") and not suggests(action, "supply")


def is_idle_setpoint(approach: Approach) -> bool:
    """Beside a thermostat, a few set levels to which zones drift are its other setpoint."""
    few = len(np.unique(approach.logged)) <= 12
    livable = approach.values.max() >= 15  # supply air is colder than any room is kept
    return few and livable and approach.on_room_scale and np.abs(approach.gap).min() < 2 * FAR


def setpoint_side(action: str, approach: Approach, outdoor: str | None) -> Control:
    named = NAME * (suggests(action, "heating") - suggests(action, "cooling"))
    return "heating_setpoint" if approach.side(outdoor) + named > 0 else "cooling_setpoint"


def commands(log: Log, action: str, zones: tuple[str, ...], scale: str) -> list[Control]:
    """The likeliest reading of an action that is no setpoint, and then its rivals.

    They come from its values alone: its bounds may be any that clip nothing.
    """
    stated, unit = log.signals.kinds.get(action), log.signals.units.get(action)
    values = log.column(action)
    if stated in ("water", "setpoint") or (not stated and unit in SCALES):
        return ["supply_temp"]
    signed = action_range(log, action)[0] < 0  # to heat and to cool
    if stated == "power" or signed or (not stated and quantity(unit) == "power"):
        return ["power"]
    if stated == "valve" or unit is not None:
        return ["valve"]
    on = values != 0  # a supply temperature may be logged as zero while the plant is off
    supply = convert(values[on], scale, "°C")
    if not on.any() or supply.min() < SUPPLY[0] or supply.max() > SUPPLY[1]:
        return ["valve"]
    if not on.all():
        return ["valve", "supply_temp"] if supply.min() > 15 and np.ptp(supply) > 2 else ["valve"]
    # A supply that has nothing to do rests near the zone's own temperature, and a valve at zero.
    room = float(np.median(convert(log.mean(zones), scale, "°C")))
    rests = any(
        abs(end - room) < 1.5 * FAR and (supply == end).mean() > 0.01
        for end in (supply.min(), supply.max())
    )
    return ["supply_temp"] if rests else ["supply_temp", "valve"]
