"""How each meter follows the drives' heat."""

from collections.abc import Sequence

import numpy as np

from forerun.dynamics.drives import Drive
from forerun.dynamics.fit.emitters import polarity
from forerun.dynamics.fit.least_squares import Terms, block_grams, solve
from forerun.dynamics.system.wiring import namesake
from forerun.dynamics.zones.gains import Weather, add_gains
from forerun.dynamics.zones.lags import bank, within
from forerun.logs.log import Log


def fit_meter(
    log: Log, weather: Weather, meter: str, drives: Sequence[Drive], resamples: np.ndarray
) -> np.ndarray:
    """The meter's change for a unit of each drive's heat, with shape (drives, resamples)."""
    gains = np.zeros((len(drives), len(resamples)))
    if any(drive.meter == meter for drive in drives):
        return gains + np.array([drive.share * (drive.meter == meter) for drive in drives])[:, None]
    own = namesake(meter, log.signals.meters, tuple(log.signals.actions))
    chosen = [index for index, drive in enumerate(drives) if own in (None, drive.action)]
    sign = polarity(log.column(meter))
    terms = Terms()
    terms.add("meter", -sign * log.column(meter), positive=True)
    for index in chosen:
        # A meter may trail the heat a little; its whole response is counted at once.
        lags = bank(log, drives[index].heat)[
            :, : within(log.step, 0.6 if len(chosen) < 9 else 1e-9)
        ]
        terms.add(index, lags, positive=log.signals.actions[drives[index].action][0] >= 0)
    add_gains(terms, log, weather.without_outdoor())
    grams = block_grams(log, terms.matrix())
    for member, counts in enumerate(resamples):
        theta = solve(np.tensordot(counts, grams, 1), terms.positive, terms.pick("meter"))
        gains[chosen, member] = [sign * theta[terms.places[index]].sum() for index in chosen]
    return gains


def spare(log: Log) -> np.ndarray:
    """How far each meter could fall on each row. One that never read below zero never will."""
    readings = log.matrix(log.signals.meters)
    noisy_zero = readings.min(0, initial=0) > -0.02 * readings.max(0, initial=0)
    return np.where(noisy_zero, np.maximum(readings, 0), np.inf)
