"""A building's cost: an expression for one step, and how steps and days are summed up."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from forerun.core.arrays import ArrayT
from forerun.core.expressions import Expression

Measure = Literal["energy", "money", "emissions", "comfort", "peak", "other"]


@dataclass(frozen=True)
class Band:
    """What a cost of discomfort holds its zones to."""

    zones: tuple[str, ...]
    low: Expression | None
    high: Expression | None
    when: Expression
    unit: str  # the zones'


@dataclass(frozen=True)
class Cost:
    """By default, the mean over usable steps times the steps in a day.

    With `within_day="max"`, a day's cost is its highest step. With a `quantile`, the figure is
    that quantile of the days' costs instead of their mean. A `monthly` cost gives each day the
    highest step of its calendar month.
    """

    expression: Expression
    within_day: Literal["sum", "max"] = "sum"
    quantile: float | None = None
    monthly: bool = False
    unit: str = ""  # of a day's cost
    measure: Measure = "other"
    band: Band | None = None

    @property
    def adds_up(self) -> bool:
        """Whether a period's cost is the sum of its days'."""
        return (self.within_day == "sum" or self.monthly) and self.quantile is None

    def settled(self, daily: np.ndarray, dates: np.ndarray) -> np.ndarray:
        """The days' sums or peaks, along the first axis, once their months are over."""
        if not self.monthly:
            return daily
        months, month = np.unique(dates.astype("datetime64[M]"), return_inverse=True)
        peaks = np.zeros((len(months), *daily.shape[1:]))
        np.maximum.at(peaks, month, daily)
        return peaks[month]

    def by_day(self, daily: ArrayT, share: np.ndarray) -> ArrayT:
        """Each day's cost, with part days scaled up. `share` is the part of it that was scored."""
        if self.within_day == "max":
            return daily
        return daily / np.maximum(share, 1e-9).reshape(-1, *[1] * (daily.ndim - 1))

    def figure(self, daily: ArrayT, share: np.ndarray, xp: Any = np) -> ArrayT:
        """The reported figure, from each day's sum or peak along the first axis."""
        if self.within_day == "sum" and self.quantile is None:
            return daily.sum(0) / share.sum()
        if self.monthly and self.quantile is None:
            return xp.tensordot(share, daily, 1) / share.sum()
        days = self.by_day(daily, share)[whole_days(share)]
        return days.mean(0) if self.quantile is None else xp.quantile(days, self.quantile, axis=0)


def whole_days(share: np.ndarray) -> np.ndarray:
    """The days complete enough to be compared: a morning alone has no true peak."""
    return np.flatnonzero(share >= 0.75 * share.max())
