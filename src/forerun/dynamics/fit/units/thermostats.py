"""How each zone's thermostat behaves: where it holds, how it droops, and when it runs out."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import binary_opening, uniform_filter1d
from scipy.optimize import nnls

from forerun.dynamics.equipment.thermostat import Thermostat
from forerun.dynamics.zones.lags import previous, recur
from forerun.logs.log import Log

REACH = 2.0  # K past its setpoint, at which a loose loop may still be at work
RESET_HOURS = (0.5, 1.5, 4.0)
TRACE = 0.05  # of a zone's highest load
LEAST_BAND = 0.3  # K: a narrower proportional band is as good as none


@dataclass(frozen=True)
class Landing:
    """Where a zone ends its steps, against its setpoint."""

    centre: float
    tolerance: float
    sharp: bool  # the loop holds it there within the sensor's noise
    step: float  # to which its sensor rounds

    @classmethod
    def of(cls, log: Log, gap: np.ndarray, watched: np.ndarray, step: float) -> "Landing":
        """From the `watched` rows, on which this thermostat alone could hold it."""
        gap = np.where(watched, gap, 2 * REACH)
        near = np.sort(gap[np.abs(gap) < REACH])
        if len(near) < 20:
            return cls(0.0, 0.15, True, step)
        found: list[Landing] = []
        for count in (len(near) // 4, max(len(near) // 20, 10)):  # it may seldom be needed
            inside = near if not found else near[np.abs(near) < 0.6]
            if len(inside) <= count:
                break
            first = (inside[count:] - inside[:-count]).argmin()
            centre = float(np.median(inside[first : first + count + 1]))
            apart = np.abs(gap - centre)
            jitter = np.abs(gap - previous(log, gap))[(apart < 0.5) & (previous(log, apart) < 0.5)]
            tolerance = 0.03 + 1.5 * float(np.quantile(jitter, 0.7) if len(jitter) else 0)
            on, beside = (apart < tolerance).sum(), (apart < 3 * tolerance).sum()
            # A zone that only drifts past would spend twice as long beside the centre as on it.
            if on > 0.55 * beside and abs(centre) < 0.6 and tolerance < 0.5:
                return cls(centre, tolerance, True, step)
            found.append(cls(0.0, tolerance, False, step))
        return found[0]

    @property
    def noise(self) -> float:
        """How far off the centre a held zone may read. The least noise can flip a coarse sensor."""
        return max(self.tolerance, 1.01 * self.step)

    @property
    def reach(self) -> float:
        return self.centre + self.tolerance if self.sharp else REACH


@dataclass(frozen=True)
class Loop:
    """One zone's thermostat on one side, and what replay needs of each logged row."""

    law: Thermostat
    capacity: float  # for a reach of one
    error: float | None  # of that, as a share; None if the log never shows it at its capacity
    aim: np.ndarray  # past its setpoint, with the errors that it made
    other_aim: np.ndarray  # the same had the unit been off while it ran, or the reverse
    saturated: np.ndarray


def lasting(log: Log, rows: np.ndarray, hours: float = 1.0) -> np.ndarray:
    """Those rows that lie in an unbroken run of them."""
    return binary_opening(rows, np.ones(max(round(hours * 3600 / log.step), 3), bool))


def fit_loop(
    log: Log,
    landing: Landing,
    gap: np.ndarray,
    heat: np.ndarray,
    reach: np.ndarray,
    running: np.ndarray,
    waiting: np.ndarray,
) -> Loop:
    busy = (heat > 0) & (reach > 0.3 * np.quantile(reach, 0.9))
    load = heat / np.maximum(reach, 1e-3)
    top = float(np.quantile(load[busy], 0.995)) if busy.sum() > 5 else np.inf
    law, offset, memory = Thermostat(), landing.centre, np.zeros(len(log))
    if busy.sum() > 20:
        main = running if (busy & running).sum() > 50 else ~running
        modulating = busy & main & (load < 0.8 * top) & ~(landing.sharp & lasting(log, gap < -1))
        law, offset, memory = _throttling(log, gap, heat, modulating, top)
        offset = landing.centre if landing.sharp and not law.droop else offset
    held = gap + law.droop * heat - law.reset * memory
    tolerance = landing.noise
    if (law.droop or not landing.sharp) and busy.any():
        tolerance = max(tolerance, 2.5 * float(np.median(np.abs(held - offset)[busy])))
    behind = held < offset - 1.5 * tolerance
    flat_out = behind & busy & (load > 0.5 * top) & ~waiting
    saturated = flat_out | (lasting(log, behind) & ~waiting)
    known = flat_out.sum() > 8
    low, capacity, high = np.quantile(load[flat_out], [0.35, 0.6, 0.85]) if known else [top] * 3
    error = float(np.clip((high - low) / capacity / 2, 0.01, 0.2)) if known else None
    # A loop that cycles falls short between its bursts, and that is part of how it holds.
    holding = ((heat > 0) | behind) & ~saturated
    # A trace of heat may be the fit's error, and a zone far past its aim is there for another's.
    telling = holding & (behind | (load > TRACE * top)) & (gap < landing.reach + landing.noise)
    telling &= ~waiting
    usual = {}
    for mode in (False, True):
        errors = held[telling & (running == mode)]
        errors = errors if len(errors) > 20 else held[telling & ~behind]
        usual[mode] = np.resize(errors if len(errors) > 20 else [offset], len(log))
    same, other = (np.where(running, usual[mode], usual[not mode]) for mode in (True, False))
    bound = np.where(saturated, np.maximum(same, held), np.minimum(same, held))
    shift = law.reset * memory
    return Loop(
        law, capacity, error, np.where(holding, held, bound) + shift, other + shift, saturated
    )


def _throttling(
    log: Log, gap: np.ndarray, heat: np.ndarray, modulating: np.ndarray, top: float
) -> tuple[Thermostat, float, np.ndarray]:
    """gap = offset - droop * heat + reset * memory, in hourly means, which hide on/off cycles."""
    width = max(round(3600 / log.step), 1)
    rows = uniform_filter1d(modulating.astype(float), width) > 0.99
    best = np.inf, Thermostat(), float(np.median(gap[heat > 0])), np.zeros(len(log))
    for hours in RESET_HOURS if rows.sum() > 30 else ():
        decay = float(np.exp(-log.step / 3600 / hours))
        memory = previous(log, recur((1 - decay) * heat, np.array([-decay]), log.age))
        columns = uniform_filter1d(np.column_stack([-heat, memory - heat, gap]), width, 0)[rows]
        weight = np.ones(rows.sum())
        for _ in range(4):
            middle = np.average(columns, 0, weight**2)
            scaled = (columns - middle) * weight[:, None]
            slopes = nnls(scaled[:, :2], scaled[:, 2])[0]
            error = np.abs((columns - middle) @ np.r_[-slopes, 1])
            weight = 1 / np.sqrt(np.maximum(1, error / (2 * np.median(error) + 1e-9)))
        plain = np.abs(columns[:, 2] - np.median(columns[:, 2])).mean()
        if error.mean() < min(best[0], 0.85 * plain) and slopes.sum() * top > LEAST_BAND:
            law = Thermostat(float(slopes.sum()), float(slopes[1]), decay)
            best = error.mean(), law, float(middle[2] - middle[:2] @ slopes), memory
    return best[1:]
