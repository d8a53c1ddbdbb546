"""What the rollout asks of equipment."""

from typing import Any, NamedTuple, Protocol

from jaxtyping import Float, Int

from forerun.core.arrays import Array
from forerun.dynamics.rollout.lanes import Rows


class Now(NamedTuple):
    """One step, as equipment sees it. Temperatures are deviations from the log."""

    rows: Rows
    form: Int[Array, " models"]  # which of the logged series belong to each model
    controls: Float[Array, " controls *lanes"]
    logged: Float[Array, "controls 1 episodes 1"]  # the controls on the replayed row
    warmth: Float[Array, "lags sources *lanes"]  # the zones come first
    past_heat: Float[Array, "lags heats *lanes"]  # this equipment's own


class Effect(NamedTuple):
    """Changes from the log."""

    heat: Float[Array, " heats *lanes"]
    energy: Float[Array, " loads *lanes"]  # what is drawn for it, as the meters see it


class Plant(Protocol):
    """Pieces of equipment of one kind, side by side."""

    @property
    def members(self) -> Any:
        """Arrays with the models on their last axis."""

    @property
    def logged(self) -> Any:
        """Arrays with the log's rows on their first axis."""

    @property
    def heats(self) -> int: ...

    def start(self, lanes: tuple[int, ...]) -> Any: ...

    def step(self, hidden: Any, now: Now) -> tuple[Any, Effect]: ...
