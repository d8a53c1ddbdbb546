"""When comfort counts and when energy is dear, read off a study's costs and put into words."""

from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from forerun.core.costs import Cost
from forerun.core.signals import MONTH
from forerun.dynamics.system.system import System
from forerun.learning.building.rules.language import Language, both, either, number
from forerun.logs.log import Log

MOST_WINDOWS = 4
MISMATCH = 0.4  # of the rarer of on and off: the most that a timetable may get wrong


def comfort_hours(log: Log, limited: Iterable[Cost], heating: bool) -> np.ndarray:
    """The rows on which a state far from its usual value costs much."""
    ends = {name: np.quantile(log.column(name), [0.02, 0.98]) for name in log.signals.states}
    cold = {name: low - 0.5 * (high - low) for name, (low, high) in ends.items()}
    warm = {name: high + 0.5 * (high - low) for name, (low, high) in ends.items()}
    rows = np.zeros(len(log), bool)
    for cost in limited:
        if leads := [lead for name, lead in cost.expression.reads if name in ends]:
            sides = (_cost_at(log, cost, x) for x in ((cold, warm) if heating else (warm, cold)))
            weight = next((side for side in sides if side.max() > 0), np.zeros(len(log)))
            floor = 0.0 if weight.min() <= 0 else (weight.min() + weight.max()) / 2
            rows |= np.roll(weight > floor, max(leads)) | (np.ptp(weight) == 0 < weight.max())
    return rows


def dear_hours(log: Log, costs: Iterable[Cost]) -> np.ndarray:
    """The rows on which energy costs much more than at other times of the same day."""
    rows, drawn = np.zeros(len(log), bool), (*log.signals.meters, *log.signals.actions)
    low, high = ({name: f(log.column(name)) for name in drawn} for f in (np.min, np.max))
    for cost in costs:
        if not any(name in log.signals.states for name, _ in cost.expression.reads):
            price = _cost_at(log, cost, high) - _cost_at(log, cost, low)
            usual = np.bincount(log.day, price) / np.bincount(log.day)
            rows |= price > usual[log.day] + 0.15 * np.abs(usual[log.day]) + 1e-9
    return rows


def wanted_level(
    log: Log, system: System, limited: Iterable[Cost], comfort_hours: np.ndarray
) -> str | None:
    """A logged setpoint that the limits read, if no one number stands for it while they count."""
    rooms = np.median(log.matrix(system.zones or log.signals.states))
    read = (name for cost in limited for name, _ in cost.expression.reads)
    for name in (name for name in read if name in log.signals.given and comfort_hours.any()):
        low, high = np.quantile(log.column(name)[comfort_hours], [0.1, 0.9])
        near = max(high - rooms, rooms - low) < 8 * system.degree
        if near and name != system.weather.outdoor and high - low > 0.3 * system.degree:
            return name
    return None


def timetable(language: Language, rows: np.ndarray) -> str | None:
    """A test of one given signal, or of the clock, that is true on those rows."""
    if rows.all() or not rows.any():
        return None
    texts = [*_thresholds(language, rows), *filter(None, [_weekly(language.log, rows)])]
    errors = {text: np.mean((language.values(text) != 0) != rows) for text in texts}
    # A signal knows of holidays, so it wins a tie with the clock, and a plain flag wins any.
    best = min(errors, key=lambda text: (round(errors[text], 3), len(text.split())), default=None)
    return best if best and errors[best] < MISMATCH * min(rows.mean(), 1 - rows.mean()) else None


def _cost_at(log: Log, cost: Cost, values: Mapping[str, float]) -> np.ndarray:
    seen = {read: values.get(read.signal, log.read(read)) for read in cost.expression.reads}
    return np.broadcast_to(np.nan_to_num(cost.expression.evaluate(seen)), len(log))


def _thresholds(language: Language, rows: np.ndarray) -> Iterator[str]:
    for signal in language.log.signals.given:
        values = language.log.column(signal)
        levels = np.unique(values).tolist()
        if levels == [0, 1]:
            yield from (language[signal], f"not {language[signal]}")
        elif len(levels) > 1:
            for test, above in ((">", rows), ("<", ~rows)):
                yield f"{language[signal]} {test} {number(split(values, above), 4)}"


def split(values: np.ndarray, above: np.ndarray) -> float:
    """The threshold that best tells the rows that should be `above` it from the rest."""
    levels, level = np.unique(values, return_inverse=True)
    wrong = np.cumsum(np.bincount(level, np.where(above, 1, -1)))[:-1]
    at = int(wrong.argmin()) if len(wrong) else 0
    return float(levels[at : at + 2].mean())


def _weekly(log: Log, rows: np.ndarray) -> str | None:
    month = log.column(MONTH).astype(int)
    share = np.bincount(month, rows, 13) / np.maximum(np.bincount(month, minlength=13), 1)
    season = share > 0.2 * share.max()
    seen = np.bincount(month, minlength=13) > 3 * log.steps_per_day
    slots = max(1, min(96, round(log.steps_per_day)))
    slot = (log.column("weekday") * slots + log.column("hour") * slots / 24 + 1e-6).astype(int)
    votes = np.bincount(slot, np.where(rows, 1, -1) * season[month], 7 * slots)
    days: dict[tuple[int, int], list[int]] = {}
    for day, on in enumerate(votes.reshape(7, slots) > 0):
        for window in _runs(on):
            days.setdefault(window, []).append(day)
    if not 0 < len(days) <= MOST_WINDOWS:
        return None
    text = either(
        *(
            both(*_within("weekday", np.isin(range(7), own)), *_hours(window, slots))
            for window, own in days.items()
        )
    )
    return text if season[seen].all() else both(*_within("month", season), text)


def _runs(on: np.ndarray) -> list[tuple[int, int]]:
    edges = np.flatnonzero(np.diff(on, prepend=False, append=False)).tolist()
    return list(zip(edges[::2], edges[1::2], strict=True))


def _within(name: str, on: np.ndarray) -> list[str]:
    tests = [
        f"{name} == {a}" if b == a + 1 else f"{f'{a} <= ' * bool(a)}{name} <= {b - 1}"
        for a, b in _runs(on)
    ]
    return [] if on.all() else [either(*tests)]


def _hours(window: tuple[int, int], slots: int) -> list[str]:
    start, stop = (number(24 * edge / slots) for edge in window)
    return [f"{start} <= hour < {stop}"]
