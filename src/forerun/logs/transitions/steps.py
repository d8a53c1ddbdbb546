"""The logged steps of any decision process."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

Label = float | str
DENSE_KEYS = 1 << 22  # up to this many possible keys, counting is quicker than sorting
_ALMOST_ONE = 1 - 1e-11  # keeps undiscounted linear systems solvable


def distinct(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct rows of a matrix in order, and each row's index among them."""
    index = np.zeros(len(keys), np.intp)
    for place, column in enumerate(keys.T):
        codes, count = _codes(column)
        index = _codes(index * count + codes)[0] if place else codes
    examples = np.empty(index.max() + 1, np.intp)
    examples[index] = np.arange(len(keys))
    return keys[examples], index


def _codes(column: np.ndarray) -> tuple[np.ndarray, int]:
    low, high = column.min(), column.max()
    if float(high) - float(low) < DENSE_KEYS:
        whole = (column - low).astype(np.intp, copy=False)
        if column.dtype.kind == "i" or np.array_equal(whole + low, column):
            rank = np.cumsum(np.bincount(whole) > 0)
            return (rank - 1)[whole], int(rank[-1])
    values, codes = np.unique(column, return_inverse=True)
    return codes, len(values)


def total(index: np.ndarray, values: np.ndarray, count: int) -> np.ndarray:
    """The sum of the rows of `values` for each of `count` indices."""
    return np.stack([np.bincount(index, column, count) for column in values.T], axis=1)


@dataclass(frozen=True, eq=False, kw_only=True)
class Batch:
    """What fitted Q methods need. Each state is held once, in `points`, and rows index it.

    A policy is an array with a row for each point: the probability of each action where actions
    are discrete, and otherwise the action itself. Probability that is missing from a row goes to
    actions that the log never shows.
    """

    points: np.ndarray  # (points, ...)
    state: np.ndarray
    action: np.ndarray  # an index, or with continuous actions (rows, dimensions)
    cost: np.ndarray  # (rows, costs)
    next_state: np.ndarray
    terminal: np.ndarray
    weight: np.ndarray  # how many logged steps a row stands for
    discount: float
    actions: int  # how many there are, or 0 where they are continuous
    discrete: bool = False  # whether states repeat, so that a table can hold them
    longest: int = 1000  # steps in an episode; only matters without a discount

    @staticmethod
    def of(
        state: np.ndarray,
        action: np.ndarray,
        cost: np.ndarray,
        next_state: np.ndarray,
        terminal: np.ndarray,
        discount: float,
        actions: int = 0,
        longest: int = 1000,
    ) -> "Batch":
        """From continuous states. Point i is row i's state, and point rows + i is its next."""
        rows = np.arange(len(state))
        return Batch(
            points=np.concatenate([state, next_state]),
            state=rows,
            action=action,
            cost=cost,
            next_state=rows + len(rows),
            terminal=np.asarray(terminal, bool),
            weight=np.ones(len(rows)),
            discount=discount,
            actions=actions,
            longest=longest,
        )

    def __len__(self) -> int:
        return len(self.state)

    @cached_property
    def carry(self) -> np.ndarray:
        """What the next state's value counts for. A cut-off episode is not terminal."""
        return ~self.terminal * min(self.discount, _ALMOST_ONE)

    @property
    def horizon(self) -> float:
        return 1 / (1 - self.discount) if self.discount < 1 else float(self.longest)

    @cached_property
    def pair(self) -> np.ndarray:
        return self.state * self.actions + self.action

    @cached_property
    def counts(self) -> np.ndarray:
        """How often each action was logged at each point."""
        size = len(self.points) * self.actions
        return np.bincount(self.pair, self.weight, size).reshape(-1, self.actions)

    @cached_property
    def value_range(self) -> np.ndarray:
        """The lowest and highest value that steps like the logged ones can add up to."""
        steps = self.horizon if self.discount < 1 else 10 * self.horizon
        ends = np.zeros((2, self.cost.shape[1]))
        for k, cost in enumerate(self.cost.T):
            last, going = cost[self.terminal], cost[~self.terminal]
            options = [last.min(), last.max()] if len(last) else []
            if len(going):
                extra = options if self.discount == 1 and options else [0.0]
                options = options + [steps * each + e for each in _ends(going) for e in extra]
            ends[:, k] = min(options), max(options)
        return ends

    @cached_property
    def merged(self) -> "Batch":
        """Equal steps as one weighted row with their mean cost, which fits the same."""
        outcomes = 2 * len(self.points)
        if not (self.discrete and self.actions) or self.counts.size * outcomes > DENSE_KEYS:
            return self
        key = self.pair * outcomes + 2 * self.next_state + self.terminal
        weight = np.bincount(key, self.weight)
        kept = np.flatnonzero(weight)
        pair, outcome = np.divmod(kept, outcomes)
        batch = Batch(
            points=self.points,
            state=pair // self.actions,
            action=pair % self.actions,
            cost=total(key, self.cost * self.weight[:, None], 0)[kept] / weight[kept, None],
            next_state=outcome // 2,
            terminal=outcome % 2 == 1,
            weight=weight[kept],
            discount=self.discount,
            actions=self.actions,
            discrete=True,
            longest=self.longest,
        )
        batch.__dict__["merged"] = batch
        return batch


