"""A study's `[transitions]` table."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from forerun.core.strict import Many, Strict, Text


class TransitionSettings(Strict):
    path: Text | None = None
    minari: Text | None = None  # a local data set's id, or its folder
    episode: str = "episode"
    state: Annotated[Many[str], Field(min_length=1)] = ("state",)
    action: Annotated[Many[str], Field(min_length=1)] = ("action",)
    next_state: Many[str] | None = None
    terminal: str = "terminal"
    propensity: str | None = None
    discrete: bool | Literal["actions"] | None = None
    discount: Annotated[float, Field(ge=0, le=1)]

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.path and self.minari:
            raise ValueError("give path or minari, not both.")
        if self.next_state is not None and len(self.next_state) != len(self.state):
            raise ValueError("next_state needs one column for each in state, in the same order.")
        names = [*self.state, *self.action, *(self.next_state or ())]
        if twice := [name for name in names if names.count(name) > 1]:
            raise ValueError(f"{twice[0]!r} is named twice. Give each column one part.")
        return self
