"""The job of `forerun imitate`: LSTM policies that copy the logging controller."""

from typing import TYPE_CHECKING

from forerun.core.charts import Chart, Series
from forerun.core.errors import InputError
from forerun.study.building.study import BuildingStudy
from forerun.study.result import Result

if TYPE_CHECKING:
    from forerun.policies.stored.controller import Controller

MAX_EPOCHS = 1000


def imitate(
    study: BuildingStudy, seed: int = 0, epochs: int = 30
) -> "tuple[Result, list[Controller]]":
    """The result, and the controller after each epoch."""
    if not 1 <= epochs <= MAX_EPOCHS:
        raise InputError(f"epochs must be from 1 to {MAX_EPOCHS:,}, not {epochs}.")
    from forerun.dynamics.system.build import build_system
    from forerun.learning.building.imitation import pretrain
    from forerun.policies.stored.controller import Controller

    history = pretrain(study.log, epochs, seed)
    options, quantities = study.learn, build_system(study.log).quantities
    controllers = [
        Controller.of(
            each.policy, study.log, options.rate_limit, options.fallback, quantities=quantities
        )
        for each in history
    ]
    losses = Series("loss", [n + 1.0 for n in range(epochs)], [each.loss for each in history])
    caption = (
        "The squared error of the planned actions, as a share of the logged actions' variance. "
        "A low loss does not make a good controller: evaluate each checkpoint as a candidate."
    )
    chart = Chart("learning", "Imitation loss", "epoch", "loss", [losses], caption, log_y=True)
    result = Result(
        method="imitation",
        job="imitate",
        title=study.title,
        baseline={},
        definitions=study.definitions,
        policies={},
        findings=list(study.findings),
        charts=[chart],
    )
    return result, controllers
