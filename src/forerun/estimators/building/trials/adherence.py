"""Whether each day's logged actions are those of the controller that the schedule names."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Bool, Float, Int

from forerun.core.arrays import Array
from forerun.core.costs import Cost
from forerun.core.expressions import Expression
from forerun.core.policy import Policy
from forerun.core.signals import AS_LOGGED, Read
from forerun.dynamics.rollout.episodes import Episodes, Run
from forerun.dynamics.rollout.simulate import simulate
from forerun.estimators.building.trials.assignment import TODAY, UNSCHEDULED, Assignment, day_means
from forerun.estimators.building.trials.stand_in import stand_in
from forerun.logs.log import Log
from forerun.policies.rules import Rule

# As shares of an action's range, in the mean over a day.
ROUNDING, OVERRIDE = 0.001, 0.015
PASSES, WEEK = 3, 7


@dataclass(frozen=True)
class Adherence:
    strayed: Bool[np.ndarray, " days"]
    ran: Int[np.ndarray, " days"]  # on those days: the arm that ran instead, or UNSCHEDULED
    unlike: list[int]  # arms whose usual day is not what the study's policy would do


class _AsLogged(eqx.Module):
    """A building that does as it was logged, whatever the actions."""

    meters: int = eqx.field(static=True)

    def __len__(self) -> int:
        return 1

    def take(self, models: np.ndarray) -> "_AsLogged":
        return self

    def start(self, lanes: tuple[int, ...]) -> None:
        return None

    def step(
        self, hidden: None, rows: Array, states: Array, actions: Array
    ) -> tuple[None, Array, Array]:
        return None, states, jnp.zeros((self.meters, *states.shape[1:]))


def adherence(
    trial: Assignment, candidates: Sequence[Policy], known: Mapping[str, Policy]
) -> Adherence:
    """Stray days would spoil the copy of today's controller, so it is made again without them."""
    strayed = trial.in_trial & ((trial.whole & ~trial.in_trial).sum() >= WEEK)
    ran = {i: _by_running(trial, it) for i, it in enumerate(candidates) if not isinstance(it, Rule)}
    for _ in range(PASSES):
        log, _, today = stand_in(trial.log, (trial.arm == TODAY) & ~strayed[trial.log.day], known)
        usual = _by_rule(log, today, log.matrix(tuple(log.signals.actions)))
        wanted = [
            _by_rule(log, policy, usual) if isinstance(policy, Rule) else ran[index]
            for index, policy in enumerate(candidates)
        ]
        found, before = _compare(trial, np.array([usual, *wanted])), strayed
        strayed = found.strayed
        if (strayed == before).all() or strayed[trial.log.day[trial.arm == TODAY]].all():
            break
    return found


def _compare(trial: Assignment, wanted: Float[np.ndarray, "arms rows actions"]) -> Adherence:
    """Today's controller may be known only roughly, so each arm has its own tolerance."""
    log, usual = trial.log, wanted[TODAY]
    spans = np.ptp(list(log.signals.actions.values()), axis=1)

    def apart(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return day_means(log, (np.abs(first - second) / spans).max(1) * (trial.arm >= 0))

    logged = log.matrix(tuple(log.signals.actions))
    planned = wanted[trial.arm, np.arange(len(log))]
    own, errors = apart(logged, planned), np.array([apart(logged, each) for each in wanted])
    arm, days = trial.exposure.argmax(1), trial.in_trial & trial.whole
    earlier = own[trial.whole & ~trial.in_trial]
    slack = (
        float(np.quantile(earlier, 0.8))
        if len(earlier) >= WEEK
        else _median(own[days & (arm == TODAY)])
    )
    # Where the copy of today's controller is rough, any candidate may beat it on today's own days.
    least = np.where(arm == TODAY, 2 * slack, 0.5 * slack) + ROUNDING
    swapped = days & (errors.min(0) < 0.4 * own) & (own > least)
    strayed, unlike = swapped.copy(), []
    for index in range(trial.arms):
        mine = days & (arm == index) & ~swapped
        typical = _median(own[mine])
        strayed |= mine & (own > 4 * max(typical, slack * (index == TODAY)) + OVERRIDE)
        if (
            index != TODAY
            and typical > 0.5 * _median(apart(planned, usual)[mine]) + slack + ROUNDING
        ):
            unlike.append(index)
    return Adherence(strayed, np.where(swapped, errors.argmin(0), UNSCHEDULED), unlike)


def _median(values: np.ndarray) -> float:
    return float(np.median(values)) if len(values) else 0.0


def _by_rule(log: Log, rule: Rule, usual: np.ndarray) -> Float[np.ndarray, "rows actions"]:
    """From the logged past. `usual` is what today's controller would do, for `logged(action)`."""
    seen = {read: log.read(read) for read in rule.reads}
    for name, values in zip(log.signals.actions, usual.T, strict=True):
        if Read(AS_LOGGED + name) in seen:
            seen[Read(AS_LOGGED + name)] = values
    with jax.enable_x64(True):
        wanted = [np.broadcast_to(each, len(log)) for each in rule.act(None, seen, False)[1]]
    return _clipped(log, np.column_stack(wanted))


def _by_running(trial: Assignment, policy: Policy) -> Float[np.ndarray, "rows actions"]:
    """A policy with a memory starts afresh at each switch."""
    log, rows, actions = (
        trial.log,
        np.flatnonzero(trial.scheduled),
        tuple(trial.log.signals.actions),
    )
    cuts = (np.diff(rows) > 1) | (np.diff(trial.arm[rows]) != 0) | (np.diff(log.segment[rows]) != 0)
    episodes = Episodes([[Run(each) for each in np.split(rows, np.flatnonzero(cuts) + 1)]])
    building, costs = _AsLogged(len(log.signals.meters)), {"": Cost(Expression.of(actions[0]))}
    _, run = next(
        simulate(log, building, episodes, {"the candidate": policy}, costs, rows, signals=actions)
    )
    wanted = log.matrix(actions).copy()
    wanted[rows] = np.column_stack([run.trace[name][:, 0] for name in actions])
    return wanted


def _clipped(log: Log, actions: np.ndarray) -> np.ndarray:
    return np.clip(np.nan_to_num(actions), *np.array(list(log.signals.actions.values())).T)
