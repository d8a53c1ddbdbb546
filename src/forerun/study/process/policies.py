"""A candidate for a logged process, reduced to what it does at each logged state."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from forerun.core.errors import InputError
from forerun.logs.transitions.steps import Transitions, total
from forerun.policies.process.mixture import Mixture, load_mixture
from forerun.policies.process.table import read_members
from forerun.study.policies import PolicySpec, as_spec
from forerun.study.process.calling import (
    are_chances,
    as_chances,
    caller,
    draw,
    signals_of,
    stated_chances,
)


@dataclass(frozen=True)
class Candidate:
    members: list[tuple[float, np.ndarray]]  # a weight, and a policy with a row for each point
    draws: np.ndarray | None = None  # by point, where the policy's chances were counted from calls


def load_candidate(
    given: Any, data: Transitions, place: str, folder: Path
) -> tuple[Candidate, tuple[Path, ...]]:
    """The candidate, and the files that it came from."""
    space = data.space
    signals = signals_of(data, space.actions)
    table = given.get("table") if isinstance(given, Mapping) else given
    if hasattr(table, "columns"):  # a data frame
        return _from_table(table, data, place), ()
    spec = as_spec(given, signals, place)
    spec.check(signals, place, folder)
    files, path = spec.files(folder), spec.path(folder)
    if spec.kind == "table":
        return _from_table(path, data, f"{place}: {path}"), files
    target = load_mixture(path) if spec.kind == "controller" and path else spec.python
    if spec.kind == "python" and path is not None:
        from forerun.policies.python.file import PythonFile

        target = PythonFile(path).load(spec.python.rpartition(":")[2], place)
    if isinstance(target, Mixture):
        return Candidate(target.policies(space, data.points, place)), files
    if space.words:
        raise InputError(
            f"{place}: the column {next(iter(space.words))!r} holds text, which a {spec.kind} "
            "policy cannot read or set. Give the policy as a table, or number the column."
        )
    if hasattr(target, "probabilities"):
        return Candidate([(1.0, _from_chances(target, spec, data, place))]), files
    if data.points.ndim > 2:
        at = np.arange(len(data.points))
        actions = _call(target, data.points, place).reshape(len(at), -1)
    elif stated := stated_chances(spec, data, place, folder):
        return Candidate([(1.0, stated[1] @ _matching(stated[0], data, place))]), files
    else:
        at, actions = draw(caller(spec, space.actions, data, place, folder), data, place)
    return _from_actions(at, actions, data, place), files


def _from_table(source: Any, data: Transitions, place: str) -> Candidate:
    if not (data.discrete and data.actions):
        raise InputError(
            f"{place}: a table needs discrete states and actions. If they are, set discrete = "
            "true in [transitions]. Otherwise give a rule or a Python policy."
        )
    members: list[Any] = read_members(source, data.space, place)
    return Candidate(Mixture(data.space, members).policies(data.space, data.points, place))


def _call(function: Any, points: np.ndarray, place: str) -> np.ndarray:
    try:
        return np.asarray(function(points.copy()), float)
    except Exception as error:
        raise InputError(
            f"{place}: called with the states, of shape {points.shape}, the policy raised "
            f"{error!r}. It must take them all at once and give a row for each."
        ) from error


def _from_actions(at: np.ndarray, actions: np.ndarray, data: Transitions, place: str) -> Candidate:
    """`at` is the point at which each of the `actions` was taken, in rising order."""
    # What a policy does at a state that only ever ends an episode does not matter.
    used = np.zeros(len(data.points), bool)
    used[data.state] = used[data.next_state[~data.terminal]] = True
    used = used[at]
    if actions.shape[1] != len(data.space.actions) or not np.isfinite(actions[used]).all():
        raise InputError(
            f"{place}: the policy must give a finite number for each of "
            f"{', '.join(data.space.actions)} at every logged state. Correct it."
        )
    actions = np.where(used[:, None], actions, actions[used.argmax()])
    if data.space.choices is None:
        return Candidate([(1.0, actions)])
    draws = np.bincount(at)
    policy = total(at, _matching(actions, data, place), len(draws)) / draws[:, None]
    return Candidate([(1.0, policy)], draws if data.discrete and draws.max() > 1 else None)


def _matching(actions: np.ndarray, data: Transitions, place: str) -> np.ndarray:
    """For each action, 1 in the column of the logged choice that it is, if it is one."""
    assert data.space.choices is not None
    if actions.shape[1] != len(data.space.actions):
        names = ", ".join(data.space.actions)
        raise InputError(f"{place}.choices: give each choice a value for each of {names}.")
    same = [np.isclose(actions, each, 1e-6, 1e-9).all(1) for each in data.space.choices]
    first = np.cumsum(same, axis=0) == 1
    return (first & same).T.astype(float, order="C")


def _from_chances(target: Any, spec: PolicySpec, data: Transitions, place: str) -> np.ndarray:
    choices = data.space.choices
    if choices is None:
        raise InputError(f"{place}: `probabilities` needs discrete actions. Give a step method.")

    def probabilities(points: np.ndarray) -> Any:
        return (target(**spec.args) if isinstance(target, type) else target).probabilities(points)

    chances = _call(probabilities, data.points, place)
    shaped = chances.ndim == 2 and len(chances) == len(data.points)
    if shaped and are_chances(chances):
        chances = as_chances(chances)
        if chances.shape[1] == len(choices):
            return chances
        if choices.shape[1] == 1 and np.isin(choices, np.arange(chances.shape[1])).all():
            return np.ascontiguousarray(chances[:, choices[:, 0].astype(int)])
    raise InputError(
        f"{place}: `probabilities` must give a row for each state that adds up to 1, with a "
        f"column for each of the {len(choices)} actions in rising order."
    )
