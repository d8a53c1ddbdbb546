"""Run the rollout for any number of candidates and models, in pieces that fit in memory."""

from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import count
from math import ceil

import jax
import numpy as np

from forerun.core.costs import Cost
from forerun.core.errors import InputError
from forerun.core.policy import Policy
from forerun.core.progress import reporter
from forerun.dynamics.episodes import Episodes
from forerun.dynamics.rollout import Dynamics, Rollout, rollout, stack
from forerun.dynamics.tape import Tape, record
from forerun.logs.log import Log
from forerun.policies.host import raise_failure, watch

# Lanes times states in one piece: enough to hide the cost of a step, few enough to stay in cache.
PIECE = 8192
HOST_CALLS, HOST_MODELS = 400_000, 24  # plain Python gets fewer models past so many calls
MAX_GROUPS = 16  # compile time grows with the structures in one piece

_compiled = jax.jit(rollout)


@dataclass(frozen=True)
class Simulation:
    """One candidate on every model."""

    daily: dict[str, np.ndarray]  # cost to (days, models); days run over all episodes
    share: np.ndarray  # (days,) the part of each that was scored
    trace: dict[str, np.ndarray]  # shown signal to (traced rows, models)

    def figures(self, costs: Mapping[str, Cost]) -> dict[str, np.ndarray]:
        """Each cost's figure on each model."""
        return {name: cost.figure(self.daily[name], self.share) for name, cost in costs.items()}


def on_host(policy: Policy) -> bool:
    """Whether the policy runs outside the compiled code, one lane at a time."""
    return getattr(policy, "on_host", False)


def shown(log: Log) -> tuple[str, ...]:
    """The signals whose trajectories are kept."""
    signals = log.signals
    return (*signals.states[:3], *tuple(signals.actions)[:2], *signals.meters[:1])


def simulate(
    log: Log,
    dynamics: Dynamics,
    episodes: Episodes,
    policies: Mapping[str, Policy],
    costs: Mapping[str, Cost],
    trace: np.ndarray | None = None,
    exact: bool = True,
) -> Iterator[tuple[str, Simulation]]:
    """Each candidate's simulation, as it is finished.

    `exact` computes in double precision, in which a threshold falls on the same side of a logged
    value as it did in the building's own controller.
    """
    width = len(episodes.runs) * len(log.signals.states)
    together = max(1, PIECE // (width * min(len(dynamics), 48)))
    report, done = reporter("Simulating"), 0
    report(0, len(policies))
    tape = None
    for piece in _pieces(policies, together):
        names = [name for group in piece for name in group]
        reads = tuple(dict.fromkeys(read for name in names for read in policies[name].reads))
        if tape is None or tape.policy_reads != reads:
            tape = record(log, episodes, costs, reads, trace, shown(log))
        groups = [stack([policies[name] for name in group]) for group in piece]
        if on_host(policies[names[0]]):
            out = _run_on_host(dynamics, names[0], policies[names[0]], tape, exact)
        else:
            out = _run(dynamics, groups, tape, max(48, PIECE // (width * len(names))), exact)
        share = tape.share(log.steps_per_day).T.ravel()
        for name, lane in {name: lane for lane, name in enumerate(names)}.items():
            if out.failed[lane].any():
                raise InputError(
                    f"The policy {name!r} gave an action that is NaN or infinite. Look for a "
                    "division by zero, or a root or logarithm of a negative number."
                )
            daily = out.daily[:, :, lane].transpose(1, 2, 0, 3).astype(float)
            traced = {
                signal: log.column(signal)[trace, None] + out.trace[:, index, lane, 0]
                for index, signal in enumerate(tape.shown if tape.traced else ())
            }
            by_cost = dict(zip(costs, daily.reshape(len(costs), len(share), -1), strict=True))
            done += 1
            report(done, len(policies))
            yield name, Simulation(by_cost, share, traced)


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


def _even(total: int, size: int) -> np.ndarray:
    """Indices in rows of one length, at most `size`. The last index repeats as padding."""
    parts = ceil(total / size)
    return np.minimum(np.arange(parts * ceil(total / parts)), total - 1).reshape(parts, -1)


def _run_on_host(dynamics: Dynamics, name: str, policy: Policy, tape: Tape, exact: bool) -> Rollout:
    """Code that takes one lane at a time runs on the first models only, to bound the work."""
    steps, models = tape.frames.rows, len(dynamics)
    if not getattr(policy, "batched", False):
        models = min(models, max(HOST_MODELS, HOST_CALLS // steps.size))
    report, ticks = reporter(f"Running {name}"), count(1)
    watch(policy, lambda: report(next(ticks), len(steps)))
    try:
        return _run(dynamics.take(np.arange(models)), [stack([policy])], tape, models, exact)
    finally:
        raise_failure(policy)


def _run(dynamics: Dynamics, groups: list[Policy], tape: Tape, models: int, exact: bool) -> Rollout:
    """The rollout on all models, `models` at a time. A scan uses one core, so parts overlap."""

    def part(indices: np.ndarray) -> Rollout:
        with jax.enable_x64(exact):
            return jax.device_get(_compiled(dynamics.take(indices), groups, tape))

    with jax.enable_x64(exact):
        groups, tape = jax.device_put((groups, tape))
    first, *rest = _even(len(dynamics), models)
    parts = [part(first)]  # alone, so that it compiles once
    with ThreadPoolExecutor(4) as pool:
        parts += pool.map(part, rest)
    return jax.tree.map(lambda *each: np.concatenate(each, -1)[..., : len(dynamics)], *parts)
