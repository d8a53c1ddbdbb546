"""A candidate for a logged process, reduced to what it does at each logged state."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from forerun.core.errors import InputError
from forerun.core.signals import AS_LOGGED, CALENDAR, Read, Signals, spelled
from forerun.logs.transitions.steps import Transitions
from forerun.policies.process.mixture import Mixture, load_mixture
from forerun.policies.process.table import read_members
from forerun.policies.rows import StateRows
from forerun.study.policies import PolicySpec, as_spec
from forerun.study.policy_loading import build_policy
from forerun.study.process.spec import of_one_row

# Each member's weight and its policy: a row for each of the log's points.
Candidate = list[tuple[float, np.ndarray]]


def load_candidate(
    given: Any, data: Transitions, place: str, folder: Path
) -> tuple[Candidate, tuple[Path, ...]]:
    """The candidate, and the files that it came from."""
    space = data.space
    signals = Signals(space.states, dict.fromkeys(space.actions, (-np.inf, np.inf)))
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
        return target.policies(space, data.points, place), files
    if space.words:
        raise InputError(
            f"{place}: the column {next(iter(space.words))!r} holds text, which a {spec.kind} "
            "policy cannot read or set. Give the policy as a table, or number the column."
        )
    if hasattr(target, "probabilities"):
        return [(1.0, _from_chances(target, spec, data, place))], files
    if data.points.ndim > 2:
        actions = _call(target, data.points, place).reshape(len(data.points), -1)
    else:
        actions = _act(spec, signals, data, place, folder)
    return [(1.0, _from_actions(actions, data, place))], files


def _from_table(source: Any, data: Transitions, place: str) -> Candidate:
    if not (data.discrete and data.actions):
        raise InputError(
            f"{place}: a table needs discrete states and actions. If they are, set discrete = "
            "true in [transitions]. Otherwise give a rule or a Python policy."
        )
    members: list[Any] = read_members(source, data.space, place)
    return Mixture(data.space, members).policies(data.space, data.points, place)


def _act(
    spec: PolicySpec, signals: Signals, data: Transitions, place: str, folder: Path
) -> np.ndarray:
    """The action at each point. A rule runs in NumPy, so that it needs no JAX."""
    columns, count = dict(zip(signals.states, data.points.T, strict=True)), len(data.points)
    rules = spec.expressions(signals, place)
    features = [each for group in spec.features(signals, place).values() for each in group]
    for read in (read for each in (*rules, *features) for read in of_one_row(each, place).reads):
        name = read.signal
        if (name in CALENDAR or name.startswith(AS_LOGGED)) and name not in columns:
            raise InputError(f"{place}: a logged process has no {spelled(name)}. Read its states.")
    seen = {Read(name): column for name, column in columns.items()}
    if rules:
        actions = [each.evaluate(seen) for each in rules]
    else:
        import jax

        from forerun.policies.host import raise_failure

        with jax.enable_x64():
            policy = build_policy(spec, place, StateRows(signals, columns), folder)
            shown = {read: seen[read] for read in policy.reads}
            actions = jax.device_get(policy.act(policy.start((count,)), shown, np.array(True))[1])
            raise_failure(policy)
    return np.column_stack([np.broadcast_to(each, count) for each in actions]).astype(float)


def _call(function: Any, points: np.ndarray, place: str) -> np.ndarray:
    try:
        return np.asarray(function(points.copy()), float)
    except Exception as error:
        raise InputError(
            f"{place}: called with the states, of shape {points.shape}, the policy raised "
            f"{error!r}. It must take them all at once and give a row for each."
        ) from error


def _from_actions(actions: np.ndarray, data: Transitions, place: str) -> np.ndarray:
    # What a policy does at a state that only ever ends an episode does not matter.
    used = np.zeros(len(actions), bool)
    used[data.state] = used[data.next_state[~data.terminal]] = True
    if actions.shape[1] != len(data.space.actions) or not np.isfinite(actions[used]).all():
        raise InputError(
            f"{place}: the policy must give a finite number for each of "
            f"{', '.join(data.space.actions)} at every logged state. Correct it."
        )
    actions = np.where(used[:, None], actions, actions[data.state[0]])
    if data.space.choices is None:
        return actions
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
    if shaped and chances.min() >= 0 and np.allclose(chances.sum(1), 1, atol=1e-4):
        chances = chances / chances.sum(1, keepdims=True)
        if chances.shape[1] == len(choices):
            return chances
        if choices.shape[1] == 1 and np.isin(choices, np.arange(chances.shape[1])).all():
            return np.ascontiguousarray(chances[:, choices[:, 0].astype(int)])
    raise InputError(
        f"{place}: `probabilities` must give a row for each state that adds up to 1, with a "
        f"column for each of the {len(choices)} actions in rising order."
    )
