"""Fitted Q evaluation of a building's candidates, with days as episodes: an opinion with no model.

It can tell what another action would have done only where the log tried it in a like state. A
deterministic logging controller never does, and the figures are then withheld.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import jax
import jax.numpy as jnp
import numpy as np
from scipy.special import stdtrit

from forerun.core.costs import Cost
from forerun.core.errors import InputError
from forerun.core.estimates import Estimate
from forerun.core.findings import Finding
from forerun.core.policy import Policy
from forerun.core.progress import track
from forerun.core.signals import Array, Read
from forerun.dynamics.rollout.episodes import midnights, whole_log, windows
from forerun.dynamics.rollout.simulate import on_host, simulate
from forerun.estimators.building.assessment import Assessment
from forerun.estimators.building.baseline import baseline, step_costs
from forerun.estimators.process.direct import Evaluator
from forerun.estimators.process.figures import NoAnswerError
from forerun.estimators.process.fqe import DivergenceError, fqe, row_values, state_values
from forerun.estimators.process.linear import Features, Inputs, Linear, LinearQ
from forerun.logs.log import Log
from forerun.logs.transitions.steps import Batch, Space, Transitions

AHEAD_HOURS = (1, 3)  # at which the state holds the schedules
FEWEST_DAYS, FOLDS = 10, 10


def fitted_q(
    log: Log, policies: Mapping[str, Policy], costs: Mapping[str, Cost], seed: int = 0
) -> dict[str, Assessment]:
    """Each candidate's costs. A peak or a quantile is no sum of steps, and has no figure."""
    sums = {n: c for n, c in costs.items() if c.within_day == "sum" and c.quantile is None}
    if not sums:
        raise InputError("The method fqe needs a cost that is a plain sum. Use --method replay.")
    data = _days(log, sums)
    evaluator, today = Evaluator(data, _Regressor(), seed), list(baseline(log, sums).values())
    notes = [
        f"The method fqe has no figure for {name!r}, which is a peak or a quantile."
        for name in costs
        if name not in sums
    ]
    found = {}
    for name in track(list(policies), "Fitting Q"):
        estimates = dict.fromkeys(costs, Estimate())
        findings = [Finding("not-a-sum", note, "refusal", name) for note in notes]
        try:
            change, half = _change(evaluator, _actions(log, name, policies[name], sums))
        except NoAnswerError as error:
            message = f"The method fqe has no figure for {name!r}: {error}. Use --method replay."
            findings.append(Finding(error.code, message, "refusal", name))
        else:
            rows = (today + change + np.array([0 * half, -half, half])).T.tolist()
            estimates |= {key: Estimate(*row) for key, row in zip(sums, rows, strict=True)}
        found[name] = Assessment(estimates, findings=tuple(findings))
    return found


