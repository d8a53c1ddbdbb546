"""Quick statistics by which readings of a plant compete. None of them enters the model."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from jaxtyping import Float

from forerun.logs.log import Log

FOLDS = 12
RIDGE = 1e-5  # on standardised columns: only enough that copies of a column can be solved for


def standardised(values: np.ndarray) -> np.ndarray:
    """Each column about its mean, with a spread of one, or of zero where it is constant."""
    spread = values.std(0)
    moves = spread > 1e-9 * np.abs(values).max(0, initial=0)
    return (values - values.mean(0)) * moves / np.where(moves, spread, 1)


def correlation(one: np.ndarray, other: np.ndarray) -> float:
    """Zero where either is constant or empty."""
    return float(np.mean(standardised(one) * standardised(other))) if len(one) > 2 else 0.0


def changes(log: Log, values: np.ndarray) -> np.ndarray:
    """From each row to the next, within segments."""
    return np.diff(values, axis=0)[log.usable[:-1]]


def means_by(group: np.ndarray, values: np.ndarray) -> np.ndarray:
    """On each row, the mean of the rows in its group."""
    return (np.bincount(group, values) / np.maximum(np.bincount(group), 1))[group]


def unexplained(values: np.ndarray, causes: np.ndarray) -> np.ndarray:
    """What is left of each column after least squares on the causes."""
    values, causes = standardised(values), standardised(causes)
    return values - causes @ np.linalg.lstsq(causes.T @ causes, causes.T @ values, rcond=1e-10)[0]


def principal(values: Float[np.ndarray, "rows columns"], most: int) -> np.ndarray:
    """A few series that stand for many, whatever their order and their units."""
    scaled = standardised(values)
    if scaled.shape[1] <= most:
        return scaled
    return standardised(scaled @ np.linalg.eigh(scaled.T @ scaled)[1][:, -most:])


def hourly(log: Log) -> Log:
    """The log in steps of about an hour, on which weather shows above a sensor's noise."""
    count = max(round(3600 / log.step), 1)
    rows = np.flatnonzero(log.age % count == 0)
    sizes = np.diff(rows, append=len(log))
    columns = {
        name: values[rows] if name in log.signals.states else np.add.reduceat(values, rows) / sizes
        for name, values in log.columns.items()
    }
    step = count * log.step
    return replace(log, step=step, time=log.time[rows], segment=log.segment[rows], columns=columns)


class Contest:
    """Regressions among named groups of columns, each scored on runs of rows that it never saw."""

    def __init__(self, groups: dict[object, np.ndarray], rows: np.ndarray) -> None:
        blocks = [np.reshape(each, (len(each), each[0].size)) for each in groups.values()]
        edges = np.cumsum([0, *(each.shape[1] for each in blocks)])
        self.places = {name: np.arange(*edges[n : n + 2]) for n, name in enumerate(groups)}
        matrix = standardised(np.column_stack(blocks)[rows])
        matrix = np.column_stack([matrix, np.ones(len(matrix))])
        self.grams = np.array([part.T @ part for part in np.array_split(matrix, FOLDS)])
        self.grams /= len(matrix)

    def errors(self, target: object, given: Sequence[object]) -> Float[np.ndarray, "folds targets"]:
        """Squared errors. They sum over the folds to about 1 if nothing is explained."""
        x, y = np.concatenate([*(self.places[name] for name in given), [-1]]), self.places[target]
        xx, xy = self.grams[:, x[:, None], x], self.grams[:, x[:, None], y]
        theta = np.linalg.solve(xx.sum(0) - xx + RIDGE * np.eye(len(x)), xy.sum(0) - xy)
        return self.grams[:, y, y] + (theta * (xx @ theta - 2 * xy)).sum(1) + 1e-9
