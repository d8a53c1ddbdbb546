"""Ordinary errors in the weather forecast, under which a controller is certified."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import equinox as eqx
import numpy as np
from scipy.signal import lfilter

from forerun.core.arrays import Array
from forerun.core.policy import Memory, Policy
from forerun.core.signals import Read
from forerun.dynamics.system.system import System
from forerun.learning.building.context import is_timetable
from forerun.logs.log import Log

# Standard deviations, from FULL_HOURS ahead. Nearer errors go as the root of the time ahead.
KELVINS = 2.0  # of the outdoor temperature
SHARE = 0.35  # of the sun and of a head count, and of anything else's own spread
FULL_HOURS, LASTING_HOURS = 6.0, 12.0


class Misled(eqx.Module):
    """A policy that is shown forecasts in place of the weather to come."""

    inner: Policy
    forecast: tuple[Read, ...] = eqx.field(static=True)

    @property
    def reads(self) -> tuple[Read, ...]:
        return tuple(_column(r) if r in self.forecast else r for r in self.inner.reads)

    def start(self, lanes: tuple[int, ...]) -> Memory:
        return self.inner.start(lanes)

    def act(
        self, memory: Memory, seen: Mapping[Read, Array], fresh: Array
    ) -> tuple[Memory, Sequence[Array]]:
        shown = {read: seen[_column(read)] for read in self.forecast}
        return self.inner.act(memory, {**seen, **shown}, fresh)


def misled(policy: Policy, log: Log) -> Policy:
    reads = _forecasts(policy.reads, log)
    return Misled(policy, reads) if reads else policy


def with_forecasts(
    log: Log, system: System, policies: Iterable[Policy], rng: np.random.Generator
) -> Log:
    """The log, with a column for each forecast that the policies read."""
    keep = np.exp(-log.step / 3600 / LASTING_HOURS)
    drift = {
        name: lfilter([np.sqrt(1 - keep**2)], [1, -keep], rng.normal(size=len(log)))
        for name in log.signals.disturbances
    }
    columns = dict(log.columns)
    for read in _forecasts(dict.fromkeys(r for each in policies for r in each.reads), log):
        name, true = read.signal, log.read(read)
        error = drift[name] * min(read.offset * log.step / 3600 / FULL_HOURS, 1) ** 0.5
        if name == system.weather.outdoor:
            forecast = true + KELVINS * system.degree * error
        elif system.quantities.get(name) in ("sun", "occupancy"):
            forecast = true * np.maximum(1 + SHARE * error, 0)
        else:
            forecast = np.clip(true + SHARE * true.std() * error, true.min(), true.max())
        columns[_column(read).signal] = forecast
    return replace(log, columns=columns)


def _forecasts(reads: Iterable[Read], log: Log) -> tuple[Read, ...]:
    weather = [name for name in log.signals.disturbances if not is_timetable(log, name)]
    return tuple(read for read in reads if read.offset > 0 and read.signal in weather)


def _column(read: Read) -> Read:
    return Read(f"@forecast {read.offset} {read.signal}")
