"""Days on which a meter was dead or frozen, or the plant did not follow its command."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np

from forerun.dynamics.fit.emitters import polarity
from forerun.dynamics.screening.witnesses import Rows, Series, Witnesses
from forerun.dynamics.zones.lags import following
from forerun.logs.log import Log

IDLE = 0.02  # of a meter's range, above its floor
SHORTEST_HOURS, FROZEN_HOURS = 6, 24
LEAST_SOUND_DAYS = 3
# Of an ordinary day's use: what a spell must lack, and what one of its days may lack and be kept.
LEAST_LOSS, DAY_LOSS = 0.3, 0.05
SURPRISE = 4.0  # times the error of a day's predicted use
STRAYED = 3.0  # robust standard deviations of a signal's daily means


class Outage(NamedTuple):
    kind: Literal["dead", "frozen", "off"]
    meter: str | None
    days: np.ndarray  # indices into the log's dates
    spell: slice = slice(None)  # the rows, where those around them are sound


def outages(log: Log) -> Iterator[Outage]:
    witnesses = Witnesses(log)
    for meter in log.signals.meters:
        values = polarity(log.column(meter)) * log.column(meter)
        yield from _stopped(witnesses, meter, values)
        yield from _frozen(witnesses, meter, values)
    yield from _strayed(witnesses)


def _spells(log: Log, rows: Rows, hours: float) -> list[slice]:
    edges = np.flatnonzero(np.diff(rows, prepend=False, append=False)).reshape(-1, 2)
    return [slice(*each) for each in edges[np.diff(edges)[:, 0] * log.step >= hours * 3600]]


def _mask(log: Log, *spells: slice) -> Rows:
    rows = np.zeros(len(log), bool)
    for spell in spells:
        rows[spell] = True
    return rows


def _by_day(log: Log, values: Series) -> np.ndarray:
    return np.bincount(log.day, values) / np.bincount(log.day)


def _weekly(log: Log, values: Series) -> Series:
    """The mean at each row's hour, on workdays, Saturdays or Sundays."""
    slot = (24 * np.maximum(log.column("weekday") - 4, 0) + log.column("hour")).astype(int)
    return np.bincount(slot, values)[slot] / np.bincount(slot)[slot]


def _daily_error(log: Log, errors: Series, known: Rows) -> float:
    sums = np.bincount(log.day, errors * known) / log.steps_per_day
    return float(np.sqrt(np.mean(sums[_by_day(log, known) > 0.5] ** 2)))


def _stopped(witnesses: Witnesses, meter: str, values: Series) -> Iterator[Outage]:
    """Spells at the meter's floor, in which the plant was asked for much."""
    log = witnesses.log
    floor, top = np.quantile(values, (0.002, 0.99))
    use = np.clip(values - max(floor, 0), 0, 2 * top)
    idle = np.abs(values - max(floor, 0)) <= IDLE * (top - floor)
    spells = _spells(log, idle, SHORTEST_HOURS)
    resting = _mask(log, *spells)
    if not spells or (~resting).sum() < LEAST_SOUND_DAYS * log.steps_per_day:
        return
    ordinary = _by_day(log, use)[_by_day(log, ~idle) > 0].mean()

    def lack(spell: slice, asked: Series) -> float:
        """A day's worth, or all of a shorter spell's."""
        return asked[spell].sum() / max(spell.stop - spell.start, log.steps_per_day)

    # Working rows alone tell little of rest, and so only name suspects. Other spells then do.
    asked = np.maximum(witnesses.expected(use, ~resting, witnesses.commands), 0)
    lacks = np.array([lack(spell, asked) for spell in spells])
    usual = np.median(lacks) if len(spells) > 5 else 0.0
    habit = _weekly(log, use)
    suspects = [
        spell
        for spell, lacking in zip(spells, lacks, strict=True)
        if min(lacking - 2 * usual, 2 * lack(spell, habit)) > LEAST_LOSS * ordinary
    ]
    if not suspects:
        return
    known = ~_mask(log, *suspects)
    asked = witnesses.expected_use(use, known, resting, witnesses.commands)
    given = witnesses.expected_use(use, known, resting, witnesses.warming)
    least = max(LEAST_LOSS * ordinary, SURPRISE * _daily_error(log, asked - use, known))
    for spell in suspects:
        if lack(spell, asked) < least:
            continue
        warmed = 0.6 < given[spell].sum() / asked[spell].sum() < 1.5
        if not warmed and witnesses.locked_out(_mask(log, spell), asked, ~idle):
            continue
        lacking = np.bincount(log.day[spell], asked[spell], len(log.dates)) / log.steps_per_day
        lost = lacking > DAY_LOSS * ordinary
        lost[log.day[spell.start] + 1 : log.day[spell.stop - 1]] = True
        # A register that was only out of reach gives all that it counted at once.
        if warmed and spell.stop < len(log) and values[spell.stop] > 3 * top:
            lost[log.day[spell.stop]], spell = True, slice(spell.start, spell.stop + 1)
        days = np.flatnonzero(lost)
        yield Outage("dead", meter, days, spell) if warmed else Outage("off", meter, days)


