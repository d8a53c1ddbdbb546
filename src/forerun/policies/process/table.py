"""Discrete policies as tables of state, action and probability, read from and written to CSV."""

import csv
import io
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from forerun.core.errors import InputError
from forerun.logs.transitions.columns import Columns
from forerun.logs.transitions.steps import Label, Space

Key = tuple[Label, ...]
_FORMULA = ("=", "+", "-", "@", "\t", "\r", "'")  # how a cell that a spreadsheet would run starts
_ROUNDING = 0.011  # three actions of 0.33 each


@dataclass(frozen=True, eq=False)
class Table:
    rows: dict[Key, dict[Key, float]]  # state to action to probability
    otherwise: dict[Key, float] = field(default_factory=dict)  # in any other state

    def row(self, state: Key) -> dict[Key, float]:
        return self.rows.get(key(state), self.otherwise)

    def chances(self, states: Sequence[Key], choices: Sequence[Key]) -> np.ndarray:
        """With shape (states, choices). Other actions are left out."""
        place = {key(choice): index for index, choice in enumerate(choices)}
        chances = np.zeros((len(states), len(choices)))
        for row, state in enumerate(states):
            for action, chance in self.row(state).items():
                if action in place:
                    chances[row, place[action]] = chance
        return chances


def key(labels: Sequence[Any]) -> Key:
    """Labels in one spelling, so that 3, 3.0 and "3" are the same state."""
    return tuple(map(_label, labels))


def _label(label: Any) -> Label:
    try:
        number = float(label)
    except (TypeError, ValueError):
        return str(label).strip()
    return number if np.isfinite(number) else str(label).strip()


def read_members(source: Any, space: Space, place: str) -> list[tuple[float, Table]]:
    """A table, or with the columns `member` and `weight` a mixture of them."""
    columns = Columns(source, place)
    states, actions = (_keys(columns, *part) for part in _parts(space.states, space.actions))
    chances = _chances(columns, "probability")
    mixed = bool(columns.find("member"))
    members = columns.one("member", "member").tolist() if mixed else [0] * columns.rows
    weights = _chances(columns, "weight") if mixed else [1.0] * columns.rows
    tables: dict[Any, dict[Key, dict[Key, float]]] = defaultdict(lambda: defaultdict(dict))
    shares: dict[Any, float] = {}
    for row, (member, state, action) in enumerate(zip(members, states, actions, strict=True)):
        if action in tables[member][state]:
            raise columns.error(row, "action", "this state and action came before. Keep one row.")
        if shares.setdefault(member, weights[row]) != weights[row]:
            raise columns.error(row, "weight", "give a member the same weight in all its rows.")
        tables[member][state][action] = chances[row]
    found = []
    for member, share in _normalised(shares, place, "the members' weights").items():
        rows = {
            state: _normalised(own, place, f"the probabilities of state {show(state)}")
            for state, own in tables[member].items()
        }
        found.append((share, Table(rows)))
    return found


def _parts(states: Sequence[str], actions: Sequence[str]) -> list[tuple[Sequence[str], str]]:
    return [(states, "state"), (actions, "action")]


def _keys(columns: Columns, names: Sequence[str], generic: str) -> list[Key]:
    if len(names) == 1 and columns.find(generic):
        names = [generic]
    cells = [columns.one(name, f"the table's {generic}").tolist() for name in names]
    for name, column in zip(names, cells, strict=True):
        if empty := [row for row, cell in enumerate(column) if cell is None or cell != cell]:
            raise columns.error(empty[0], name, "the cell is empty. Fill it in.")
    return [key([_unquoted(cell) for cell in row]) for row in zip(*cells, strict=True)]


def _chances(columns: Columns, name: str) -> list[float]:
    values = columns.numbers(name, f"the table's {name}").astype(float)
    if len(bad := np.flatnonzero(~((values >= 0) & (values <= 1 + 1e-9)))):
        raise columns.error(bad[0], name, "give a number from 0 to 1.")
    return values.tolist()


def _normalised(chances: dict[Any, float], place: str, what: str) -> dict[Any, float]:
    if abs((whole := sum(chances.values())) - 1) > _ROUNDING:
        raise InputError(f"{place}: {what} add up to {whole:g}. Make them add up to 1.")
    return {name: chance / whole for name, chance in chances.items()}


def show(labels: Key) -> str:
    return ", ".join(str(as_written(each)) for each in labels)


def as_written(label: Label) -> Any:
    return int(label) if isinstance(label, float) and label.is_integer() else label


def members_csv(
    members: Sequence[tuple[float, Table]], states: Sequence[str], actions: Sequence[str]
) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    names = [
        name for own, generic in _parts(states, actions) for name in (own[1:] and own) or [generic]
    ]
    writer.writerow(["member", "weight", *map(_quoted, names), "probability"])
    for member, (weight, table) in enumerate(members):
        for state, chances in table.rows.items():
            for action, chance in chances.items():
                writer.writerow([member, weight, *map(_quoted, (*state, *action)), chance])
    return text.getvalue()


def _quoted(label: Label) -> Any:
    return (
        f"'{label}" if isinstance(label, str) and label.startswith(_FORMULA) else as_written(label)
    )


def _unquoted(cell: Any) -> Any:
    quoted = isinstance(cell, str) and cell.startswith("'") and cell[1:].startswith(_FORMULA)
    return cell[1:] if quoted else cell
