"""Whether the log can answer for a candidate, how far to inflate intervals, and what would help."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from forerun.core.costs import Cost
from forerun.core.expressions import Expression
from forerun.core.findings import Experiment, Finding
from forerun.core.parser import template
from forerun.core.tree import Number, call
from forerun.dynamics.equipment.emitter import Emitter
from forerun.dynamics.fit.building import Building
from forerun.dynamics.fit.validation import Forecast, forecasts, meter_forecasts
from forerun.dynamics.rollout.episodes import unsettled
from forerun.estimators.building.calibration import CALIBRATION
from forerun.estimators.building.experiments import describe, propose
from forerun.estimators.building.formulas import combine
from forerun.estimators.building.intervals import Inflation
from forerun.estimators.building.refusals import LoggedAction, first_refusal, fragmented, idle
from forerun.estimators.building.unseen import levers
from forerun.logs.log import AS_LOGGED, Log

OUTSIDE, DEPARTURE, WARMTH = "@outside", "@departure", "@warmth"
Grade = Literal["clear", "weak", "blind"]


@dataclass(frozen=True)
class Evidence:
    """What the log shows about one action."""

    action: str
    own_share: float  # of its movement, that nothing else in the log could stand in for
    grade: Grade
    is_setpoint: bool
    reason: str
    experiment: Experiment | None
    probe: Expression  # above zero on the steps where a candidate relies on this action's effect
    undescribed: bool = False  # the study, and not the log, is what lacks something
    tested: bool = False  # whether it moves enough on its own, even without trims

    def finding(self, policy: str | None = None) -> Finding:
        blind = self.grade == "blind"
        message = (
            f"{'Figures are withheld' if blind else 'Intervals are widened'} for candidates that "
            f"change {self.action}. {self.reason}"
        )
        if self.undescribed:
            return Finding("unknown-equipment", message, "refusal", policy)
        if self.experiment is None:
            return Finding("fragmented-log", message, "refusal", policy)
        message += f" {describe(self.experiment)}"
        return Finding("weak-excitation", message, "refusal" if blind else "note", policy)


@dataclass(frozen=True)
class Extrapolation:
    """How far one candidate goes beyond the log."""

    outside: np.ndarray  # the share of each day with a state or an action outside the logged range
    departures: tuple[float, ...]  # the mean change of each lever, as a share of its range
    relies_on: list[Evidence]  # the weakly excited actions that it changes
    inflation: Inflation
    warmth: float  # the kelvins by which it adds to the rooms' unusual warmth, in cold weather

    @property
    def departure(self) -> float:
        return float(np.mean(self.departures))

    @property
    def blind(self) -> bool:
        return any(each.grade == "blind" for each in self.relies_on)


@dataclass(frozen=True)
class Support:
    building: Building  # as fitted
    evidence: list[Evidence]
    forecasts: list[Forecast]  # of the states
    meters: list[Forecast]
    inflation: Inflation  # the part that is the same for every candidate
    departures: dict[str, Expression]  # of each lever from the log, as a share of its range

    @classmethod
    def of(cls, building: Building) -> "Support":
        evidence = [_evidence(building, action) for action in building.log.signals.actions]
        evidence += [_unwired(building.log, actions) for actions in building.system.alike]
        predicted = forecasts(building)
        inflation = Inflation(
            unmetered=not all(emitter.meter for emitter in building.emitters),
            no_outdoor=not building.system.weather.outdoor,
            fragmented=float(unsettled(building.log)),
            misfit=float(np.mean([each.unexplained for each in predicted])),
        )
        departures = {
            f"{DEPARTURE} {index}": _departure(building, actions)
            for index, actions in enumerate(levers(building.log))
        }
        return cls(building, evidence, predicted, meter_forecasts(building), inflation, departures)

    @property
    def log(self) -> Log:
        return self.building.log

    @property
    def probes(self) -> dict[str, Cost]:
        """Costs to simulate beside the user's, which tell how far a candidate went."""
        signals = self.log.signals
        probes = {f"@{each.action}": each.probe for each in self.evidence if each.grade != "clear"}
        probes[OUTSIDE] = _outside(self.log, (*signals.states, *signals.actions))
        probes |= self.departures
        probes[WARMTH] = _warmth(self.building)
        return {name: Cost(expression) for name, expression in probes.items()}

    def extrapolation(
        self, daily: Mapping[str, np.ndarray], steps: np.ndarray, logged_warmth: np.ndarray
    ) -> Extrapolation:
        """`daily` holds the probes as (days, models), and `steps` counts each day's steps."""

        def mean(probe: str) -> float:
            return float(np.median(daily[probe].sum(0)) / steps.sum())

        weak = [each for each in self.evidence if each.grade != "clear"]
        relies_on = [each for each in weak if mean(f"@{each.action}") > CALIBRATION.least_reliance]
        weak_actions = tuple((each.own_share, each.is_setpoint) for each in relies_on)
        inflation = replace(self.inflation, weak_actions=weak_actions, outside=mean(OUTSIDE))
        outside = np.median(daily[OUTSIDE], axis=1) / steps
        warmth = max(mean(WARMTH) - float(logged_warmth.sum() / steps.sum()), 0.0)
        departures = tuple(map(mean, self.departures))
        return Extrapolation(outside, departures, relies_on, inflation, warmth)

    def findings(self, name: str, extrapolation: Extrapolation) -> tuple[Finding, ...]:
        """Why a candidate's figures are withheld, or its intervals wide."""
        found = [each.finding(name) for each in extrapolation.relies_on]
        outside = extrapolation.inflation.outside
        if outside > CALIBRATION.much_outside and not extrapolation.blind:
            message = (
                f"On {outside:.0%} of steps, {name} takes a state or an action outside "
                "everything in the log, so its intervals are widened. Running it for a few days "
                "would bring those conditions into the log."
            )
            found.append(Finding("outside-range", message, policy=name))
        return tuple(found)


