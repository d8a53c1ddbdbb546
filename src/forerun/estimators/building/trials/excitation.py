"""The least disturbing experiment after which a log can answer, by simulating designs.

Each design is run in the model on the log's last days. Those days are added to the log, the model
is fitted again, and the checks that `evaluate` makes say whether that was enough.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Bool, Float

from forerun.core.arrays import Array
from forerun.core.costs import Cost
from forerun.core.expressions import Expression
from forerun.core.policy import Memory, Policy
from forerun.core.signals import Read
from forerun.dynamics.fit.building import MIN_MEMBERS, Building, fit_building
from forerun.dynamics.rollout.episodes import Episodes, Run
from forerun.dynamics.rollout.simulate import Simulation, simulate
from forerun.estimators.building.baseline import logged_days
from forerun.estimators.building.support import Support
from forerun.estimators.building.trials.stand_in import stand_in
from forerun.logs.log import DAY, Log

STRENGTHS = (0.06, 0.1, 0.15, 0.22, 0.33, 0.5)
HOLD_HOURS, LENGTHS = (2, 6, 24), (14, 28)
MARGIN = 0.75  # a design must do at this share of its strength, since the weather will differ
MOST_FITS = 8
BALANCED = 8  # so many holds in a row go up as often as down


@dataclass(frozen=True)
class Design:
    strength: float  # steps as a share of the range; for an on/off action, half the time forced
    hold: float  # seconds
    days: int

    def no_stronger_than(self, other: "Design") -> bool:
        return (
            self.hold == other.hold and self.strength <= other.strength and self.days <= other.days
        )


@dataclass(frozen=True)
class Knob:
    """An action that the experiment moves."""

    name: str
    low: float
    high: float
    on_off: bool
    staged: bool  # it takes a few whole values

    @classmethod
    def of(cls, log: Log, name: str) -> "Knob":
        (low, high), values = log.signals.actions[name], log.column(name)
        # Means over a step lie between the two where a switch fell within it.
        ends = np.array([np.mean(values == low), np.mean(values == high)])
        on_off = ends.sum() > 0.9 and (ends.min() > 0 or (low, high) == (0, 1))
        staged = low == 0 and 1 < high <= 6 and bool((np.r_[values, high] % 1 == 0).all())
        return cls(name, low, high, bool(on_off), staged)

    def size(self, strength: float) -> float:
        size = strength * (self.high - self.low)
        if self.staged:
            return max(1, round(size))
        return float(f"{size:.{1 if size < 1 else 2}g}")  # few systems take 0.78 K


@dataclass(frozen=True)
class Choice:
    design: Design
    enough: bool  # False if no design let the simulated log answer
    changes: dict[str, float]  # in each cost, for a day of the experiment
    swings: dict[str, float]  # how far each state moves from its usual course, at the most
    tried: list[tuple[Design, float, bool]]  # with its disturbance, and whether it was enough


class _Nudged(eqx.Module):
    """Today's controller, with steps added or on and off forced. The designs share one program."""

    today: Policy
    holds: Float[Array, " holds"]  # 1 for the one in use
    amounts: Float[Array, " knobs"]  # a step's size, or the share of holds that are forced
    knobs: tuple[tuple[int, Knob], ...] = eqx.field(static=True)

    @property
    def reads(self) -> tuple[Read, ...]:
        own = (_draws(knob, hold) for _, knob in self.knobs for hold in range(len(HOLD_HOURS)))
        return (*self.today.reads, *own)

    def start(self, lanes: tuple[int, ...]) -> Memory:
        return self.today.start(lanes)

    def act(
        self, memory: Memory, seen: Mapping[Read, Array], fresh: Array
    ) -> tuple[Memory, Sequence[Array]]:
        memory, usual = self.today.act(memory, seen, fresh)
        actions = list(usual)
        for (index, knob), amount in zip(self.knobs, self.amounts, strict=True):
            draw = sum(w * seen[_draws(knob, hold)] for hold, w in enumerate(self.holds))
            own = jnp.clip(actions[index], knob.low, knob.high)
            forced = jnp.where(draw > 0, knob.high, knob.low)
            actions[index] = (
                jnp.where((draw != 0) & (abs(draw) <= amount), forced, own)
                if knob.on_off
                else own + amount * jnp.sign(draw)
            )
        return memory, actions


def _draws(knob: Knob, hold: int) -> Read:
    return Read(f"@draws {hold} {knob.name}")


