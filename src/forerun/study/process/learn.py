"""The `learn` job for a logged process."""

from typing import Any

import numpy as np

from forerun.core.errors import InputError
from forerun.core.findings import Finding
from forerun.estimators.process.figures import Figure, NoAnswerError
from forerun.estimators.process.fqe import DivergenceError
from forerun.estimators.process.visits import WIDEST
from forerun.learning.charts import game_charts
from forerun.learning.game import Outcome
from forerun.learning.process.learner import Learner, Settings, figure_of, mixture_of, simulates
from forerun.learning.process.response import Response
from forerun.policies.process.mixture import Mixture
from forerun.study.process.evaluate import Scoreboard, evaluator_for
from forerun.study.process.study import ProcessStudy
from forerun.study.result import Learned, Result

LEARNED, SINGLE = "learned", "best_single"


def learn_process(
    study: ProcessStudy, seed: int = 0, regressor: Any = None
) -> tuple[Result, Mixture | None]:
    """The result, and the learned policy unless the log cannot vouch for one.

    The policy's `single` is the cheapest policy found that meets the limits on its own, or None.
    """
    main, evaluator = _main_cost(study), evaluator_for(study, regressor, seed)
    if not study.data.actions and not simulates(evaluator):
        raise InputError(
            f"{study.source}: continuous actions are learned with the default regressor, on states "
            f"of up to {WIDEST} numbers. Use that, or round the action column to a few levels."
        )
    board = Scoreboard(study, evaluator, "fqe")
    result = board.result
    result.job, result.ranked_by = "learn", main
    board.add_candidates()
    names = [main, *result.limits]
    settings = Settings(**study.learn.model_dump(exclude={"minimise"}))
    try:
        learner = Learner(evaluator, board.logged, [*map(list(study.costs).index, names)], settings)
        outcome, avoided = _play(learner, np.array(list(result.limits.values())))
    except DivergenceError as error:
        message = f"Fitted values diverged: {error}. Try another regressor or discount."
        board.add(LEARNED, NoAnswerError("diverged", message))
        result.learned = Learned(certified=False, message=message)
        return result, None
    chosen = {LEARNED: outcome.mixture}
    if outcome.best_single is not None and len(outcome.mixture) > 1:
        chosen[SINGLE] = [(1.0, outcome.policies[outcome.best_single])]
    for name, members in chosen.items():
        board.add(name, _covered(figure_of(members), evaluator.most_outside))
    board.rank()
    result.charts += game_charts(outcome, names, learner.scale)
    if not outcome.converged:
        message = (
            f"The game stopped after {len(outcome.history)} rounds with its gap still open, so a "
            "better policy may exist. Raise `rounds` in [learn]."
        )
        result.findings.append(Finding("gap-open", message))
    if not _conclude(result, settings.safe, avoided):
        return result, None
    mixture = mixture_of(outcome.mixture, study.data)
    single = SINGLE if SINGLE in chosen else LEARNED
    if outcome.best_single is not None and not _no_gain(result, single, settings.safe):
        mixture.single = mixture_of([(1.0, outcome.policies[outcome.best_single])], study.data)
    if not mixture.storable:
        message = (
            "No controller folder is written, since only a pickle could hold your own regressor. "
            "The policy is the result's `controller` in Python."
        )
        result.findings.append(Finding("not-stored", message, "warning"))
    return result, mixture


def _main_cost(study: ProcessStudy) -> str:
    if taken := study.policies.keys() & {LEARNED, SINGLE}:
        raise InputError(f"{study.source}: learn reports under {min(taken)!r}. Rename that policy.")
    free = [name for name in study.costs if name not in study.limits]
    if study.learn.minimise is None and len(free) != 1:
        raise InputError(
            f"{study.source}: say which cost to minimise. Add [learn] with minimise = "
            f'"{next(iter(free or study.costs))}".'
        )
    return study.learn.minimise or free[0]


def _play(learner: Learner, limits: np.ndarray) -> tuple[Outcome[Response], bool]:
    """The outcome, and whether it rests on avoiding every logged case of a cost.

    No log can prove a limit of 0, or one near it. The safest that can be done is then to go
    nowhere that the cost was ever seen to follow.
    """
    bounded = np.full(len(limits), learner.settings.safe)
    outcome = learner.play(limits, bounded)
    if outcome.met or not bounded.any() or not learner.exact:
        return outcome, False
    broken = outcome.mixture_costs[1:] > outcome.limits + 1e-9
    avoidable = (learner.data.value_range[0, learner.costs[1:]] == 0) & (limits >= 0)
    if avoidable[broken].all():
        strict = learner.play(np.where(broken, 0.0, limits), ~broken, outcome.policies)
        if strict.met:
            return strict, True
    return outcome, False


def _covered(figure: Figure, most: float) -> Figure | NoAnswerError:
    if figure.outside <= most:
        return figure
    message = (
        f"The log does not cover {min(figure.outside, 1):.0%} of what the learned policy does, or "
        "its evaluation diverged. Log more episodes, with more varied actions."
    )
    return NoAnswerError("not-covered", message)


def _no_gain(result: Result, name: str, safe: bool) -> bool:
    """Whether the logger met the limits, and this policy is not shown to cost less."""
    if any(result.baseline[cost] > it + 1e-9 * abs(it) for cost, it in result.limits.items()):
        return False
    change = result.policies[name].costs[str(result.ranked_by)].change
    most = None if change is None else change.high if safe else change.estimate
    return most is None or most > 0


def _conclude(result: Result, safe: bool, avoided: bool) -> bool:
    """Say what was learned, and return whether to hand it over."""
    policy, limits = result.policies[LEARNED], result.limits
    known = policy.costs[str(result.ranked_by)].estimate is not None
    over = [n for n, limit in limits.items() if (policy.costs[n].estimate or 0) > limit + 1e-9]
    no_gain = _no_gain(result, LEARNED, safe)
    if known and not no_gain and (not limits or policy.verdict == "pass"):
        message = "It meets every limit with 95% confidence." if limits else "It has no limits."
        result.learned = Learned(certified=True, message=f"A policy was learned. {message}")
        return True
    code, keep = "not-certified", known and avoided and not over
    if not known:
        message = "The log does not cover the best policy found, so none is handed over."
    elif no_gain:
        code, keep = "no-gain", False
        message = (
            f"The best policy found is not shown to have a lower {result.ranked_by} than the "
            "logging policy, which broke no limit, so none is handed over. Keep the logging "
            "policy, or log more episodes with more varied actions."
        )
    elif over and policy.verdict == "fail":
        code, keep = "limits-cannot-be-met", False
        message = (
            f"The limits cannot be met by any policy found: the closest still breaks the one on "
            f"{', '.join(over)}. Loosen a limit, or log episodes that keep to them."
        )
    elif not safe and not over:
        keep = True
        message = "With safe = false, the limits hold in the estimate alone, which is optimistic."
    elif keep:
        message = (
            "The log is too short to prove limits this tight. The policy avoids every step that "
            "the log shows leading to those costs, which is as safe as this log can make it."
        )
    else:
        message = (
            "No policy found is shown to meet the limits with 95% confidence, so none is handed "
            "over. Log more episodes, or loosen a limit."
        )
    result.learned = Learned(certified=False, message=message)
    result.findings.append(Finding(code, message, "warning", LEARNED))
    return keep
