"""Whether the log can answer for a candidate, how far to doubt the answer, and what would help."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from forerun.core.costs import Cost
from forerun.core.expressions import Expression
from forerun.core.findings import Experiment, Finding
from forerun.core.parser import parse
from forerun.core.policy import Policy
from forerun.core.signals import Read
from forerun.dynamics.ensemble import Building
from forerun.dynamics.validation import Forecast, effects, excitation, forecasts
from forerun.estimators.experiments import describe, propose
from forerun.logs.log import AS_LOGGED, Log

# Bounds on an action's own movement, as a share of all its movement.
BLIND, CLEAR = 0.04, 0.2
OUTSIDE = "@outside"
MUCH_OUTSIDE = 0.05


@dataclass(frozen=True)
class Evidence:
    """What the log shows about one action."""

    action: str
    own_share: float  # of its movement, that nothing else in the log could stand in for
    grade: Literal["clear", "weak", "blind"]
    doubt: float
    reason: str
    experiment: Experiment

    def finding(self, policy: str | None = None) -> Finding:
        blind = self.grade == "blind"
        message = (
            f"{'Figures are withheld' if blind else 'Intervals are widened'} for candidates that "
            f"change {self.action}. {self.reason} {describe(self.experiment)}"
        )
        return Finding("weak-excitation", message, "refusal" if blind else "warning", policy)


@dataclass(frozen=True)
class Reach:
    """How far one candidate goes beyond the log."""

    outside: np.ndarray  # the share of each day with a state or an action outside the logged range
    share_outside: float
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

    @classmethod
    def of(cls, building: Building) -> "Support":
        evidence = [_evidence(building, action) for action in building.log.signals.actions]
        return cls(building.log, evidence, forecasts(building))

    @property
    def unexplained(self) -> float:
        return float(np.mean([each.unexplained for each in self.forecasts]))

    @property
    def probes(self) -> dict[str, Cost]:
        """Costs to simulate beside the user's, from which `reach` reads how far a candidate went."""
        signals = self.log.signals
        doubtful = [each.action for each in self.evidence if each.grade != "clear"]
        probes = {AS_LOGGED + name: Cost(_departure(name)) for name in doubtful}
        return probes | {OUTSIDE: Cost(_outside(self.log, (*signals.states, *signals.actions)))}

    def reach(self, daily: Mapping[str, np.ndarray], steps: np.ndarray) -> Reach:
        """`daily` holds the probes as (days, models), and `steps` counts each day's steps."""
        outside = np.median(daily[OUTSIDE], axis=1) / steps
        share = float(np.average(outside, weights=steps))
        leans_on = [
            each
            for each in self.evidence
            if each.grade != "clear"
            and daily[AS_LOGGED + each.action].sum(0).mean() / steps.sum()
            > 1e-3 * np.ptp(self.log.signals.actions[each.action])
        ]
        doubt = max([1.0, *(each.doubt for each in leans_on)])
        doubt *= max(1.0, self.unexplained / 0.6) * (1 + share)
        return Reach(outside, share, leans_on, doubt)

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
    kind = next(drive.kind for drive in building.drives if drive.action == action)
    spread = max(values.std(), 0.02 * np.ptp(log.signals.actions[action]))
    # With no column for people, a comfort schedule may well mark their coming and going.
    people = any(len(np.unique(log.column(name))) < 50 for name in building.weather.others)
    suspects = () if people else log.signals.schedules
    share = float(excitation(building, action, suspects).std() / spread)
    sizes = effects(building, action)
    grade: Literal["clear", "weak", "blind"] = "clear" if share >= CLEAR else "weak"
    doubt = float(np.clip(np.sqrt(CLEAR / max(share, 1e-9)), 1, 2 if kind == "setpoint" else 3))
    reason = (
        f"Only {share:.0%} of the movement of {action} in the log is its own. The rest follows "
        "the temperatures, the weather, occupancy or the clock, so its effect is hard to tell "
        "from theirs."
    )
    if values.std() < 0.005 * np.ptp(log.signals.actions[action]):
        grade, reason = "blind", f"{action} hardly moves in the log, so its effect was never seen."
    elif share < BLIND and kind != "setpoint":
        grade = "blind"
        reason = (
            f"In the log, {action} is almost exactly a fixed mix of the temperatures, the "
            "weather and occupancy, so its effect cannot be told from theirs."
        )
    elif np.quantile(sizes, 0.25) < 0.02 or not _acts(building, action):
        grade, reason = "blind", f"The log shows no clear effect of {action} on any state."
    return Evidence(action, share, grade, doubt, reason, propose(building, action))


def _acts(building: Building, action: str) -> bool:
    """Whether the action delivered heat, or took it, for some hours at least."""
    heats = [drive.heat for drive in building.drives if drive.action == action]
    return max(int((heat != 0).sum()) for heat in heats) > 0.25 * building.log.steps_per_day


def _renamed(expression: Expression, names: Mapping[str, str]) -> Expression:
    """Signals may have names that the expression language cannot spell."""
    program = tuple(
        (step, Read(names[value.signal]) if step == "read" else value)
        for step, value in expression.program
    )
    return replace(expression, program=program)


def _departure(action: str) -> Expression:
    return _renamed(parse("abs(u - v)", "", "uv"), {"u": action, "v": AS_LOGGED + action})


def _outside(log: Log, signals: tuple[str, ...]) -> Expression:
    program: list[tuple[str, object]] = []
    constants: list[float] = []
    for name in signals:
        low, high = log.column(name).min(), log.column(name).max()
        at = len(constants)
        program += [("read", Read(name)), ("constant", at), ("subtract", 2), ("abs", 1)]
        program += [("constant", at + 1), ("greater", 2)]
        constants += [float(low + high) / 2, 0.52 * float(high - low) + 1e-6]
    return Expression(OUTSIDE, (*program, ("max", len(signals))), tuple(constants))
