"""The car of Le, Voloshin and Yue (2019): as fast as online RL, with half its braking and drift."""

import numpy as np

from forerun.core.charts import Table
from forerun.core.findings import Finding
from forerun.learning.charts import game_charts
from forerun.learning.game import Outcome, play
from forerun.learning.multipliers import ProjectedGradient
from forerun.learning.process.fitted import FittedSearch
from forerun.learning.process.learner import figure_of
from forerun.learning.process.response import Response
from forerun.study.process.evaluate import Scoreboard, evaluator_for
from forerun.study.process.learn import LEARNED
from forerun.study.process.study import ProcessStudy, load_process
from forerun.study.result import Result
from forerun.testbeds.process.car.track import (
    COSTS,
    SECONDS_PER_STEP,
    Car,
    drive,
    log_driver,
    noisy,
)

DISCOUNT, NOISE = 0.95, 0.15
# Training and logging draw their tracks from 1000 up, and the DQN's checkpoint is picked on 0 to 3.
LIMIT_TRACKS, TEST_TRACKS = range(100, 130), range(500, 550)
# Well above this bound on the multipliers, the best response is to stay at the start line.
FIRST_MULTIPLIERS, BOUND, RATE, ROUNDS = (8.0, 15.0), 26.0, 2.0, 2
LOST = 40.0  # what running off the track, which ends a logged episode, adds to the lane cost


def reproduce_car(
    seed: int = 0, dqn_steps: int = 100_000, log_steps: int = 330_000, fit_steps: int = 800
) -> dict[str, Result]:
    """Train the DQN, log it with noise, learn from that log alone, and drive all three."""
    car = Car()
    from forerun.estimators.process.network import Network
    from forerun.testbeds.process.car.dqn import driver, train_dqn

    dqn = driver(train_dqn(car, dqn_steps, 0.97, seed))
    sample = drive(car, dqn, LIMIT_TRACKS).mean(0)
    log = log_driver(car, noisy(dqn, NOISE, seed), log_steps, seed)
    study = _study(log, *sample[1:3] / 2 / (sample[3] / SECONDS_PER_STEP))
    network = Network(widths=(128, 128), steps=fit_steps, seed=seed)
    search = FittedSearch(
        evaluator_for(study, network, seed), evaluator_for(study, None, seed).regressor
    )
    outcome = _play(search)
    board = Scoreboard(study, search.evaluator, "fqe")
    board.add(LEARNED, figure_of(outcome.mixture))
    result = board.result
    driven = {
        "online DQN": drive(car, dqn, TEST_TRACKS).mean(0),
        "logging driver": drive(car, noisy(dqn, NOISE, seed), TEST_TRACKS).mean(0),
        LEARNED: np.sum([weight * _drive(car, study, each) for weight, each in outcome.mixture], 0),
    }
    result.findings.append(_judge(driven[LEARNED], driven["online DQN"]))
    result.tables.append(_table(driven))
    result.charts += game_charts(outcome, list(study.costs)[:3])
    result.job = "reproduce"
    return {"": result}


def _study(log: dict[str, np.ndarray], braking: float, lane: float) -> ProcessStudy:
    """The limits are on the excess over an allowance for each step."""
    costs = {
        "cost": "cost",
        "excess_braking": f"braking - {braking:.4f}",
        "excess_lane": f"lane - {lane:.4f}",
        "lost": "terminal",
    }
    limits = {"excess_braking": 0, "excess_lane": 0}
    tables = {"transitions": {"discount": DISCOUNT}, "costs": costs, "limits": limits}
    return load_process({"title": "The car", **tables}, "car", log=log)


def _play(search: FittedSearch) -> Outcome[Response]:
    setter = ProjectedGradient(2, BOUND, RATE)
    setter.multipliers = np.array(FIRST_MULTIPLIERS)
    return play(
        lambda prices: search.respond(np.array([1.0, *prices, LOST * prices[1]])),
        lambda response: response.figure.value[:3],
        [0.0, 0.0],
        setter,
        gap=0.01,
        rounds=ROUNDS,
        patience=ROUNDS,
    )


def _drive(car: Car, study: ProcessStudy, member: Response) -> np.ndarray:
    """Every member drives every track, which gives a mixture's mean without its lottery's noise."""
    greedy, choices = member.policy, study.data.space.choices
    assert callable(greedy) and choices is not None
    return drive(car, lambda state: int(choices[greedy(state[None])[0], 0]), TEST_TRACKS).mean(0)


def _judge(learned: np.ndarray, dqn: np.ndarray) -> Finding:
    cost, braking, lane = learned[:3] / dqn[:3]
    met = max(braking, lane) <= 0.5
    message = (
        f"When driven, the learned policy has {braking:.0%} of the DQN's braking and {lane:.0%} of "
        f"its distance from the lane's centre, so it {'meets' if met else 'does not meet'} both "
        f"limits of 50%. It earns {cost:.1%} of the DQN's reward."
    )
    return Finding("driven", message, "note" if met else "warning")


def _table(driven: dict[str, np.ndarray]) -> Table:
    rows: list[list[float | str | None]] = [[name, *each.tolist()] for name, each in driven.items()]
    caption = (
        f"Means over {len(TEST_TRACKS)} tracks that no policy was trained on, each driven for one "
        "lap or 20 seconds. The state is 14 track-relative features, not pixels."
    )
    columns = ["policy", *COSTS, "seconds", "share of laps finished"]
    return Table("results", "Measured by driving", columns, rows, caption)
