"""The public functions on one study.

`study` is a study file, its folder, or the same tables as a dict. `log` is a pandas or Polars
frame, or a path, to read in place of the study's own. `policies` adds candidates by name. Files
are written only where `out` is given. Bad input raises InputError.
"""

from collections.abc import Mapping
from datetime import datetime
from pathlib import Path
from typing import Any, Literal

from forerun.api.result import Result
from forerun.api.run import Out, Run
from forerun.core.errors import InputError
from forerun.study.building.spec import Source


def evaluate(
    study: Source,
    log: Any = None,
    *,
    policies: Mapping[str, Any] | None = None,
    out: Out = None,
    method: str | None = None,
    bootstrap: int | None = None,
    seed: int = 0,
    weather: str | Path | None = None,
    discount: float | None = None,
    order: int | Literal["auto"] | None = None,
    regressor: Any = None,
) -> Result:
    """Estimate each candidate's costs, with 95% intervals and a verdict.

    For a building, `weather` is an EPW file or another log to evaluate under, and `discount` and
    `order` are settings of the method "arx". `regressor` is for a study of transitions.
    """
    run = Run.start(
        *("evaluate", study, log, policies, out, seed),
        method=method,
        bootstrap=bootstrap,
        weather=weather,
        discount=discount,
        order=order,
        regressor=regressor,
    )
    return run_evaluate(run)


def run_evaluate(run: Run) -> Result:
    if run.is_building:
        run.refuse("regressor")
        from forerun.study.building.evaluate import evaluate

        return run.finish(evaluate(run.study, **run.options))
    run.refuse("weather", "discount", "order")
    from forerun.study.process.evaluate import evaluate_process

    return run.finish(evaluate_process(run.study, **run.options))


def backtest(
    study: Source,
    log: Any = None,
    *,
    split: str | datetime,
    policy: str,
    policies: Mapping[str, Any] | None = None,
    out: Out = None,
    method: str | None = None,
    seed: int = 0,
) -> Result:
    """Fit before `split`, predict the costs of `policy` after it, and compare with the log."""
    run = Run.start(
        "backtest", study, log, policies, out, seed, split=split, policy=policy, method=method
    )
    need_building(run, "backtest")
    from forerun.study.building.backtest import backtest

    return run.finish(backtest(run.study, **run.options))


def imitate(
    study: Source, log: Any = None, *, out: Out = None, epochs: int | None = None, seed: int = 0
) -> Result:
    """Train LSTM policies to copy the logged controller, with a checkpoint at each epoch."""
    run = Run.start("imitate", study, log, None, out, seed, epochs=epochs)
    need_building(run, "imitate")
    from forerun.study.building.imitate import imitate

    result, controllers = imitate(run.study, **run.options)
    files = _inside("controller", controllers[-1])
    for epoch, controller in enumerate(controllers, 1):
        files |= _inside(f"checkpoints/epoch_{epoch:02}", controller)
    return run.finish(result, controllers[-1], files)


def learn(
    study: Source,
    log: Any = None,
    *,
    policies: Mapping[str, Any] | None = None,
    out: Out = None,
    seed: int = 0,
    regressor: Any = None,
) -> Result:
    """Learn a policy that minimises one cost within the limits.

    The result's `controller` is None, and none is written, unless it was certified.
    """
    return run_learn(Run.start("learn", study, log, policies, out, seed, regressor=regressor))


def run_learn(run: Run) -> Result:
    if run.is_building:
        run.refuse("regressor")
        from forerun.study.building.learn import learn

        result, controllers = learn(run.study, **run.options)
        folders = [_inside(folder, each) for folder, each in controllers.items()]
        files = {name: content for folder in folders for name, content in folder.items()}
        return run.finish(result, controllers.get("controller"), files)
    from forerun.study.process.learn import learn_process

    result, controller = learn_process(run.study, **run.options)
    if controller is None:
        return run.finish(result)
    files = _inside("controller", controller)
    if table := controller.csv():
        files["policy.csv"] = table.encode()
    return run.finish(result, controller, files)


def _inside(folder: str, controller: Any) -> dict[str, bytes]:
    return {f"{folder}/{name}": content for name, content in controller.files().items()}


def need_building(run: Run, job: str) -> None:
    if not run.is_building:
        raise InputError(
            f"{job} needs a study of a building, with a [log]. For [transitions], use evaluate "
            "or learn."
        )
