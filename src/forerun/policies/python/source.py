"""A user's Python object, run as it is: one copy for each lane, or one for a batch of them."""

import inspect
import sys
import traceback
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from forerun.core.errors import InputError
from forerun.policies.calls import BadAnswer, Call, NowAndFuture, Vector, as_float
from forerun.policies.host import Actor
from forerun.policies.python.memory import Copy, Original
from forerun.policies.python.values import Address, fingerprints, is_users

Running = Callable[[], AbstractContextManager[Any]]  # surrounds every call of the user's code

_STATE_NAMES = ("state", "states", "hidden", "hidden_state", "h", "hx", "hc", "memory", "carry")


def is_torch(target: Any) -> bool:
    return "torch" in sys.modules and isinstance(target, sys.modules["torch"].nn.Module)


def explain(error: BaseException) -> str:
    """An exception in the user's code, and the line of theirs that it came through last."""
    frames = [each for each in traceback.extract_tb(error.__traceback__) if is_users(each.filename)]
    line = f" in {Path(frames[-1].filename).name}, line {frames[-1].lineno}" if frames else ""
    return f"{type(error).__name__} ({str(error)[:300]}){line}"


@dataclass
class PythonSource:
    original: Original
    method: str
    call: Call
    place: str
    running: Running
    batched: bool = False  # one copy acts on all lanes, as a matrix
    rows: bool = False  # each lane's features are given as a matrix of one row
    memoryless: bool = False  # one copy may serve every lane in turn
    watched: list[tuple[Copy, dict[Address, Any]]] | None = None  # copies, as they began

    def spawn(self, lanes: int) -> Actor:
        if self.batched:
            return partial(self._batch, self._function())
        functions = [self._function() for _ in range(1 if self.memoryless else lanes)]
        actor = partial(self._each, functions * lanes if self.memoryless else functions)
        timed = isinstance(self.call, NowAndFuture) and self.call.clock
        return _once_a_moment(actor, timed) if timed else actor

    def changed(self) -> set[Address]:
        """Where the watched copies differ from how they began."""
        pairs = [(fingerprints(copy.values), start) for copy, start in self.watched or ()]
        return {key for now, start in pairs for key, _ in now.items() ^ start.items()}

    def finish(self) -> None:
        if spoilt := self.original.spoilt():
            raise InputError(
                f"{self.place}: the policy changed {self.original.describe(spoilt[0])!r}, which "
                "is large and looked constant, so all of its simulated buildings shared it. Keep "
                "what changes in an attribute of its own."
            )

    def _function(self) -> Callable[..., Any]:
        copy = self.original.copy()
        if self.watched is not None:
            self.watched.append((copy, fingerprints(copy.values)))
        target, function = copy.target, copy.method(self.method)
        if isinstance(self.call, Vector):
            return _as_network(function, target, self.method, self.call)
        return sys.modules["torch"].no_grad()(function) if is_torch(target) else function

    def _each(self, functions: list[Any], inputs: np.ndarray, counted: np.ndarray) -> np.ndarray:
        call, answers = self.call, []
        lanes = np.flatnonzero(counted)
        rows = inputs[lanes]
        try:
            for lane, arguments in zip(lanes.tolist(), call.arguments(rows), strict=True):
                answer = functions[lane](*([arguments[0][None]] if self.rows else arguments))
                answers.append([as_float(value) for value in call.values(answer)])
                if len(answers[-1]) != len(answers[0]):
                    raise BadAnswer("returned a varying number of values")
            actions = call.decode(np.array(answers), np)
        except (Exception, SystemExit) as error:
            raise self._blame(error, rows[min(len(answers), len(rows) - 1)]) from None
        out = np.zeros((len(inputs), actions.shape[1]))
        out[lanes] = actions
        return call.checked(out, inputs, counted, self.place)

    def _batch(self, function: Any, inputs: np.ndarray, counted: np.ndarray) -> np.ndarray:
        call = self.call
        assert isinstance(call, Vector)
        try:
            answer = call.pick(function(call.scale(np.where(counted[:, None], inputs, 0))))
            actions = call.decode(np.asarray(answer, float).reshape(len(inputs), -1), np)
        except (Exception, SystemExit) as error:
            raise self._blame(error, inputs[counted][0]) from None
        return call.checked(actions, inputs, counted, self.place)

    def _blame(self, error: BaseException, row: np.ndarray) -> InputError:
        situation = self.call.situation(row)
        if isinstance(error, BadAnswer):
            return InputError(f"{self.place}: {situation}, the policy {error}. {error.fix}")
        return InputError(
            f"{self.place}: {situation}, the policy raised {explain(error)}. "
            f"{self.call.advice(error)}"
        )


def _once_a_moment(actor: Actor, clock: list[int]) -> Actor:
    """A rollout repeats a run's last row as padding. Code that divides by time must not see it."""
    last: list[Any] = [np.nan, 0.0]

    def act(inputs: np.ndarray, counted: np.ndarray) -> np.ndarray:
        moved = (inputs[:, clock] != last[0]).any(1)
        if (counted & moved).any():
            last[:] = (
                inputs[:, clock],
                np.where(moved[:, None], actor(inputs, counted & moved), last[1]),
            )
        return last[1]

    return act


def _as_network(
    function: Callable[..., Any], target: Any, method: str, vector: Vector
) -> Callable[..., Any]:
    """A function of the features alone, which carries a recurrent state if there is one."""
    takes_tensors = is_torch(target) and method == "__call__"
    names = list(parameters(target, method))
    options = {"deterministic": True} if "deterministic" in names else {}
    recurrent = len(names) > 1 and names[1] in _STATE_NAMES
    if not (takes_tensors or recurrent or options or vector.parts):
        return function
    state: list[Any] = [None] if recurrent else []

    def call(features: Any) -> Any:
        answer = function(vector.observed(features), *state, **options)
        if recurrent:
            *answers, state[0] = answer if isinstance(answer, tuple) else (answer, None)
            return answers[0] if len(answers) == 1 else answers
        return answer

    if not takes_tensors:
        return call
    torch = sys.modules["torch"]
    dtype = next((each.dtype for each in target.parameters()), torch.float32)
    return torch.no_grad()(lambda features: call(torch.as_tensor(features, dtype=dtype)))


def parameters(target: Any, method: str) -> dict[str, inspect.Parameter]:
    """Those of the method that is called each step."""
    if method == "__call__":
        function = target.forward if is_torch(target) else target
    else:
        function = getattr(target, method)
    try:
        return dict(inspect.signature(function).parameters)
    except (TypeError, ValueError):  # compiled code, such as TorchScript, may have no signature
        return {}
