"""Lay every form's emitters and fans out for the rollout, with what each adds to each meter."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Float

from forerun.core.expressions import Expression
from forerun.dynamics.equipment.boiler import Boiler
from forerun.dynamics.equipment.emitter import Emitter
from forerun.dynamics.fit.duties import formula
from forerun.dynamics.fit.meters import Load, fit_meter
from forerun.dynamics.fit.sources import conditions_of
from forerun.dynamics.rollout.controls import Controls
from forerun.dynamics.rollout.emitters import Emitters, Fans, Logged, Members, Wiring
from forerun.dynamics.rollout.plant import Plant
from forerun.dynamics.system.system import System
from forerun.logs.log import Log


class Slot(NamedTuple):
    """A place in the rollout. Forms that read a duty differently give it one for each reading."""

    laws: tuple[type, type | None]  # of the emitter and of its source
    name: str
    zones: tuple[str, ...]
    duty: tuple[object, ...]


def slot_of(emitter: Emitter) -> Slot:
    part, source = emitter.part, emitter.source and type(emitter.source.members[0])
    duty = (bool(part.cooling), emitter.source and emitter.sign, *part.controls.items())
    return Slot((type(emitter.laws[0]), source), part.name, emitter.zones, duty)


@dataclass(frozen=True, eq=False)
class Layout:
    log: Log
    system: System
    forms: Sequence[Sequence[Emitter]]
    resamples: np.ndarray

    @cached_property
    def _groups(self) -> list[dict[Slot, Emitter]]:
        """Slots that share their laws, each with an emitter that some form puts there."""
        groups: dict[object, dict[Slot, Emitter]] = {}
        for each in (each for form in self.forms for each in form):
            groups.setdefault((slot := slot_of(each)).laws, {})[slot] = each
        return list(groups.values())

    @property
    def slots(self) -> list[Slot]:
        """In the order of the plant's heats."""
        return [slot for group in self._groups for slot in group]

    @cached_property
    def _gains(self) -> list[list[dict[Load, np.ndarray]]]:
        """By form, then by meter."""
        distinct = dict.fromkeys(map(tuple, self.forms))
        fitted = {
            form: [
                fit_meter(self.log, self.system, name, form, self.resamples)
                for name in self.log.signals.meters
            ]
            for form in distinct
        }
        return [fitted[tuple(form)] for form in self.forms]

    @cached_property
    def _fans(self) -> list[Expression]:
        loads = (item for form in self._gains for gains in form for item in gains.items())
        return list({n: 0 for n, gain in loads if isinstance(n, Expression) and gain.any()})

    def _wiring(self, group: dict[Slot, Emitter]) -> list[list[Expression] | None]:
        parts, source = [each.part for each in group.values()], next(iter(group)).laws[1]
        pairs = [conditions_of(self.system, each.part, each.sign) for each in group.values()]
        running = [part.controls.get("running") or formula("1") for part in parts]
        supplied = any(p.control != "supply_temp" and "supply_temp" in p.controls for p in parts)
        return [
            [part.command for part in parts],
            running if any("running" in part.controls for part in parts) else None,
            [supply for supply, _ in pairs] if source or supplied else None,
            [outdoor for _, outdoor in pairs] if source not in (None, Boiler) else None,
        ]

    @property
    def controls(self) -> list[Expression]:
        wired = (each for group in self._groups for each in self._wiring(group) if each)
        return [*(expression for each in wired for expression in each), *self._fans]

    def plant(self, controls: Controls) -> tuple[Plant, ...]:
        fans = [Fans(np.array([controls.index(each) for each in self._fans]))] if self._fans else []
        return (*(self._emitters(controls, group) for group in self._groups), *fans)

    def metered(self) -> Float[np.ndarray, "forms meters loads members"]:
        """Each meter's change for a unit of each of the plant's loads."""
        loads: list[object] = [
            (slot, kind)
            for group in self._groups
            for kind in (("heat", "draw") if next(iter(group)).laws[1] else ("heat",))
            for slot in group
        ]
        places = {load: index for index, load in enumerate([*loads, *self._fans])}
        meters = len(self.log.signals.meters)
        found = np.zeros((len(self.forms), meters, len(places), len(self.resamples)))
        for form, meter in np.ndindex(found.shape[:2]):
            for load, gain in self._gains[form][meter].items():
                key = (slot_of(load[0]), load[1]) if isinstance(load, tuple) else load
                if key in places:
                    found[form, meter, places[key]] = gain
        return found

    def _emitters(self, controls: Controls, group: dict[Slot, Emitter]) -> Emitters:
        """A slot that a form leaves empty holds another's emitter, whose heat nothing reads."""
        log, own = self.log, [{slot_of(each): each for each in form} for form in self.forms]
        filled = [[form.get(slot, other) for slot, other in group.items()] for form in own]
        members = [
            _stacked([_member(each, member) for each in form])
            for member in range(len(self.resamples))
            for form in filled
        ]
        felt, share = np.zeros((2, max(len(each.zones) for each in group.values()), len(group)))
        for index, each in enumerate(group.values()):
            felt[: len(each.zones), index] = [log.signals.states.index(z) for z in each.zones]
            share[: len(each.zones), index] = 1 / len(each.zones)

        def series(read: Callable[[Emitter], Any]) -> np.ndarray:
            return np.array([[read(each) for each in form] for form in filled]).T

        endless = np.full(len(log), np.inf)
        capped = any(each.most is not None for form in filled for each in form)
        logged = Logged(
            series(lambda each: each.heat),
            series(lambda each: each.record),
            series(lambda each: endless if each.most is None else each.most) if capped else None,
        )
        indices: list[Any] = [
            each and np.array([*map(controls.index, each)]) for each in self._wiring(group)
        ]
        degree = self.system.degree
        scale = float(-self.system.celsius(np.zeros(1))[0] * degree), degree
        return Emitters(_stacked(members), logged, Wiring(*indices), felt.astype(int), share, scale)


def _member(emitter: Emitter, index: int) -> Members:
    source = emitter.source.members[index] if emitter.source else None
    return Members(emitter.laws[index % len(emitter.laws)], source)


def _stacked(members: Sequence[Members]) -> Members:
    return jax.tree.map(lambda *leaves: np.stack(leaves, -1, dtype=float), *members)
