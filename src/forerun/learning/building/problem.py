"""What a building's learner is given: which days, models of them, and the costs to trade."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Float
from scipy.linalg import block_diag

from forerun.core.arrays import Array
from forerun.core.costs import Cost
from forerun.core.errors import InputError
from forerun.core.policy import Policy
from forerun.core.signals import Read
from forerun.dynamics.rollout.compiling import compiled
from forerun.dynamics.rollout.ensemble import Ensemble
from forerun.dynamics.rollout.episodes import Episodes, Run, whole_log
from forerun.dynamics.rollout.scan import Dynamics, rollout, stack
from forerun.dynamics.rollout.tape import Tape, record
from forerun.estimators.building.baseline import logged_days
from forerun.estimators.building.intervals import cost_terms
from forerun.estimators.building.standing import Standing
from forerun.estimators.building.support import WARMTH, Support
from forerun.learning.building.certify import Target
from forerun.learning.building.safety import Safety
from forerun.logs.log import Log
from forerun.policies.stored.guard import Guarded

FEWEST_DAYS = 14
WINDOW_DAYS, WARM_UP_DAYS = 3, 1
MOST_WINDOWS = 200
MOST_WEEKS = 6
TRAINING_MODELS = 12
MODELS = 4  # in one rollout. More are run in turn, by the same compiled code
WEAK = 0.75  # of its fitted capacity, that plant under thermostats has in one model of a rollout


class Scores(NamedTuple):
    """Of some policies. A limited cost is the top of its interval; an excess, a share of it."""

    costs: Float[np.ndarray, "policies costs"]
    excess: Float[np.ndarray, "policies limits"]
    seasonal: Float[np.ndarray, "policies limits"]  # the same in its worst kind of weather
    unsafe: Float[np.ndarray, "policies 1"]  # how far into the tightest safeguard's room, in rooms
    unsure: Float[np.ndarray, "policies 1"]  # how far the main cost's interval reaches past today's


@dataclass(frozen=True, eq=False)
class Problem:
    """Vectors of costs have the main cost first, then one for each limit, in units of `scale`."""

    log: Log
    dynamics: Dynamics
    costs: Mapping[str, Cost]
    minimise: tuple[str, ...]  # the main cost is their sum
    tests: tuple[Target, Target]  # on the days kept back, and on the whole log
    safety: Safety
    support: Support
    rate_limit: Mapping[str, float] = field(default_factory=dict)
    _tapes: dict[tuple[Read, ...], Tape] = field(default_factory=dict, init=False)

    @property
    def target(self) -> Target:
        return self.tests[1]

    @property
    def names(self) -> list[str]:
        return [*self.minimise, *self.target.limits]

    @cached_property
    def adding(self) -> Float[np.ndarray, "costs names"]:
        """Makes a vector of costs from a figure for each name."""
        return block_diag(np.ones((1, len(self.minimise))), np.eye(len(self.target.limits)))

    @property
    def relevant(self) -> dict[str, Cost]:
        return {name: self.costs[name] for name in self.names}

    @cached_property
    def episodes(self) -> Episodes:
        """The days on which policies are compared: of a long log, weeks that span its weather."""
        runs, week = whole_log(self.log).runs[0], round(7 * self.log.steps_per_day)
        if len(self.log) <= (MOST_WEEKS + 1) * week:
            return Episodes([runs])
        lead = round(self.log.steps_per_day)
        pieces = [  # each opens with the day before it or, after a gap, with its own first day
            np.concatenate([rows[:lead] - lead * (first - start >= lead), rows])
            for start, stop in self.log.spans
            for first in range(start, stop, week)
            if len(rows := np.arange(first, min(first + week, stop - 1))) >= 2 * lead
        ]
        if not pieces:
            return Episodes([runs])
        order = np.argsort([self._weather[rows].mean() for rows in pieces])
        chosen = np.unique(order[np.linspace(0, len(order) - 1, MOST_WEEKS).round().astype(int)])
        return Episodes([[Run(pieces[i], lead) for i in chosen]])

    @cached_property
    def targets(self) -> list[Target]:
        """On all those days, then on their coldest, warmest, dullest and sunniest third."""
        log, (runs,) = self.log, self.episodes.runs
        scored = np.zeros(len(log), bool)
        scored[np.concatenate([run.rows[run.warm_up :] for run in runs])] = True
        days = np.flatnonzero(np.bincount(log.day, scored) > 0.5 * log.steps_per_day)
        dates, third = range(len(log.dates)), max(len(days) // 3, 1)
        own, seasons = self.target.on(np.isin(dates, days), log, self.relevant), []
        sunny = self.safety.system.weather.sunny
        for values in (self._weather, *([log.mean(sunny)] if sunny else [])):
            weather = np.bincount(log.day, values) / np.bincount(log.day)
            order = days[np.argsort(weather[days])]
            for end in (order[:third], order[-third:]):
                seasons.append(self.target.on(np.isin(dates, end), log, self.relevant, weather))
        # A new controller's discomfort may rise and fall with today's, or have other causes.
        halfway = {
            name: (limit + min(each.limits[name] for each in self.tests)) / 2
            for name, limit in own.limits.items()
            if self._of_states(name)
        }
        return [replace(own, limits=own.limits | halfway), *seasons]

    @property
    def limits(self) -> dict[str, float]:
        return self.targets[0].limits

    @cached_property
    def scale(self) -> np.ndarray:
        sizes = np.maximum(np.abs(self._today), np.abs([0.0, *self.limits.values()]))
        return np.where(sizes > 0, sizes, 1.0)

    @property
    def _today(self) -> np.ndarray:
        return self.adding @ [self.targets[0].baseline[name] for name in self.names]

    @property
    def scaled_limits(self) -> np.ndarray:
        return np.array(list(self.limits.values())) / self.scale[1:]

    def aimed(self, room: float) -> np.ndarray:
        """The scaled limits, less some room for the days that the learner does not see."""
        return self.scaled_limits - room / self._sureness

    @property
    def deviations(self) -> np.ndarray:
        """How far into the models' bad cases each cost is taken, in standard deviations."""
        return np.array([1.0, *[2.0] * len(self.limits)])

    def guarded(self, policy: Policy) -> Guarded:
        return Guarded.of(policy, self.log.signals, self.rate_limit)

    def evaluate(self, policy: Policy, count: int = 1, models: int = MODELS) -> Scores:
        """`policy` may stand for `count` of them, each on MODELS lanes in a row.

        Lanes that lie along one axis fill the vector registers, which is half as fast again.
        """
        costs, guards, tape = self._watched, self.safety.safeguards, self._tape(policy.reads)
        group, turns = stack([self.guarded(policy)]), []
        for first in range(0, models, MODELS):
            dynamics = self.dynamics.take(np.tile(first + np.arange(MODELS), count))
            out = jax.device_get(compiled(rollout)(dynamics, [group], tape))
            if out.failed.any():
                raise InputError(
                    "A rule in the study gives an action that is NaN or infinite. Look for a "
                    "division by zero, and narrow the range of any free constant."
                )
            turns.append(out.daily.astype(float).reshape(tape.days, len(costs), count, MODELS))
        share, dates = tape.share(self.log.steps_per_day)[:, 0], self.log.dates
        pairs = zip(costs.items(), np.concatenate(turns, -1).swapaxes(0, 1), strict=True)
        daily = {key: cost.settled(each, dates) for (key, cost), each in pairs}

        def figures(names: Iterable[str], days: np.ndarray) -> np.ndarray:
            return np.stack([costs[n].figure(daily[n][days], share[days]) for n in names], 1)

        by_model = (self.adding @ figures(self.names, target.days) for target in self.targets)
        found = [bad_case(each, self.deviations) for each in by_model]
        days = self.targets[0].days
        highs = self.adding @ np.transpose(
            [
                self._highs(
                    policy, {key: each[days, i] for key, each in daily.items()}, share[days]
                )
                for i in range(count)
            ]
        )
        found[0] = np.column_stack([found[0][:, 0], *highs[1:]])
        excess = []
        for target, figure in zip(self.targets, found, strict=True):
            limits = np.array(list(target.limits.values()))
            sizes = np.maximum(np.abs(limits), 0.12 * self.scale[1:])
            excess.append((figure[:, 1:] - limits) / sizes * self._sureness)
        most, room = np.transpose([(each.limit, each.room) for each in guards.values()])
        unsafe = (bad_case(figures(guards, days), np.ones(1)) - most) / room + 1
        return Scores(
            np.asarray(found[0] / self.scale),
            excess[0],
            np.max(excess[1:], 0),
            np.max(unsafe, 1, keepdims=True),
            (highs[0, :, None] - self._today[0]) / self.scale[0],
        )

    def _tape(self, reads: tuple[Read, ...]) -> Tape:
        if reads not in self._tapes:
            self._tapes[reads] = jax.device_put(
                record(self.log, self.episodes, self._watched, reads)
            )
        return self._tapes[reads]

    def _highs(
        self, policy: Policy, daily: Mapping[str, np.ndarray], share: np.ndarray
    ) -> list[float]:
        """The top of each cost's interval, worked out as the certificate will."""
        steps, logged, highs = share * self.log.steps_per_day, self._logged, []
        beyond = self.support.extrapolation(daily, steps, logged[WARMTH])
        endless = np.tile([-1e30, 1e30], (len(share), 1))
        for standing in self._standings:
            name, doubts = standing.name, standing.doubts(policy, beyond, False)
            terms = cost_terms(standing.cost, daily[name], logged[name], share, doubts, endless)
            withheld = abs(self.target.baseline[name]) * beyond.blind  # and so it cannot pass
            highs.append((terms.interval().high or 0.0) + withheld)
        return highs

    @cached_property
    def _watched(self) -> dict[str, Cost]:
        safeguards = {name: each.cost for name, each in self.safety.safeguards.items()}
        return self.relevant | safeguards | self.support.probes

    @cached_property
    def _logged(self) -> dict[str, np.ndarray]:
        daily, _ = logged_days(self.log, self._watched)
        return {name: each[self.targets[0].days] for name, each in daily.items()}

    @cached_property
    def _standings(self) -> list[Standing]:
        return [Standing(self.support, name, self.costs[name]) for name in self.names]

    @property
    def _sureness(self) -> np.ndarray:
        """A little room under a limit on a meter is worth as much as a lot under one on comfort."""
        return np.array([1 if self._of_states(name) else 3 for name in self.limits])

    def _of_states(self, name: str) -> bool:
        return any(r.signal in self.log.signals.states for r in self.costs[name].expression.reads)

    @property
    def _weather(self) -> np.ndarray:
        outdoor = self.safety.system.weather.outdoor
        return self.log.column(outdoor) if outdoor else np.arange(len(self.log), dtype=float)


