"""A log fit to be modelled: its meters on its own clock, and its faulty days left out."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from forerun.core.findings import Finding
from forerun.dynamics.screening.clocks import Offset, offsets
from forerun.dynamics.screening.outages import Outage, outages
from forerun.logs.log import Log
from forerun.logs.notes import length, listed

FAULTS = {
    "dead": (
        "dead-meter",
        "{meter} reads nothing on {days}, when the commands and temperatures call for its usual "
        "use. The meter was dead, or else the plant was off.",
    ),
    "frozen": (
        "frozen-meter",
        "{meter} repeats one reading on {days}, while the plant's work rose and fell.",
    ),
    "off": (
        "plant-off",
        "The plant did not follow its command on {days}: it was asked to work, and "
        "{witnesses} show that it did not.",
    ),
}


class Screened(NamedTuple):
    log: Log
    kept: np.ndarray  # a mask of the rows that it was made from
    findings: tuple[Finding, ...]


@threadpool_limits.wrap(1)
def screen(log: Log) -> Screened:
    kept, findings = np.ones(len(log), bool), list[Finding]()
    if not (log.signals.states and log.signals.actions):
        return Screened(log, kept, ())
    columns, rows = dict(log.columns), np.arange(len(log))
    for offset in offsets(log):
        off = (log.day >= offset.days.start) & (log.day < offset.days.stop)
        source = np.clip(rows + offset.rows, log.first, log.last)
        columns[offset.meter] = np.where(
            off, log.column(offset.meter)[source], columns[offset.meter]
        )
        kept &= ~off | (source == rows + offset.rows)
        findings.append(_moved(log, offset))
    mended = replace(log, columns=columns) if findings else log
    named: set[int] = set()
    found = list(outages(mended))
    for outage in found:
        kept &= ~_faulty(log, outage)
    for outage in _merged(found):
        if not named.issuperset(outage.days.tolist()):
            named.update(outage.days.tolist())
            findings.append(_left_out(log, outage))
    return Screened(mended if kept.all() else mended.select(kept), kept, tuple(findings))


def _faulty(log: Log, outage: Outage) -> np.ndarray:
    """The rows of its days, but for the rest of a day of which its spell takes under half."""
    spell = np.zeros(len(log), bool)
    spell[outage.spell] = True
    mostly = np.bincount(log.day, spell) >= np.bincount(log.day) / 2
    return np.isin(log.day, outage.days) & (spell | mostly[log.day])


def _merged(found: list[Outage]) -> list[Outage]:
    days: dict[tuple, list[int]] = {}
    for each in found:
        days.setdefault((each.kind, each.meter), []).extend(each.days.tolist())
    return [Outage(kind, meter, np.unique(each)) for (kind, meter), each in days.items()]


def _dates(dates: np.ndarray) -> str:
    runs = np.split(dates, np.flatnonzero(np.diff(dates).astype(int) > 1) + 1)
    return listed(f"{run[0]} to {run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)


def _moved(log: Log, offset: Offset) -> Finding:
    dates, size = log.dates[offset.days], length(abs(offset.rows) * log.step)
    when = "" if len(dates) == len(log.dates) else f" from {dates[0]} to {dates[-1]}"
    message = (
        f"The stamps of {offset.meter} are {size} {'late' if offset.rows > 0 else 'early'}{when}, "
        "judged by when the commands and the temperatures move. Its readings were moved to match. "
        "Check its logger's time zone and daylight saving."
    )
    return Finding("meter-clock", message, "warning")


def _left_out(log: Log, outage: Outage) -> Finding:
    code, text = FAULTS[outage.kind]
    witnesses = f"{outage.meter} and the zones" if outage.meter else "the zones"
    text = text.format(meter=outage.meter, witnesses=witnesses, days=_dates(log.dates[outage.days]))
    return Finding(code, f"{text} That time is left out of the fit and every figure.", "warning")
