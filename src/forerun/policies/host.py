"""Policies that JAX cannot compile: the rollout calls back to the host for each step."""

import itertools
import random
import sys
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, redirect_stdout
from dataclasses import dataclass, field
from io import StringIO
from typing import Any, Protocol
from weakref import WeakValueDictionary

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental import io_callback

from forerun.core.arrays import Array
from forerun.core.signals import Read
from forerun.policies.rules import Rule

# From (lanes, inputs) and which lanes count, to (lanes, actions). It keeps its lanes' memory.
Actor = Callable[[np.ndarray, np.ndarray], np.ndarray]

DIVERGED = 1e15  # an input this large comes from an unstable model, and is no fault of the policy

TURN = threading.RLock()  # users' globals and the random generators belong to the whole process


class Source(Protocol):
    """A loaded policy, from which independent actors are made."""

    @property
    def batched(self) -> bool:
        """Whether one call serves many lanes."""

    @property
    def running(self) -> Callable[[], AbstractContextManager[Any]]:
        """Surrounds each step."""

    def spawn(self, lanes: int) -> Actor:
        """An actor whose memory is at its start."""

    def finish(self) -> None:
        """Raise if something found after a run makes its result wrong."""


class Runner:
    """Steps a source. Lanes that start together share an actor, whose memory stays opaque."""

    def __init__(self, source: Source, actions: int) -> None:
        self.source, self.actions = source, actions
        self.actors: list[tuple[Actor, np.ndarray, np.ndarray]] = []  # with lanes, and which live
        self.lanes = 0
        self.failure: BaseException | None = None
        self.tick: Callable[[], None] = lambda: None
        self.outside: list[Any] | None = None  # the random generators as they were before the run

    def step(self, inputs: np.ndarray, fresh: np.ndarray) -> np.ndarray:
        if len(inputs) != self.lanes:
            self.lanes, self.actors, fresh = len(inputs), [], np.ones(len(inputs), bool)
        out = np.zeros((len(inputs), self.actions))
        # A print would be repeated a million times.
        with TURN, self.source.running(), redirect_stdout(StringIO()):
            if self.outside is None:
                self.outside = random_states()
                _seed()
            if fresh.any():
                self._restart(fresh)
            sound = np.abs(inputs).max(1, initial=0) < DIVERGED
            for actor, lanes, live in self.actors:
                if (counted := live & sound[lanes]).any():
                    out[lanes[counted]] = actor(inputs[lanes], counted)[counted]
        return out

    def _restart(self, fresh: np.ndarray) -> None:
        kept = [(actor, lanes, live & ~fresh[lanes]) for actor, lanes, live in self.actors]
        lanes = np.flatnonzero(fresh)
        self.actors = [each for each in kept if each[2].any()]
        self.actors.append((self.source.spawn(len(lanes)), lanes, np.ones(len(lanes), bool)))

    def finish(self) -> None:
        failure, self.failure, self.actors, self.lanes = self.failure, None, [], 0
        if self.outside is not None:
            _restore(self.outside)
            self.outside = None
        if failure is not None:
            raise failure
        self.source.finish()

    def run(self, inputs: np.ndarray, fresh: np.ndarray) -> np.ndarray:
        """A whole run on inputs that are known beforehand, with steps on the first axis."""
        try:
            return np.array([self.step(*each) for each in zip(inputs, fresh, strict=True)])
        finally:
            self.finish()


def _generators() -> list[tuple[Callable[[], Any], Callable[[Any], Any], Callable[[int], Any]]]:
    found: list[Any] = [
        (random.getstate, random.setstate, random.seed),
        (np.random.get_state, np.random.set_state, np.random.seed),
    ]
    if torch := sys.modules.get("torch"):
        generator = torch.default_generator
        found.append((generator.get_state, generator.set_state, generator.manual_seed))
    return found


def random_states() -> list[Any]:
    """The states of the process-wide random generators."""
    return [get() for get, _, _ in _generators()]


def _restore(states: list[Any]) -> None:
    for (_, put, _), state in zip(_generators(), states, strict=False):
        put(state)


def _seed() -> None:
    for _, _, seed in _generators():
        seed(0)


@contextmanager
def seeded() -> Iterator[None]:
    """Run users' code repeatably, and leave the caller's random generators as they were."""
    with TURN:
        states = random_states()
        _seed()
        try:
            yield
        finally:
            _restore(states)


_runners: WeakValueDictionary[int, Runner] = WeakValueDictionary()
_handles = itertools.count()


@dataclass(frozen=True)
class _Owner:
    """Keeps a runner alive without making it part of the structure that JAX compiles for."""

    runner: Runner = field(compare=False)


class HostPolicy(eqx.Module):
    """Computes the inputs in the rollout, and the actions on the host."""

    inputs: Rule
    handle: Array  # a leaf, so that host policies with the same inputs share compiled code
    owner: _Owner = eqx.field(static=True)
    actions: int = eqx.field(static=True)
    batched: bool = eqx.field(static=True)
    on_host: bool = eqx.field(static=True, default=True)

    @classmethod
    def of(cls, inputs: Rule, runner: Runner) -> "HostPolicy":
        handle = next(_handles)
        _runners[handle] = runner
        leaf = np.array(handle, np.int32)
        return cls(inputs, leaf, _Owner(runner), runner.actions, runner.source.batched)

    @property
    def reads(self) -> tuple[Read, ...]:
        return self.inputs.reads

    def start(self, lanes: tuple[int, ...]) -> Array:
        return jnp.zeros(lanes, bool)  # only carries the lanes' shape

    def act(
        self, memory: Array, seen: Mapping[Read, Array], fresh: Array
    ) -> tuple[Array, Sequence[Array]]:
        _, values = self.inputs.act(None, seen, fresh)
        dtype = jnp.result_type(float)
        columns = [jnp.broadcast_to(jnp.asarray(each, dtype), memory.shape) for each in values]
        # Floats cross as raw words: on another thread, JAX would cut float64 to float32.
        words = jax.lax.bitcast_convert_type(jnp.stack(columns, -1), jnp.uint16)
        shape = jax.ShapeDtypeStruct((*memory.shape, self.actions, words.shape[-1]), jnp.uint16)
        answer = io_callback(
            _call, shape, self.handle, words, jnp.broadcast_to(fresh, memory.shape)
        )
        return memory, list(jnp.moveaxis(jax.lax.bitcast_convert_type(answer, dtype), -1, 0))


def _call(handle: Array, words: Array, fresh: Array) -> np.ndarray:
    runner, dtype = _runners[int(np.asarray(handle))], f"f{2 * words.shape[-1]}"
    out = np.full((fresh.size, runner.actions), np.nan, dtype)
    # After a failure or an interrupt, the rest of the run passes quickly.
    if runner.failure is None and threading.main_thread().is_alive():
        try:
            inputs = np.asarray(words).view(dtype).reshape(fresh.size, -1).astype(float)
            out[:] = runner.step(inputs, np.asarray(fresh).ravel())
            runner.tick()
        except BaseException as error:  # JAX would bury it under an error of its own
            runner.failure = error
    return out.view(np.uint16).reshape(*fresh.shape, runner.actions, -1)


def raise_failure(policy: object) -> None:
    """End a policy's run, and raise what went wrong in it. Compiled policies have no such end."""
    if isinstance(policy, HostPolicy):
        jax.effects_barrier()
        _runners[int(policy.handle)].finish()


def watch(policy: object, tick: Callable[[], None]) -> None:
    """Call `tick` after each step that a host policy takes, to show progress within its run."""
    if isinstance(policy, HostPolicy):
        _runners[int(policy.handle)].tick = tick
