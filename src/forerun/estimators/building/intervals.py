"""From the ensemble's figures for a cost to an estimate and a 95% interval.

The members share assumptions, so their spread understates the error. Further terms, which grow as
a candidate leaves the log, stand for what no member's form captures and for what the model missed
on unseen days. The records here hold no calibrated constant, so an interval can be worked out
again under others without simulating.
"""

from dataclasses import dataclass, replace
from math import hypot, inf, sqrt
from operator import mul
from statistics import fmean
from typing import Literal

import numpy as np

from forerun.core.costs import Cost, whole_days
from forerun.core.estimates import Estimate
from forerun.estimators.building.calibration import CALIBRATION, Calibration, Weights
from forerun.estimators.building.unseen import Misses

# The first two are commanded, "pumped" through a compressor. The rest are under thermostats.
Plant = Literal["commanded", "pumped", "thermostat", "vav", "undescribed"]
Z_95, Z_90 = 1.96, 1.645


@dataclass(frozen=True)
class Inflation:
    """What makes the model less sure of one candidate."""

    # For each weakly excited action that it changes: the excitation, and whether it is a setpoint.
    weak_actions: tuple[tuple[float, bool], ...] = ()
    unmetered: bool = False
    no_outdoor: bool = False
    fragmented: float = 0.0  # share of steps in pieces too short to settle in
    misfit: float = 0.0  # forecast error on unseen days, as a share of the states' spread
    outside: float = 0.0  # share of steps outside the logged range

    def factor(self, constants: Calibration = CALIBRATION) -> float:
        excitation = [
            min(
                (constants.clear_excitation / max(share, 1e-9)) ** constants.excitation_power,
                constants.setpoint_excitation_cap if setpoint else constants.excitation_cap,
            )
            for share, setpoint in self.weak_actions
        ]
        return (
            max([1.0, *excitation])
            * constants.unmetered**self.unmetered
            * constants.no_outdoor**self.no_outdoor
            * (1 + constants.fragmentation * self.fragmented)
            * max(1.0, self.misfit / constants.tolerated_misfit)
            * (1 + constants.extrapolation * self.outside)
        )


@dataclass(frozen=True)
class Doubts:
    """What the model's figure for one cost, under one candidate, is open to."""

    kind: Literal["use", "peak", "state"]  # a sum or a peak of meters and actions, or any of states
    plant: Plant
    departures: tuple[float, ...]  # the mean change of each lever, as a share of its range
    inflation: Inflation
    misses: Misses
    new_days: bool = False  # whether the days are other than those logged
    warmth: float = 0.0  # kelvins, by which the rooms are kept unusually warm in cold weather

    @property
    def weighed_by(self) -> str:
        """The name of its Weights in the calibration."""
        shared = self.kind != "use" and self.plant not in ("commanded", "pumped")
        return f"{'thermostat' if shared else self.plant}_{self.kind}"


@dataclass(frozen=True)
class ErrorTerms:
    """All that one interval is made from."""

    estimate: float
    size: float  # of the candidate's cost
    spreads: tuple[float, float]  # of the members below and above, as standard deviations
    change: float  # the size of the change from the reference
    remaining: float  # the share of the reference's cost that is left, where a cost falls towards 0
    doubts: Doubts | None  # None for a figure that needs no model
    possible: tuple[float, float] = (-inf, inf)

    def interval(self, constants: Calibration = CALIBRATION) -> Estimate:
        below, above = (self._reach(spread, constants) for spread in self.spreads)
        if self.doubts:  # no log shows whether people would open windows, which only costs energy
            aired = min(constants.windows * self.doubts.warmth, constants.windows_cap)
            above = hypot(above, Z_95 * aired * self.size)
        return Estimate(self.estimate, self.estimate - below, self.estimate + above).within(
            *self.possible
        )

    def _reach(self, spread: float, constants: Calibration) -> float:
        rounding = 1e-10 * self.size
        if (doubts := self.doubts) is None:
            return rounding
        weights: Weights = getattr(constants, doubts.weighed_by)
        misses, far = doubts.misses, sqrt(fmean(doubts.departures))
        # A cost that has all but vanished is far less uncertain than the size of its fall.
        root = sqrt(self.remaining)
        change = self.change * max(2 * root / (1 + root), constants.vanishing_floor)
        error = hypot(
            weights.spread * spread,
            weights.change * change,
            weights.departure * far * self.size,
            weights.unseen * far * misses.day,
            constants.misfit * doubts.inflation.misfit * change,
            constants.trend * max(map(mul, doubts.departures, misses.trends), default=0),
            misses.lasting * doubts.new_days,
        )
        return Z_95 * doubts.inflation.factor(constants) * error + rounding


def change_terms(
    cost: Cost, daily: np.ndarray, reference: np.ndarray, share: np.ndarray, doubts: Doubts | None
) -> ErrorTerms:
    """For the change from `reference`, paired model by model. Both are (days, models)."""
    reference = reference[:, : daily.shape[1]]
    values, others = cost.figure(daily, share), cost.figure(reference, share)
    # Quantiles follow a skew, and span rival readings, where one wild member would set a variance.
    low, middle, high = np.quantile(values - others, (0.05, 0.5, 0.95)).tolist()
    by_day = cost.by_day(daily, share) - cost.by_day(reference, share)
    size, before = abs(float(np.median(values))), abs(float(np.median(others)))
    falls = min(daily.min(), reference.min()) >= 0 and size < before
    return ErrorTerms(
        estimate=middle,
        size=size,
        spreads=((middle - low) / Z_90, (high - middle) / Z_90),
        # Savings on some days and losses on others are each uncertain, even where they cancel.
        change=max(float(np.abs(np.median(by_day[whole_days(share)], axis=1)).mean()), abs(middle)),
        remaining=size / before if falls else 1.0,
        doubts=doubts,
    )


def cost_terms(
    cost: Cost,
    daily: np.ndarray,
    logged: np.ndarray,
    share: np.ndarray,
    doubts: Doubts | None,
    possible: np.ndarray,
) -> ErrorTerms:
    """For the cost itself: the `logged` one, which is (days,), plus the change from it.

    `possible` is the least and the most that it can be on each day.
    """
    terms = change_terms(cost, daily, logged[:, None], share, doubts)
    estimate = terms.estimate + float(cost.figure(logged, share))
    least, most = cost.figure(possible, share).tolist()
    # Bounds on a formula can be loose, as for x * x, so a cost never seen below zero stays above.
    least = max(least, 0) if min(daily.min(), logged.min()) >= 0 else least
    return replace(terms, estimate=estimate, possible=(least, most))