def _frozen(witnesses: Witnesses, meter: str, values: Series) -> Iterator[Outage]:
    """Spells at one reading, which the meter rarely gives otherwise, while it should have moved."""
    log = witnesses.log
    still = np.abs(np.diff(values, prepend=np.nan)) <= 1e-9 * np.abs(values)
    spells = _spells(log, still & (values != 0), FROZEN_HOURS)
    known = ~_mask(log, *spells)
    if not spells or known.sum() < LEAST_SOUND_DAYS * log.steps_per_day:
        return
    floor, top = np.quantile(values[known], (0.002, 0.99))
    awake = floor + IDLE * (top - floor)
    if (~still & known).sum() * SHORTEST_HOURS * 3600 < (known & (values > awake)).sum() * log.step:
        return  # it is read a few times a day at most
    expected = np.clip(witnesses.expected(values, known, witnesses.commands), floor, top)
    for spell in spells:
        rare = (values[known] == values[spell.start]).mean() < 0.02
        inside = awake < values[spell.start] < values[known].max()
        if rare and inside and expected[spell].std() > 0.2 * values[known].std():
            hours = np.bincount(log.day[spell], minlength=len(log.dates)) * log.step / 3600
            yield Outage("frozen", meter, np.flatnonzero(hours >= 2))


def _unusual(log: Log, name: str) -> np.ndarray:
    """For each date, 1 or -1 if the signal's mean lies far above or below that of most dates."""
    apart = (means := _by_day(log, log.column(name))) - np.median(means)
    spread = 1.5 * np.median(np.abs(apart)) + 0.05 * log.column(name).std()
    whole = np.bincount(log.day) > 0.75 * log.steps_per_day
    return np.sign(apart) * (np.abs(apart) > STRAYED * spread) * whole


def _strayed(witnesses: Witnesses) -> Iterator[Outage]:
    """Days on which the zones ran away, where no meter of the plant's own could show it idle."""
    log = witnesses.log
    strayed = np.array([_unusual(log, name) for name in log.signals.states])
    # Zones take a day to drift, so a fault may have begun on the day before.
    strayed[:, :-1] = np.where(strayed[:, :-1], strayed[:, :-1], strayed[:, 1:])
    suspects = np.flatnonzero(np.abs(strayed).mean(0) >= 0.5)
    known = ~np.isin(log.day, suspects)
    if not len(suspects) or known.sum() < LEAST_SOUND_DAYS * log.steps_per_day:
        return
    for meter in log.signals.meters or (None,):
        if meter:
            lacking, off = _unused(witnesses, meter, known)
            # Zones that run warm while a heater uses less show only mild weather.
            rise = np.diff(log.mean(log.signals.states))
            use = polarity(log.column(meter)) * log.column(meter)[:-1]
            off &= strayed.mean(0) * (np.diff(use) @ np.diff(rise)) < 0
        else:
            lacking, off = _unheeded(witnesses, strayed, known)
        days = suspects[off[suspects]]
        if len(days) and not witnesses.locked_out(np.isin(log.day, days), lacking, known):
            yield Outage("off", meter, days)


def _unused(witnesses: Witnesses, meter: str, known: Rows) -> tuple[Series, np.ndarray]:
    """What a meter with other loads on it lacks, and the dates on which that is the plant's use.

    A plant that is only too small for the day reads more than usual, not less.
    """
    log = witnesses.log
    use = polarity(log.column(meter)) * log.column(meter)
    lacking = witnesses.expected(use, known, witnesses.commands) - use
    ordinary = use[known].mean()
    least = max(LEAST_LOSS * ordinary, 2 * SURPRISE * _daily_error(log, lacking, known))
    return np.maximum(lacking, 0), (_by_day(log, lacking) > least) & (_by_day(log, use) < ordinary)


def _unheeded(witnesses: Witnesses, strayed: np.ndarray, known: Rows) -> tuple[Series, np.ndarray]:
    """With no meter: the dates on which a command fought a zone's drift, to no effect at all."""
    log, commands = witnesses.log, witnesses.commands
    index = np.abs(strayed).sum(1).argmax()
    zone, drift = log.column(log.signals.states[index]), strayed[index]
    rise = following(log, zone) - zone
    effect = commands @ witnesses.weights(rise, known, commands)[: commands.shape[1]]
    missed = rise - witnesses.expected(rise, known, commands)
    low, high = np.quantile(effect[known], (0.02, 0.98))
    pushed = np.where(drift < 0, _by_day(log, effect) - low, high - _by_day(log, effect))
    fought = np.any([_unusual(log, name) for name in log.signals.actions], axis=0)
    fought &= drift * (_by_day(log, effect) - effect[known].mean()) < 0
    least = np.maximum(0.5 * pushed, 2 * SURPRISE * _daily_error(log, missed, known))
    return np.abs(missed), fought & (drift * _by_day(log, missed) > least)
