"""Run the rollout for any number of candidates and models, in pieces that fit in memory."""

from collections import deque
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import count
from math import ceil

import jax
import numpy as np

from forerun.core.costs import Cost
from forerun.core.errors import InputError
from forerun.core.policy import Policy
from forerun.core.progress import THREADS, reporter
from forerun.core.signals import Read
from forerun.dynamics.rollout.compiling import compiled
from forerun.dynamics.rollout.episodes import Episodes
from forerun.dynamics.rollout.scan import Dynamics, Rollout, rollout, stack
from forerun.dynamics.rollout.tape import TRACED_MODELS, Tape, record
from forerun.logs.log import Log
from forerun.policies.host import raise_failure, watch

# Lanes times states in one piece: enough to hide the cost of a step, few enough to stay in cache.
PIECE = 8192
HOST_CALLS, HOST_MODELS = 450_000, 24  # plain Python gets fewer models past so many calls
MAX_RESULTS = 50_000  # candidates times models that are held at once
MAX_GROUPS = 16  # compile time grows with the structures in one piece
VECTOR = 8  # models fill whole vector registers: a ragged end costs more than padding


@dataclass(frozen=True)
class Simulation:
    """One candidate on every model."""

    daily: dict[str, np.ndarray]  # cost to (days, models); days run over all episodes
    share: np.ndarray  # (days,) the part of each that was scored
    trace: dict[str, np.ndarray]  # shown signal to (traced rows, the first models)

    def figures(self, costs: Mapping[str, Cost]) -> dict[str, np.ndarray]:
        """Each cost's figure on each model."""
        return {name: cost.figure(self.daily[name], self.share) for name, cost in costs.items()}


def on_host(policy: Policy) -> bool:
    """Whether the policy runs outside the compiled code, one lane at a time."""
    return getattr(policy, "on_host", False)


def simulate(
    log: Log,
    dynamics: Dynamics,
    episodes: Episodes,
    policies: Mapping[str, Policy],
    costs: Mapping[str, Cost],
    trace: np.ndarray | None = None,
    exact: bool = True,
    signals: tuple[str, ...] = (),
) -> Iterator[tuple[str, Simulation]]:
    """Each candidate's simulation, as it is finished.

    `exact` computes in double precision, in which a threshold falls on the same side of a logged
    value as it did in the building's own controller.
    """
    report, done = reporter("Simulating"), 0
    report(0, len(policies))

    @lru_cache(1)
    def tape_for(reads: tuple[Read, ...]) -> Tape:
        with jax.enable_x64(exact):
            shown = signals or log.signals.simulated
            return jax.device_put(record(log, episodes, costs, reads, trace, shown))

    size = _size(len(episodes.runs), len(log.signals.states), trace is not None)
    for names, tape, out in _run(dynamics, policies, tape_for, size, exact):
        share = tape.share(log.steps_per_day).T.ravel()
        dates = tape.dates(log).T.ravel()
        for name, lane in {name: lane for lane, name in enumerate(names)}.items():
            if out.failed[lane].any():
                raise InputError(
                    f"The policy {name!r} gave an action that is NaN or infinite. Look for a "
                    "division by zero, or a root or logarithm of a negative number."
                )
            daily = out.daily[:, :, lane].transpose(1, 2, 0, 3).astype(float)
            traced = {
                signal: log.column(signal)[trace, None]
                + out.trace[:, index, lane, 0, :TRACED_MODELS]
                for index, signal in enumerate(tape.shown if tape.traced else ())
            }
            pairs = zip(costs.items(), daily.reshape(len(costs), len(share), -1), strict=True)
            by_cost = {key: cost.settled(each, dates) for (key, cost), each in pairs}
            done += 1
            report(done, len(policies))
            yield name, Simulation(by_cost, share, traced)


def _size(episodes: int, states: int, traced: bool) -> tuple[int, int]:
    """The most candidates times models in one scan, and the fewest models."""
    if episodes > 1:  # these compile for longer than they run, so more candidates share a program
        return 3 * PIECE // (episodes * states), 16
    # Few models of many zones stay in cache. But each scan keeps a trace of its own.
    return PIECE // states, VECTOR if states >= VECTOR and not traced else 48


