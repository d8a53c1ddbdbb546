"""What the fit shows about itself: errors on unseen days, and how well each action was seen."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from threadpoolctl import threadpool_limits

from forerun.dynamics.fit.building import Building
from forerun.dynamics.fit.forms import Group, GroupFit, emitters_of
from forerun.dynamics.fit.gains import add_gains
from forerun.dynamics.fit.least_squares import Terms, blocks, held_out, solve
from forerun.dynamics.fit.meters import Meter
from forerun.dynamics.zones.lags import advance, bank, decays, previous, within
from forerun.logs.log import Log


@dataclass(frozen=True)
class Forecast:
    """Each day predicted from its first reading and the logged heat, by a fit to other days."""

    zones: tuple[str, ...]
    measured: np.ndarray  # on each row
    error: np.ndarray  # predicted minus measured

    @cached_property
    def rmse(self) -> float:
        return float(np.sqrt(np.mean(self.error**2)))

    @cached_property
    def spread(self) -> float:
        return float(self.measured.std())

    @cached_property
    def unexplained(self) -> float:
        """The error as a share of the temperature's own spread, taken as half a degree at least."""
        return self.rmse / max(self.spread, 0.5)


def forecasts(building: Building) -> list[Forecast]:
    """By the last form: the others leave slow errors to their noise models."""
    log, tracers = building.log, building.tracer_errors.items()
    found = [_forecast(log, *each) for each in building.forms[-1].items()]
    return found + [Forecast((name,), log.column(name), error) for name, error in tracers]


def meter_forecasts(building: Building) -> list[Forecast]:
    """Each meter from the logged commands and temperatures."""
    log, known = building.log, building.meter_errors
    return [
        Forecast((n,), log.column(n), known[n] if n in known else _meter_errors(building, n))
        for n in log.signals.meters
    ]


def _meter_errors(building: Building, name: str) -> np.ndarray:
    """With no thermostat behind it: by its emitters' own law, then by its other loads."""
    log, meter = building.log, Meter(building.log, building.system, name)
    emitters = emitters_of(building.forms[0])
    own = {id(e.missed): e.missed for e in emitters if e.meter == name and e.missed is not None}
    errors = np.sum([*own.values()], axis=0) if own else -log.column(name)
    if own and not meter.stated:
        return errors
    terms = meter.others(log)
    terms.add("meter", meter.sign * errors, positive=True)
    loads = meter.loads([e for e in emitters if e.meter != name]) | meter.fans(emitters)
    lags = within(log.step, 0.6) if len(loads) < 9 and meter.starts is None else 1
    for load, values in loads.items():
        terms.add(load, bank(log, values)[:, :lags], positive=bool(values.min() >= 0))
    matrix, sizes = meter.summed(terms.matrix()), meter.summed(np.ones(len(log))).astype(int)
    edges = np.searchsorted(sizes.cumsum() - sizes, blocks(log))
    grams = np.array([part.T @ part for part in np.split(matrix, edges[1:-1])])
    sums = held_out(matrix, grams, edges, lambda g: solve(g, terms.positive, terms.pick("meter")))
    return meter.sign * np.repeat(sums / sizes, sizes)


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


@threadpool_limits.wrap(1)
def excitation(building: Building, action: str, schedules: tuple[str, ...] = ()) -> np.ndarray:
    """The action less all of it that a heat balance could credit to something else.

    Those `schedules` may mark when people come, whose heat is not logged.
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
        near = [d.part for d in building.emitters if set(d.zones) & set(emitters[0].zones)]
        beside = [a for a in log.signals.actions if a != action and any(p.reads(a) for p in near)]
        terms.add("beside", log.matrix(tuple(beside)))
    for name in schedules:
        terms.add(("people", name), _as_occupancy(log, log.column(name)))
    add_gains(terms, log, building.system.weather.without_outdoor())
    matrix = terms.matrix() * (log.age >= 2)[:, None]
    return matrix @ solve(matrix.T @ matrix, terms.positive, terms.pick("action"))


def _as_occupancy(log: Log, schedule: np.ndarray) -> np.ndarray:
    """As much of a schedule as people could follow: its usual week, and its days off.

    The rest, such as a copy of a randomised action, says nothing of them.
    """
    kind = np.maximum(log.column("weekday") - 4, 0)  # workday, Saturday, Sunday
    slot = np.unique(24 * kind + log.column("hour"), return_inverse=True)[1]

    def usual(values: np.ndarray) -> np.ndarray:
        return (np.bincount(slot, values) / np.bincount(slot))[slot]

    high = 1.0 * (schedule > (schedule.min() + schedule.max()) / 2)
    regular = (high - usual(high)).var() < 0.5 * high.var()
    few_levels = len(np.unique(schedule)) <= 3
    return np.column_stack([usual(schedule), regular * (schedule if few_levels else high)])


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