def _change(evaluator: Evaluator, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The change in a day's costs, and half its interval, by a jackknife over days.

    The change is the sum, along the logged days, of Q at the candidate's action less Q at the
    logged one (Kakade and Langford 2002). The weather, which is the same for both, drops out.
    """
    data, outside = evaluator.data, evaluator.visits(actions).outside
    if outside > evaluator.most_outside:
        cause = f"on about {outside:.0%} of its steps, the log never tried a like action"
        raise NoAnswerError("not-covered", f"{cause} in a like state")
    changes = []
    for fold in range(FOLDS):
        rest = replace(data, weight=1.0 * (data.episode % FOLDS != fold))
        try:
            q = fqe(rest, actions, _Regressor())
        except DivergenceError as error:
            raise NoAnswerError("diverged", str(error)) from None
        gains = state_values(q, data, actions)[data.state] - row_values(q, data)
        changes.append(gains.sum(0) / data.episodes)
    change, error_size = np.mean(changes, 0), np.std(changes, 0) * (FOLDS - 1) ** 0.5
    # Each day starts as logged, so any part of the change may be heat borrowed from the next.
    return change, stdtrit(FOLDS - 1, 0.975) * error_size + np.abs(change)


class _Regressor(Linear):
    """Linear in fixed features. Over a day's many steps, a network's values seldom settle."""

    def fit(self, batch: Batch, target: np.ndarray, previous: LinearQ | None) -> LinearQ:
        features = previous.features if previous else Features(Inputs.of(batch), _features)
        size = features(batch.points[:1], batch.action[:1]).shape[1]
        return LinearQ.fit(batch, target, features, np.zeros((1, size, target.shape[1])), 0.01)


def _features(state: np.ndarray, action: np.ndarray) -> np.ndarray:
    """Each input by time of day, and squares, for costs such as comfort. The hour comes first."""
    times = np.maximum(1 - np.abs(state[:, :1] - np.linspace(-1.75, 1.75, 5)) / 0.875, 0)
    inputs = np.column_stack([state, action])
    by_time = (times[:, :, None] * inputs[:, None]).reshape(len(state), -1)
    return np.column_stack([times, by_time, inputs**2, inputs * state[:, 1:2]])


def _days(log: Log, costs: Mapping[str, Cost]) -> Transitions:
    """Whole days as episodes. The points are the log's rows."""
    runs = [each[0].rows for each in windows(log, midnights(log)).runs]
    if len(runs) < FEWEST_DAYS:
        raise InputError(
            f"The method fqe needs {FEWEST_DAYS} whole days, and the log has {len(runs)}. "
            "Export a longer log, or use --method replay."
        )
    signals, rows = log.signals, np.concatenate(runs)
    reads = [Read("hour"), *map(Read, (*signals.states, *signals.given))]
    reads += [Read(name, -1) for name in (*signals.states, *signals.actions)]
    reads += [Read(n, round(h * 3600 / log.step)) for n in signals.schedules for h in AHEAD_HOURS]
    episode = np.repeat(np.arange(len(runs)), [len(each) for each in runs])
    return Transitions(
        points=np.column_stack([log.read(read) for read in reads]),
        state=rows,
        action=log.matrix(tuple(signals.actions))[rows],
        cost=np.column_stack([step_costs(log, name, cost)[rows] for name, cost in costs.items()]),
        next_state=rows + 1,
        terminal=np.diff(episode, append=len(runs)) > 0,
        weight=np.ones(len(rows)),
        discount=1.0,
        actions=0,
        longest=round(log.steps_per_day),
        episode=episode,
        space=Space(tuple(map(str, reads)), tuple(signals.actions), None),
    )


@jax.tree_util.register_static
@dataclass(frozen=True)
class _AsLogged:
    """One model of a building that does as it did, whatever the actions."""

    meters: int

    def __len__(self) -> int:
        return 1

    def take(self, models: np.ndarray) -> "_AsLogged":
        return self

    def start(self, lanes: tuple[int, ...]) -> None:
        return None

    def step(self, hidden: None, rows: Array, states: Array, actions: Array) -> tuple:
        return None, states, jnp.zeros((self.meters, *states.shape[1:]))


def _actions(log: Log, name: str, policy: Policy, costs: Mapping[str, Cost]) -> np.ndarray:
    """What the policy would do at each logged row, with shape (rows, actions)."""
    signals = log.signals
    if not on_host(policy) and not jax.tree.leaves(memory := policy.start((len(log),))):
        with jax.enable_x64():
            wanted = policy.act(memory, {read: log.read(read) for read in policy.reads}, True)[1]
        actions = np.column_stack([np.broadcast_to(each, len(log)) for each in wanted])
        if np.isfinite(actions).all():  # else the rollout names the fault
            return np.clip(actions, *np.array(list(signals.actions.values())).T)
    still, rows = _AsLogged(len(signals.meters)), np.arange(len(log))
    ((_, run),) = simulate(
        log, still, whole_log(log), {name: policy}, costs, rows, signals=tuple(signals.actions)
    )
    return np.column_stack([run.trace[action][:, 0] for action in signals.actions])
