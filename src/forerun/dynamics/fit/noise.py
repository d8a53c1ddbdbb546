"""The errors of a heat balance: correlated in time, larger by day, and now and then wild.

A controller reacts to these errors, so a fit that ignores their memory credits the heater with
their effect. Fitting the balance together with its noise removes that bias.
"""

from dataclasses import dataclass

import numpy as np

from forerun.dynamics.zones.lags import delayed, recur
from forerun.logs.log import Log

WORTH_AN_IMPORT = 5e6  # values to filter, over all zones


@dataclass(frozen=True)
class Noise:
    """(1 + Σ ar z⁻ⁱ) error = (1 + Σ ma z⁻ⁱ) innovation, and each row's weight."""

    ar: np.ndarray
    ma: np.ndarray
    weight: np.ndarray

    @classmethod
    def guess(cls, log: Log, order: int) -> "Noise":
        """Slow drift plus sensor noise, as a place for a fit to start."""
        first = np.eye(1, order).ravel()
        return cls(-0.9 * first, -0.6 * first, 1.0 * (log.usable & (log.age >= min(order, 2))))

    def whiten(self, log: Log, values: np.ndarray) -> np.ndarray:
        if len(self.ma) and values.size * len(log.signals.states) > WORTH_AN_IMPORT:
            from scipy.signal import lfilter  # twice as fast, and lets other threads run

            ends = np.r_[1, self.ar], np.r_[1, self.ma]
            parts = [lfilter(*ends, values[start:stop].T) for start, stop in log.spans]
            return (np.concatenate(parts, -1) if parts[1:] else parts[0]).T
        out = values.copy(order="F")
        for lag, weight in enumerate(self.ar, 1):
            out += weight * delayed(values, lag, log.age)
        return recur(out, self.ma, log.age) if len(self.ma) else out

    def slopes(self, log: Log, error: np.ndarray) -> np.ndarray:
        """How the innovations change with each of `ar` and `ma`."""
        series = [(error, len(self.ar)), (-self.whiten(log, error), len(self.ma))]
        columns = [
            delayed(each, lag + 1, log.age) for each, count in series for lag in range(count)
        ]
        return recur(np.array(columns).T, self.ma, log.age) if columns else np.zeros((len(log), 0))

    def moved(self, step: np.ndarray) -> "Noise":
        ar, ma = np.split(np.r_[self.ar, self.ma] + step, [len(self.ar)])
        return Noise(_inside(ar, 1.0), _inside(ma, 0.98), self.weight)


def _inside(coefficients: np.ndarray, radius: float) -> np.ndarray:
    """The same polynomial with its roots drawn inside the radius, so that its filter is stable."""
    if not len(coefficients):
        return coefficients
    roots = np.roots(np.r_[1, coefficients])
    return np.poly(roots * np.minimum(1, radius / np.maximum(np.abs(roots), 1e-9)))[1:].real


def weights(log: Log, innovation: np.ndarray, fitted: np.ndarray) -> np.ndarray:
    """One over each row's spread: that of its hour of the day, or more if it is an outlier."""
    hour = log.column("hour").astype(int)
    size = np.abs(innovation) * fitted
    overall = size.sum() / max(fitted.sum(), 1) + 1e-12
    by_hour = (np.bincount(hour, size, 24) + 5 * overall) / (np.bincount(hour, fitted, 24) + 5)
    spread = 1.25 * by_hour[hour]
    return fitted / spread / np.sqrt(np.maximum(1, size / spread / 2.5))
