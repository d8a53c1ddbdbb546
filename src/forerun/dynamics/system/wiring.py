"""Which actions, zones and meters belong together. Few each, so that work grows with the zones."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from scipy.optimize import linear_sum_assignment
from scipy.sparse.csgraph import connected_components

from forerun.core.equipment import Part
from forerun.dynamics.system.evidence import changes, standardised
from forerun.dynamics.system.setpoints import SETPOINTS
from forerun.dynamics.zones.lags import bank, following, previous
from forerun.logs.log import Log
from forerun.logs.points.vocabulary import namesakes

MAX_NEIGHBOURS = 4
FEW_ACTIONS = 3
MOST_ROWS = 20_000
BATCH = 40  # zones in one matrix product
TIE = 0.01  # a share of a zone's squared error, within which a name may decide
METER_TIE = 0.03  # of a correlation


class Wiring(NamedTuple):
    zones: dict[str, tuple[str, ...]]  # that each action serves
    alike: list[tuple[str, ...]]  # actions whose zones could as well be swapped


def strengths(
    log: Log, commands: Sequence[np.ndarray], zones: Sequence[str], weather: Sequence[str]
) -> Float[np.ndarray, "zones commands"]:
    """How much of each zone's next step each command explains, beyond its past and the weather.

    That is the fall in the logarithm of the squared error. A controller reads the zone that it
    serves, so the command that follows is evidence too.
    """
    rows = np.flatnonzero(log.usable)[:MOST_ROWS]
    angle = log.column("hour") * np.pi / 12
    given = standardised(
        np.column_stack([log.matrix(tuple(weather)), np.cos(angle), np.sin(angle)])[rows]
    )
    clearing = np.linalg.pinv(given.T @ given, hermitian=True) @ given.T

    def cleared(values: np.ndarray) -> np.ndarray:
        values = standardised(values[rows])
        return values - given @ (clearing @ values)

    inputs = cleared(np.column_stack([bank(log, each)[:, [0, 1, 3]] for each in commands]))
    blocks = inputs.reshape(len(rows), -1, 3).transpose(1, 0, 2)
    grams, found = blocks.transpose(0, 2, 1) @ blocks, []

    def basis(zone: str) -> np.ndarray:
        """Its last column is what the zone's own past leaves unexplained."""
        values = log.column(zone)
        past = bank(log, values)[:, [0, 1, 3, 5]]
        return np.linalg.qr(cleared(np.column_stack([past, following(log, values) - values])))[0]

    for start in range(0, len(zones), BATCH):
        batch = zones[start : start + BATCH]
        shared = inputs.T @ np.column_stack([basis(zone) for zone in batch])
        shared = shared.reshape(len(commands), 3, len(batch), -1).transpose(2, 0, 1, 3)
        known, rest = shared[..., :-1], shared[..., -1:]
        fresh = grams - known @ known.swapaxes(2, 3) + 1e-6 * len(rows) * np.eye(3)
        found.append((rest * np.linalg.solve(fresh, rest)).sum((2, 3)))
    return -np.log(np.clip(1 - np.concatenate(found), 1e-6, 1))


def wire(
    log: Log, actions: Sequence[str], zones: Sequence[str], weather: Sequence[str], shared: bool
) -> Wiring:
    """The zones that each of some actions of one kind serves.

    A zone may be `shared` by several emitters, but has only one thermostat of a kind.
    """
    everywhere = Wiring(dict.fromkeys(actions, tuple(zones)), [])
    if len(actions) < 2 or len(zones) < 2:
        return everywhere
    strength = strengths(log, [log.column(action) for action in actions], zones, weather)
    named = namesakes(actions, zones)
    score = strength + TIE * np.array([[named[a] == zone for a in actions] for zone in zones])
    places, owners = linear_sum_assignment(score, maximize=True)
    chosen = np.zeros(score.shape, bool)
    chosen[places, owners] = True
    # A zone that answers another command clearly better than its own has both.
    jealous = np.zeros(len(zones), bool)
    jealous[places] = shared & (score[places, owners] + 2 * TIE < 0.9 * score[places].max(1))
    paired = len(actions) == len(zones) and not jealous.any()
    if shared and len(actions) <= FEW_ACTIONS and not paired and not _parted(score):
        return everywhere
    spare_zones, spare_actions = ~chosen.any(1), ~chosen.any(0)
    chosen[spare_zones | jealous, score.argmax(1)[spare_zones | jealous]] = True
    chosen[score.argmax(0)[spare_actions], spare_actions] = True
    home = np.where(chosen, score, -1).argmax(0)
    loss = np.diag(score[home])[:, None] - score[home]  # from giving a zone to another action
    _, group = connected_components((loss + loss.T < TIE / 2) & (home[:, None] != home))
    groups = (tuple(np.array(actions)[group == each].tolist()) for each in np.unique(group))
    served = {
        action: tuple(zone for zone, own in zip(zones, column, strict=True) if own)
        for action, column in zip(actions, chosen.T, strict=True)
    }
    return Wiring(served, [each for each in groups if len(each) > 1])


