"""A user's Python object on the compiled path: the numbers that it changes become its memory."""

import dis
import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass, field, replace
from functools import partial
from io import StringIO
from types import FunctionType
from typing import Any, TypeAlias

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Bool, Float, Shaped

from forerun.core.arrays import Array
from forerun.core.signals import Read
from forerun.policies.host import random_states, seeded
from forerun.policies.python.reach import instructions
from forerun.policies.python.source import PythonSource
from forerun.policies.python.symbols import (
    Symbol,
    Untraceable,
    explore,
    number,
    plain,
    use_stand_ins,
)
from forerun.policies.python.values import Address, fingerprint, fingerprints, leaves
from forerun.policies.rules import Rule
from forerun.policies.trial import Trial, agree

Memory: TypeAlias = list[Shaped[Array, "..."]]  # one array for each value that the code changes
Row: TypeAlias = list[Float[Array, ""]]  # one number for each of the call's inputs
Actions: TypeAlias = Float[Array, " actions"]

# With these, code could tell a stand-in from a number and quietly do something else.
_PRYING = {"isinstance", "hasattr", "getattr", "type", "id", "eval", "exec", "open", "isscalar"}
_PRYING_OPERATIONS = {"IS_OP", "MATCH_CLASS", "MATCH_SEQUENCE", "PUSH_EXC_INFO"}


class _Changes(Exception):
    """The code changes these values too, so they belong in its memory."""


@dataclass(frozen=True, eq=False)
class Program:
    """One lane's step, as a pure function."""

    source: PythonSource
    symbolic: bool  # with stand-ins for plain Python, or with JAX's own tracers
    start: dict[Address, np.ndarray] = field(default_factory=dict)

    def step(self, memory: Memory, row: Row, probing: bool = False) -> tuple[Memory, Actions]:
        with seeded(), redirect_stdout(StringIO()), warnings.catch_warnings(action="ignore"):
            drawn = _draws()
            with self.source.running():
                results = [
                    (path.taken, (after, jnp.where(path.raised, jnp.nan, actions)))
                    for path, (after, actions) in explore(lambda: self._once(memory, row))
                ]
            # Another thread's draw looks the same, and only a probe can still go to the host.
            if probing and drawn != _draws():
                raise Untraceable
        merged = results[-1][1]
        for taken, result in results[:-1]:
            merged = jax.tree.map(lambda a, b, taken=taken: jnp.where(taken, a, b), result, merged)
        return merged

    def _once(self, memory: Memory, row: Row) -> tuple[Memory, Actions]:
        source = self.source
        wrap: Callable[[Array], Any] = Symbol if self.symbolic else jnp.asarray
        copy = source.original.copy(use_stand_ins if self.symbolic else None)
        before = fingerprints(copy.values)
        if None in before.values():  # an opaque object, which may keep a memory of its own
            raise Untraceable
        for address, value in zip(self.start, memory, strict=True):
            copy.put(address, wrap(value))
        answer = copy.method(source.method)(*source.call.traced(row, wrap))
        values = jnp.stack([number(each).reshape(()) for each in source.call.values(answer)])
        after = leaves(copy.values)
        if before.keys() - after.keys():
            raise Untraceable
        rest = [key for key in after if key not in self.start]
        if changed := {key for key in rest if fingerprint(after[key]) != before.get(key, ())}:
            raise _Changes(changed)
        kept = [jnp.asarray(plain(after[address])) for address in self.start]
        for new, old in zip(kept, memory, strict=True):
            if new.shape != old.shape or (old.dtype == bool and new.dtype != bool):
                raise Untraceable
        memory = [new.astype(old.dtype) for new, old in zip(kept, memory, strict=True)]
        return memory, source.call.decode(values, jnp)

    def remembering(self, addresses: set[Address]) -> "Program":
        original = self.source.original
        values, wanted = leaves(original.values), sorted({*addresses, *self.start}, key=repr)
        outside = {original.describe(key) for key in wanted if len(key) == 1}
        for key in wanted:
            # An attribute's first value often stands in the class, until the object has its own.
            if key not in values and key[-1] not in outside:
                values[key] = getattr(values[key[:-1]], key[-1])
        start = {key: values[key] for key in wanted}
        numbers = (bool, int, float, np.generic, np.ndarray, jax.Array)
        if not all(isinstance(value, numbers) for value in start.values()):
            raise Untraceable
        arrays = {key: np.asarray(value) for key, value in start.items()}
        # An array of integers would round what is stored in it.
        if any(each.dtype.kind not in ("bf" if each.ndim else "bfiu") for each in arrays.values()):
            raise Untraceable
        return replace(self, start=arrays)


