"""What a study's candidates truly cost: the figures that estimates are compared with."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Literal

import numpy as np
from pydantic import BaseModel

from forerun.core.costs import Cost
from forerun.core.errors import InputError, suggest
from forerun.core.estimates import Estimate, Verdict, verdict
from forerun.core.policy import Policy
from forerun.core.progress import track
from forerun.core.signals import AS_LOGGED, as_logged
from forerun.estimators.building.baseline import baseline
from forerun.logs.log import Log
from forerun.study.building.study import BuildingStudy
from forerun.testbeds.controllers import Controller, Stateless, clipped
from forerun.testbeds.scenario import Scenario
from forerun.testbeds.simulation import signals_of, simulate

MISMATCH = 0.5  # the root mean square difference at which a logged column is not the testbed's


class Truth(BaseModel):
    """The content of truth.json."""

    format: Literal[1] = 1
    baseline: dict[str, float]
    limits: dict[str, float]
    policies: dict[str, dict[str, float]]
    verdicts: dict[str, Verdict | None]


def true_costs(
    study: BuildingStudy,
    scenario: Scenario,
    policies: Mapping[str, Policy | Controller] | None = None,
    weather: str | None = None,
) -> Truth:
    """Run the logging controller and each candidate in the building that made the study's log.

    Under other `weather`, the baseline and the limits are the logging controller's in that weather.
    """
    _check_signals(study.log, scenario)
    logged = simulate(scenario)
    _check_origin(study.log, logged)
    if weather:
        scenario = scenario.changed(weather=weather)
        logged = simulate(scenario)
    figures = {}
    for name, policy in track(
        list((study.policies if policies is None else policies).items()), "Running EnergyPlus"
    ):
        try:
            figures[name] = costs_over(
                run_candidate(study.log, scenario, policy, logged), study.log, study.costs
            )
        except InputError as error:
            raise type(error)(f"{name}: {error}") from None
    before = costs_over(logged, study.log, study.costs)
    limits = study.limits_for(before)
    verdicts = {
        name: verdict(
            {cost: Estimate(value, value, value) for cost, value in costs.items()}, limits
        )
        for name, costs in figures.items()
    }
    return Truth(baseline=before, limits=limits, policies=figures, verdicts=verdicts)


def run_candidate(
    logged: Log, scenario: Scenario, policy: Policy | Controller, today: Log | None = None
) -> Log:
    """The unbroken run of a policy that was written for the signals and ranges of `logged`.

    Its `logged(x)` reads `today`: the logging controller's own run of the scenario.
    """
    if names := as_logged(getattr(policy, "reads", ())):
        today = today or simulate(scenario)
    replayed = {AS_LOGGED + name: today.columns[name] for name in names if today}
    if hasattr(policy, "act"):
        from forerun.testbeds.any_policy import from_policy

        policy = from_policy(policy)  # type: ignore[arg-type]
    ranges, order = logged.signals.actions, signals_of(scenario).actions

    @cache
    def view(log: Log) -> Log:
        """`log` begins with the run-in, which `today` has not."""
        padded = {
            name: np.pad(values, (len(log) - len(values), 0), "edge")
            for name, values in replayed.items()
        }
        return _with_columns_of(logged, replace(log, columns={**log.columns, **padded}))

    def act(log: Log, row: int) -> Sequence[float]:
        wanted = dict(zip(ranges, policy(view(log), row), strict=True))
        return [clipped(name, wanted[name], ranges[name], log, row) for name in order]

    return simulate(scenario, replace(policy, act=act) if isinstance(policy, Stateless) else act)


def costs_over(run: Log, logged: Log, costs: Mapping[str, Cost]) -> dict[str, float]:
    """The costs of an unbroken `run`, over the steps that are usable in `logged`."""
    return baseline(_with_columns_of(logged, run).select(np.isin(run.time, logged.time)), costs)


def _with_columns_of(logged: Log, run: Log) -> Log:
    """Add what the study has and the testbed has not, such as a tariff. It holds across gaps."""
    rows = np.maximum(np.searchsorted(logged.time, run.time, side="right") - 1, 0)
    added = {name: logged.columns[name][rows] for name in logged.signals.given}
    return replace(run, columns={**added, **run.columns})


def _check_signals(logged: Log, scenario: Scenario) -> None:
    theirs, ours = logged.signals, signals_of(scenario)
    for role in ("states", "actions", "meters"):
        for name in getattr(theirs, role):
            if name not in (known := getattr(ours, role)):
                raise InputError(
                    f"[signals] {role}: the testbed has no {name!r}. {suggest(name, known)}"
                )
    if missing := [name for name in ours.actions if name not in theirs.actions]:
        raise InputError(f"[signals] actions: the testbed also needs {', '.join(missing)}.")
    if logged.step != scenario.step:
        raise InputError(
            f"The testbed runs in steps of {scenario.step} s, and the study in {logged.step:g}."
        )


def _check_origin(logged: Log, rerun: Log) -> None:
    """Costs in some other building would look just as true."""
    fix = "Give the testbed.json that was written with this log."
    same = rerun.select(np.isin(rerun.time, logged.time))
    if len(same) != len(logged):
        raise InputError(f"The study's log has times that the testbed's period has not. {fix}")
    for name in (*logged.signals.given, *logged.signals.states):
        if name in same.columns:
            difference = np.sqrt(np.mean((same.columns[name] - logged.columns[name]) ** 2))
            if difference > MISMATCH:
                raise InputError(
                    f"The study's {name} differs from the testbed's, by {difference:.3g}. {fix}"
                )
