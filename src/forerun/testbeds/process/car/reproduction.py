"""The car of Le, Voloshin and Yue (2019): as fast as online RL, with half its braking and drift."""

import numpy as np

from forerun.core.charts import Table
from forerun.core.findings import Finding
from forerun.policies.process.mixture import Member, Mixture
from forerun.study.process.learn import LEARNED, learn_process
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

# The paper's 0.95 sees a second ahead, so limits on it say nothing of the rest of a lap.
DISCOUNT, NOISE = 0.99, 0.15
# Training and logging draw their tracks from 1000 up, and the DQN's checkpoint is picked on 0 to 3.
LIMIT_TRACKS, TEST_TRACKS = range(100, 130), range(500, 550)
LOST = 40  # the lane cost that would follow running off the track, where a logged episode ends


def reproduce_car(
    seed: int = 0, dqn_steps: int = 100_000, log_steps: int = 94_225
) -> dict[str, Result]:
    """Train the DQN, log it with noise, learn from that log alone, and drive all three."""
    car = Car()
    from forerun.testbeds.process.car.dqn import driver, train_dqn

    dqn = driver(train_dqn(car, dqn_steps, 0.97, seed))
    log = log_driver(car, noisy(dqn, NOISE, seed), log_steps, seed)
    result, mixture = learn_process(_study(log, drive(car, dqn, LIMIT_TRACKS).mean(0)), seed)
    driven = {
        "online DQN": drive(car, dqn, TEST_TRACKS).mean(0),
        "logging driver": drive(car, noisy(dqn, NOISE, seed), TEST_TRACKS).mean(0),
    }
    if mixture is not None:
        driven[LEARNED] = _drive(car, mixture)
        result.findings.append(_judge(driven[LEARNED], driven["online DQN"]))
    result.tables.append(_table(driven))
    result.job = "reproduce"
    return {"": result}


def _study(log: dict[str, np.ndarray], dqn: np.ndarray) -> ProcessStudy:
    """Each limit is half of what the DQN's mean step adds up to, when it is discounted."""
    halves = dqn[1:3] / (dqn[3] / SECONDS_PER_STEP) / (1 - DISCOUNT) / 2
    tables = {
        "title": "The car",
        "transitions": {"discount": DISCOUNT},
        "costs": {"cost": "cost", "braking": "braking", "lane": f"lane + {LOST} * terminal"},
        "limits": dict(zip(COSTS[1:], halves.tolist(), strict=True)),
    }
    return load_process(tables, "car", log=log)


def _drive(car: Car, mixture: Mixture) -> np.ndarray:
    """Every member drives every track, which gives a mixture's mean without its lottery's noise."""
    space = mixture.space

    def alone(member: Member) -> np.ndarray:
        controller = Mixture(space, [(1.0, member)])

        def act(state: np.ndarray) -> int:
            return int(controller.step(dict(zip(space.states, state, strict=True)))["action"])

        return drive(car, act, TEST_TRACKS).mean(0)

    return np.sum([weight * alone(member) for weight, member in mixture.members], 0)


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
