"""From columns to checked transitions."""

from collections.abc import Mapping

import numpy as np

from forerun.core.errors import InputError
from forerun.core.expressions import Expression
from forerun.core.findings import Finding
from forerun.logs.transitions.columns import Columns, truth
from forerun.logs.transitions.settings import TransitionSettings
from forerun.logs.transitions.steps import Space, Transitions, distinct

MAX_PAIRS = 50_000_000  # states times actions
MAX_MAGNITUDE = 1e30
_FEW_ACTIONS = 32


def read_transitions(
    columns: Columns, settings: TransitionSettings, costs: Mapping[str, Expression]
) -> tuple[Transitions, list[Finding]]:
    reader = _Reader(columns, settings)
    states, actions = reader.names(settings.state, "state"), reader.names(settings.action, "action")
    following = settings.next_state or tuple(f"next_{name}" for name in settings.state)
    nexts = reader.names(following, "next_state")
    if len(nexts) != len(states):
        raise InputError(f"{columns.place}: state and next_state differ in size. Make them match.")
    state, next_state = reader.states(states, nexts)
    action = np.column_stack([reader.coded(name, [name])[0] for name in actions])
    choices, choice = reader.choices(action, actions)
    points, here, there, discrete = reader.points(state, next_state)
    if choices is not None and len(points) * len(choices) > MAX_PAIRS:
        raise InputError(
            f"{columns.place}: {len(points):,} states times {len(choices):,} actions is over the "
            f"limit of {MAX_PAIRS:,}. If they are continuous, set discrete = false."
        )
    data = Transitions(
        points=points,
        state=here,
        action=choice,
        cost=np.column_stack([reader.cost(name, each) for name, each in costs.items()]),
        next_state=there,
        terminal=reader.terminal,
        weight=np.ones(columns.rows),
        discount=settings.discount,
        actions=0 if choices is None else len(choices),
        discrete=discrete,
        longest=int(np.bincount(reader.episode).max()),
        episode=reader.episode,
        space=Space(states, actions, choices, reader.words),
        propensity=reader.propensity(discrete_actions=choices is not None),
    )
    return data, _describe(data)


