"""What the fit shows about itself: errors on unseen days, and how well each action was seen."""

from dataclasses import dataclass

import numpy as np

from forerun.dynamics.fit.building import Building
from forerun.dynamics.fit.forms import Group, GroupFit
from forerun.dynamics.fit.gains import add_gains
from forerun.dynamics.fit.least_squares import Terms, solve
from forerun.dynamics.zones.lags import advance, bank, decays, previous
from forerun.logs.log import Log


@dataclass(frozen=True)
class Forecast:
    """Each day predicted from its first reading and the logged heat, by a fit to other days."""

    zones: tuple[str, ...]
    measured: np.ndarray  # on each row
    error: np.ndarray  # predicted minus measured

    @property
    def rmse(self) -> float:
        return float(np.sqrt(np.mean(self.error**2)))

    @property
    def spread(self) -> float:
        return float(self.measured.std())

    @property
    def unexplained(self) -> float:
        """The error as a share of the temperature's own spread, taken as half a degree at least."""
        return self.rmse / max(self.spread, 0.5)


def forecasts(building: Building) -> list[Forecast]:
    """By the last form: the others leave slow errors to their noise models."""
    log, tracers = building.log, building.tracer_errors.items()
    found = [_forecast(log, *each) for each in building.forms[-1].items()]
    return found + [Forecast((name,), log.column(name), error) for name, error in tracers]


def _forecast(log: Log, group: Group, fit: GroupFit) -> Forecast:
    own, decay = fit.thetas[fit.places["own"]].mean(1), decays(log.step)
    starts = np.flatnonzero((log.age == 0) | (log.day != previous(log, log.day)))
    lengths = np.diff(starts, append=len(log))
    error, lags = np.zeros(len(log)), np.zeros((len(starts), len(decay)))
    for step in range(1, lengths.max()):
        going = step < lengths
        rows = starts[going] + step
        error[rows] = lags[going] @ own + fit.errors[rows - 1]
        lags[going] = advance(lags[going], error[rows, None], decay)
    return Forecast(group.zones, group.temperature, error)


def excitation(building: Building, action: str, suspects: tuple[str, ...] = ()) -> np.ndarray:
    """The action less all of it that a heat balance could credit to something else.

    `suspects` are further signals that may stand for unlogged gains.
    """
    log, values = building.log, building.log.column(action)
    emitters = [emitter for emitter in building.emitters if emitter.part.reads(action)]
    terms = Terms()
    terms.add("action", values - values.mean(), positive=True)
    # A zone follows its setpoint, but that is the very effect to be measured.
    if not emitters[0].part.thermostatic:
        terms.add("past", previous(log, bank(log, values)[:, :2]))
        for index, zones in enumerate([*zip(emitters[0].zones[:5]), emitters[0].zones]):
            terms.add(index, bank(log, log.mean(zones))[:, :3])
        beside = {d.part.name for d in building.emitters if set(d.zones) & set(emitters[0].zones)}
        suspects += tuple(sorted(beside & set(log.signals.actions) - {action}))
    terms.add("suspects", log.matrix(suspects))
    add_gains(terms, log, building.system.weather.without_outdoor())
    matrix = terms.matrix() * (log.age >= 2)[:, None]
    return matrix @ solve(matrix.T @ matrix, terms.positive, terms.pick("action"))


def effects(building: Building, action: str) -> np.ndarray:
    """On each model, the degrees by which the action's usual swing would move its zones, held."""
    found = []
    for fits in building.forms:
        moves = [
            np.abs(response.sum(0))
            * emitter.heat.std()
            / (1 - fit.thetas[fit.places["own"]].sum(0) + 1e-6)
            for fit in fits.values()
            for emitter, response in fit.responses.items()
            if emitter.part.reads(action)
        ]
        found.append(np.max(moves, axis=0))
    return np.concatenate(found)
