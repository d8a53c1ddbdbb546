"""Fitted Q evaluation of a building's candidates, with days as episodes: an opinion with no model.

It can tell what another action would have done only where the log tried it in a like state. A
deterministic logging controller never does, and the figures are then withheld.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import jax
import jax.numpy as jnp
import numpy as np

from forerun.core.costs import Cost
from forerun.core.errors import InputError
from forerun.core.estimates import Estimate
from forerun.core.findings import Finding
from forerun.core.policy import Policy
from forerun.core.progress import track
from forerun.core.signals import Array, Read
from forerun.dynamics.episodes import midnights, whole_log, windows
from forerun.dynamics.simulate import on_host, simulate
from forerun.estimators.assessment import Assessment
from forerun.estimators.baseline import baseline, step_costs
from forerun.estimators.process.direct import Evaluator
from forerun.estimators.process.figures import Figure, NoAnswerError, towards
from forerun.estimators.process.methods import estimate
from forerun.estimators.process.network import Network
from forerun.logs.log import Log
from forerun.logs.transitions import Space, Transitions

AHEAD_HOURS = (1, 3)  # at which the state holds the schedules
FEWEST_DAYS = 10


def fitted_q(
    log: Log, policies: Mapping[str, Policy], costs: Mapping[str, Cost], seed: int = 0
) -> dict[str, Assessment]:
    """Each candidate's costs. A peak or a quantile is no sum of steps, and has no figure."""
    sums = {n: c for n, c in costs.items() if c.within_day == "sum" and c.quantile is None}
    if not sums:
        raise InputError("The method fqe needs a cost that is a plain sum. Use --method replay.")
    data = _days(log, sums)
    evaluator = Evaluator(data, Network(seed=seed), seed)
    # Days are fewer than the log's dates where it has gaps, so figures are changes from these.
    shift = np.array(list(baseline(log, sums).values())) - data.returns.mean(0)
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
            figure = estimate(evaluator, _actions(log, name, policies[name], sums), "fqe")
        except NoAnswerError as error:
            message = f"{name}: {error} The method replay may still answer."
            findings.append(Finding(error.code, message, "refusal", name))
        else:
            rows = np.vstack([figure.value, _with_stored_heat(figure, data).interval()]) + shift
            estimates |= {n: Estimate(*row) for n, row in zip(sums, rows.T.tolist(), strict=True)}
        found[name] = Assessment(estimates, findings=tuple(findings))
    return found


def _with_stored_heat(figure: Figure, data: Transitions) -> Figure:
    """Each day starts as logged, so part of any change is borrowed from the day after."""
    change = np.abs(figure.value - data.returns.mean(0))
    borrowed = towards(figure.value, figure.value - change, figure.value + change)
    return replace(figure, slack=figure.slack + borrowed)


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
    ((_, run),) = simulate(log, still, whole_log(log), {name: policy}, costs, rows)
    return np.column_stack([run.trace[action][:, 0] for action in signals.actions])
