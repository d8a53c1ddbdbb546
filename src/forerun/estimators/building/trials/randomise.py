"""Random schedules that are balanced over the weekdays and the season.

This is rerandomisation (Morgan and Rubin, 2012): draw many, and keep the best balanced. A schedule
and its mirror image are equally likely, so each day has an even chance of either controller.
"""

from math import comb

import numpy as np
from jaxtyping import Bool

DRAWS = 400  # for each schedule that is kept


def schedules(
    days: int, block: float, weekday: int, rng: np.random.Generator, count: int = 1
) -> Bool[np.ndarray, "count days"]:
    """True where the candidate runs. Blocks last about `block` days, from `weekday` on."""
    pairs = max(1, round(days / block / 2))
    block_of = np.arange(days) * 2 * pairs // days
    # With few blocks, the very best balance would leave nothing to chance.
    draws = min(DRAWS, comb(2 * pairs, pairs) // 16 + 1)
    # Blocks of one length are dealt to the two in turn, which gives each half of the days.
    turns = (np.bincount(block_of) + rng.random((count * draws, 2 * pairs))).argsort().argsort()
    signs = (-1.0) ** (turns + rng.integers(2, size=(count * draws, 1)))[:, block_of]
    weekdays, season = (weekday + np.arange(days)) % 7, np.linspace(-1, 1, days)
    balanced = np.column_stack(
        [
            np.full(days, 10.0),
            2.0 * (weekdays >= 5),
            2 * np.polynomial.legendre.legvander(season, 3)[:, 1:],
        ]
    )
    imbalance = ((signs @ balanced) ** 2).sum(1) + ((signs @ np.eye(7)[weekdays]) ** 4).sum(1) / 4
    imbalance = imbalance.reshape(count, draws)
    return signs.reshape(count, draws, days)[np.arange(count), imbalance.argmin(1)] > 0