def _draws() -> Any:
    """Changes when a process-wide random generator is used."""
    states = jax.tree.leaves(random_states()[1:])
    return random_states()[0], [np.asarray(each).tobytes() for each in states]


class TracedPolicy(eqx.Module):
    inputs: Rule
    program: Program = eqx.field(static=True)
    used: tuple[bool, ...] = eqx.field(static=True)  # which of the call's inputs `inputs` holds

    @property
    def reads(self) -> tuple[Read, ...]:
        return self.inputs.reads

    def start(self, lanes: tuple[int, ...]) -> Memory:
        values = [
            jnp.asarray(each, bool if each.dtype == bool else float)
            for each in self.program.start.values()
        ]
        return [
            jnp.broadcast_to(each.reshape(each.shape + (1,) * len(lanes)), each.shape + lanes)
            for each in (jnp.zeros((), bool), *values)  # the first only carries the lanes' shape
        ]

    def act(
        self, memory: Memory, seen: Mapping[Read, Array], fresh: Array
    ) -> tuple[Memory, Sequence[Array]]:
        lanes = memory[0].shape

        def step(memory: Memory, values: Row) -> tuple[Memory, Actions]:
            known, zero = iter(values), number(0)
            row = [next(known) if used else zero for used in self.used]
            after, actions = self.program.step(memory[1:], row)
            return [memory[0], *after], actions

        for _ in lanes:
            step = jax.vmap(step, -1, -1)
        values = self.inputs.act(None, seen, fresh)[1]
        memory, actions = step(memory, [jnp.broadcast_to(number(each), lanes) for each in values])
        return memory, list(actions)


def try_tracing(source: PythonSource, trial: Trial, expected: np.ndarray) -> TracedPolicy | None:
    """The compiled form, if there is one and it gives the plain run's actions in the trial."""
    if any(map(_pries, source.original.functions)):
        return None
    for symbolic in (True, False):
        try:
            with jax.enable_x64():
                program = Program(source, symbolic).remembering(source.changed())
                policy = _trace(program, source.call.inputs)
                if agree(_rehearse(policy, trial), expected):
                    return policy
        except (Exception, SystemExit):  # whatever it was, the code runs on the host
            continue
    return None


def _pries(function: FunctionType) -> bool:
    code = function.__code__
    generated = code.co_filename == "<string>" and code.co_name in (
        "__eq__",
        "__setattr__",
        "__delattr__",
    )
    if generated or code.co_name in ("__init__", "__post_init__"):  # a data class's, or not run
        return False
    return any(
        each.opname in _PRYING_OPERATIONS or (each.opcode in dis.hasname and each.argval in _PRYING)
        for each in instructions(code)
    )


def _trace(program: Program, inputs: Rule) -> TracedPolicy:
    row = [np.zeros(())] * len(inputs.programs)
    while True:
        memory = TracedPolicy(inputs, program, ()).start(())[1:]
        try:
            jaxpr = jax.make_jaxpr(partial(program.step, probing=True))(memory, row).jaxpr
            break
        except _Changes as changes:
            program = program.remembering(changes.args[0])
    needed = set(map(id, jaxpr.outvars))
    for equation in reversed(jaxpr.eqns):
        if needed.intersection(map(id, equation.outvars)):
            needed.update(map(id, equation.invars))
    used = tuple(id(each) in needed for each in jaxpr.invars[len(memory) :])
    return TracedPolicy(inputs.select(used), program, used)


def _rehearse(policy: TracedPolicy, trial: Trial) -> np.ndarray:
    def run(
        inputs: Float[Array, "steps inputs"], fresh: Bool[Array, " steps"]
    ) -> Float[Array, "steps actions"]:
        start = policy.start(())[1:]

        def step(memory: Memory, now: tuple[Array, Array]) -> tuple[Memory, Actions]:
            memory = [jnp.where(now[1], a, b) for a, b in zip(start, memory, strict=True)]
            row = [now[0][i] if used else number(0) for i, used in enumerate(policy.used)]
            return policy.program.step(memory, row)

        return jax.lax.scan(step, start, (inputs, fresh))[1]

    return np.asarray(jax.jit(jax.vmap(run, 1, 1))(trial.inputs, trial.fresh))
