"""Residual replay: simulate only the difference that a candidate makes, and add it to the log."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from forerun.core.costs import Cost
from forerun.core.errors import InputError
from forerun.core.estimates import Estimate
from forerun.core.findings import Finding
from forerun.core.policy import Policy
from forerun.dynamics.fit.building import Building
from forerun.dynamics.rollout.episodes import whole_log
from forerun.dynamics.rollout.simulate import Simulation, simulate
from forerun.estimators.building.assessment import Assessment, fewer_models
from forerun.estimators.building.baseline import logged_days
from forerun.estimators.building.intervals import change_terms, cost_terms
from forerun.estimators.building.possible import possible, signal_ranges
from forerun.estimators.building.standing import Standing
from forerun.estimators.building.support import WARMTH, Support
from forerun.estimators.building.traces import Stage, Traceable
from forerun.logs.log import Log

TODAY = "@today"


def replay(
    log: Log,
    building: Building,
    policies: Mapping[str, Policy],
    costs: Mapping[str, Cost],
    support: Support,
) -> dict[str, Assessment]:
    """Each policy's costs over the whole log."""
    return replay_over([np.ones(len(log.dates), bool)], log, building, policies, costs, support)[0]


def replay_over(
    periods: Sequence[np.ndarray],
    log: Log,
    building: Building,
    policies: Mapping[str, Policy],
    costs: Mapping[str, Cost],
    support: Support,
    probes: Mapping[str, Cost] | None = None,
) -> list[dict[str, Assessment]]:
    """Run each policy once through the whole log, and assess it over each mask of the dates.

    If a policy is named TODAY, the others' changes from it are paired model by model.
    `probes` are simulated too, and given by model with no interval.
    """
    logged, shares = logged_days(log, {**costs, WARMTH: support.probes[WARMTH]})
    stage, models = Stage(log, building.ensemble, costs), len(building.ensemble)
    traced = np.arange(len(log)) if len(policies) <= stage.room else None
    today: dict[str, np.ndarray] = {}
    standings = {key: Standing(support, key, cost) for key, cost in costs.items()}
    ranges = signal_ranges(support.building)
    ends = {key: possible(log, cost, ranges) for key, cost in costs.items()}

    def assess(name: str, run: Simulation, period: np.ndarray) -> Assessment:
        counted = np.flatnonzero((shares > 0) & period)
        share = shares[counted]
        daily = {key: each[counted] for key, each in run.daily.items()}
        steps = share * log.steps_per_day
        extrapolation = support.extrapolation(daily, steps, logged[WARMTH][counted])
        found = Assessment(
            {},
            counted,
            outside=None if extrapolation.blind else extrapolation.outside,
            findings=support.findings(name, extrapolation) + fewer_models(name, daily, models),
            experiments=tuple(
                each.experiment for each in extrapolation.relies_on if each.experiment
            ),
        )
        found.probed.update({k: x.figure(daily[k], share) for k, x in (probes or {}).items()})
        refusals: list[Finding] = []
        for key, cost in costs.items():
            if not np.isfinite(daily[key]).all():
                raise InputError(
                    f"The cost {key!r} is not a finite number under the policy {name!r}. Look for "
                    "a division by zero, or a root or logarithm of a negative number."
                )
            standing, found.costs[key] = standings[key], Estimate()
            doubts = standing.doubts(policies[name], extrapolation, log is not support.log)
            if doubts and extrapolation.blind:
                continue
            # Today's controller only gives the baseline, which the others' refusals speak of.
            if name != TODAY and (refusal := standing.refusal(policies[name], extrapolation)):
                refusals.append(replace(refusal, policy=name))
                continue
            own = ends[key][counted]
            terms = cost_terms(cost, daily[key], logged[key][counted], share, doubts, own)
            found.terms[key], found.costs[key] = terms, terms.interval()
            by_day = np.median(daily[key], axis=1).clip(*own.T)
            found.daily[key] = cost.by_day(by_day, share)
            if today:  # which shares the error that new days bring
                doubts = doubts and replace(doubts, new_days=False)
                paired = change_terms(cost, daily[key], today[key][counted], share, doubts)
                found.changes[key] = paired.interval()
        found = replace(found, findings=(*found.findings, *refusals))
        if extrapolation.blind:
            return found
        return replace(found, traceable=Traceable.of(run, stage, policies[name]))

    results: dict[str, list[Assessment]] = {}
    watched, episodes = {**costs, **support.probes, **(probes or {})}, whole_log(log)
    first = {name: each for name, each in policies.items() if name == TODAY}
    rest = {name: each for name, each in policies.items() if name != TODAY}
    for chosen in filter(None, (first, rest)):
        for name, run in simulate(log, building.ensemble, episodes, chosen, watched, traced):
            if name == TODAY:
                today.update(run.daily)
            results[name] = [assess(name, run, period) for period in periods]
    return [{name: results[name][index] for name in policies} for index in range(len(periods))]
