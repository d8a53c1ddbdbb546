"""Today's controller as a rule, where the log shows what it is. A deployed one hands over to it.

Three forms compete: a sum of a few terms, which covers schedules, curves and proportional loops;
a PI loop; and an on/off thermostat. Each is run along the log on its own earlier outputs.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from forerun.core.expressions import Expression
from forerun.dynamics.system.system import System
from forerun.learning.building.rules.language import Language, number, plus
from forerun.learning.building.rules.timetables import split, timetable

LEAST_EXPLAINED = 0.75  # of the action's variance; an operator's overrides and tests are the rest
EXACT = 5e-4  # the mean error, as a share of the action's range
MOST_TERMS, MOST_ZONES, MOST_ROWS = 6, 8, 20_000
LEAD_HOURS = np.arange(0, 6.1, 0.25).tolist()


class Copy(NamedTuple):
    rule: Expression
    exact: bool


def todays_rules(
    language: Language, system: System, stated: Sequence[Expression] = ()
) -> dict[str, Copy]:
    """For each action that some rule explains. `stated` is the study's own rule for the log."""
    log, copies = language.log, {}
    if stated:
        return {a: Copy(rule, True) for a, rule in zip(log.signals.actions, stated, strict=True)}
    given = {text: language.values(text) for text in _given_terms(language, system)}
    targets = {
        text: values for text, values in given.items() if _is_target(text, values, language, system)
    }
    for action, (low, high) in log.signals.actions.items():
        values = log.column(action)
        own = [z for part in system.parts if part.reads(action) for z in part.zones]
        zones = list(dict.fromkeys(own or system.zones or log.signals.states))
        sensors = [language.among(f, zones) for f in ("mean", "min", "max")]
        others = [name for name in log.signals.states if name not in system.zones]
        sensors += [language[name] for name in (*zones[:MOST_ZONES], *others[:MOST_ZONES])]
        felt = {text: language.values(text) for text in sensors}
        clock = timetable(language, values > (values.min() + values.max()) / 2)
        timed = {f"({clock})": language.values(clock)} if clock else {}
        # It is clamped where the log shows it held, and elsewhere only by the action's bounds.
        ends = [
            end if np.mean(values == end) > 0.002 else bound
            for end, bound in ((values.min(), low), (values.max(), high))
        ]
        found = [_sum_of_terms(values, ends, given | felt | timed)]
        found += _loops(language[action], values, ends, targets, felt, log.age == 0)
        text, copied = min(found, key=lambda each: np.mean((each[1] - values) ** 2))
        if np.mean((copied - values) ** 2) <= (1 - LEAST_EXPLAINED) * values.var() + 1e-12:
            exact = np.abs(copied - values).mean() < EXACT * (high - low)
            copies[action] = Copy(language.parse(text), bool(exact))
    return copies


def _given_terms(language: Language, system: System) -> Iterator[str]:
    log = language.log
    moving = [
        name for name in log.signals.given[::-1] if np.ptp(log.column(name))
    ]  # schedules first
    yield from (language[name] for name in moving)
    levels = {name: len(np.unique(log.column(name))) for name in moving}
    plans = [name for name in moving if name in log.signals.schedules or levels[name] <= 4]
    for name in (language[name] for name in plans[:MOST_ZONES]):
        for coming in (language.shifted(name, n) for n in language.steps(LEAD_HOURS)[1:]):
            yield from (coming, f"max({name}, {coming})", f"min({name}, {coming})")
    for first, second in combinations(plans[:MOST_ZONES], 2):
        if 2 in (levels[first], levels[second]):
            yield f"{language[first]} * {language[second]}"
    if outdoor := system.weather.outdoor:
        weather = log.column(outdoor)
        knots = np.unique(np.round(np.linspace(min(weather), max(weather), 16)))
        for low, high in combinations(knots, 2):
            yield f"clip({language[outdoor]}, {number(low)}, {number(high)})"


def _is_target(text: str, values: np.ndarray, language: Language, system: System) -> bool:
    """Whether a term could be the zones' setpoint."""
    rooms = np.median(language.log.matrix(system.zones or language.log.signals.states))
    return "clip" not in text and bool(np.abs(values - rooms).max() < 12 * system.degree)


