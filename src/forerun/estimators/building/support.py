"""Whether the log can answer for a candidate, how far to doubt the answer, and what would help."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np

from forerun.core.costs import Cost
from forerun.core.expressions import Expression
from forerun.core.findings import Experiment, Finding
from forerun.core.policy import Policy
from forerun.dynamics.drives import Drive
from forerun.dynamics.fit.building import Building
from forerun.dynamics.fit.validation import Forecast, effects, excitation, forecasts
from forerun.dynamics.rollout.episodes import unsettled
from forerun.estimators.building.experiments import describe, propose
from forerun.estimators.building.formulas import combine
from forerun.logs.log import AS_LOGGED, Log

# Bounds on an action's own movement, as a share of all its movement.
BLIND, CLEAR = 0.04, 0.2
OUTSIDE, DEPARTURE = "@outside", "@departure"
MUCH_OUTSIDE, FRAGMENTED = 0.05, 0.3  # shares of the steps
Grade = Literal["clear", "weak", "blind"]


@dataclass(frozen=True)
class Evidence:
    """What the log shows about one action."""

    action: str
    own_share: float  # of its movement, that nothing else in the log could stand in for
    grade: Grade
    doubt: float
    reason: str
    experiment: Experiment | None
    probe: Expression  # above zero on the steps where a candidate relies on this action's effect

    def finding(self, policy: str | None = None) -> Finding:
        blind = self.grade == "blind"
        message = (
            f"{'Figures are withheld' if blind else 'Intervals are widened'} for candidates that "
            f"change {self.action}. {self.reason}"
        )
        if self.experiment is None:
            return Finding("fragmented-log", message, "refusal", policy)
        message += f" {describe(self.experiment)}"
        return Finding("weak-excitation", message, "refusal" if blind else "warning", policy)


@dataclass(frozen=True)
class Reach:
    """How far one candidate goes beyond the log."""

    outside: np.ndarray  # the share of each day with a state or an action outside the logged range
    share_outside: float
    departure: float  # the mean change of the actions, as a share of their ranges
    leans_on: list[Evidence]  # the doubtful actions that it changes
    doubt: float

    @property
    def blind(self) -> bool:
        return any(each.grade == "blind" for each in self.leans_on)


@dataclass(frozen=True)
class Support:
    log: Log
    evidence: list[Evidence]
    forecasts: list[Forecast]
    unseen: float  # the doubt for plant that the log shows only indirectly

    @classmethod
    def of(cls, building: Building) -> "Support":
        evidence = [_evidence(building, action) for action in building.log.signals.actions]
        unseen = max(
            (1.0 if drive.meter else 1.25) * (1.15 if drive.kind == "setpoint" else 1.0)
            for drive in building.drives
        )
        # Nothing else ties down how much heat a lastingly warmer zone needs.
        unseen *= 1.0 if building.weather.outdoor else 3.0
        unseen *= 1 + 10 * unsettled(building.log)
        return cls(building.log, evidence, forecasts(building), unseen)

    @property
    def unexplained(self) -> float:
        return float(np.mean([each.unexplained for each in self.forecasts]))

    @property
    def probes(self) -> dict[str, Cost]:
        """Costs to simulate beside the user's, which tell how far a candidate went."""
        signals = self.log.signals
        probes = {f"@{each.action}": each.probe for each in self.evidence if each.grade != "clear"}
        probes[OUTSIDE] = _outside(self.log, (*signals.states, *signals.actions))
        probes[DEPARTURE] = _departure(self.log, tuple(signals.actions))
        return {name: Cost(expression) for name, expression in probes.items()}

    def reach(self, daily: Mapping[str, np.ndarray], steps: np.ndarray) -> Reach:
        """`daily` holds the probes as (days, models), and `steps` counts each day's steps."""

        def mean(probe: str) -> float:
            return float(np.median(daily[probe].sum(0)) / steps.sum())

        doubtful = [each for each in self.evidence if each.grade != "clear"]
        leans_on = [each for each in doubtful if mean(f"@{each.action}") > 1e-3]
        doubt = max([1.0, *(each.doubt for each in leans_on)])
        doubt *= max(1.0, self.unexplained / 0.6) * (1 + 0.75 * mean(OUTSIDE)) * self.unseen
        outside = np.median(daily[OUTSIDE], axis=1) / steps
        return Reach(outside, mean(OUTSIDE), mean(DEPARTURE), leans_on, doubt)

    def findings(self, name: str, reach: Reach) -> tuple[Finding, ...]:
        """Why a candidate's figures are withheld, or its intervals wide."""
        found = [each.finding(name) for each in reach.leans_on]
        if reach.share_outside > MUCH_OUTSIDE and not reach.blind:
            message = (
                f"On {reach.share_outside:.0%} of steps, {name} takes a state or an action outside "
                "everything in the log, so its intervals are widened. Running it for a few days "
                "would bring those conditions into the log."
            )
            found.append(Finding("outside-range", message, "warning", name))
        return tuple(found)

    def needs_model(self, policy: Policy, cost: Cost) -> bool:
        """A cost of the actions alone, under a policy with no feedback, is plain arithmetic."""
        modelled = {*self.log.signals.states, *self.log.signals.meters}
        return any(read.signal in modelled for read in (*policy.reads, *cost.expression.reads))


