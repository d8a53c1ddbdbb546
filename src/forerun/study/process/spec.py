"""The study file of a logged process, checked before any data is read."""

from collections.abc import Iterator
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from forerun.core.errors import InputError, suggest
from forerun.core.expressions import Expression
from forerun.core.parser import parse
from forerun.core.strict import Strict, Text
from forerun.logs.transitions.settings import TransitionSettings
from forerun.study.policies import PolicySpec

METHODS = ("fqe", "model", "is", "pdis", "wis", "pdwis", "dr", "wdr", "magic")

Positive = Annotated[float, Field(gt=0)]


class ProcessLearning(Strict):
    minimise: str | None = None
    update: Literal["columns", "exponentiated", "projected"] = "columns"
    safe: bool = True
    gap: Positive | None = None
    rounds: Annotated[int, Field(ge=1, le=100_000)] | None = None
    bound: Positive = 30.0
    rate: Positive = 1.0


class Fitting(Strict):
    regressor: Literal["tabular", "linear", "network"] | None = None


class ProcessSpec(Strict):
    format: Literal[1] = 1
    title: str | None = None
    transitions: TransitionSettings
    costs: dict[str, Text]
    limits: dict[str, Text] = Field(default_factory=dict)
    fit: Fitting = Fitting()
    learn: ProcessLearning = ProcessLearning()
    policies: dict[str, PolicySpec] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _known_costs(self) -> Self:
        if not self.costs:
            raise ValueError('[costs] is empty. Add one, such as cost = "-reward".')
        uses = [("[limits]", name) for name in self.limits]
        for place, name in [*uses, ("[learn] minimise", self.learn.minimise)]:
            if name is not None and name not in self.costs:
                raise ValueError(f"{place}: {name!r} is not a cost. {suggest(name, self.costs)}")
        return self

    def expressions(self, source: str) -> tuple[dict[str, Expression], dict[str, Expression]]:
        """The costs, and the limits."""
        costs = {
            name: of_one_row(parse(text, f"{source}: [costs] {name}", _AnyColumn()), source)
            for name, text in self.costs.items()
        }
        limits = {
            name: of_one_row(parse(text, f"{source}: [limits] {name}", ["baseline"]), source)
            for name, text in self.limits.items()
        }
        return costs, limits


def of_one_row(expression: Expression, place: str) -> Expression:
    if any(read.offset for read in expression.reads):
        raise InputError(
            f"{place}: {expression.text!r} uses ahead or before, but in [transitions] the state "
            "must hold all that matters. Put the earlier value in a state column."
        )
    return expression


class _AnyColumn:
    """The log's columns are not known yet. Reading it checks the names."""

    def __contains__(self, name: object) -> bool:
        return True

    def __iter__(self) -> Iterator[str]:
        return iter(())

    def __len__(self) -> int:
        return 0
