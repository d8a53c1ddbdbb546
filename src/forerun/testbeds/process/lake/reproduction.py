"""The lake of Le, Voloshin and Yue (2019), and a slippery one where the limit binds."""

from dataclasses import dataclass

import numpy as np

from forerun.core.charts import Table
from forerun.estimators.process.direct import Evaluator
from forerun.estimators.process.tabular import Tabular
from forerun.learning.game import Outcome, play
from forerun.learning.multipliers import Player, player
from forerun.learning.process.learner import mixture_of
from forerun.learning.process.response import Response
from forerun.learning.process.table import TableSearch
from forerun.study.process.learn import LEARNED, SINGLE, learn_process
from forerun.study.process.study import ProcessStudy, load_process
from forerun.study.result import Result
from forerun.testbeds.process.lake.grid import lake, noisy_best
from forerun.testbeds.process.tabular import Process

EPISODES, STEPS = 5000, 200


@dataclass(frozen=True)
class Experiment:
    title: str
    process: Process
    limit: float
    random_share: float

    @property
    def logger(self) -> np.ndarray:
        return noisy_best(self.process, self.random_share)

    def study(self, seed: int, episodes: int = EPISODES, **learn: object) -> ProcessStudy:
        tables = self.process.study(title=self.title, limits={"falls": self.limit}, learn=learn)
        return load_process(
            tables, "lake", log=self.process.log(self.logger, episodes, STEPS, seed)
        )


LAKES = {
    "paper": Experiment("The paper's lake", lake(slippery=False, discount=0.9), 0.1, 0.95),
    "slippery": Experiment("The slippery lake", lake(slippery=True, discount=0.99), 0.02, 0.5),
}


def reproduce_lake(seed: int = 0) -> dict[str, Result]:
    """A result for each lake. `measured` is the exact cost on the true lake."""
    return {name: _reproduce(experiment, seed) for name, experiment in LAKES.items()}


def play_on_estimates(study: ProcessStudy, limit: float, setter: Player) -> Outcome[Response]:
    """The paper's game as it stands: FQI and FQE on the whole log, with no margin."""
    search = TableSearch(Evaluator(study.data, Tabular()), safe=False)

    def respond(multipliers: np.ndarray) -> Response:
        return search.respond(np.append(1.0, multipliers))

    return play(respond, lambda each: each.figure.value, [limit], setter, gap=0.01, rounds=500)


def _reproduce(experiment: Experiment, seed: int) -> Result:
    process, study = experiment.process, experiment.study(seed)
    result, mixture = learn_process(study, seed)
    published = play_on_estimates(study, experiment.limit, player("exponentiated", 1, 30, 50))
    true = {
        "logging policy": process.value(experiment.logger),
        "published method": process.mixture_value(mixture_of(published.mixture, study.data)),
    }
    for name, policy in ((LEARNED, mixture), (SINGLE, mixture and mixture.single)):
        if policy is not None and name in result.policies:
            true[name] = process.mixture_value(policy)
            for cost, value in zip(result.policies[name].costs.values(), true[name], strict=True):
                cost.measured = float(value)
    true["linear program's optimum"] = process.optimum([experiment.limit])
    rows: list[list[float | str | None]] = [
        [name, *costs.round(12).tolist(), "yes" if costs[1] <= experiment.limit + 1e-9 else "no"]
        for name, costs in true.items()
    ]
    caption = (
        f"Exact costs, with falls limited to {experiment.limit}. The published method is "
        "exponentiated gradient with B = 30, a rate of 50 and a gap of 0.01, and no margin."
    )
    columns = ["policy", "cost", "falls", "meets the limit"]
    result.tables.append(Table("results", "On the true lake", columns, rows, caption))
    result.job = "reproduce"
    return result
