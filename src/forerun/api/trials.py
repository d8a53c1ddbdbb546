"""Planning a trial, and measuring what it showed. The shared arguments are those of `evaluate`."""

from collections.abc import Mapping, Sequence
from datetime import date
from typing import Any

from threadpoolctl import threadpool_limits

from forerun.api.jobs import need_building
from forerun.api.result import Result
from forerun.api.run import Out, Run
from forerun.core.errors import InputError
from forerun.report import work_order
from forerun.study.building.spec import Source


def trial(
    study: Source,
    log: Any = None,
    *,
    start: str | date,
    policy: str | None = None,
    action: str | Sequence[str] | None = None,
    days: int | None = None,
    hours: str | Sequence[str] | None = None,
    policies: Mapping[str, Any] | None = None,
    out: Out = None,
    seed: int = 0,
) -> Result:
    """Plan a randomised trial of `policy`, or the experiment on `action` that lets the log answer.

    `hours` are the periods in which an experiment may act, such as "mon-fri 18:00-06:00". The
    result's `files()` include schedule.csv and work_order.html.
    """
    if (policy is None) == (not action):
        raise InputError(
            "Give either --policy, to try a candidate, or --action, to test the plant."
        )
    if policy is not None and hours:
        raise InputError("--hours limits an experiment on an --action. A candidate runs all day.")
    options = {"policy": policy, "action": action or None, "days": days, "hours": hours or None}
    run = Run.start("trial", study, log, policies, out, seed, start=start, **options)
    need_building(run, "trial")
    from forerun.study.building.trials.experiment import plan_experiment
    from forerun.study.building.trials.plan import plan_trial

    plan = plan_experiment if policy is None else plan_trial
    with threadpool_limits(1):  # the matrices are small: threads only wait for each other
        result, order = plan(run.study, **run.options)
    return run.finish(result, files=work_order.files(order, result.title))


def verify(
    study: Source,
    log: Any = None,
    *,
    schedule: Any = None,
    split: str | date | None = None,
    policy: str | None = None,
    policies: Mapping[str, Any] | None = None,
    out: Out = None,
    seed: int = 0,
) -> Result:
    """Measure each cost's change, from a trial's `schedule` or from before and after `split`.

    `schedule` is a file or a frame. `policy` names what ran after the split.
    """
    if (schedule is None) == (split is None):
        raise InputError("Give either --schedule, for a trial, or --split, for before and after.")
    if schedule is not None and policy is not None:
        raise InputError("--policy goes with --split. A schedule names its own policies.")
    run = Run.start(
        "verify", study, log, policies, out, seed, schedule=schedule, split=split, policy=policy
    )
    need_building(run, "verify")
    if split is not None:
        from forerun.study.building.trials.split import verify_split

        return run.finish(verify_split(run.study, split, policy))
    from forerun.study.building.trials.verify import verify

    with threadpool_limits(1):
        return run.finish(verify(run.study, **run.options))
