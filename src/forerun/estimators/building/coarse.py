"""Costs that a meter cannot give: a peak, or a bill by the hour, from daily totals."""

from dataclasses import replace

import numpy as np

from forerun.core.costs import Cost
from forerun.core.findings import Finding
from forerun.dynamics.fit.resolution import windows
from forerun.estimators.building.unseen import daily_costs
from forerun.logs.log import Log
from forerun.logs.notes import length

TOLERANCE = 0.05  # by how much of itself a cost may hang on what a meter does not resolve
PARTS = 4


def too_coarse(log: Log, name: str, cost: Cost) -> Finding | None:
    """Whether the cost would differ under other use that gives a meter the same readings."""
    read = {each.signal for each in cost.expression.reads}
    for meter in (each for each in log.signals.meters if each in read):
        rivals, cause = _unresolved(log, meter)
        if not rivals:
            continue
        logs = (replace(log, columns={**log.columns, meter: each}) for each in rivals)
        logged = daily_costs(log, cost).mean()
        if any(abs(daily_costs(x, cost).mean() - logged) > TOLERANCE * abs(logged) for x in logs):
            message = (
                f"{name} is withheld, and its logged figure is not the true one. It depends on "
                f"when the energy was used, and {meter} {cause}. Export finer readings, or judge "
                "by a cost that needs only totals."
            )
            return Finding("coarse-meter", message, "refusal")
    return None


def _unresolved(log: Log, meter: str) -> tuple[list[np.ndarray], str]:
    """Series that the meter could not tell from the logged one, and why."""
    if (starts := windows(log, meter)) is None:
        return [], ""
    values, sizes = log.column(meter), np.diff(starts, append=len(log))
    # Plant that cycles, or whose commands are held, gives such readings to a fine meter too.
    if np.allclose(values[starts].repeat(sizes), values) and not _commands_held(log, starts):
        part = (np.arange(len(log)) - starts.repeat(sizes)) * PARTS // sizes.repeat(sizes)
        first = (log.age[starts] == 0).repeat(sizes)  # `before` repeats a segment's first row
        rivals = [_gathered(values, first | (part == n), starts, sizes) for n in range(PARTS)]
        return rivals, f"is read only every {length(np.median(sizes) * log.step)}"
    if meter in log.counters:
        count = np.abs(values[values != 0]).min()
        hidden = count * np.random.default_rng(0).random(len(log) + 1)
        return [values + np.diff(hidden)], f"counts in steps of {count * log.step / 3600:.3g}"
    return [], ""


def _commands_held(log: Log, starts: np.ndarray) -> bool:
    moves = np.flatnonzero(np.diff(log.matrix(tuple(log.signals.actions)), axis=0).any(1)) + 1
    return len(moves) > len(starts) / 2 and np.isin(moves, starts).mean() > 0.9


def _gathered(
    values: np.ndarray, on: np.ndarray, starts: np.ndarray, sizes: np.ndarray
) -> np.ndarray:
    """Each window's use, moved onto its rows that are `on`, if it has any."""
    counts = np.add.reduceat(1.0 * on, starts).repeat(sizes)
    return np.where(counts > 0, values * on * sizes.repeat(sizes) / np.maximum(counts, 1), values)