class _Reader:
    """Gives each column with its rows grouped by episode, and names the file's row in errors."""

    def __init__(self, columns: Columns, settings: TransitionSettings) -> None:
        self.columns, self.settings = columns, settings
        self.words: dict[str, tuple[str, ...]] = {}
        self.order: slice | np.ndarray = slice(None)
        columns.one(settings.episode, "episode")
        (ids,) = self.coded(None, columns.find(settings.episode))
        changes = np.append(False, ids[1:] != ids[:-1])
        if len(np.unique(ids[changes | (np.arange(len(ids)) == 0)])) <= changes.sum():
            self.order = np.argsort(ids, kind="stable")  # episodes are interleaved
            changes = np.append(False, np.diff(ids[self.order]) != 0)
        self.episode = np.cumsum(changes)
        self.inner = np.append(~changes[1:], False)  # rows that another of their episode follows
        self.terminal = truth(columns, settings.terminal)[self.order]
        self.refuse(
            self.terminal & self.inner,
            settings.terminal,
            "the episode goes on after this terminal row. Give each episode its own id, and "
            "keep its rows in order.",
        )

    def refuse(self, bad: np.ndarray, name: str, problem: str) -> None:
        if bad.any():
            row = np.arange(len(bad))[self.order][bad.argmax()]
            raise self.columns.error(row, name, problem)

    def names(self, given: tuple[str, ...], purpose: str) -> tuple[str, ...]:
        """The study's own spelling of each, with a vector's columns in its place."""
        found = [self.columns.need(name, purpose) for name in given]
        vectors = self.columns.vectors.values()
        pairs = zip(given, found, strict=True)
        return tuple(each for name, own in pairs for each in (own if own in vectors else [name]))

    def coded(self, key: str | None, names: list[str]) -> list[np.ndarray]:
        """Columns of one quantity as numbers. Text is numbered, and its words kept under `key`."""
        parts = [self.columns[self.columns.find(name)[0]][self.order] for name in names]
        if text := [name for name, each in zip(names, parts, strict=True) if each.dtype == object]:
            parts = self._numbered(key, parts, text[0])
        for place, (name, values) in enumerate(zip(names, parts, strict=True)):
            if values.dtype.kind == "f":
                bad = ~(np.abs(values) < MAX_MAGNITUDE).reshape(len(values), -1).all(1)
                if place and bad.any():  # nothing need follow a terminal row
                    parts[place] = values.copy()
                    parts[place][bad] = parts[0][bad]
                    bad &= ~self.terminal
                self.refuse(bad, name, "the cell is empty or not finite. Fill it in.")
            elif values.dtype.kind != "i" and values.ndim == 1:
                parts[place] = values.astype(np.int64)
        return parts

    def _numbered(self, key: str | None, parts: list[np.ndarray], name: str) -> list[np.ndarray]:
        cells = [
            [each if isinstance(each, str) else _spelt(each) for each in part.tolist()]
            for part in parts
        ]
        words = sorted({each for part in cells for each in part} - {""})
        numeric = sum(word.lstrip("-").replace(".", "", 1).isdigit() for word in words)
        if key is not None and numeric > max(50, len(words) / 2):
            self.columns.numbers(name, "a number")  # a stray word among measurements
        if key is not None:
            self.words[key] = tuple(words)
        codes = {"": np.nan} | {word: float(code) for code, word in enumerate(words)}
        return [np.array([codes[each] for each in part]) for part in cells]

    def states(self, states: tuple[str, ...], nexts: tuple[str, ...]) -> tuple[np.ndarray, ...]:
        pairs = [self.coded(now, [now, after]) for now, after in zip(states, nexts, strict=True)]
        for name, (now, after) in zip(nexts, pairs, strict=True):
            if now.shape != after.shape or (now.ndim > 1 and len(pairs) > 1):
                raise InputError(
                    f"{self.columns.place}: an image must be the only state, and {name!r} must "
                    "have its state's shape."
                )
            differs = (after[:-1] != now[1:]).reshape(len(now) - 1, now[0].size).any(1)
            if (differs & self.inner[:-1]).any() and now.ndim == 1:  # allow for rounding
                differs = np.abs(after[:-1] - now[1:]) > 1e-5 * now.std() + 1e-12
            self.refuse(
                np.append(differs, False) & self.inner,
                name,
                "the episode's next row starts from another state. Put each episode's rows in "
                "order, and start a new episode after any gap.",
            )
        if pairs[0][0].ndim > 1:
            return tuple(pairs[0])
        return tuple(np.column_stack(side) for side in zip(*pairs, strict=True))

    def points(
        self, state: np.ndarray, next_state: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, bool]:
        """The distinct states, each row's two among them, and whether they are discrete."""
        rows, wanted = len(state), self.settings.discrete
        points = np.concatenate([state, next_state[~self.inner]])
        there = np.where(self.inner, np.arange(1, rows + 1), rows + self.episode)
        if state.ndim == 2 and wanted in (True, None):
            whole = points.dtype.kind == "i" or np.array_equal(points, points.round())
            if whole or wanted:
                kept, index = distinct(points)
                if (wanted and whole) or len(kept) <= len(points) / (2 if wanted else 4):
                    return kept.astype(float), index[:rows], index[there], True
        return points.astype(float) if state.ndim == 2 else points, np.arange(rows), there, False

    def choices(
        self, action: np.ndarray, names: tuple[str, ...]
    ) -> tuple[np.ndarray | None, np.ndarray]:
        """The distinct actions and each row's index, or None and the actions themselves."""
        kept, index = distinct(action)
        few = len(kept) <= min(_FEW_ACTIONS, len(action) / 2)
        if self.settings.discrete or few or self.words.keys() & set(names):
            return kept.astype(float), index
        return None, action.astype(float)

    def cost(self, name: str, expression: Expression) -> np.ndarray:
        seen = {
            read: self.columns.numbers(read.signal, f"the cost {name!r}")[self.order].astype(float)
            for read in expression.reads
        }
        for read, values in seen.items():  # a comparison would turn an empty cell into a quiet 0
            empty = np.isnan(values)
            self.refuse(empty, read.signal, f"the cost {name!r} reads this empty cell. Fill it in.")
        values = np.broadcast_to(expression.evaluate(seen), self.columns.rows).astype(float)
        problem = f"the cost {expression.text!r} is not a finite number here. Correct the cost."
        self.refuse(~(np.abs(values) < MAX_MAGNITUDE), name, problem)
        return values

    def propensity(self, discrete_actions: bool) -> np.ndarray | None:
        if (name := self.settings.propensity) is None:
            return None
        values = self.columns.numbers(name, "propensity")[self.order].astype(float)
        most = 1 + 1e-6 if discrete_actions else np.inf  # a density may pass 1
        problem = "a propensity is the chance of the logged action: above 0, and at most 1."
        self.refuse(~((values > 0) & (values <= most)), name, problem)
        return values


def _spelt(cell: float | None) -> str:
    return "" if cell is None or cell != cell else f"{cell:.15g}"


def _describe(data: Transitions) -> list[Finding]:
    states = f"{len(data.points):,} discrete states" if data.discrete else "continuous states"
    actions = f"{data.actions:,} discrete actions" if data.actions else "continuous actions"
    message = f"Read {len(data):,} steps in {data.episodes:,} episodes: {states}, {actions}."
    findings = [Finding("transitions", message)]
    if cut := data.episodes - int(data.terminal.sum()):
        message = (
            f"{cut:,} episodes end without a terminal row. They count as cut off, not finished: "
            "fitted values stand in for what would have followed."
        )
        findings.append(Finding("cut-off-episodes", message))
    return findings
