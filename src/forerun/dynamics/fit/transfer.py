"""Carry a fitted building to days that its log does not hold: other weather, or a later period.

Each new day borrows the states, actions and heat of a similar logged day. The ensemble is then
forced by whatever its heat balance says that the borrowed day gets wrong.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from forerun.core.errors import InputError
from forerun.dynamics.fit.assemble import alternate
from forerun.dynamics.fit.building import Building
from forerun.dynamics.fit.forms import Group, GroupFit, emitters_of, with_heat
from forerun.dynamics.fit.meters import Meter
from forerun.dynamics.fit.sources import strata
from forerun.dynamics.rollout.episodes import midnights
from forerun.logs.log import Log

LEAD_IN_DAYS = 30
STRETCHES = 6  # of the log, whose mean errors show how far a model drifts
LASTING = 0.5  # of that drift's variance; the rest averages out over a longer period


class Moved(NamedTuple):
    building: Building  # its log holds the new days
    rows: np.ndarray  # of the fitted log, that each new row borrows


def same_days(building: Building, given: Mapping[str, np.ndarray]) -> Moved:
    """The logged days under other disturbances. What the model missed on them is replayed."""
    log = building.log
    shifted = replace(log, columns={**log.columns, **given})

    def missed(group: Group, fit: GroupFit) -> np.ndarray:
        return _errors(log, group, fit, slice(None))

    return _moved(building, shifted, np.arange(len(log)), 0, missed)


def other_days(building: Building, days: Log, seed: int, barred: np.ndarray | None = None) -> Moved:
    """New days, of which only the times, disturbances and schedules are read.

    `barred` says, for each new date and each logged one, that the first may not borrow the second.

    Nobody knows what will go unlogged on them. Each member replays that from another stretch of
    the log, and takes on a lasting bias as large as those that it showed on unseen weeks.
    """
    log, rng = building.log, np.random.default_rng(seed)
    rows = _similar_rows(building, days, barred)
    joined = (days.time[0] - log.time[-1]) / np.timedelta64(1, "s") == log.step
    start = max(log.first[-1], len(log) - round(LEAD_IN_DAYS * log.steps_per_day))
    lead = np.arange(start if joined else len(log), len(log))
    columns = {name: log.column(name)[np.r_[lead, rows]] for name in log.signals.names}
    for name in set(log.signals.given) & set(days.columns):
        columns[name][len(lead) :] = days.columns[name]
    for name in log.signals.states if joined else ():
        columns[name][len(lead)] = log.column(name)[-1]
    segment = np.r_[days.segment[:1].repeat(len(lead)), days.segment]
    whole = replace(log, time=np.r_[log.time[lead], days.time], segment=segment, columns=columns)
    members = len(building.ensemble) // len(building.forms)
    replayed = np.column_stack([_some_rows(log, days, rng) for _ in range(members)])
    # One mix of the stretches for all zones, since heat that one lacks has often gone to another.
    mix = strata(rng, STRETCHES, members) / np.sqrt(STRETCHES - 1)
    averaged = min((1 + len(log) / len(days)) / STRETCHES, 1)
    mix *= np.sqrt(LASTING + (1 - LASTING) * averaged)
    # What the model missed on a similar day may be a fault of its form, which recurs, or chance.
    recurs = (rng.permutation(members) + 0.5) / members

    def missed(group: Group, fit: GroupFit) -> np.ndarray:
        errors, plain = _errors(log, group, fit, slice(None)), building.forms[-1][group]
        common = errors.mean(1) - errors.mean()
        unseen = plain.errors * _loss(fit).mean() / _loss(plain).mean()
        drifts = max(_drifts(unseen), _drifts(common), key=np.std)
        passing = common[replayed] - common[replayed].mean(0)
        chance = np.sqrt(1 - recurs**2) * passing - (1 - recurs) * common[rows, None]
        return errors[rows] + chance - drifts @ mix

    return _moved(building, whole, np.r_[lead, rows], len(lead), missed)


def _drifts(errors: np.ndarray) -> np.ndarray:
    return np.array([part.mean() for part in np.array_split(errors - errors.mean(), STRETCHES)])


def _whole_days(log: Log) -> np.ndarray:
    if len(starts := midnights(log)) < 3:
        raise InputError("The log has fewer than 3 whole days to build on. Export a longer one.")
    return starts


def _rows_of(log: Log, days: Log, starts: np.ndarray) -> np.ndarray:
    """For each row of `days`, the row at its time of day, on the day that `starts` gives it."""
    steps = (days.column("hour") * 3600 / log.step + 1e-6).astype(int)
    return np.minimum(starts[days.day] + steps, log.last[starts[days.day]])


def _day_means(log: Log, values: np.ndarray) -> np.ndarray:
    return np.bincount(log.day, values) / np.bincount(log.day)


def _similar_rows(building: Building, days: Log, barred: np.ndarray | None) -> np.ndarray:
    """From days of the same kind, with the nearest disturbances."""
    log, starts = building.log, _whole_days(building.log)
    kinds = [np.maximum(_day_means(each, each.column("weekday")), 4) for each in (days, log)]
    apart = 100.0 * (kinds[0][:, None] != kinds[1][log.day[starts]])
    for name in (name for name in log.signals.given if name in days.columns):
        known = _day_means(log, log.column(name))[log.day[starts]]
        gaps = _day_means(days, days.column(name))[:, None] - known
        apart += (gaps / (known.std() + 1e-9)) ** 2 * (
            4 if name == building.system.weather.outdoor else 1
        )
    if barred is not None:
        apart[barred[:, log.day[starts]]] = np.inf
    if np.isinf(apart.min(1)).any():
        raise InputError("The log has too few whole days to build on. Export a longer one.")
    return _rows_of(log, days, starts[apart.argmin(1)])


def _some_rows(log: Log, days: Log, rng: np.random.Generator) -> np.ndarray:
    """From logged days that run on in order from a random one, each on the right weekday."""
    starts = _whole_days(log)
    weekdays, at, chosen = log.column("weekday")[starts], int(rng.integers(len(starts))), []
    for weekday in _day_means(days, days.column("weekday")):
        at = (at + 1 + int(np.argmax(np.roll(weekdays, -at - 1) == weekday))) % len(starts)
        chosen.append(starts[at])
    return _rows_of(log, days, np.array(chosen))


def _moved(
    building: Building,
    whole: Log,
    rows: np.ndarray,
    lead: int,
    missed: Callable[[Group, GroupFit], np.ndarray],
) -> Moved:
    """`whole` borrows `rows` of the log, and its first `lead` rows only settle the lags.

    `missed` gives the balance's errors to replay on the other rows, for each member.
    """
    states, ensemble, forcing = building.log.signals.states, building.ensemble, []
    for fits in building.forms:
        pushes: dict[str, np.ndarray] = {}
        for group, fit in fits.items():
            push = _errors(whole, group, fit, rows)[lead:] - missed(group, fit)
            pushes |= dict.fromkeys(group.zones, push)
        forcing.append(np.stack([pushes.get(zone, 0 * push) for zone in states], 1))
    new = whole.select(np.arange(len(whole)) >= lead)
    new = replace(new, columns={**new.columns, **_meters(building, new, rows[lead:])})
    draughts = building.system.weather.draughts(new)
    ensemble = ensemble.on(new, rows[lead:], draughts, alternate(forcing))
    return Moved(replace(building, log=new, ensemble=ensemble), rows[lead:])


def _loss(fit: GroupFit) -> np.ndarray:
    return 1 - fit.thetas[fit.places["own"]].sum(0) + 1e-9


def _errors(log: Log, group: Group, fit: GroupFit, rows: np.ndarray | slice) -> np.ndarray:
    """Each member's prediction of the next temperature, less the one in `log`."""
    heats = {name: heat[rows] for name, heat in fit.heats.items()}
    errors = with_heat(log, group.terms(log, rows), heats, True).matrix() @ fit.thetas
    return errors * log.usable[:, None]


def _meters(building: Building, new: Log, rows: np.ndarray) -> dict[str, np.ndarray]:
    """A meter's other loads follow the disturbances and the clock of the new days."""
    log, emitters, found = building.log, emitters_of(building.forms[0]), {}
    known = {emitter.meter for emitter in emitters} | set(building.meter_errors)
    for name in set(log.signals.meters) - known if emitters else ():
        meter = Meter(log, building.system, name)
        others = meter.others(log).matrix()
        matrix = np.column_stack([others, *meter.loads(emitters).values()])
        weights = np.linalg.lstsq(meter.summed(matrix), meter.summed(log.column(name)), 1e-8)[0]
        change = (meter.others(new).matrix() - others[rows]) @ weights[: others.shape[1]]
        spare = building.ensemble.meters.logged[rows, log.signals.meters.index(name)]
        found[name] = new.column(name) + np.maximum(change, -spare)
    return found
