"""On which rows each thermostat may have been at work. Where in doubt, it may have been."""

from dataclasses import astuple

import numpy as np
from scipy.ndimage import maximum_filter1d, minimum_filter1d, uniform_filter1d

from forerun.dynamics.fit.resolution import resolution, windows
from forerun.dynamics.fit.units.meters import base_spread
from forerun.dynamics.fit.units.model import Record
from forerun.dynamics.fit.units.thermostats import REACH, Landing, lasting
from forerun.dynamics.fit.units.units import SETBACK, Unit
from forerun.dynamics.zones.lags import following, previous
from forerun.logs.log import Log

Side = tuple[Unit, int]
BURST_HOURS = 1.5  # a unit that cycles after hours runs on past its setpoint for a while


def find_regimes(
    log: Log, records: list[Record], readings: np.ndarray, meters: tuple[str, ...]
) -> tuple[dict[Side, list[Landing]], dict[Side, bool | None]]:
    """Fill in each record's rows. Also, where its zones land, and if it works after hours."""
    landings, cycles = {}, dict[Side, bool | None]()
    for each in records:
        unit, serves = each.unit, each.serves
        off = np.broadcast_to(np.asarray(each.now.running) == 0, np.shape(each.now.zone))
        scheduled = "running" in unit.part.controls
        for sign, gap in each.gap.items():
            nearer = (gap < each.gap.get(-sign, np.inf)) | (gap < 0.5)
            watched = nearer & ~(off & scheduled & ~off.all(0))
            own = landings[unit, sign] = [
                Landing.of(log, gap[:, zone], watched[:, zone], resolution(start))
                for zone, start in enumerate(np.asarray(each.now.zone).T)
            ]
            shown = unit.meters[(1 - sign) // 2]
            reading = readings[:, [meters.index(name) for name in shown]].sum(1)
            reach, noise = np.array([(landing.reach, landing.noise) for landing in own]).T
            if reading.any() and serves.sum() == 1:
                # A meter of its own shows a zone's heat, wherever in the zone the sensor may be.
                reach[:] = REACH
            elif reading.any():
                nearest, resting = gap[:, serves].min(1), np.min(off[:, serves], axis=1)
                reach = np.maximum(reach, _overshoot(nearest, reading, resting))
            # Noise takes a held zone past any tolerance now and then, but not for long.
            near = maximum_filter1d(gap < reach, 3, 0)
            may = serves & near & nearer & (gap < reach + noise)
            cycles[unit, sign] = True
            if scheduled:
                asked = serves & off & (gap < 0.1)
                if unit.part.kind == "vav":  # one zone starts the air handler for all
                    asked = serves & off & asked.any(1, keepdims=True)
                bursts = off & maximum_filter1d(
                    asked, 2 * int(BURST_HOURS * 1800 / log.step) + 1, 0
                )
                cycles[unit, sign] = _cycles(
                    log, gap[:, serves], off[:, serves], bursts.any(1), reading
                )
                may = may & ~off if cycles[unit, sign] is False else may | bursts
            silent = lasting(log, reading < 0.005 * np.quantile(reading, 0.99))
            silent &= all(windows(log, name) is None for name in shown)  # a counter may only lag
            late, spare = _late(log, sign * np.asarray(each.now.zone), gap, noise)
            # Where every zone is late, the emitters may only be slow.
            waiting = late & ~late[:, serves].all(1, keepdims=True) & (spare > -2 * noise)
            each.may[sign] = may & ~silent[:, None] & ~(waiting & (spare > 2 * noise))
            each.waiting[sign] = waiting & each.may[sign]
            if "rated" in unit.priors:
                short = [-2 * z.noise - 0.1 if z.sharp else -REACH for z in own]
                each.full[sign] = each.may[sign] & (gap < short) & ~late
    return landings, cycles


def _late(
    log: Log, start: np.ndarray, gap: np.ndarray, noise: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Where a zone has yet to answer a raised setpoint, as if on a clock of its own.

    Also, how far it is past the setpoint that it had before.
    """
    end, row = following(log, start), np.arange(len(log))[:, None]
    aim, before = end - gap, previous(log, end - gap)
    raised = np.maximum.accumulate(row * (aim > before + SETBACK))
    then, earlier = (np.take_along_axis(each, raised, 0) for each in (start, before))
    answered = (end > then + 2 * noise) | (gap > -SETBACK) | (log.age == 0)[:, None]
    late = raised > np.maximum.accumulate(row * answered)
    return late, end - earlier


def _overshoot(nearest: np.ndarray, reading: np.ndarray, off: np.ndarray) -> float:
    """How far past the setpoint all the zones can be, while the meter still shows work."""
    reach = 0.0
    for rows in (off, ~off):
        busy, easy = reading[rows & (nearest < 0.1)], reading[rows & (nearest > 1.2)]
        if len(busy) < 20 or (len(easy) < 20 and base_spread(reading)):
            continue
        # With no easy row to show a fan's own power, this errs towards a longer reach.
        rest = np.median(easy) if len(easy) >= 20 else np.quantile(reading[rows], 0.01)
        for edge in np.arange(0.2, 1.2, 0.2):
            shown = reading[rows & (nearest > edge) & (nearest < edge + 0.2)]
            if len(shown) < 15 or np.median(shown) - rest < 0.25 * abs(np.median(busy) - rest):
                break
            reach = max(reach, edge + 0.4)
    return reach


def _cycles(
    log: Log, gap: np.ndarray, off: np.ndarray, asked: np.ndarray, reading: np.ndarray
) -> bool | None:
    """Whether a unit that is scheduled off still answers its thermostats, if the log shows."""
    easy = off.all(1) & ~asked
    if asked.sum() < 10:
        return None
    if reading.any() and easy.sum() > 10:
        rise = (reading[asked].mean() - np.median(reading[easy])) / np.sqrt(np.mean(reading**2))
        if rise > 0.03 or not base_spread(reading):
            return bool(rise > 0.01)
    return bool(lasting(log, (off & (gap < -0.5)).any(1), 2).sum() < 0.4 * asked.sum())


def steadied(
    log: Log, records: list[Record], landings: dict[Side, list[Landing]], start: np.ndarray
) -> np.ndarray:
    """The temperatures less the sensors' noise and the loops' cycles, wherever a loop holds them.

    No meter shows those, so they would make the zones seem lighter than they are.
    """
    width, change = max(round(3600 / log.step) | 1, 3), np.zeros_like(start)
    for each in records:
        for sign, gap in each.gap.items():
            own, may = landings[each.unit, sign], each.may[sign]
            centre, tolerance, sharp, _ = np.array([astuple(landing) for landing in own]).T
            setpoint = following(log, start) - sign * gap
            calm = may & log.usable[:, None] & (np.abs(setpoint - previous(log, setpoint)) < 0.2)
            inside = minimum_filter1d(calm, 2 * width - 1, 0)
            smooth = uniform_filter1d(uniform_filter1d(gap, width, 0), width, 0)
            held = may & (sharp > 0) & (np.abs(gap - centre) < tolerance)
            steady = np.where(inside, smooth, np.where(held, centre, gap))
            change = np.where(inside | held, sign * (steady - gap), change)
    return start + previous(log, change) * (log.age > 0)[:, None]
