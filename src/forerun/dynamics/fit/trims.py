"""Reset curves, and an operator's trims: rare steps that the controller did not make."""

import numpy as np

from forerun.dynamics.fit.gains import add_gains
from forerun.dynamics.fit.least_squares import Terms
from forerun.dynamics.system.system import Weather
from forerun.dynamics.zones.lags import bank, previous
from forerun.logs.log import Log

DAYS_APART = 2  # between trims, on average, at the least
LEAST_TRIM = 0.01  # of the action's logged range
CLEAR = 0.5  # with the trims, the controller's copy must miss by at most this share of as much
RESET = 0.35  # of a reset curve's movement, the most that the weather leaves unexplained


def trims(log: Log, weather: Weather, action: str, zones: tuple[str, ...]) -> np.ndarray:
    """What the trims add to the action, less all of that which the weather could stand in for.

    A trim is one step, so it hardly shows once the action is regressed on its own past. Yet it
    is held for days, which makes it the best evidence on slow effects.
    """
    values = log.column(action)
    low, high = values.min(), values.max()
    inside = (values > low) & (values < high)  # at either end, the controller may be at a limit
    if inside.mean() < 0.1:
        return np.zeros(len(log))
    given = Terms()
    add_gains(given, log, weather.without_outdoor())
    rule = given.copy()
    rule.add("zones", bank(log, log.mean(zones))[:, :4])
    rule.add("each", log.matrix(zones[:5]))
    if weather.outdoor:
        rule.add("damped", bank(log, log.column(weather.outdoor))[:, 4:])
    causes = rule.matrix()
    moves = values - previous(log, values)
    followed = inside & previous(log, inside)
    jumps = np.abs(_rest(causes - previous(log, causes), moves, followed))
    # A step that comes at one hour on most days is a schedule's.
    large = jumps > max(LEAST_TRIM * (high - low), 4 * np.quantile(jumps, 0.8))
    hour = log.column("hour").astype(int)
    large &= np.bincount(hour, large, 24)[hour] < 0.4 * len(log.dates)
    largest = np.argsort(-jumps * large)[: min(len(log.dates) // DAYS_APART, large.sum(), 100)]
    if not len(largest):
        return np.zeros(len(log))
    # A trim may also have been made during a gap.
    starts = np.r_[largest, [start for start, _ in log.spans[1:20]]]
    steps = 1.0 * (np.arange(len(log))[:, None] >= starts)
    both = np.column_stack([causes, steps])
    weights = _weights(both, values, inside)
    if (values - both @ weights)[inside].std() > CLEAR * _rest(causes, values, inside)[
        inside
    ].std():
        return np.zeros(len(log))
    return _rest(given.matrix(), steps @ weights[causes.shape[1] :], inside)


def is_reset(log: Log, action: str, outdoor: str) -> bool:
    """Whether the action is little more than a line in the outdoor temperature, damped or not."""
    values, everywhere = log.column(action), np.ones(len(log), bool)
    causes = np.column_stack([everywhere, bank(log, log.column(outdoor))])
    return bool(_rest(causes, values, everywhere).std() < RESET * values.std())


def _weights(causes: np.ndarray, values: np.ndarray, rows: np.ndarray) -> np.ndarray:
    sizes = np.abs(causes).max(0) + 1e-12
    kept = causes[rows] / sizes
    return np.linalg.lstsq(kept.T @ kept, kept.T @ values[rows], rcond=1e-12)[0] / sizes


def _rest(causes: np.ndarray, values: np.ndarray, rows: np.ndarray) -> np.ndarray:
    return (values - causes @ _weights(causes, values, rows)) * rows