def _evidence(building: Building, action: str) -> Evidence:
    log, values = building.log, building.log.column(action)
    drives = [drive for drive in building.drives if drive.action == action]
    span, setpoint = np.ptp(log.signals.actions[action]), drives[0].kind == "setpoint"
    # With no column for people, a comfort schedule may well mark their coming and going.
    people = any(len(np.unique(log.column(name))) < 50 for name in building.weather.others)
    own = excitation(building, action, () if people else log.signals.schedules)
    share = float(own.std() / max(values.std(), 0.02 * span))
    doubt = float(np.clip((CLEAR / max(share, 1e-9)) ** 0.45, 1, 1.5 if setpoint else 3))
    probe, blind = _departure(log, (action,)), True
    if unsettled(log) > FRAGMENTED:
        reason = (
            f"{unsettled(log):.0%} of the log lies in pieces shorter than a day, too short for a "
            "new controller to settle in. If single readings are missing, bridge them with a "
            "longer `step` under [log], or a `hold` under [points]; otherwise export a fuller log."
        )
        return Evidence(action, share, "blind", doubt, reason, None, probe)
    if max(int((drive.heat != 0).sum()) for drive in drives) < 0.25 * log.steps_per_day:
        reason = f"{action} hardly ever called for heating or cooling in the log."
        probe = _engaged(drives) if setpoint else probe
    elif values.std() < 0.005 * span:
        reason = f"{action} hardly moves in the log, so its effect was never seen."
    elif share < BLIND and not setpoint:
        reason = (
            f"In the log, {action} is almost exactly a fixed mix of the temperatures, the "
            "weather and occupancy, so its effect cannot be told from theirs."
        )
    elif np.quantile(effects(building, action), 0.25) < 0.02:
        reason = f"The log shows no clear effect of {action} on any state."
    else:
        blind = False
        reason = (
            f"Only {share:.0%} of the movement of {action} in the log is its own. The rest follows "
            "the temperatures, the weather, occupancy or the clock, so its effect is hard to tell "
            "from theirs."
        )
    grade: Grade = "blind" if blind else "weak" if share < CLEAR else "clear"
    return Evidence(action, share, grade, doubt, reason, propose(building, action), probe)


def _departure(log: Log, actions: tuple[str, ...]) -> Expression:
    spans = {name: np.ptp(log.signals.actions[name]) for name in actions}
    parts = [(f"abs(a - b) / {span}", name, AS_LOGGED + name) for name, span in spans.items()]
    return combine("mean", parts)


def _outside(log: Log, signals: tuple[str, ...]) -> Expression:
    ranges = {name: (log.column(name).min(), log.column(name).max()) for name in signals}
    parts = [
        (f"abs(a - {(low + high) / 2}) > {0.52 * (high - low) + 1e-6}", name)
        for name, (low, high) in ranges.items()
    ]
    return combine("max", parts)


def _engaged(drives: list[Drive]) -> Expression:
    """A setpoint that no zone comes near changes nothing, wherever it is put."""
    parts = [(f"{d.sign} * (ahead(b, 1) - a) < 0.1", d.action, d.zones[0]) for d in drives]
    return combine("max", parts)
