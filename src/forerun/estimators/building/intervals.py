"""From the ensemble's figures for a cost to an estimate and a 95% interval.

The members share assumptions, so their spread understates the error. Two more terms, which grow as
a candidate leaves the log, stand for what no member's form captures. The records here hold no
calibrated constant, so an interval can be worked out again under others without simulating.
"""

from dataclasses import dataclass, replace
from math import hypot, inf, sqrt

import numpy as np

from forerun.core.costs import Cost, whole_days
from forerun.core.estimates import Estimate
from forerun.estimators.building.calibration import CALIBRATION, Calibration

Z_95 = 1.96


@dataclass(frozen=True)
class Inflation:
    """What makes the model less sure of one candidate."""

    # For each weakly excited action that it changes: the excitation, and whether it is a setpoint.
    weak_actions: tuple[tuple[float, bool], ...] = ()
    plant: tuple[tuple[bool, bool], ...] = ()  # for each emitter: unmetered, and run by a setpoint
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
        plant = [
            constants.unmetered**unmetered * constants.setpoint**setpoint
            for unmetered, setpoint in self.plant
        ]
        return (
            max([1.0, *excitation])
            * max(plant, default=1.0)
            * constants.no_outdoor**self.no_outdoor
            * (1 + constants.fragmentation * self.fragmented)
            * max(1.0, self.misfit / constants.tolerated_misfit)
            * (1 + constants.extrapolation * self.outside)
        )


@dataclass(frozen=True)
class ErrorTerms:
    """All that one interval is made from."""

    estimate: float
    size: float  # of the candidate's cost
    spread: float  # the members' standard deviation
    change: float  # the size of the change from the reference
    remaining: float  # the share of the reference's cost that is left, where a cost falls towards 0
    departure: float  # the mean change of the actions, as a share of their ranges
    inflation: Inflation | None  # None for a figure that needs no model
    floor: float = -inf  # below which the figure cannot lie

    def interval(self, constants: Calibration = CALIBRATION) -> Estimate:
        # A cost that has all but vanished is far less uncertain than the size of its fall.
        root = sqrt(self.remaining)
        vanishing = max(2 * root / (1 + root), constants.vanishing_floor)
        error = hypot(
            constants.spread * self.spread,
            constants.change * self.change * vanishing,
            constants.departure * sqrt(self.departure) * self.size,
        )
        factor = self.inflation.factor(constants) if self.inflation else 0.0
        half = Z_95 * factor * error + 1e-10 * self.size
        low = max(self.estimate - half, min(self.floor, self.estimate))
        return Estimate(self.estimate, low, self.estimate + half)


def change_terms(
    cost: Cost,
    daily: np.ndarray,
    reference: np.ndarray,
    share: np.ndarray,
    departure: float,
    inflation: Inflation | None,
) -> ErrorTerms:
    """For the change from `reference`, paired model by model. Both are (days, models)."""
    reference = reference[:, : daily.shape[1]]
    values, others = cost.figure(daily, share), cost.figure(reference, share)
    days, middle = whole_days(share), float(np.median(values - others))
    by_day = np.median((cost.by_day(daily, share) - cost.by_day(reference, share))[days], axis=1)
    size, before = abs(float(np.median(values))), abs(float(np.median(others)))
    falls = min(daily.min(), reference.min()) >= 0 and size < before
    return ErrorTerms(
        estimate=middle,
        size=size,
        spread=float(np.std(values - others)),
        # Savings on some days and losses on others are each uncertain, even where they cancel.
        change=max(float(np.abs(by_day).mean()), abs(middle)),
        remaining=size / before if falls else 1.0,
        departure=departure,
        inflation=inflation,
    )


def cost_terms(
    cost: Cost,
    daily: np.ndarray,
    logged: np.ndarray,
    share: np.ndarray,
    departure: float,
    inflation: Inflation | None,
) -> ErrorTerms:
    """For the cost itself: the `logged` one, which is (days,), plus the change from it."""
    terms = change_terms(cost, daily, logged[:, None], share, departure, inflation)
    floor = 0.0 if min(daily.min(), logged.min()) >= 0 else -inf
    return replace(terms, estimate=terms.estimate + float(cost.figure(logged, share)), floor=floor)
