"""Emitters that no meter measures: a grid of plausible ones, for the zone's response to judge."""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import jax
import numpy as np

from forerun.core.equipment import Part
from forerun.dynamics.equipment.emitter import Emitter
from forerun.dynamics.equipment.valve import PIECES, Valve
from forerun.dynamics.equipment.water import Water
from forerun.dynamics.fit.duties import Ventilation, call, gate, signs, travel
from forerun.dynamics.fit.emitters import supply_of
from forerun.dynamics.zones.lags import LAGS, advance, bank, decays, within
from forerun.logs.log import Log


class Guess(NamedTuple):
    part: Part
    sign: int
    shape: float = 1.0  # a valve's heat goes with its opening to this power
    pushback: float = 0.0  # of steady heat, by warming the emitter
    hours: float = 0.0  # how slowly the emitter warms
    floor: float = 0.0  # or -inf, for water that cools a zone as readily as it heats it


def guesses(log: Log, readings: Sequence[Part]) -> list[Guess]:
    found = []
    for part in readings:
        if isinstance(part, Ventilation):
            return [Guess(part, 1, floor=-np.inf)]
        if part.control == "supply_temp" and len(signs(part)) > 1:
            found.append(Guess(part, 1, floor=-np.inf))
        for sign in signs(part):
            if part.control == "power":
                found.append(Guess(part, sign))
            elif part.control == "valve":
                grid = product((0.4, 0.55, 0.75, 1.0, 1.3, 1.7, 2.3), (0.0, 0.6))
                found += [Guess(part, sign, *each, 0.7) for each in grid]
            elif len(signs(part)) == 1 or (call(log, part, sign) > 0).mean() > 0.05:
                grid = product((0.4, 0.9, 2.0, 4.0), (0.7, 2.0, 5.0, 12.0, 30.0))
                found += [Guess(part, sign, 1.0, *each) for each in [(0.0, 0.0), *grid]]
    return found


def _law(log: Log, guess: Guess) -> Water | Valve:
    on_zone, on_heat = np.zeros((2, LAGS))
    lag = max(within(log.step, guess.hours) - 1, 0)
    on_heat[lag] = min(guess.pushback, 0.9 / (1 - decays(log.step)[lag]))  # more would ring
    if guess.part.control == "supply_temp":
        on_zone[0] = guess.sign * 0.6
        on_zone[lag] += guess.sign * 0.4  # the emitter's own mass trails the zone
        return Water(guess.sign, on_zone, on_heat, guess.floor)
    if "supply_temp" in guess.part.controls:
        lift = np.abs(supply_of(log, guess.part) - log.mean(guess.part.zones))
        on_zone[0] = guess.sign / (lift.mean() + 1)
    rise = np.diff(np.linspace(0, 1, PIECES + 1) ** guess.shape)
    return Valve(rise, *travel(log, guess.part), on_zone, on_heat)


def realise(log: Log, chosen: Sequence[Guess]) -> list[Emitter]:
    """Run the guessed emitters over the log."""
    laws = {guess: _law(log, guess) for guess in chosen}
    found: dict[Guess, Emitter] = {}
    for kind in {type(law) for law in laws.values()}:
        found |= _run(log, {guess: law for guess, law in laws.items() if type(law) is kind})
    return [found[guess] for guess in chosen]


def _run(log: Log, laws: dict[Guess, Water | Valve]) -> dict[Guess, Emitter]:
    """Emitters of one law, side by side. Each has one lag of its own heat that pushes back."""
    law = jax.tree.map(lambda *leaves: np.stack(leaves, -1, dtype=float), *laws.values())
    drives = law.drive(np.column_stack([log.evaluate(each.part.command) for each in laws]))
    felt = {zones: bank(log, log.mean(zones)) for zones in {each.part.zones for each in laws}}
    pushback = np.column_stack([felt[g.part.zones] @ each.on_zone for g, each in laws.items()])
    for index, (guess, each) in enumerate(laws.items()):
        if isinstance(each, Valve) and each.on_zone[0]:  # heat goes with the supply less the zone
            pushback[:, index] += 1 - each.on_zone[0] * supply_of(log, guess.part)
    on = np.column_stack([gate(log, each.part) for each in laws])
    gain, decay = law.on_heat.sum(0), decays(log.step)[law.on_heat.argmax(0)]
    for start, stop in log.spans if gain.any() else ():
        # A segment starts with the emitter at rest under its first command.
        cold, warmer = (law.heat(drives[start], pushback[start] + each, 1.0) for each in (0, 1e-6))
        pushed = on[start] * gain * cold / (1 + gain * (cold - warmer) / 1e-6)
        for row in range(start, stop):
            pushback[row] += pushed
            given = on[row] * law.heat(drives[row], pushback[row], 1.0)
            pushed = advance(pushed, gain * given, decay)
    heat, record = on * law.heat(drives, pushback, 1.0), law.as_logged(drives, pushback)
    return {
        guess: Emitter(guess.part, guess.part.zones, guess.sign, heat[:, n], record[:, n], (each,))
        for n, (guess, each) in enumerate(laws.items())
    }
