"""Everything that a rollout takes from the log, laid out step by step before it starts."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import equinox as eqx
import numpy as np
from jaxtyping import Bool, Float, Int

from forerun.core.arrays import Array
from forerun.core.costs import Cost
from forerun.core.signals import Read
from forerun.dynamics.rollout.episodes import Episodes
from forerun.logs.log import Log

TRACED_MODELS = 16  # the first so many, where only some signals are shown


class Frame(NamedTuple):
    """One step. Stacked along a first axis in a tape."""

    rows: Int[Array, " episodes"]  # the logged row that is replayed
    age: Int[Array, " episodes"]  # steps since the run began
    moves: Bool[Array, " episodes"]  # false on a segment's last row, which has no next state
    seen: Float[Array, "policy_reads episodes"]  # as logged
    actions: Float[Array, "actions episodes"]  # as logged
    scored: Float[Array, "cost_reads episodes"]  # as logged, for the row that is being scored
    weight: Float[Array, " episodes"]  # of that row: its discount, or 0
    day: Int[Array, ""]  # where its cost is added up
    trace: Int[Array, ""]  # where this step is recorded, or one past the end


class Tape(eqx.Module):
    """Costs may look ahead at simulated signals, so a row is scored `delay` steps late."""

    frames: Frame
    bounds: Float[Array, "2 actions"]
    names: tuple[tuple[str, ...], ...] = eqx.field(static=True)  # states, actions, meters
    policy_reads: tuple[Read, ...] = eqx.field(static=True)
    cost_reads: tuple[Read, ...] = eqx.field(static=True)
    costs: tuple[Cost, ...] = eqx.field(static=True)
    delay: int = eqx.field(static=True)
    days: int = eqx.field(static=True)
    traced: int = eqx.field(static=True)
    restarts: bool = eqx.field(static=True)
    # If given, the trace holds only these signals, in the first episode and models.
    shown: tuple[str, ...] = eqx.field(static=True, default=())

    def share(self, steps_per_day: float) -> np.ndarray:
        """The part of each day that is scored, with shape (days, episodes)."""
        counts = np.zeros((self.days, self.frames.rows.shape[1]))
        np.add.at(counts, np.asarray(self.frames.day), np.asarray(self.frames.weight) > 0)
        return counts / steps_per_day

    def dates(self, log: Log) -> np.ndarray:
        """The date of each day, with shape (days, episodes)."""
        first = log.dates[log.day[np.asarray(self.frames.rows)[0]]]
        return log.dates[:, None] if len(first) == 1 else first + np.arange(self.days)[:, None]


def record(
    log: Log,
    episodes: Episodes,
    costs: Mapping[str, Cost],
    reads: Iterable[Read],
    trace: np.ndarray | None = None,
    shown: tuple[str, ...] = (),
) -> Tape:
    """The tape for policies that read `reads`.

    With one episode, costs are added up by the log's dates; with several, by days from each one's
    start. `trace` lists the logged rows of the first episode at whose steps the signals are kept.
    """
    signals = log.signals
    policy_reads = tuple(dict.fromkeys(reads))
    cost_reads = tuple(dict.fromkeys(r for cost in costs.values() for r in cost.expression.reads))
    leads = [n - (name in signals.states) for name, n in cost_reads if name in signals.simulated]
    delay = max([0, *leads])
    whole = trace is not None and len(trace) == len(log)  # then a segment's last row is run too
    rows, age, weight = _lay_out(log, episodes, max(delay, whole))
    scored_rows, weight = (np.roll(each, delay, axis=0) for each in (rows, weight))
    if rows.shape[1] == 1:
        day, days = log.day[scored_rows[:, 0]], len(log.dates)
    else:
        day = np.maximum(np.arange(len(rows)) - delay, 0) // round(log.steps_per_day)
        days = int(day[weight.any(1)].max()) + 1
    trace = np.zeros(0, int) if trace is None else trace
    slots = np.full(len(log), len(trace))
    slots[trace] = np.arange(len(trace))

    def table(wanted: Iterable[Read], at: np.ndarray) -> np.ndarray:
        columns = [log.read(read)[at] for read in wanted]
        return np.stack(columns, 1) if columns else np.zeros((len(at), 0, at.shape[1]))

    frames = Frame(
        rows=rows,
        age=age,
        moves=log.usable[rows],
        seen=table(policy_reads, rows),
        actions=table(map(Read, signals.actions), rows),
        scored=table(cost_reads, scored_rows),
        weight=weight,
        day=np.minimum(day, days - 1),
        trace=slots[rows[:, 0]],
    )
    names = (signals.states, tuple(signals.actions), signals.meters)
    bounds = np.array(list(signals.actions.values()), float).T
    static = (names, policy_reads, cost_reads, tuple(costs.values()), delay, days, len(trace))
    return Tape(frames, bounds, *static, restarts=bool((age[1:] == 0).any()), shown=shown)


def _lay_out(log: Log, episodes: Episodes, delay: int) -> tuple[np.ndarray, ...]:
    """Each step's row, age and weight, with shape (steps, episodes)."""
    length = max(sum(len(run.rows) + delay for run in runs) for runs in episodes.runs)
    rows, age = np.zeros((2, length, len(episodes.runs)), np.int32)
    weight = np.zeros(rows.shape)
    for episode, runs in enumerate(episodes.runs):
        at = 0
        for index, (run, warm_up) in enumerate(runs):
            stop = length if index == len(runs) - 1 else at + len(run) + delay
            tail = np.minimum(run[-1] + 1 + np.arange(stop - at - len(run)), log.last[run[-1]])
            rows[at:stop, episode] = np.concatenate([run, tail])
            age[at:stop, episode] = np.arange(stop - at)
            discounts = episodes.discount ** np.arange(len(run) - warm_up)
            weight[at + warm_up : at + len(run), episode] = discounts
            at = stop
    return rows, age, weight