def draws(
    seconds: np.ndarray, permitted: Bool[np.ndarray, " rows"], hold: float, rng: np.random.Generator
) -> Float[np.ndarray, " rows"]:
    """For each hold, a number from -1 to 1: its direction, and its turn to be forced."""
    found = np.zeros(len(seconds))
    holds, index = np.unique(seconds[permitted] // hold, return_inverse=True)
    groups = -(-len(holds) // BALANCED)
    sizes = (np.arange(BALANCED // 2) + 1 - rng.random((groups, 1))) / (BALANCED // 2)
    found[permitted] = rng.permuted(np.hstack([sizes, -sizes]), axis=1).ravel()[index]
    return found


def choose(
    building: Building,
    knobs: Sequence[Knob],
    permitted: Expression,
    known: Mapping[str, Policy],
    costs: Mapping[str, Cost],
    days: int | None,
    seed: int,
) -> Choice:
    log, rng = building.log, np.random.default_rng(seed)
    lengths = (days,) if days else LENGTHS
    rows = np.flatnonzero(log.usable)[-round(max(lengths) * log.steps_per_day) :]
    holds = [max(2, round(hours * 3600 / log.step)) * log.step for hours in HOLD_HOURS]
    nudged, today, _ = stand_in(log, np.ones(len(log), bool), known)
    seconds, allowed = log.time.astype(np.int64), log.evaluate(permitted) > 0
    columns = {
        _draws(knob, index).signal: draws(seconds, allowed, hold, rng)
        for knob, (index, hold) in product(knobs, enumerate(holds))
    }
    nudged = replace(nudged, columns={**nudged.columns, **columns})
    places = tuple((list(log.signals.actions).index(knob.name), knob) for knob in knobs)
    episodes = Episodes(
        [[Run(each) for each in np.split(rows, np.flatnonzero(np.diff(rows) > 1) + 1)]]
    )

    def run(strength: float, hold: float, share: float) -> Simulation:
        amounts = [share * (2 * strength if k.on_off else k.size(strength)) for k in knobs]
        policy = _Nudged(today, np.eye(len(holds))[holds.index(hold)], np.array(amounts), places)
        every = log.signals.simulated
        runs = simulate(
            nudged, building.ensemble, episodes, {"": policy}, costs, rows, signals=every
        )
        return next(runs)[1]

    typical = {pair: _typical(log, rows, run(*pair, MARGIN)) for pair in product(STRENGTHS, holds)}
    upset = {
        Design(strength, hold, length): length * _disturbance(log, rows, trace, knobs)
        for ((strength, hold), trace), length in product(typical.items(), lengths)
    }
    live, best = sorted(upset, key=upset.__getitem__), None
    tried: list[tuple[Design, float, bool]] = []
    while live and len(tried) < MOST_FITS:
        # Halve the designs that are left. With none found, the last fit goes to the strongest.
        design = live[-1 if best is None and len(tried) == MOST_FITS - 1 else len(live) // 2]
        longer = _extended(log, rows, typical[design.strength, design.hold], design.days)
        evidence = Support.of(fit_building(longer, seed, MIN_MEMBERS)).evidence
        enough = all(e.grade == "clear" for e in evidence if e.action in [k.name for k in knobs])
        tried.append((design, upset[design], enough))
        if enough:
            best, live = design, live[: live.index(design)]
        else:
            live = [each for each in live if not each.no_stronger_than(design)]
    design = best or Design(STRENGTHS[-2], holds[1], max(lengths))
    whole = run(design.strength, design.hold, 1)
    trace, (logged, share) = _typical(log, rows, whole), logged_days(log, costs)
    ran = (whole.share > 0) & (whole.share >= share)
    changes = {
        name: float(
            np.median(c.figure(whole.daily[name][ran], share[ran]))
            - c.figure(logged[name][ran], share[ran])
        )
        for name, c in costs.items()
    }
    swings = {n: float(np.abs(trace[n] - log.column(n)[rows]).max()) for n in log.signals.states}
    return Choice(design, best is not None, changes, swings, tried)


def _typical(log: Log, rows: np.ndarray, run: Simulation) -> dict[str, np.ndarray]:
    """The signals in the model whose states move a middling amount."""
    moves = sum(
        ((run.trace[name] - log.column(name)[rows, None]) ** 2).mean(0)
        / (log.column(name).var() + 1e-9)
        for name in log.signals.states
    )
    model = np.argsort(moves)[np.size(moves) // 2]
    return {name: values[:, model].copy() for name, values in run.trace.items()}


def _disturbance(
    log: Log, rows: np.ndarray, trace: Mapping[str, np.ndarray], knobs: Sequence[Knob]
) -> float:
    """The states' mean square move, as a share of their variance. The actions' breaks a tie."""

    def moved(name: str) -> float:
        return float(np.mean((trace[name] - log.column(name)[rows]) ** 2))

    states = np.mean([moved(name) / (log.column(name).var() + 1e-9) for name in log.signals.states])
    return float(states + 0.1 * np.mean([moved(k.name) / (k.high - k.low) ** 2 for k in knobs]))


def _extended(log: Log, rows: np.ndarray, trace: Mapping[str, np.ndarray], days: int) -> Log:
    """The log, and then `days` of the simulated rows, moved on by whole weeks."""
    laps, at = np.divmod(np.arange(round(days * log.steps_per_day)), len(rows))
    weeks = (log.time[-1] - log.time[rows[0]]) // np.timedelta64(7, "D") + 1
    time = log.time[rows[at]] + (laps + 1) * weeks * np.timedelta64(7 * DAY, "s")
    segment = log.segment[-1] + np.cumsum(np.diff(rows[at], prepend=-2) != 1)
    columns = {
        name: np.r_[values, trace[name][at] if name in trace else values[rows[at]]]
        for name, values in log.columns.items()
    }
    return replace(
        log, time=np.r_[log.time, time], segment=np.r_[log.segment, segment], columns=columns
    )
