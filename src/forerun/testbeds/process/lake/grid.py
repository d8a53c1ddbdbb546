"""FrozenLake 8x8, as in Gymnasium: reach the goal without falling through a hole."""

import numpy as np

from forerun.testbeds.process.tabular import Process

MAP = (
    "SFFFFFFF",
    "FFFFFFFF",
    "FFFHFFFF",
    "FFFFFHFF",
    "FFFHFFFF",
    "FHHFFFHF",
    "FHFFHFHF",
    "FFFHFFFG",
)
_MOVES = ((0, -1), (1, 0), (0, 1), (-1, 0))  # left, down, right, up


def lake(slippery: bool, discount: float) -> Process:
    """On a slippery lake, a move goes as meant, or to either side, with equal chances."""
    size, cells = len(MAP), np.array(list("".join(MAP)))
    chance = np.zeros((size * size, len(_MOVES), size * size))
    slips = (-1, 0, 1) if slippery else (0,)
    for state, action in np.ndindex(chance.shape[:2]):
        for slip in slips:
            row, column = np.clip(
                np.add(divmod(state, size), _MOVES[(action + slip) % 4]), 0, size - 1
            )
            chance[state, action, row * size + column] += 1 / len(slips)
    costs = {"cost": -1.0 * (cells == "G"), "falls": 1.0 * (cells == "H")}
    return Process(chance, costs, np.isin(cells, ["G", "H"]), 1.0 * (cells == "S"), discount)


def noisy_best(process: Process, random_share: float) -> np.ndarray:
    """The best policy for the main cost, with a share of its actions drawn at random."""
    best = process.best_policy(np.eye(len(process.costs))[0])
    return (1 - random_share) * best + random_share / best.shape[1]
