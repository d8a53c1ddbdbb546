"""When a plant ignores its command: in the wrong weather or season, or for the first minutes."""

from collections.abc import Iterator

import numpy as np
from scipy.optimize import nnls

from forerun.core.equipment import Part
from forerun.core.expressions import Expression
from forerun.dynamics.fit.duties import call, commanded, earlier, formula, gate, gated
from forerun.dynamics.system.system import System
from forerun.dynamics.zones.lags import previous
from forerun.logs.log import Log

LEAST_DAYS = 3  # on which a lockout must show, so that one breakdown is not taken for a rule
MOST_DELAY = 3600.0  # seconds


def _daily(log: Log, outdoor: str) -> Expression:
    now = Expression.of(outdoor)
    a, b, c = (earlier(now, round(n * log.steps_per_day / 4)) for n in (1, 2, 3))
    return formula("mean(now, a, b, c)", now=now, a=a, b=b, c=c)


def _warmth(log: Log, system: System) -> Iterator[Expression]:
    """What a lockout may follow: the outdoor air, its mean over a day, or the time of year."""
    if system.weather.outdoor:
        yield Expression.of(system.weather.outdoor)
        yield _daily(log, system.weather.outdoor)
    if len(log.dates) > 120:
        for coldest in (*range(0, 45, 4), *range(183, 228, 4)):  # in either hemisphere
            law = "-abs((date - coldest) % 365.25 - 182.6)"
            yield formula(law, date=Expression.of("@date"), coldest=coldest)


def with_lockout(log: Log, system: System, part: Part, sign: int, working: np.ndarray) -> Part:
    """The part, off past a threshold if on several days it was called there and gave nothing."""
    calls = call(log, part, sign) * gate(log, part)
    if not working.any():
        return part
    called = calls > max(np.quantile(calls[working], 0.25), 1e-9)
    ignored = called & ~working
    best, found = 0.5 * ignored.sum(), part
    for warmth in _warmth(log, system) if ignored.sum() > 0.01 * called.sum() else ():
        values = sign * log.evaluate(warmth)
        levels, level = np.unique(values, return_inverse=True)
        gains = np.bincount(level, ignored - 2.0 * (called & working))[::-1].cumsum()[::-1]
        first = max(int(gains.argmax()), 1)
        if gains.max() > best and len(set(log.day[ignored & (level >= first)])) >= LEAST_DAYS:
            limit = levels[first - 1 : first + 1].mean()
            allowed = formula("sign * a < limit", a=warmth, sign=sign, limit=limit)
            best, found = gains.max(), gated(part, allowed)
    return found


def as_seen(log: Log, system: System, part: Part, sign: int, working: np.ndarray) -> Part:
    """One side of a plant that both heats and cools, kept to the weather in which it worked."""
    if not system.weather.outdoor or working.mean() > 0.9 or not working.any():
        return in_season(log, system, part, sign)
    warmth = _daily(log, system.weather.outdoor)
    limit = (sign * log.evaluate(warmth))[working].max()
    return gated(part, formula("sign * a <= limit", a=warmth, sign=sign, limit=limit))


def in_season(log: Log, system: System, part: Part, sign: int) -> Part:
    """One side of a plant that both heats and cools, where no meter tells the sides apart."""
    if not system.weather.outdoor:
        return part
    values = log.evaluate(warmth := _daily(log, system.weather.outdoor))
    if part.control == "supply_temp":
        lift = (log.evaluate(part.command) - log.mean(part.zones)) * gate(log, part)
        order = np.argsort(values)
        limit = values[order[lift[order].cumsum().argmax()]]
    else:
        # The command is least at the balance point, and grows to either side of it.
        calls = call(log, part, sign) * gate(log, part)
        points = np.median(log.mean(part.zones)) - np.arange(16) * system.degree
        sides = (np.maximum([values - at, at - values, np.ones(len(log))], 0).T for at in points)
        limit = points[np.argmin([nnls(each, calls)[1] for each in sides])]
    return gated(part, formula("sign * (a - limit) <= 0", a=warmth, sign=sign, limit=limit))


def with_delay(log: Log, part: Part, sign: int, reading: np.ndarray) -> Part:
    """The part with its command late, by the mix of delays with which the meter's steps follow."""
    late = [earlier(part.command, n) for n in range(max(round(MOST_DELAY / log.step), 1) + 1)]
    series = [*map(log.evaluate, late), reading * (sign if part.control == "supply_temp" else 1)]
    *causes, effect = (each - previous(log, each) for each in series)
    weights = nnls(np.array(causes).T, effect)[0]
    weights *= weights > 0.2 * weights.max()
    if not weights[1:].any():
        return part
    mix = formula("0")
    for weight, each in zip(weights / weights.sum(), late, strict=True):
        mix = formula("mix + weight * a", mix=mix, weight=weight, a=each) if weight else mix
    return commanded(part, mix)
