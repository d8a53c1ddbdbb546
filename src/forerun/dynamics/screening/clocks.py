"""Meters on another clock, for all of the log or for some weeks of it.

A meter jumps when a command does, and when the zones begin to turn. A plant that is only slow to
obey still warms the zones as its meter jumps, and so is left alone.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from forerun.core.signals import Read
from forerun.dynamics.screening.components import components
from forerun.logs.log import Log

QUARTER, HOUR, FARTHEST = 900, 3600, 14 * 3600  # seconds
LEAST_DAYS = 4
# Shares of the variance of a meter's jumps.
# That an offset of up to an hour must explain, and a longer one: among so many, another load's
# daily routine may well suit one.
NEAR_MATCH, FAR_MATCH = 0.2, 0.6
SHARP_ZONES = 0.25  # below this the zones turn too slowly to time anything
OVER_NONE, OVER_OTHERS = 3.0, 1.5  # how many times better it must do than no offset, and any other


class Offset(NamedTuple):
    meter: str
    days: slice  # of the log's dates
    rows: int  # by which its readings are late


@dataclass(frozen=True)
class Match:
    """Each day's sums of products, between a meter's jumps at each offset and those of others."""

    both: Float[np.ndarray, "days others offsets"]
    others: Float[np.ndarray, "days others 1"]
    meter: Float[np.ndarray, "days 1 offsets"]

    @cached_property
    def daily(self) -> Float[np.ndarray, "days offsets"]:
        # A day on which nothing jumps has no say.
        scale = (self.others + 0.1 * self.others.mean(0)) * (self.meter + 0.1 * self.meter.mean())
        return (self.both**2 / (scale + 1e-300)).sum(1)

    def over(self, days: slice) -> Float[np.ndarray, " offsets"]:
        """The share of the meter's jumps that the others explain."""
        both, others, meter = (each[days].sum(0) for each in (self.both, self.others, self.meter))
        return (both**2 / (others * meter + 1e-9)).sum(0)


def offsets(log: Log) -> Iterator[Offset]:
    stride = max(1, round(QUARTER / log.step))
    reach = int(FARTHEST / log.step / stride)
    tried = stride * np.arange(-reach, reach + 1)

    def jumps(names: tuple[str, ...], *weights: float) -> np.ndarray:
        """Differences, with weights on the values a stride back, now and a stride on."""
        found = np.zeros((len(log), len(names)))
        for column, name in zip(found.T, names, strict=True):
            for index, weight in enumerate(weights):
                column += weight * log.read(Read(name, (index - 1) * stride))
        return found

    signals = log.signals
    if not signals.meters or not reach or len(log.dates) < LEAST_DAYS:
        return
    causes = [
        components(jumps(tuple(signals.actions), -1, 1)),
        components(jumps(signals.states, 1, -2, 1)),
        components(jumps(signals.given, -1, 1)),
    ]
    for meter, own in zip(signals.meters, jumps(signals.meters, -1, 1).T, strict=True):
        if not own.any():
            continue
        top = np.quantile(np.abs(own[own != 0]), 0.995)
        scaled = np.clip(own / top, -1, 1)
        commands, zones, given = (_match(log, scaled, each, tried) for each in causes)
        sharp = zones.daily.max(1).mean() > SHARP_ZONES / 2
        for days, index in _runs(commands.daily + sharp * zones.daily):
            by_command, by_zones = commands.over(days), zones.over(days)
            by_zones *= by_zones.max() > SHARP_ZONES
            seconds = (tried - tried[index]) * log.step
            both, late = by_command + by_zones, tried[index] * log.step
            if (
                days.stop - days.start >= LEAST_DAYS
                and both[index] > (NEAR_MATCH if abs(late) <= HOUR else FAR_MATCH)
                and both[index] > OVER_NONE * both[reach]
                # Lights and plugs may follow people, at times that happen to suit an offset.
                and both[index] > OVER_OTHERS * given.over(days)[reach]
                and _alone(by_command, by_zones, index, np.abs(seconds) >= HOUR)
                # A short lag behind a command may be the plant's, and one of the zones their own.
                and (abs(late) >= HOUR or (by_zones if late > 0 else by_command)[index] > 0.25)
            ):
                near = np.abs(seconds) < HOUR
                whole = near & (tried * log.step % HOUR == 0) & (both > both[index] / OVER_OTHERS)
                yield Offset(meter, days, int(tried[whole.argmax() if whole.any() else index]))


def _alone(commands: np.ndarray, zones: np.ndarray, index: int, far: np.ndarray) -> bool:
    """Whether no offset far from this one suits the better witness nearly as well."""
    match = commands if commands[index] > zones[index] else zones
    return bool(match[index] > OVER_OTHERS * match[far].max(initial=0))


def _match(log: Log, meter: np.ndarray, others: np.ndarray, tried: np.ndarray) -> Match:
    starts, counts = np.unique(log.day, return_index=True, return_counts=True)[1:]
    within, reach = np.arange(counts.max()), tried[-1]
    rows = np.minimum(starts[:, None] + within, len(log) - 1)
    own = (within < counts[:, None])[:, None]
    days = others[rows].swapaxes(1, 2) * own
    padded = np.pad(meter, (reach, reach + len(within)))
    around = padded[starts[:, None] + np.arange(len(within) + 2 * reach)][:, None]

    def slid(long: np.ndarray, short: np.ndarray) -> np.ndarray:
        size = 1 << (long.shape[-1] - 1).bit_length()
        spectrum = np.fft.rfft(long, size) * np.fft.rfft(short, size).conj()
        return np.fft.irfft(spectrum, size)[..., tried + reach]

    squares = np.maximum(slid(around**2, 1.0 * own), 0)
    return Match(slid(around, days), (days**2).sum(2, keepdims=True), squares)


def _runs(daily: Float[np.ndarray, "days offsets"]) -> Iterator[tuple[slice, int]]:
    """The best offset for each run of days, by Viterbi: a change must pay for itself."""
    price, places = 2 * daily.max(1).mean(), np.arange(daily.shape[1])
    total, came = np.zeros(len(places)), []
    for scores in daily:
        came.append(np.where(total >= total.max() - price, places, total.argmax()))
        total = np.maximum(total, total.max() - price) + scores
    path = [int(total.argmax())]
    for earlier in came[:0:-1]:
        path.append(int(earlier[path[-1]]))
    path.reverse()
    for start, stop in pairwise([0, *(np.flatnonzero(np.diff(path)) + 1).tolist(), len(path)]):
        yield slice(start, stop), path[start]
