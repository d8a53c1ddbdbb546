"""Running a rule, a Python policy or an ONNX file on a process's states."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np
from scipy.special import softmax

from forerun.core.errors import InputError
from forerun.core.signals import AS_LOGGED, CALENDAR, Read, Signals, spelled
from forerun.logs.transitions.steps import Transitions
from forerun.policies.rows import StateRows
from forerun.study.policies import PolicySpec
from forerun.study.policy_loading import build_policy
from forerun.study.process.spec import of_one_row

Caller = Callable[[np.ndarray], np.ndarray]  # from indices of the log's points to a row for each

_PROBES, _DRAWS, _FEWEST_DRAWS = 4000, 200_000, 50
_ROUNDING = 1e-3


def signals_of(data: Transitions, outputs: tuple[str, ...]) -> Signals:
    return Signals(data.space.states, dict.fromkeys(outputs, (-np.inf, np.inf)))


def caller(
    spec: PolicySpec, outputs: tuple[str, ...], data: Transitions, place: str, folder: Path
) -> Caller:
    """A rule runs in NumPy, so that it needs no JAX."""
    signals = signals_of(data, outputs)
    columns = dict(zip(signals.states, data.points.T, strict=True))
    rules = spec.expressions(signals, place)
    features = [each for group in spec.features(signals, place).values() for each in group]
    for read in (read for each in (*rules, *features) for read in of_one_row(each, place).reads):
        name = read.signal
        if (name in CALENDAR or name.startswith(AS_LOGGED)) and name not in columns:
            raise InputError(f"{place}: a logged process has no {spelled(name)}. Read its states.")
    if spec.state:
        raise InputError(
            f"{place}.state: for a logged process, a policy must depend on the state alone. Put "
            "what it remembers in state columns, and list them in `inputs`."
        )
    policy = None
    if not rules:
        import jax

        from forerun.policies.host import raise_failure

        with jax.enable_x64():
            policy = build_policy(spec, place, StateRows(signals, columns), folder)

    def call(at: np.ndarray) -> np.ndarray:
        seen = {Read(name): column[at] for name, column in columns.items()}
        if policy is None:
            values = [each.evaluate(seen) for each in rules]
        else:
            shown = {read: seen[read] for read in policy.reads}
            with jax.enable_x64():
                values = jax.device_get(
                    policy.act(policy.start(at.shape), shown, np.array(True))[1]
                )
                raise_failure(policy)
        return np.column_stack([np.broadcast_to(each, len(at)) for each in values]).astype(float)

    return call


def stated_chances(
    spec: PolicySpec, data: Transitions, place: str, folder: Path
) -> tuple[np.ndarray, np.ndarray] | None:
    """The policy's choices and its chance of each at each point, if it gives a number for each."""
    choices = data.space.choices
    if choices is None and spec.sample is not None:
        raise InputError(f"{place}.sample: it needs discrete actions. Remove it.")
    if choices is None or spec.kind == "rule":
        return None
    if spec.choices:
        choices = np.array(spec.choices, float).reshape(len(spec.choices), -1)
        spec = spec.model_copy(update={"choices": None})
    names = tuple(f"choice {index}" for index in range(len(choices)))

    def scores() -> np.ndarray:
        return caller(spec, names, data, place, folder)(np.arange(len(data.points)))

    if spec.sample is False:
        return choices, np.eye(len(choices))[scores().argmax(1)]
    if spec.sample:
        return choices, as_chances(given) if are_chances(given := scores()) else softmax(given, 1)
    if len(names) != len(data.space.actions):
        with suppress(InputError):  # it gives an action, or a fault that running it will name
            if are_chances(given := scores()):
                return choices, as_chances(given)
    return None


def are_chances(rows: np.ndarray) -> bool:
    return bool(rows.min() >= 0 and np.allclose(rows.sum(1), 1, atol=_ROUNDING))


def as_chances(rows: np.ndarray) -> np.ndarray:
    return rows / rows.sum(1, keepdims=True)


def draw(call: Caller, data: Transitions, place: str) -> tuple[np.ndarray, np.ndarray]:
    """The points that were asked and the answers: one for each, or many if they vary."""
    once = np.arange(len(data.points))
    again = data.state[np.linspace(0, len(data) - 1, _PROBES).astype(int)]
    answers, repeated = np.split(call(np.append(once, again)), [len(once)])
    if np.allclose(answers[again], repeated, 1e-4, 1e-4 * np.abs(repeated).mean(), equal_nan=True):
        return once, answers
    if data.discrete and not data.actions:
        raise InputError(
            f"{place}: this policy draws continuous actions at random, and discrete states leave "
            "room for only one each. Set discrete = false in [transitions]."
        )
    if data.discrete:
        visits = np.bincount(data.state, minlength=len(once)) / len(data)
        at = np.repeat(once, _FEWEST_DRAWS + (_DRAWS * visits).astype(int))
    else:  # no state repeats, so each draw is one more independent noise in its own step
        at = np.repeat(once, np.clip(_DRAWS // len(once), 1, 8) if data.actions else 1)
    return at, call(at)
