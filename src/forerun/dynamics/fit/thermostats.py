"""Setpoints. A local loop gives whatever heat holds its zone there, from none to its most."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from forerun.dynamics.drives import Drive, Law, straight
from forerun.dynamics.fit.emitters import polarity
from forerun.dynamics.system.wiring import meters_for
from forerun.dynamics.zones.lags import following, previous
from forerun.logs.log import Log

_SETPOINT = re.compile(r"set_?p|st?pt|sp$|(^|_)sp_|thermostat", re.IGNORECASE)
_SUPPLY = re.compile(
    r"supply|water|flow|discharge|(^|_)(c?hw[st]*|sat|dat|swt)(_|$)", re.IGNORECASE
)
_COOLING, _HEATING = re.compile("cool|clg", re.IGNORECASE), re.compile("heat|htg", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Loop:
    """One zone's thermostat, as the log shows it."""

    action: str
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


def _lead(log: Log, action: str, zone: str) -> np.ndarray:
    return following(log, log.column(zone)) - log.column(action)


def is_setpoint(log: Log, action: str, zones: tuple[str, ...]) -> bool:
    """By its name and scale, or because a zone keeps landing on it."""
    if kind := log.signals.kinds.get(action):
        return kind == "setpoint"
    leads = np.array([_lead(log, action, zone) for zone in zones])
    apart = np.abs(leads)
    if _SETPOINT.search(action) and not _SUPPLY.search(action):
        return bool(np.median(apart, axis=1).min() < 15)
    on, beside = (apart < 0.2).mean(1), ((apart > 0.4) & (apart < 0.8)).mean(1)
    crosses = np.minimum((leads > 0.5).mean(1), (leads < -0.5).mean(1))
    lands = (on > 1.5 * beside) & (on > np.where(crosses < 0.002, 0.01, 0.1))
    return bool(lands.any() and np.quantile(apart, 0.9) < 15)


def _sign(log: Log, action: str, zones: tuple[str, ...]) -> int:
    """Zones float above a heating setpoint. Names mislead, so they only settle a close case."""
    lead = np.mean([_lead(log, action, zone) for zone in zones], axis=0)
    low, middle, high = np.quantile(lead, [0.03, 0.5, 0.97])
    if abs(middle) > 1.5 or abs(high + low) > 1.5:
        return 1 if (middle if abs(middle) > 1.5 else high + low) > 0 else -1
    if bool(_COOLING.search(action)) != bool(_HEATING.search(action)):
        return -1 if _COOLING.search(action) else 1
    return 1 if high + low > 0 else -1


def _loop(log: Log, action: str, zone: str, sign: int) -> Loop:
    gap = sign * _lead(log, action, zone)
    near = np.sort(gap[np.abs(gap) < 1.5])
    if len(near) < 20:
        return Loop(action, zone, sign, gap, 0.1)
    # The densest third of the gaps shows where the loop holds the zone, and how tightly.
    count = len(near) // 3
    first = (near[count:] - near[:-count]).argmin()
    gap = gap - np.median(near[first : first + count + 1])
    steady = (np.abs(gap) < 0.5) & (np.abs(previous(log, gap)) < 0.5)
    jitter = np.abs(gap - previous(log, gap))[steady]
    return Loop(
        action, zone, sign, gap, 0.03 + 1.5 * float(np.quantile(jitter, 0.7) if len(jitter) else 0)
    )


def find_loops(log: Log, zones: Mapping[str, tuple[str, ...]]) -> list[Loop]:
    """A loop for each of these setpoints in each of its zones, with the meters shared out."""
    loops = []
    for action, served in zones.items():
        sign = _sign(log, action, served)
        own = [_loop(log, action, zone, sign) for zone in served]
        activity = np.mean([loop.active for loop in own], axis=0)
        meters = meters_for(log, action, activity) if activity.any() else []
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


def drive(log: Log, loop: Loop, heat: np.ndarray, effects: np.ndarray, headroom: float) -> Drive:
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
    bounds = log.signals.actions[loop.action]
    laws = tuple(
        Law(straight(loop.sign / each, bounds), cap=cap, holds=loop.sign / each) for each in effects
    )
    zones = (loop.zone,)
    return Drive(
        "setpoint", loop.action, zones, loop.sign, heat, -wanted, laws, loop.meter, loop.share
    )
