"""The one protocol that every candidate controller follows."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Protocol

from forerun.core.arrays import Array
from forerun.core.errors import InputError
from forerun.core.signals import Read, Signals

Memory = Any


class Policy(Protocol):
    """A JAX pytree that acts on many independent lanes (models, episodes) at once.

    Its array leaves are traced, so policies of one structure share compiled code and can be
    trained by gradient. Code that JAX cannot trace calls back to the host from `act`.
    """

    @property
    def reads(self) -> tuple[Read, ...]:
        """What `act` is shown. Static: part of the pytree's structure."""

    def start(self, lanes: tuple[int, ...]) -> Memory:
        """The memory at the start of a run: a pytree whose leaves have shape (..., *lanes)."""

    def act(
        self, memory: Memory, seen: Mapping[Read, Array], fresh: Array
    ) -> tuple[Memory, Sequence[Array]]:
        """The next memory, and a value for each action, in the study's order and unclipped.

        All arrays broadcast to the lanes. `fresh` is true on the first step of a run and after
        a gap. The caller has then already put `start`'s memory back, so only a policy that keeps
        its memory on the host needs the flag.
        """


def check_reads(reads: Iterable[Read], signals: Signals, place: str) -> None:
    """Refuse a policy that reads what a real controller could not know yet."""
    for name, offset in reads:
        if name in signals.states and offset > 0:
            raise InputError(
                f"{place}: a policy cannot read the future of the state {name!r}. "
                "Look ahead only at disturbances and schedules."
            )
        if name in (*signals.actions, *signals.meters) and offset >= 0:
            raise InputError(
                f"{place}: {name!r} is not known until the step is over. "
                f"Read an earlier value, such as before({name}, 1)."
            )
