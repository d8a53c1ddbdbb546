"""How errors are weighed: over what time they are averaged, and how much each series counts."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from forerun.dynamics.fit.least_squares import blocks
from forerun.logs.log import DAY, Log

TEMPERING = 4.0  # errors of form do not average out as noise does
LEAST_ERROR = 0.02  # of heat, or of a meter's usual reading if that is more
DAILY = 0.7  # the weight of a day's total, against that of an independent error
UNLIKE = 1.3  # the most that a zone's error counts as, over the median zone's


class Form(NamedTuple):
    """Each trusts other evidence, so a model's misfit pulls them apart and widens the interval."""

    seconds: int  # over which errors are averaged, which thins the noise of differenced readings
    memory: float  # of an error, that is expected to last into the next
    zones: float  # the weight of the idle zones' errors, against the meters'


FORMS = (Form(1800, 0.65, 0.5), Form(900, 0.8, 0.5), Form(3600, 0.3, 0.25))


@dataclass(frozen=True)
class Periods:
    form: Form
    mean: sparse.csr_array  # from rows to periods
    follows: np.ndarray  # whether each comes straight after the one before
    hour: np.ndarray
    block: np.ndarray  # of days
    daily: sparse.csr_array  # from rows to days
    day_block: np.ndarray

    @classmethod
    def of(cls, log: Log, rows: np.ndarray, form: Form) -> "Periods":
        period = log.time[rows].astype(int) // form.seconds
        broken = np.diff(rows, prepend=-2) > 1
        opens = broken | (np.diff(period, prepend=0) != 0)
        weight = np.full(len(rows), min(log.step / form.seconds, 1.0))
        mean = sparse.csr_array((weight, (np.cumsum(opens) - 1, np.arange(len(rows)))))
        hour, block = log.column("hour")[rows[opens]], np.digitize(rows[opens], blocks(log)[1:-1])
        _, first, day = np.unique(log.day[rows], return_index=True, return_inverse=True)
        daily = sparse.csr_array((np.full(len(rows), log.step / DAY), (day, np.arange(len(rows)))))
        day_block = np.digitize(rows[first], blocks(log)[1:-1])
        return cls(form, mean, ~broken[opens], hour.astype(int), block, daily, day_block)

    def blocks(self, count: int) -> np.ndarray:
        """The block of each of a series' `count` errors. A meter's end with those of whole days."""
        return np.r_[self.block, self.day_block][:count]

    def filters(
        self,
        errors: np.ndarray,
        idle: np.ndarray,
        readings: np.ndarray,
        resolved: list[sparse.csr_array],
    ) -> list[sparse.csr_array]:
        """For each zone and then each meter, what turns its errors into ones of unit size."""
        zones, found = idle.shape[1], []
        seen = (self.mean @ idle).T
        whitens = [self._whiten(each > 0.5) for each in seen]
        whitened = [each @ error for each, error in zip(whitens, errors.T, strict=False)]
        sizes = np.array(
            [np.abs(e) @ s / (s.sum() + 1e-9) for e, s in zip(whitened, seen, strict=True)]
        )
        # A zone that is let off with a large error would be used to explain the meters.
        most = UNLIKE * np.median(sizes[sizes > 0]) if sizes.any() else 1
        for whiten, error, own, size in zip(whitens, whitened, seen, sizes, strict=True):
            weight = self._weights(error, own > 0, self.hour // 3, LEAST_ERROR) * max(
                size / most, 1
            )
            found.append(sparse.diags_array(weight * np.sqrt(self.form.zones)) @ whiten)
        always = np.ones(len(self.hour), bool)
        whiten = self._whiten(always)
        for fine, reading, means in zip(errors.T[zones:], readings.T, resolved, strict=True):
            error = means @ fine
            usual = np.sqrt(np.mean(reading**2))
            load = np.digitize(self.mean @ (reading + error) / usual, [0.1, 0.5, 1, 2])
            weight = self._weights(whiten @ error, always, load, LEAST_ERROR * max(usual, 1))
            # Days' totals are what is asked for, and they alone show what an operator's trim did.
            totals = self.daily @ error
            spread = max(1.25 * np.abs(totals).mean(), LEAST_ERROR * max(usual, 1) / 2)
            by_day = DAILY / spread / np.sqrt(np.maximum(1, np.abs(totals) / spread / 2))
            both = sparse.diags_array(weight) @ whiten, sparse.diags_array(by_day) @ self.daily
            found.append(sparse.vstack(both) @ means)
        return [sparse.csr_array(each) for each in found]

    def _whiten(self, seen: np.ndarray) -> sparse.csr_array:
        memory, linked = self.form.memory, self.follows & seen & np.roll(seen, 1)
        own = np.where(linked, 1, np.sqrt(1 - memory**2))
        return sparse.diags_array([own, -memory * linked[1:]], offsets=[0, -1]) @ self.mean

    def _weights(
        self, error: np.ndarray, seen: np.ndarray, kind: np.ndarray, least: float
    ) -> np.ndarray:
        """One over each error's spread, less for outliers and for errors that repeat each other."""
        size = np.abs(error) * seen
        overall = size.sum() / max(seen.sum(), 1)
        by_kind = (np.bincount(kind, size) + 10 * overall) / (np.bincount(kind, seen) + 10)
        spread = np.maximum(1.25 * np.hypot(by_kind[kind], 0.5 * overall), least)
        weight = 1 / spread / np.sqrt(np.maximum(1, np.abs(error) / spread / 2.5))
        scaled, day = (
            error * weight,
            int(np.ceil(len(error) / max((np.diff(self.hour) < 0).sum(), 1))),
        )
        daily = np.convolve(scaled, np.ones(day))
        repeats = np.clip(daily @ daily / day / (scaled @ scaled + 1e-12), 1, day)
        return weight / np.sqrt(TEMPERING * repeats)
