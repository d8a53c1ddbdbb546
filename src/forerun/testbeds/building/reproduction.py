"""The experiment of Chen et al. (2020), section 4, with `replay` run beside their method."""

import numpy as np

from forerun.core.charts import Table
from forerun.core.costs import Cost
from forerun.core.errors import InputError
from forerun.core.parser import parse
from forerun.core.progress import track
from forerun.dynamics.arx import Arx, fit_arx, fitted_rows, terms
from forerun.learning.building.imitation import pretrain
from forerun.logs.log import Log
from forerun.study.building.evaluate import ORDER, REFITS, evaluate
from forerun.study.building.study import BuildingStudy
from forerun.study.result import Result
from forerun.testbeds.building import figures
from forerun.testbeds.building.scores import accuracy_table
from forerun.testbeds.cases import COMFORT_LIMIT, usual_costs
from forerun.testbeds.scenario import Scenario
from forerun.testbeds.simulation import simulate
from forerun.testbeds.truth import costs_over, run_candidate
from forerun.testbeds.weather import weather_file

EPOCHS = range(12, 31, 2)
FEWEST_DAYS = 14


def reproduce_building(
    weather: str = "chicago", other_weather: str | None = None, days: int = 90, seed: int = 0
) -> dict[str, Result]:
    """Each method's result, with the cost in EnergyPlus as `measured`.

    The ARX model is also tested on `other_weather`: by default Newark's, or Chicago's for Newark.
    """
    scenario = Scenario().changed(weather=str(weather), days=days, seed=seed)
    if days < FEWEST_DAYS:
        raise InputError(f"days: the experiment needs at least {FEWEST_DAYS}, not {days}.")
    default = "chicago" if weather_file(scenario.weather) == weather_file("newark") else "newark"
    log = simulate(scenario)
    unseen = simulate(scenario.changed(weather=str(other_weather or default), seed=seed + 1))

    history = pretrain(log, EPOCHS[-1], seed)
    texts = usual_costs(scenario, log.signals)
    study = BuildingStudy(
        title="Ten imitation policies in a radiant workspace",
        log=log,
        costs={name: Cost(parse(text, name, log.signals.names)) for name, text in texts.items()},
        limits={"comfort": parse(COMFORT_LIMIT, "comfort", ["baseline"])},
        policies={f"epoch_{epoch}": history[epoch - 1].policy for epoch in EPOCHS},
        rules={},
    )
    results = {
        "arx": evaluate(study, "arx", seed=seed),
        "replay": evaluate(study, "replay", seed=seed),
    }

    runs = {
        name: run_candidate(log, scenario, study.policies[name])
        for name in track(list(study.policies), "Running EnergyPlus")
    }
    for name, run in runs.items():
        for cost, value in costs_over(run, log, study.costs).items():
            for result in results.values():
                result.policies[name].costs[cost].measured = value

    shown, models = list(runs)[-1], fit_arx(log, ORDER, REFITS, seed)
    tables = [accuracy_table(results), _arx_table(models, log, unseen)]
    pretraining = figures.pretraining([epoch.loss for epoch in history], results["arx"])
    details = figures.arx_days(study, models, shown, runs[shown])
    details += figures.arx_bootstrap(study, models, shown, results["arx"])
    for method, result in results.items():
        result.job = "reproduce"
        result.tables = [*tables, *result.tables]
        result.charts = [
            *pretraining,
            *(details if method == "arx" else []),
            *figures.against_truth(result),
            *result.charts,
        ]
        figures.add_truth(result.timeline, runs)
    return results


def one_step_error(models: Arx, log: Log) -> float:
    """The root mean square error of the ARX model's next temperature, in K."""
    weights = models.weights[:, 0, 0]
    regressors, outputs = terms(log, models.order)
    rows = fitted_rows(log, models.order)
    return float(np.sqrt(np.mean((regressors[rows] @ weights - outputs[rows, 0]) ** 2)))


def _arx_table(models: Arx, log: Log, unseen: Log) -> Table:
    return Table(
        "results",
        "The ARX model's error one step ahead",
        ["log", "RMSE, K"],
        [
            ["the one it was fitted on", one_step_error(models, log)],
            ["under other weather", one_step_error(models, unseen)],
            ["Chen et al., under 2017's weather", 0.14],
        ],
    )
