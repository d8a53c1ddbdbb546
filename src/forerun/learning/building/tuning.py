"""A best response among the settings of a rule's `free` constants.

Rules switch on thresholds, which have no slope, so this searches by the cross-entropy method.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from forerun.core.errors import InputError
from forerun.core.expressions import Expression
from forerun.learning.building.problem import Problem
from forerun.policies.rules import Rule

POPULATION, ELITE = 16, 6


class Search:
    """Every setting tried is kept with its costs, so later responses start from all of them."""

    def __init__(self, problem: Problem, rule: Sequence[Expression], rng: np.random.Generator):
        self.problem, self.rule, self.rng = problem, rule, rng
        self.start = Rule.of(rule)
        # A chain such as `a < free(...) < b` holds one call as two constants.
        self.places = list(
            {
                (i, f.span): (i, slot, f) for i, e in enumerate(rule) for slot, f in e.free.items()
            }.values()
        )
        self.low, self.high = np.array([(free.low, free.high) for _, _, free in self.places]).T
        self.tried = np.empty((0, len(self.places)))
        self.costs = np.empty((0, len(problem.names)))
        for generation in range(2):
            settings = rng.uniform(self.low, self.high, (POPULATION, len(self.places)))
            if generation == 0:
                settings[0] = self.setting(self.start)
            self._try(settings)

    def __call__(self, multipliers: np.ndarray) -> Rule:
        prices, size = np.append(1.0, multipliers), len(self.places)
        for _ in range(1 + size // 3):
            elite = self.tried[np.argsort(self.costs @ prices)[:ELITE]]
            spread = self.rng.normal(size=(POPULATION, ELITE)) @ (elite - elite[0]) / ELITE**0.5
            jitter = self.rng.normal(size=(POPULATION, size)) * 0.03 * (self.high - self.low)
            self._try(np.clip(elite[0] + spread + jitter, self.low, self.high))
        return self.policy(self.tried[np.argmin(self.costs @ prices)])

    def setting(self, policy: Rule) -> np.ndarray:
        return np.array([policy.constants[i][slot] for i, slot, _ in self.places])

    def policy(self, setting: np.ndarray) -> Rule:
        """The rule with this setting, rounded to what a person would type."""
        constants = [np.array(each) for each in self.start.constants]
        for (i, _, free), value in zip(self.places, setting, strict=True):
            digits = 3 - int(np.ceil(np.log10(free.high - free.low or 1.0)))
            same = [slot for slot, other in self.rule[i].free.items() if other.span == free.span]
            constants[i][same] = np.clip(round(value, digits), free.low, free.high)
        return replace(self.start, constants=tuple(constants))

    def text(self, policy: Rule) -> list[str]:
        """Each action's expression, with the policy's numbers in place of the calls of `free`."""
        texts = []
        for expression, constants in zip(self.rule, policy.constants, strict=True):
            text = expression.text.encode()
            calls = {free.span: float(constants[slot]) for slot, free in expression.free.items()}
            for (start, stop), value in sorted(calls.items(), reverse=True):
                number = repr(value).removesuffix(".0")
                text = (
                    text[:start] + (f"({number})" if value < 0 else number).encode() + text[stop:]
                )
            texts.append(text.decode())
        return texts

    def _try(self, settings: np.ndarray) -> None:
        policies = [self.policy(each) for each in settings]
        try:
            costs = self.problem.evaluate(*policies)
        except InputError as error:
            raise InputError(
                "learn.tune: the rule gives an action that is NaN or infinite for some values of "
                "its free constants. Narrow their ranges."
            ) from error
        self.tried = np.vstack([self.tried, [self.setting(each) for each in policies]])
        self.costs = np.vstack([self.costs, np.nan_to_num(costs, nan=1e30)])
