"""The reasons for which a log cannot show an action's effect, each as a check of its own."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from forerun.dynamics.equipment.emitter import Emitter
from forerun.dynamics.fit.building import Building
from forerun.dynamics.fit.trims import is_reset, trims
from forerun.dynamics.fit.validation import effects, excitation
from forerun.dynamics.rollout.episodes import unsettled
from forerun.estimators.building.calibration import CALIBRATION


@dataclass(frozen=True)
class LoggedAction:
    """One action, as the checks see it."""

    building: Building
    name: str

    @property
    def emitters(self) -> list[Emitter]:
        return [emitter for emitter in self.building.emitters if emitter.part.reads(self.name)]

    @property
    def is_setpoint(self) -> bool:
        return any(each.part.thermostatic for each in self.emitters)

    @property
    def thermostats(self) -> list[Emitter]:
        """Those whose setpoint it is."""
        held = (each for each in self.emitters if each.part.thermostatic)
        return [e for e in held if any(r.signal == self.name for r in e.setpoint.reads)]

    @property
    def by_physics(self) -> bool:
        """It acts on stated plant under thermostats, whose laws say what the log does not."""
        return all(each.part.stated and each.part.thermostatic for each in self.emitters)

    @property
    def span(self) -> float:
        return self.building.system.span(self.building.log, self.name)

    @property
    def movement(self) -> float:
        return float(self.building.log.column(self.name).std())

    @cached_property
    def untrimmed_share(self) -> float:
        """The share of its movement that nothing else in the log could stand in for."""
        building, log = self.building, self.building.log
        # With no column for people, a comfort schedule may well mark their coming and going.
        people = "occupancy" in map(building.system.quantities.get, building.system.weather.others)
        return self._share(excitation(building, self.name, () if people else log.signals.schedules))

    @cached_property
    def own_share(self) -> float:
        """The same, with an operator's trims where that is little."""
        if self.untrimmed_share >= CALIBRATION.clear_excitation:
            return self.untrimmed_share
        log, weather = self.building.log, self.building.system.weather
        trimmed = self._share(trims(log, weather, self.name, self.emitters[0].zones))
        return float(np.hypot(self.untrimmed_share, CALIBRATION.trim_weight * trimmed))

    def _share(self, part: np.ndarray) -> float:
        return float(part.std() / max(self.movement, CALIBRATION.movement_floor * self.span))


def fragmented(action: LoggedAction) -> str | None:
    share = unsettled(action.building.log)
    if share <= CALIBRATION.most_fragmented:
        return None
    return (
        f"{share:.0%} of the log lies in pieces shorter than a day, too short for a "
        "new controller to settle in. If single readings are missing, bridge them with a "
        "longer `step` under [log], or a `hold` under [points]; otherwise export a fuller log."
    )


def idle(action: LoggedAction) -> str | None:
    emitters = action.thermostats or action.emitters
    active_steps = max(int((emitter.heat != 0).sum()) for emitter in emitters)
    if action.by_physics and (all(each.meter for each in emitters) or not action.thermostats):
        return None
    if active_steps >= CALIBRATION.least_active_days * action.building.log.steps_per_day:
        return None
    return f"{action.name} hardly ever called for heating or cooling in the log."


def constant(action: LoggedAction) -> str | None:
    # What the zones store is seen only when some setpoint, or the plant's hours, have moved them.
    log = action.building.log
    others = (LoggedAction(action.building, name) for name in log.signals.actions)
    moved = any(
        each.is_setpoint and each.movement >= CALIBRATION.least_movement * each.span
        for each in others
    )
    if action.by_physics and (moved or not action.thermostats):
        return None
    if action.movement >= CALIBRATION.least_movement * action.span:
        return None
    return f"{action.name} hardly moves in the log, so its effect was never seen."


def collinear(action: LoggedAction) -> str | None:
    if action.is_setpoint or action.own_share >= CALIBRATION.blind_excitation:
        return None
    # A meter gives the emitter's law, and the loss to outdoors gives what its heat does. Neither
    # is biased where the action follows the weather, and not the zone or its people.
    if all(each.meter and each.part.control == "supply_temp" for each in action.emitters):
        log, outdoor = action.building.log, action.building.system.weather.outdoor
        if outdoor and is_reset(log, action.name, outdoor):
            return None
    return (
        f"In the log, {action.name} is almost exactly a fixed mix of the temperatures, the "
        "weather and occupancy, so its effect cannot be told from theirs."
    )


def ineffective(action: LoggedAction) -> str | None:
    if action.is_setpoint:
        return None
    effect = np.quantile(effects(action.building, action.name), CALIBRATION.effect_quantile)
    if effect < CALIBRATION.least_effect:
        return f"The log shows no clear effect of {action.name} on any state."
    return None


Check = Callable[[LoggedAction], str | None]
CHECKS: tuple[Check, ...] = (fragmented, idle, constant, collinear, ineffective)


def first_refusal(action: LoggedAction) -> tuple[Check, str] | None:
    """The first check that the action fails, with its reason."""
    return next(((check, reason) for check in CHECKS if (reason := check(action))), None)
