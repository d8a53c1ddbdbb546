"""Emitters that no meter measures: a grid of plausible ones, for the zone's response to judge."""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from forerun.dynamics.drives import PIECES, Drive, Kind, Law, ramps, straight
from forerun.dynamics.zones.lags import LAGS, bank, decays, within
from forerun.logs.log import Log


class Guess(NamedTuple):
    kind: Kind
    action: str
    zones: tuple[str, ...]
    sign: int
    shape: float = 1.0  # a valve's heat goes with its opening to this power
    pushback: float = 0.0  # of steady heat, by warming the emitter
    hours: float = 0.0  # how slowly the emitter warms
    floor: float = 0.0  # or -inf, for water that cools a zone as readily as it heats it


def guesses(log: Log, action: str, zones: tuple[str, ...], kinds: Sequence[Kind]) -> list[Guess]:
    found = [Guess("water", action, zones, 1, floor=-np.inf)] if "water" in kinds else []
    for sign in (1, -1):
        if "power" in kinds:
            found.append(Guess("power", action, zones, sign))
        if "valve" in kinds:
            grid = product((0.4, 0.55, 0.75, 1.0, 1.3, 1.7, 2.3), (0.0, 0.6))
            found += [Guess("valve", action, zones, sign, *each, 0.7) for each in grid]
        if "water" in kinds and (sign * (log.column(action) - log.mean(zones)) > 0).mean() > 0.05:
            emitters = [(0.0, 0.0), *product((0.4, 0.9, 2.0, 4.0), (0.7, 2.0, 5.0, 12.0, 30.0))]
            found += [Guess("water", action, zones, sign, 1.0, *each) for each in emitters]
    return found


def _law(log: Log, guess: Guess) -> Law:
    bounds = log.signals.actions[guess.action]
    on_zone, on_heat = np.zeros((2, LAGS))
    lag = max(within(log.step, guess.hours) - 1, 0)
    on_heat[lag] = min(guess.pushback, 0.9 / (1 - decays(log.step)[lag]))  # more would ring
    if guess.kind == "water":
        on_zone[0] = guess.sign * 0.6
        on_zone[lag] += guess.sign * 0.4  # the emitter's own mass trails the zone
        return Law(straight(guess.sign, bounds), on_zone, on_heat, floor=guess.floor)
    return Law(np.diff(np.linspace(0, 1, PIECES + 1) ** guess.shape), on_zone, on_heat, True)


def realise(log: Log, chosen: Sequence[Guess]) -> list[Drive]:
    """Run the guessed emitters over the log, all at once."""
    if not chosen:
        return []
    laws = [_law(log, guess) for guess in chosen]
    lifts = np.empty((len(log), len(chosen)))
    for index, (guess, law) in enumerate(zip(chosen, laws, strict=True)):
        action = log.column(guess.action)
        if law.throttles:
            lifts[:, index] = law.rise @ ramps(action, log.signals.actions[guess.action])
        else:
            lifts[:, index] = guess.sign * action - bank(log, log.mean(guess.zones)) @ law.on_zone
    throttles = np.array([law.throttles for law in laws])
    gain = np.array([law.on_heat.sum() for law in laws])
    decay = decays(log.step)[[law.on_heat.argmax() for law in laws]]
    scales = np.where(throttles, lifts, 1.0)
    pushbacks = np.zeros_like(lifts)
    for start, stop in log.spans if gain.any() else ():
        pushed = gain * np.maximum(lifts[start], 0) / (1 + gain * scales[start])
        for row in range(start, stop):
            pushbacks[row] = pushed
            pushed = decay * pushed + (1 - decay) * gain * np.maximum(
                lifts[row] - scales[row] * pushed, 0
            )
    wanted = lifts - scales * pushbacks
    pushbacks = np.where(throttles, pushbacks, -wanted)
    return [
        Drive(*guess[:4], np.maximum(wanted[:, index], law.floor), pushbacks[:, index], (law,))
        for index, (guess, law) in enumerate(zip(chosen, laws, strict=True))
    ]