def _parted(score: Float[np.ndarray, "zones commands"]) -> bool:
    """Whether each zone answers one command far better than any other, and each command a zone."""
    second, best = np.sort(score)[:, -2:].T
    return bool((best > 2 * second + TIE).all() and len(set(score.argmax(1))) == score.shape[1])


def activity(log: Log, part: Part, degree: float) -> np.ndarray:
    """A rough measure of how hard a part works, from its first setpoint or else its command."""
    control = next((each for each in SETPOINTS if each in part.controls), part.control)
    command = log.evaluate(part.controls[control])
    if control in ("valve", "power", "outdoor_air", "running") or not part.zones:
        return command
    gaps = (command[:, None] - log.matrix(part.zones)) / degree
    if control in SETPOINTS:
        return np.clip(1 + SETPOINTS[control] * gaps, 0, 3).mean(1)
    return np.maximum(np.sign(gaps.mean()) * gaps.mean(1), 0)


def likeness(
    log: Log, activities: Sequence[np.ndarray], meters: Sequence[str]
) -> Float[np.ndarray, "activities meters"]:
    """How closely each meter follows each activity, in its level and from step to step."""
    doing, read = np.column_stack(activities), log.matrix(tuple(meters))
    read = read * np.where(read.mean(0) < 0, -1, 1)
    pairs = ((doing, read), (doing - previous(log, doing), read - previous(log, read)))
    return np.mean([standardised(a).T @ standardised(b) for a, b in pairs], axis=0) / len(log)


def own_meters(log: Log, parts: Sequence[Part], degree: float) -> Mapping[str, str]:
    """Each part's own meter, where parts of one kind have one each. The fit sorts out the rest."""
    meters = [name for name in log.signals.meters if np.ptp(log.column(name)) > 0]
    if len(parts) < 2 or len(meters) < 2:
        return {}
    names = [part.name for part in parts]
    like = likeness(log, [activity(log, part, degree) for part in parts], meters)
    # A valve may be logged as how far it is shut.
    like = np.where([[part.thermostatic] for part in parts], like, np.abs(like))
    named = namesakes(names, meters)
    score = like + METER_TIE * np.array([[named[n] == meter for meter in meters] for n in names])
    pairs = zip(*linear_sum_assignment(score, maximize=True), strict=True)
    found = {
        names[part]: meters[meter]
        for part, meter in pairs
        if like[part, meter] > max(0.2, like[part].max() - 3 * METER_TIE)
    }
    # A meter that some other part follows as well may be a shared one.
    spare = [index for index, name in enumerate(names) if name not in found]
    shared = {meters[like[index].argmax()] for index in spare if like[index].max() > 0.2}
    return {name: meter for name, meter in found.items() if meter not in shared}


def neighbours(log: Log, zones: tuple[str, ...]) -> dict[str, tuple[str, ...]]:
    """For each temperature, the others that move most like it."""
    found: dict[str, tuple[str, ...]] = dict.fromkeys(log.signals.states, ())
    if len(zones) > 1:
        moves = changes(log, log.matrix(zones))
        moves /= np.linalg.norm(moves, axis=0) + 1e-12
        for zone, alike in zip(zones, moves.T @ moves, strict=True):
            closest = [zones[index] for index in np.argsort(-alike) if zones[index] != zone]
            found[zone] = tuple(closest[:MAX_NEIGHBOURS])
    return found
