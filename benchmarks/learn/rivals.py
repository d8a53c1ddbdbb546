"""What the learned controller is compared with: a tuned rule, and a learner with no safeguards."""

from dataclasses import replace

import numpy as np

from forerun.core.parser import parse
from forerun.core.signals import CLOCK
from forerun.dynamics.fit.building import fit_building
from forerun.estimators.building.baseline import baseline
from forerun.learning.building.gradient import Descent
from forerun.learning.building.ladder import climb
from forerun.learning.building.problem import Problem
from forerun.learning.building.start import first_policy
from forerun.testbeds.tunings import Tuning, mean


def tuned_rule(study, scenario):
    """The study, set to tune a proportional rule, or a setpoint schedule, with an early start."""
    plant, signals = scenario.kind, study.log.signals
    usual, (comfort, setback) = Tuning.usual(scenario.changed(logger=None)), scenario.wanted

    def free(value, below, above):
        low, high = sorted((below, above))
        return f"free({value:.4g}, {low:.4g}, {high:.4g})"

    night = free(setback, setback - 2, setback + 2)
    early = free(setback, 2 * setback - comfort, comfort)
    target = (
        f"where(max(occupied, ahead(occupied, {usual.lead})) > 0, "
        f"{free(comfort, comfort - 1.5, comfort + 1.5)}, "
        f"where(ahead(occupied, {usual.lead + 6}) > 0, {early}, {night}))"
    )
    span = plant.full - plant.idle
    gain = usual.gain * (-span if plant.cooling else span)
    feedback = f"{plant.idle + usual.bias * span:.4g} + {free(gain, gain / 3, 3 * gain)}"
    zones = signals.states if len(signals.actions) > 1 else [mean(signals.states)]
    texts = [target if plant.by_setpoint else f"{feedback} * ({target} - {zone})" for zone in zones]
    rule = tuple(parse(text, "rule", (*signals.names, *CLOCK), study.log.step) for text in texts)
    return replace(study, rules={"rule": rule}, learn=replace(study.learn, tune="rule"))


def unguarded(study):
    """The same network and game on one model and every day, free to go anywhere, and not tested."""
    log, rng = study.log, np.random.default_rng(0)
    limits = study.limits_for(baseline(log, study.costs))
    model = fit_building(log).ensemble.take(np.arange(1))
    problem = Problem(log, model, study.costs, study.minimise, limits, caution=0.0)
    start = first_policy(log, rng)
    low, high = np.array(list(log.signals.actions.values()), float).T
    start = replace(start, loop=replace(start.loop, low=low, high=high))
    rungs = climb(problem, Descent(problem, start, rng), start).rungs
    costs = problem.evaluate(*rungs)
    excess = np.maximum(costs[:, 1:] - problem.scaled_limits, 0).max(1)
    return rungs[np.lexsort((costs[:, 0], excess))[0]]
