"""Python policies: set the object up, try it on logged rows, and choose how it is run."""

import inspect
import random
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from forerun.core.errors import InputError
from forerun.core.parser import MAX_OFFSET
from forerun.core.policy import Policy
from forerun.logs.log import Log
from forerun.policies.calls import NowAndFuture, Vector
from forerun.policies.host import HostPolicy, Runner, seeded
from forerun.policies.python.memory import Original
from forerun.policies.python.source import PythonSource, Running, explain, is_torch, parameters
from forerun.policies.python.traced import try_tracing
from forerun.policies.python.values import leaves
from forerun.policies.rows import Rows
from forerun.policies.trial import Trial, agree

DEFAULT_HORIZON = 48


def python_policy(
    original: Original,
    method: str,
    rows: Rows,
    place: str,
    vector: Vector | None,
    horizon: int | None,
    running: Running,
) -> Policy:
    """Compiled where that changes nothing, and on the host otherwise."""
    target = original.values[0]
    if vector is not None:
        call: NowAndFuture | Vector = vector
    else:
        horizon = getattr(target, "horizon", None) if horizon is None else horizon
        call = NowAndFuture(rows, _horizon(target, method, horizon, place))
    trial = Trial.of(rows, call.inputs)
    source, expected = _first_run(PythonSource(original, method, call, place, running), trial)
    if vector is not None:
        vector.check_units(expected, rows)
    original.share(source.changed())
    plain = replace(source, watched=None)
    if not agree(trial.run(plain), expected):
        raise InputError(
            f"{place}: the policy gave different actions in two runs on the same rows. It reads "
            "the computer's clock, makes an unseeded random generator, or keeps memory where it "
            'cannot be copied, as in an iterator or a file. Use now["time"], '
            "np.random.default_rng(0), and attributes for its memory."
        )
    if isinstance(call, NowAndFuture) and call.horizon and horizon is None:
        _check_horizon(plain, rows, expected)
    if not isinstance(rows, Log):
        if not _only_draws(source):
            _check_no_memory(plain, trial, expected)
        plain = replace(plain, memoryless=True)
    if not source.rows and (traced := try_tracing(source, trial, expected)):
        return traced
    if source.rows:
        with suppress(InputError):
            if agree(trial.run(batched := replace(plain, batched=True)), expected):
                plain = batched
    return HostPolicy.of(call.inputs, Runner(plain, trial.actions))


def prepare(target: Any, args: Mapping[str, Any], place: str) -> tuple[Original, str]:
    """The object, built and reset, and the name of the method that acts."""
    try:
        with seeded():
            if inspect.isclass(target):
                target = target(**args)
            elif args:
                target = _with_arguments(target, args)
            target = Original(target).copy().target
            if is_torch(target):
                target.eval()
            if callable(getattr(target, "reset", None)):
                target.reset()
    except (Exception, SystemExit) as error:
        raise InputError(
            f"{place}: setting the policy up raised {explain(error)}. A class is called with the "
            "table's `args`, and then `reset()`, if it has one, with none."
        ) from None
    original = Original(target, ready=True)
    for index, value in enumerate(leaves(original.values).values()):
        # Entropy of this size came from the operating system, not from a seed.
        if isinstance(value, np.random.Generator):
            bits = value.bit_generator
            if np.max(getattr(bits.seed_seq, "entropy", 0)) > 2**64:
                bits.state = type(bits)(index).state
    for method in ("step", "predict", "__call__"):
        if callable(getattr(target, method, None)):
            return original, method
    raise InputError(
        f"{place}: a {type(target).__name__} cannot act. Give a function of (now) or "
        "(now, future), or a class or an object with a method step(now, future)."
    )


def _with_arguments(function: Any, args: Mapping[str, Any]) -> Any:
    """A factory is called. Any other function has the arguments filled in."""
    try:
        inspect.signature(function).bind(**args)
    except TypeError:
        return partial(function, **args)
    return function(**args)


def takes_features(target: Any) -> bool:
    """Whether the object is a network, to be called with a matrix and not with `now`."""
    if hasattr(target, "step"):
        return False
    if hasattr(target, "predict"):
        return True
    return is_torch(target) and "now" not in parameters(target, "__call__")


def _horizon(target: Any, method: str, declared: Any, place: str) -> int | None:
    """None for a policy that takes no `future`."""
    found = list(parameters(target, method).values())
    positional = [each for each in found if each.kind <= each.POSITIONAL_OR_KEYWORD]
    required = [each.name for each in found if each.default is each.empty and each in positional]
    if len(required) > 2 or not (
        positional or any(each.kind == each.VAR_POSITIONAL for each in found)
    ):
        raise InputError(
            f"{place}: the policy takes ({', '.join(required)}), and is called with (now) or "
            "(now, future), which map names to values. Take those, or give the rest in `args`."
        )
    if len(positional) == 1 or (
        len(required) < 2 <= len(positional) and positional[1].name != "future"
    ):
        return None
    if declared is None:
        return DEFAULT_HORIZON
    if not isinstance(declared, int | np.integer) or not 0 <= declared <= MAX_OFFSET:
        raise InputError(
            f"{place}: the policy's horizon is {declared!r}. Give a whole number of steps, from 0 "
            f"to {MAX_OFFSET:,}."
        )
    return int(declared)


def _check_horizon(source: PythonSource, rows: Rows, expected: np.ndarray) -> None:
    """A default horizon will do only if whatever lies beyond it makes no difference."""
    longer = NowAndFuture(rows, DEFAULT_HORIZON + 2)
    trial = Trial.of(rows, longer.inputs)
    beyond = [read.offset > DEFAULT_HORIZON for read in longer.reads]
    trial.inputs[..., beyond] += np.resize([1e3, -2e3], sum(beyond))
    with suppress(InputError):
        if agree(trial.run(replace(source, call=longer)), expected):
            return
    raise InputError(
        f"{source.place}: the policy's actions depend on how many steps `future` holds. Say how "
        "many: add, say, horizon = 12 to its table, or give the object a `horizon`."
    )


def _first_run(source: PythonSource, trial: Trial) -> tuple[PythonSource, np.ndarray]:
    """Networks are tried on a matrix, and then on a vector, as some are written."""
    if isinstance(source.call, Vector) and takes_features(source.original.values[0]):
        matrix = replace(source, rows=True, watched=[])
        try:
            return matrix, trial.run(matrix)
        except InputError:
            with suppress(InputError):
                source.watched = []
                return source, trial.run(source)
            raise
    source.watched = []
    return source, trial.run(source)


def _only_draws(source: PythonSource) -> bool:
    """Whether the policy changed random generators of its own, and nothing else."""
    held = leaves(source.original.values)
    changed = [held.get(address) for address in source.changed()]
    generators = np.random.Generator | np.random.RandomState | random.Random
    return bool(changed) and all(isinstance(each, generators) for each in changed)


def _check_no_memory(source: PythonSource, trial: Trial, expected: np.ndarray) -> None:
    forgetful = trial._replace(fresh=np.ones_like(trial.fresh))
    if not agree(forgetful.run(source), expected):
        raise InputError(
            f"{source.place}: the policy's action depends on its earlier calls. For a logged "
            "process it must depend on the state alone. Put what it remembers in a state column."
        )
