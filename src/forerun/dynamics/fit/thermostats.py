"""Setpoints. A local loop gives whatever heat holds its zone there, from none to its most."""

from dataclasses import dataclass, replace

import numpy as np

from forerun.core.equipment import Part
from forerun.dynamics.equipment.emitter import Emitter
from forerun.dynamics.equipment.thermostat import Thermostat
from forerun.dynamics.fit.emitters import polarity
from forerun.dynamics.system.system import System
from forerun.dynamics.zones.lags import following, previous
from forerun.logs.log import Log


@dataclass(frozen=True, eq=False)
class Loop:
    """One zone's thermostat, as the log shows it."""

    part: Part
    zone: str
    sign: int
    gap: np.ndarray  # how far the zone ends each step on the easy side of where the loop holds it
    tolerance: float  # of sensor noise
    meter: str | None = None
    share: float = 1.0
    heat: np.ndarray | None = None  # as if every zone on the meter needed as much

    @property
    def active(self) -> np.ndarray:
        return self.gap < self.tolerance if self.heat is None else self.heat > 0

    @property
    def held(self) -> np.ndarray:
        return np.abs(self.gap) < self.tolerance


def _loop(log: Log, part: Part, zone: str) -> Loop:
    sign = 1 if part.control == "heating_setpoint" else -1
    gap = sign * (following(log, log.column(zone)) - log.evaluate(part.command))
    near = np.sort(gap[np.abs(gap) < 1.5])
    if len(near) < 20:
        return Loop(part, zone, sign, gap, 0.1)
    # The densest third of the gaps shows where the loop holds the zone, and how tightly.
    count = len(near) // 3
    first = (near[count:] - near[:-count]).argmin()
    gap = gap - np.median(near[first : first + count + 1])
    steady = (np.abs(gap) < 0.5) & (np.abs(previous(log, gap)) < 0.5)
    jitter = np.abs(gap - previous(log, gap))[steady]
    return Loop(
        part, zone, sign, gap, 0.03 + 1.5 * float(np.quantile(jitter, 0.7) if len(jitter) else 0)
    )


def find_loops(log: Log, system: System, parts: list[Part]) -> list[Loop]:
    """A loop for each of these setpoints in each of its zones, with the meters shared out."""
    loops = []
    for part in parts:
        own = [_loop(log, part, zone) for zone in part.zones]
        activity = np.mean([loop.active for loop in own], axis=0)
        meters = system.meters_for(log, part.name, activity) if activity.any() else []
        meters = [name for name in meters if _follows(log.column(name), activity)]
        loops += [replace(loop, meter=next(iter(meters), None)) for loop in own]
    shared = [loop for loop in loops if loop.meter is None]
    for meter in dict.fromkeys(loop.meter for loop in loops if loop.meter):
        shared += _share_out(log, meter, [loop for loop in loops if loop.meter == meter])
    return shared


def _follows(meter: np.ndarray, activity: np.ndarray) -> bool:
    """Whether the meter reads more while the loops work. It may, if they never rest."""
    busy = activity >= activity.mean()
    reading = polarity(meter) * meter
    return (~busy).mean() < 0.05 or reading[busy].mean() > np.quantile(reading[~busy], 0.4)


def base_load(log: Log, reading: np.ndarray, idle: np.ndarray) -> np.ndarray:
    """What the meter reads at each time of the week with every loop idle: fans, lights, plugs."""
    slots = int(min(log.steps_per_day, 96))
    kind = np.maximum(log.column("weekday") - 4, 0).astype(int)  # workday, Saturday, Sunday
    slot = kind * slots + (log.column("hour") * slots / 24).astype(int)
    order = np.argsort(slot, kind="stable")
    typical, lowest = np.full((2, 3 * slots), np.nan)
    for rows in np.split(order, np.flatnonzero(np.diff(slot[order])) + 1):
        lowest[slot[rows[0]]] = np.quantile(reading[rows], 0.1)
        if idle[rows].sum() >= 2:
            typical[slot[rows[0]]] = np.quantile(reading[rows][idle[rows]], 0.3)
    known = np.flatnonzero(np.isfinite(typical))
    if not len(known):
        return np.zeros(len(log))
    filled = np.interp(np.arange(3 * slots), known, typical[known], period=3 * slots)
    return np.where(np.isfinite(typical), typical, np.fmin(filled, lowest))[slot]


def _share_out(log: Log, meter: str, loops: list[Loop]) -> list[Loop]:
    """Split a meter equally among the loops that are at work."""
    reading = polarity(log.column(meter)) * log.column(meter)
    gaps = np.array([loop.gap - loop.tolerance for loop in loops])
    heat = np.maximum(reading - base_load(log, reading, gaps.min(0) > 0.3), 0)
    # A sensor may sit above the setpoint while some part of its zone still calls for heat.
    calling = (heat > 0.01 * np.quantile(heat, 0.99)) & (gaps == gaps.min(0)) & (gaps < 2)
    active = (gaps < 0) | calling
    zones = len({loop.zone for loop in loops})
    heats = heat * zones * active / np.maximum(active.sum(0), 1)
    share = polarity(log.column(meter)) / zones
    return [replace(loop, share=share, heat=each) for loop, each in zip(loops, heats, strict=True)]


def denoised(log: Log, zone: str, loops: list[Loop]) -> np.ndarray:
    """The zone's temperature, less the sensor's noise wherever a loop holds it."""
    noise = sum(loop.sign * loop.gap * loop.held for loop in loops if loop.zone == zone)
    return log.column(zone) - np.where(log.age > 0, previous(log, noise + np.zeros(len(log))), 0)


def emitter(
    log: Log, loop: Loop, heat: np.ndarray, effects: np.ndarray, headroom: float
) -> Emitter:
    """The loop as an emitter. `effects` is each model's warming in one step, for a unit of heat.

    Unless the log shows the loop at its capacity, that is `headroom` times the most it gave.
    """
    effect, top = float(np.median(effects)), float(heat.max())
    behind = (loop.gap < -2 * loop.tolerance) & (heat > 0.6 * np.quantile(heat, 0.995))
    cap = top if behind.sum() > 10 else top * headroom if top > 0 else np.inf
    # A loop that cycles gives its heat in bursts; what it needs is their average.
    cycling = (loop.gap < -2 * loop.tolerance) & ~behind
    cycling |= previous(log, cycling) | following(log, cycling)
    nearby = (previous(log, heat) + heat + following(log, heat)) / 3
    wanted = np.where(cycling & (loop.gap < loop.tolerance), nearby, heat)
    # Heat while the sensor is past the setpoint goes to only a part of its zone.
    slack = np.where(heat > 0, 0.5 * (loop.gap - loop.tolerance), loop.gap)
    wanted = wanted - np.maximum(slack, 0) / effect
    wanted = np.where(behind, cap - loop.gap / effect, wanted)
    laws = tuple(Thermostat(loop.sign / each, cap) for each in effects)
    return Emitter(loop.part, (loop.zone,), loop.sign, heat, wanted, laws, loop.meter, loop.share)
