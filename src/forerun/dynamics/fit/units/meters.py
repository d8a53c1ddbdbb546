"""The meters of a cluster: their level, and the other loads that they may hold."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from scipy.optimize import nnls

from forerun.dynamics.equipment.prior import Prior
from forerun.dynamics.fit.emitters import polarity
from forerun.dynamics.fit.gains import timer_slots
from forerun.dynamics.fit.resolution import windows
from forerun.dynamics.fit.units.thermostats import lasting
from forerun.dynamics.fit.units.units import Unit
from forerun.dynamics.system.system import System
from forerun.dynamics.zones.lags import bank, within
from forerun.logs.log import Log
from forerun.logs.points.units import UNITS, quantity

OTHER_UNIT = 100.0  # how many times off its expected level a meter must be, to have its own unit
LEAST_LEVEL = 0.5
PROFILE_HOURS = 4.0  # over which other loads stay alike
BALANCES = (-6.0, 0.0, 6.0, 12.0)  # °C outdoors, below which an unlogged room may need heat
SHARED = 0.03  # of its usual reading: a meter that never falls below this holds other loads


def in_kilowatts(log: Log, meter: str) -> float:
    unit = log.signals.units.get(meter)
    size = UNITS[unit].size if unit and quantity(unit) == "power" else 1.0
    return polarity(log.column(meter)) * size


def averaging(log: Log, meter: str, rows: np.ndarray) -> sparse.csr_array:
    """What turns values on those rows into their means over the windows that the meter resolves."""
    starts = windows(log, meter)
    window = np.unique(rows if starts is None else np.digitize(rows, starts), return_inverse=True)[
        1
    ]
    member = sparse.csr_array((np.ones(len(rows)), (np.arange(len(rows)), window)))
    return member @ sparse.diags_array(1 / np.bincount(window)) @ member.T


def other_loads(
    log: Log, system: System, heats: Sequence[np.ndarray], used: np.ndarray
) -> np.ndarray:
    """Columns whose weights share one prior, after a constant. Those of `_cold` come last."""
    hours = np.arange(24)
    apart = np.abs((hours[:, None] - hours + 12) % 24 - 12)
    alike = np.kron(0.6 * np.eye(3) + 0.4, np.exp(-apart / PROFILE_HOURS))
    profile = np.linalg.cholesky(alike)[timer_slots(log)]
    people = [name for name in system.weather.others if system.quantities.get(name) == "occupancy"]
    year = log.column("@date") * 2 * np.pi / 365.25
    logged = [(log.column(name), 1.0) for name in people]
    logged += [(used, 0.3)]  # lights that keep the plant's hours, and would pass for its fans
    logged += [(log.column(name), 0.15) for name in system.weather.sunny]
    logged += [(each, 10.0) for each in heats] + [(np.cos(year), 0.1), (np.sin(year), 0.1)]
    columns = [weight * each / (np.abs(each).max() + 1e-12) for each, weight in logged]
    return np.column_stack([np.ones(len(log)), profile, *columns, _cold(log, system)])


def _cold(log: Log, system: System) -> np.ndarray:
    """What heaters in rooms that are not logged would draw, for each of BALANCES."""
    if not system.weather.outdoor:
        return np.zeros((len(log), len(BALANCES)))
    felt = bank(log, system.celsius(log.column(system.weather.outdoor)))[:, within(log.step, 1)]
    return np.maximum(np.array(BALANCES) - felt[:, None], 0) / 10


def heats_elsewhere(log: Log, cold: np.ndarray, reading: np.ndarray, idle: np.ndarray) -> bool:
    """Whether a meter follows the cold while every logged zone is idle."""
    rows = lasting(log, idle)
    own, colder = reading[rows], cold[rows]
    if rows.sum() < log.steps_per_day or own.std() < SHARED * reading.std():
        return False
    return bool(np.cov(own, colder)[0, 1] > 0.5 * own.std() * colder.std())


def timetabled(log: Log, reading: np.ndarray, idle: np.ndarray) -> float:
    """How large the loads are that a meter shows while the plant is idle, such as clocked fans."""
    rows = lasting(log, idle)
    size = float(np.quantile(reading[rows], 0.95)) if rows.sum() > 20 else 0.0
    return size if size > SHARED * np.sqrt(np.mean(reading**2)) else 0.0


def base_spread(reading: np.ndarray) -> float:
    """How large a meter's other loads may be. Lights and plugs never fall to nothing."""
    usual, least = np.sqrt(np.mean(reading**2)), max(np.quantile(reading, 0.01), 0)
    return float(1.5 * least if least > SHARED * usual else 0.0)


def levels(
    units: Sequence[Unit], meters: tuple[str, ...], drawn: np.ndarray, readings: np.ndarray
) -> tuple[np.ndarray, dict[tuple[int, int], Prior]]:
    """Each meter's reading for a unit of heat in every zone, and its level on each load.

    `drawn` is a first guess of what the loads drew. Stated sources tie the meters' units together.
    """
    places = [
        (3 * index + load, meters.index(name))
        for index, unit in enumerate(units)
        for load, names in enumerate(unit.meters)
        for name in names
    ]
    drawn, readings = drawn - drawn.mean(0), readings - readings.mean(0)
    sizes, fits, priors = np.ones(len(meters)), np.zeros(len(meters)), {}
    stated = np.ones(len(meters), bool)
    for meter, reading in enumerate(readings.T):
        loads = [load for load, own in places if own == meter]
        known = [_spread(units[load // 3], load % 3) for load in loads]
        stated[meter] = all(known)
        weights = np.ones(len(loads)) if stated[meter] else nnls(drawn[:, loads], reading)[0]
        guess = drawn[:, loads] @ weights
        ratio = reading.std() / (guess.std() + 1e-9) if guess.any() else reading.std()
        main = int(np.argmax(weights * drawn[:, loads].std(0) * (np.array(loads) % 3 < 2)))
        sizes[meter] = ratio * (weights[main] or 1)
        fits[meter] = reading @ guess / (np.linalg.norm(reading) * np.linalg.norm(guess) + 1e-12)
        for load, weight, spread in zip(loads, weights, known, strict=True):
            level = min(weight / (weights[main] or 1), 5)
            level = 0.0 if load % 3 == 2 else level
            priors[load, meter] = (
                Prior(1.0, spread, LEAST_LEVEL)
                if spread
                else Prior(level, 0.03 if load == loads[main] else 0.5 + level)
            )
    if stated.any():
        common = sizes[np.argmax(np.where(stated, fits, -np.inf))]
        apart = (np.abs(np.log(sizes / common)) > np.log(OTHER_UNIT)) & (fits > 0.5)
        sizes[stated & ~apart] = common
    return sizes, priors


def _spread(unit: Unit, load: int) -> float:
    """How far a stated load's level may be from its law's, or 0 if it is not stated."""
    if load == 2:
        return 0.1 * unit.part.stated
    source = unit.source(1 - 2 * load)
    return 0.0 if source is None else 0.35 if source.by == "compressor" else 0.06