def _evidence(building: Building, name: str) -> Evidence:
    if reason := building.system.unread.get(name):
        return Evidence(name, 0, "blind", False, reason, None, _departure(building, (name,)), True)
    action = LoggedAction(building, name)
    share = action.own_share
    weakness = (
        f"Only {share:.0%} of the movement of {name} in the log is its own. The rest follows "
        "the temperatures, the weather, occupancy or the clock, so its effect is hard to tell "
        "from theirs."
    )
    failed, reason = first_refusal(action) or (None, weakness)
    grade: Grade = (
        "blind"
        if failed
        else "weak"
        if share < CALIBRATION.clear_excitation and not action.by_physics
        else "clear"
    )
    # No experiment mends the gaps in a log.
    experiment = None if failed is fragmented else propose(building, name)
    idle_setpoint = failed is idle and action.is_setpoint
    probe = (
        _engaged(action.thermostats or action.emitters)
        if idle_setpoint
        else _departure(building, (name,))
    )
    tested = action.untrimmed_share >= CALIBRATION.clear_excitation
    return Evidence(
        name, share, grade, action.is_setpoint, reason, experiment, probe, tested=tested
    )


def _unwired(log: Log, actions: tuple[str, ...]) -> Evidence:
    """Which of these serves which zone matters only to a candidate that treats them unalike."""
    span = float(np.mean([np.ptp(log.column(name)) for name in actions])) or 1.0
    moves = [(f"(a - b) / {span}", name, AS_LOGGED + name) for name in actions]
    apart = call("subtract", combine("max", moves).tree, combine("min", moves).tree)
    reason = (
        "They move together in the log, so it does not show which zone each serves. Give each an "
        '[equipment.NAME] table, with zones = ["..."].'
    )
    label = f"{', '.join(actions[:-1])} and {actions[-1]} by different amounts"
    return Evidence(label, 0, "blind", False, reason, None, Expression("apart", apart), True)


def _departure(building: Building, actions: tuple[str, ...]) -> Expression:
    spans = {name: building.system.span(building.log, name) for name in actions}
    parts = [(f"abs(a - b) / {span}", name, AS_LOGGED + name) for name, span in spans.items()]
    return combine("mean", parts)


def _outside(log: Log, signals: tuple[str, ...]) -> Expression:
    half = 0.5 + CALIBRATION.range_margin
    ranges = {name: (log.column(name).min(), log.column(name).max()) for name in signals}
    parts = [
        (f"abs(a - {(low + high) / 2}) > {half * (high - low) + 1e-6}", name)
        for name, (low, high) in ranges.items()
    ]
    return combine("max", parts)


def _warmth(building: Building) -> Expression:
    """Where people may open windows: by how much the rooms are warmer than they nearly ever were.

    Each step counts by its loss to outdoors, against the log's usual one.
    """
    log, system = building.log, building.system
    if not (system.zones and (outdoor := system.weather.outdoor)):
        return Expression("0", Number(0.0))
    warm = float(np.quantile(log.mean(system.zones), CALIBRATION.warm_quantile))
    usual = max(np.maximum(warm - log.column(outdoor), 0).mean(), 10 * system.degree)
    rooms = combine("mean", [("a", zone) for zone in system.zones]).tree
    excess = call("max", call("subtract", rooms, Number(warm)), Number(0.0))
    weight = template(f"max({warm} - a, 0) / {usual * system.degree}", {"a": outdoor})
    return Expression("warmth", call("multiply", excess, weight))


def _engaged(emitters: list[Emitter]) -> Expression:
    """A setpoint that no zone comes near changes nothing, wherever it is put."""
    near = CALIBRATION.setpoint_margin
    ends = (
        template(f"{each.sign} * ahead(a, 1) - {near}", {"a": each.zones[0]}) for each in emitters
    )
    aims = (call("multiply", Number(each.sign), each.setpoint.tree) for each in emitters)
    tests = (call("less", end, aim) for end, aim in zip(ends, aims, strict=True))
    return Expression("engaged", call("max", Number(0.0), *tests))
