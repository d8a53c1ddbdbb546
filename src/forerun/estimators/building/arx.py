"""The approximate model method of Chen et al. (2020): Algorithm 1 and the bootstrap of §3.3."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from forerun.core.costs import Cost
from forerun.core.estimates import Estimate
from forerun.core.findings import Finding
from forerun.core.policy import Policy
from forerun.dynamics.arx import Arx
from forerun.dynamics.rollout.episodes import midnights, windows
from forerun.dynamics.rollout.simulate import Simulation, simulate
from forerun.estimators.building.assessment import Assessment, fewer_models
from forerun.estimators.building.traces import Trace, Traceable, summarised
from forerun.logs.log import Log


def approximate_model(
    log: Log,
    models: Arx,
    policies: Mapping[str, Policy],
    costs: Mapping[str, Cost],
    discount: float = 1.0,
) -> dict[str, Assessment]:
    """Run each policy for a day from each logged midnight, on the fit and on every refit."""
    starts = midnights(log)
    episodes = windows(log, np.roll(starts, len(starts) // 2), discount=discount)
    first_rows = [runs[0].rows[0] for runs in episodes.runs]
    traced = episodes.runs[0][0].rows  # a day from the middle of the log
    runs = simulate(log, models, episodes, policies, costs, traced, exact=False)
    results = {}
    for name, run in runs:
        trace = {signal: np.full((3, len(log)), np.nan) for signal in run.trace}
        for signal, values in summarised(run, 0).items():
            trace[signal][:, traced] = values
        found = _bootstrap(name, run, costs, log.day[first_rows], trace)
        notes = fewer_models(name, run.daily, len(models))
        results[name] = replace(found, findings=found.findings + notes)
    return {name: results[name] for name in policies}


def _bootstrap(
    name: str, run: Simulation, costs: Mapping[str, Cost], days: np.ndarray, trace: Trace
) -> Assessment:
    values = run.figures(costs)
    if not all((np.abs(each) < 1e30).all() for each in values.values()):
        message = f"The ARX model diverges under {name!r}, so it gives no figure. Use replay."
        finding = Finding("diverged", message, "refusal", name)
        return Assessment(dict.fromkeys(costs, Estimate()), findings=(finding,))
    return Assessment(
        costs={
            cost: Estimate(float(each[0]), *np.percentile(each[1:], [2.5, 97.5]).tolist())
            for cost, each in values.items()
        },
        bias_corrected={
            cost: float(2 * each[0] - each[1:].mean()) for cost, each in values.items()
        },
        days=days,
        traceable=Traceable(trace),
        daily={key: cost.by_day(run.daily[key][:, 0], run.share) for key, cost in costs.items()},
    )