def _pieces(policies: Mapping[str, Policy], size: int) -> Iterator[list[list[str]]]:
    """Names by piece, then by shared structure. A long group is cut into pieces of one shape."""
    groups: dict[object, list[str]] = {}
    for name, policy in policies.items():
        leaves, structure = jax.tree.flatten(policy)
        if on_host(policy):
            yield [[name]]
        else:
            key = (structure, tuple(map(np.shape, leaves))) if leaves else name
            groups.setdefault(key, []).append(name)
    piece: list[list[str]] = []
    for names in groups.values():
        if len(names) > size:
            yield from ([[names[index] for index in part]] for part in _even(len(names), size))
            continue
        if sum(map(len, piece)) + len(names) > size or len(piece) == MAX_GROUPS:
            yield piece
            piece = []
        piece.append(names)
    if piece:
        yield piece


def _even(total: int, size: int, multiple: int = 1) -> np.ndarray:
    """Indices in rows of one length, about `size` at most. The last index repeats as padding."""
    parts = ceil(total / size)
    length = multiple * ceil(total / parts / multiple)
    return np.minimum(np.arange(ceil(total / length) * length), total - 1).reshape(-1, length)


def _run(
    dynamics: Dynamics,
    policies: Mapping[str, Policy],
    tape_for: Callable[[tuple[Read, ...]], Tape],
    size: tuple[int, int],
    exact: bool,
) -> Iterator[tuple[list[str], Tape, Rollout]]:
    """Each piece's rollout on all models. A scan uses one core, so several run at once."""
    total, (lanes, fewest) = len(dynamics), size
    with jax.enable_x64(exact):  # what all models share goes to the device once, not for each part
        one = dynamics.take(np.arange(1))
        dynamics = jax.tree.map(lambda a, b: jax.device_put(a) if a is b else a, dynamics, one)
    together = min(lanes // min(total, fewest), MAX_RESULTS // total)
    pending: deque[tuple[list[str], Tape, list[Future[Rollout]]]] = deque()

    def finished() -> tuple[list[str], Tape, Rollout]:
        names, tape, futures = pending.popleft()
        parts = [each.result() for each in futures]
        return names, tape, jax.tree.map(lambda *each: _join(each)[..., :total], *parts)

    pool = ThreadPoolExecutor(THREADS)
    try:
        for piece in _pieces(policies, max(1, together)):
            names = [name for group in piece for name in group]
            tape = tape_for(tuple(dict.fromkeys(r for n in names for r in policies[n].reads)))
            if on_host(policies[names[0]]):
                yield names, tape, _run_on_host(dynamics, names[0], policies[names[0]], tape, exact)
                continue
            groups = [stack([policies[name] for name in group]) for group in piece]
            most = max(fewest, lanes // len(names))
            parts = _even(total, most, VECTOR if total > 4 * VECTOR else 1)
            part = partial(_part, dynamics, groups, tape, exact)
            pending.append((names, tape, [pool.submit(part, models) for models in parts]))
            while len(pending) > 1 and sum(len(each[2]) for each in pending) > THREADS:
                yield finished()
        while pending:
            yield finished()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def _join(parts: tuple[np.ndarray, ...]) -> np.ndarray:
    return parts[0] if len(parts) == 1 else np.concatenate(parts, -1)


def _run_on_host(dynamics: Dynamics, name: str, policy: Policy, tape: Tape, exact: bool) -> Rollout:
    """Code that takes one lane at a time runs on the first models only, to bound the work."""
    steps, models = tape.frames.rows, len(dynamics)
    if not getattr(policy, "batched", False):
        models = min(models, max(HOST_MODELS, HOST_CALLS // steps.size))
    report, ticks = reporter(f"Running {name}"), count(1)
    watch(policy, lambda: report(next(ticks), len(steps)))
    try:
        return _part(dynamics, [stack([policy])], tape, exact, np.arange(models))
    finally:
        raise_failure(policy)


def _part(
    dynamics: Dynamics, groups: list[Policy], tape: Tape, exact: bool, models: np.ndarray
) -> Rollout:
    with jax.enable_x64(exact):
        return jax.device_get(compiled(rollout)(dynamics.take(models), groups, tape))
