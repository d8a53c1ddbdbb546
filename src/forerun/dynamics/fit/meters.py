"""How each meter follows the emitters' heat."""

from collections.abc import Sequence

import numpy as np

from forerun.dynamics.equipment.emitter import Emitter
from forerun.dynamics.fit.emitters import polarity
from forerun.dynamics.fit.gains import add_gains
from forerun.dynamics.fit.least_squares import Terms, block_grams, solve
from forerun.dynamics.system.system import System, command_range
from forerun.dynamics.zones.lags import bank, within
from forerun.logs.log import Log


def fit_meter(
    log: Log, system: System, meter: str, emitters: Sequence[Emitter], resamples: np.ndarray
) -> np.ndarray:
    """The meter's change for a unit of each emitter's heat, with shape (emitters, resamples)."""
    gains = np.zeros((len(emitters), len(resamples)))
    if any(emitter.meter == meter for emitter in emitters):
        return (
            gains
            + np.array([emitter.share * (emitter.meter == meter) for emitter in emitters])[:, None]
        )
    own = system.part_of.get(meter)
    chosen = [index for index, emitter in enumerate(emitters) if own in (None, emitter.part.name)]
    sign = polarity(log.column(meter))
    terms = Terms()
    terms.add("meter", -sign * log.column(meter), positive=True)
    for index in chosen:
        # A meter may trail the heat a little; its whole response is counted at once.
        lags = bank(log, emitters[index].heat)[
            :, : within(log.step, 0.6 if len(chosen) < 9 else 1e-9)
        ]
        terms.add(index, lags, positive=command_range(log, emitters[index].part.command)[0] >= 0)
    add_gains(terms, log, system.weather.without_outdoor())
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