def weakened(models: Ensemble) -> Ensemble:
    """A search ends where the plant only just keeps up, and a log shows that edge poorly.

    Each step keeps at least the heat that it was logged to give, so today's costs are unchanged.
    """
    turn, lane = np.divmod(np.arange(len(models)), MODELS)
    factor = np.where(lane == turn % MODELS, WEAK, 1.0).astype(np.float32)
    units = (
        replace(each, members=each.members._replace(capacity=each.members.capacity * factor))
        for each in models.units
    )
    return replace(models, units=tuple(units))


def bad_case(
    by_model: Float[Array, "*policies costs models"], deviations: Float[Array, " costs"]
) -> Float[Array, "*policies costs"]:
    return by_model.mean(-1) + deviations * (by_model.var(-1) + 1e-12) ** 0.5


def check_length(log: Log) -> None:
    days = log.usable.sum() / log.steps_per_day
    if days < FEWEST_DAYS - 0.5:
        raise InputError(
            f"learning needs {FEWEST_DAYS} days of log, so that some can be kept back to certify "
            f"the controller, and this log has {days:.1f}. Export a longer period."
        )


def held_out(log: Log, outdoor: str | None = None) -> np.ndarray:
    """Which of the log's dates are kept for certification: one week of each three.

    The learner is left the hardest weather if it can be, since it must hold there too.
    """
    count = len(log.dates)
    masks = [np.arange(count) // min(7, round(count / 3)) % 3 == week for week in (1, 0, 2)]
    if outdoor is None:
        return masks[0]
    rows = np.bincount(log.day)
    daily, whole = np.bincount(log.day, log.column(outdoor)) / rows, rows > rows.max() / 2
    strain = np.abs(daily - np.median(log.column(log.signals.states[0]))) * whole
    fair = [mask for mask in masks if 0.24 <= rows[mask].sum() / len(log) <= 0.42] or masks[:1]
    return max(fair, key=lambda mask: strain[~mask].max())


def training_windows(log: Log) -> Episodes:
    """Overlapping windows. Each opens unscored, so that heat drawn from the walls is not free."""
    per_day = round(log.steps_per_day)
    stride = max(round(0.29 * per_day), len(log) // MOST_WINDOWS, 1)
    runs = []
    for start, stop in log.spans:
        length = min(WINDOW_DAYS * per_day, stop - 1 - start)
        warm_up = length * WARM_UP_DAYS // WINDOW_DAYS
        firsts = range(start, stop - length if length else start, stride)
        runs += [[Run(np.arange(first, first + length), warm_up)] for first in firsts]
    longest = max(len(each[0].rows) for each in runs)
    runs = [each for each in runs if 2 * len(each[0].rows) >= longest]
    return Episodes(runs * (2 if len(runs) == 1 else 1))