def _sum_of_terms(
    values: np.ndarray, ends: Sequence[float], terms: Mapping[str, np.ndarray]
) -> tuple[str, np.ndarray]:
    """Forward selection, on the rows where the action is not held at an end of its range."""
    low, high = ends
    inside = (values > low) & (values < high)
    rows = np.flatnonzero(inside | (len(np.unique(values[inside])) <= 30))
    rows = rows[:: len(rows) // MOST_ROWS + 1]
    texts, columns = list(terms), np.array([each[rows] for each in terms.values()])
    chosen: list[int] = []

    def best_addition(kept: list[int]) -> tuple[int, float]:
        """The term that leaves the least squared error beside those kept, and that error."""
        basis = np.linalg.qr(np.vstack([np.ones(len(rows)), columns[kept]]).T)[0]
        left = values[rows] - basis @ (values[rows] @ basis)
        rest = sizes - ((columns @ basis) ** 2).sum(1)
        gain = (columns @ left) ** 2 / np.maximum(rest, 1e-9 * sizes + 1e-30)
        # Of terms that do as well, the first is the plainest.
        best = int(np.argmax(gain >= (1 - 1e-9) * gain.max()))
        return best, float(left @ left - gain[best])

    sizes, error = (columns**2).sum(1), values[rows].var() * len(rows)
    enough = 1e-6 * error + 1e-12
    while len(chosen) < MOST_TERMS and error > enough:
        trial = [*chosen, best_addition(chosen)[0]]
        for place in (
            *range(len(trial)),
            *range(len(trial)),
        ):  # an early choice may now be bettered
            trial[place], after = best_addition(trial[:place] + trial[place + 1 :])
        # Feedback shows only once both its setpoint and its zone are in, so two terms are free.
        if len(chosen) >= 2 and after > 0.9 * error:
            break
        chosen, error = trial, after
    causes = np.column_stack([np.ones(len(values)), *(terms[texts[i]] for i in chosen)])
    fit = [number(round(w, 9), 4) for w in np.linalg.lstsq(causes[rows], values[rows])[0]]
    text = fit[0] + "".join(plus(w, texts[i]) for w, i in zip(fit[1:], chosen, strict=True))
    text = text.removeprefix("0 + ")
    copied = causes @ np.array(fit, float)
    spare = 0.01 * (high - low) + 1e-9
    if copied.min() < low - spare or copied.max() > high + spare:
        return f"clip({text}, {number(low)}, {number(high)})", np.clip(copied, low, high)
    return text, copied


def _loops(
    name: str,
    values: np.ndarray,
    ends: Sequence[float],
    targets: Mapping[str, np.ndarray],
    felt: Mapping[str, np.ndarray],
    fresh: np.ndarray,
) -> list[tuple[str, np.ndarray]]:
    """The best PI loop and the best on/off thermostat, on the error that explains most moves."""
    low, high = ends
    moves, last = np.diff(values, prepend=values[0]), f"before({name}, 1)"
    free = (values > low) & (values < high) & ~fresh
    errors = {
        f"({target} - {sensor})": aim - reading
        for target, aim in (targets or {"0": np.zeros(len(values))}).items()
        for sensor, reading in felt.items()
    }
    found = []
    if free.sum() > 100 and targets:
        fits = {text: _pi_gains(error, moves, free) for text, error in errors.items()}
        error = min(fits, key=lambda text: fits[text][0])
        p, i = (number(gain, 4) for gain in fits[error][1])
        pushes = (
            float(p) * np.diff(errors[error], prepend=errors[error][0]) + float(i) * errors[error]
        )
        copied, level = values.copy(), values[0]
        for row, push in enumerate(pushes.tolist()):
            copied[row] = level = values[row] if fresh[row] else min(max(level + push, low), high)
        text = last + plus(p, f"({error} - before({error}, 1))") + plus(i, error)
        found.append((f"clip({text}, {number(low)}, {number(high)})", copied))
    on = values > (values.min() + values.max()) / 2
    starts, stops = on & ~np.roll(on, 1) & ~fresh, ~on & np.roll(on, 1) & ~fresh
    if min(starts.sum(), stops.sum()) >= 10:
        switches = [
            _switch(text, sign, sign * error, values, last)
            for text, error in errors.items()
            for sign in [1 if error[starts].mean() > error[stops].mean() else -1]
        ]
        found.append(min(switches, key=lambda each: np.mean((each[1] - values) ** 2)))
    return found


def _pi_gains(error: np.ndarray, moves: np.ndarray, rows: np.ndarray) -> tuple[float, np.ndarray]:
    causes = np.array([np.diff(error, prepend=error[0]), error])[:, rows]
    fit = np.linalg.lstsq(causes @ causes.T, causes @ moves[rows])[0]
    return float(np.abs(moves[rows] - fit @ causes).mean()), fit


def _switch(
    text: str,
    sign: int,
    need: np.ndarray,
    values: np.ndarray,
    last: str,
) -> tuple[str, np.ndarray]:
    """On above the `need` that best tells a start from staying off, and off below another."""
    high = values > (values.min() + values.max()) / 2
    was = np.roll(high, 1)
    start, stop = (round(split(need[rows], high[rows]), 3) for rows in (~was, was))
    stop = min(start, stop)
    on, off = (number(np.median(values[rows]), 3) for rows in (high, ~high))
    decided = np.where((need > start) | (need < stop), np.arange(len(need)), 0)
    copied = np.where(need[np.maximum.accumulate(decided)] > start, float(on), float(off))
    text = text if sign > 0 else f"-{text}"
    otherwise = f"where({text} < {number(stop)}, {off}, {last})"
    return f"where({text} > {number(start)}, {on}, {otherwise})", copied