def _ends(values: np.ndarray) -> tuple[float, float]:
    return values.min(), values.max()


@dataclass(frozen=True, eq=False)
class Space:
    """What the numbers in a set of transitions stand for."""

    states: tuple[str, ...]
    actions: tuple[str, ...]
    choices: np.ndarray | None  # (actions, columns), where actions are discrete
    words: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # text columns, by code

    def labels(self, names: tuple[str, ...], rows: np.ndarray) -> list[tuple[Label, ...]]:
        """Rows of states or actions as the user wrote them."""
        columns = [
            [self.words[name][int(code)] for code in column] if name in self.words else column
            for name, column in zip(names, rows.T.tolist(), strict=True)
        ]
        return list(zip(*columns, strict=True))


@dataclass(frozen=True, eq=False, kw_only=True)
class Transitions(Batch):
    """A batch whose rows are whole episodes, one after another and in order."""

    episode: np.ndarray  # 0, 1, 2, ...
    space: Space
    propensity: np.ndarray | None = None

    @property
    def episodes(self) -> int:
        return int(self.episode[-1]) + 1

    @cached_property
    def first(self) -> np.ndarray:
        """Each episode's first row."""
        return np.searchsorted(self.episode, np.arange(self.episodes))

    @cached_property
    def last(self) -> np.ndarray:
        return np.append(self.first[1:], len(self)) - 1

    @cached_property
    def step(self) -> np.ndarray:
        return np.arange(len(self)) - self.first[self.episode]

    @cached_property
    def decay(self) -> np.ndarray:
        """The discount from its episode's start to each row."""
        return (self.discount ** np.arange(self.step.max() + 1.0))[self.step]

    @cached_property
    def returns(self) -> np.ndarray:
        """Each episode's discounted costs, as far as it was logged."""
        return np.add.reduceat(self.cost * self.decay[:, None], self.first)

    @cached_property
    def tail(self) -> np.ndarray:
        """For each episode, the discount on what would have followed its last row."""
        return self.decay[self.last] * self.carry[self.last]

    def points_in(self, episodes: np.ndarray) -> np.ndarray:
        """The indices of the points that `select` keeps."""
        if self.discrete:
            return np.arange(len(self.points))
        rows = episodes[self.episode]
        return np.union1d(self.state[rows], self.next_state[rows])

    def select(self, episodes: np.ndarray) -> "Transitions":
        """The episodes where the mask is true. Discrete states and actions keep their indices."""
        rows = episodes[self.episode]
        names = ("state", "action", "cost", "next_state", "terminal", "weight")
        kept = {name: getattr(self, name)[rows] for name in names}
        if not self.discrete:
            used = self.points_in(episodes)
            kept |= {name: np.searchsorted(used, kept[name]) for name in ("state", "next_state")}
            kept["points"] = self.points[used]
        return replace(
            self,
            **kept,
            episode=(np.cumsum(episodes) - 1)[self.episode[rows]],
            propensity=None if self.propensity is None else self.propensity[rows],
        )
