"""The costs, limits and candidates that a drafted study starts with."""

from collections.abc import Mapping, Sequence

import numpy as np

from forerun.core.signals import Read
from forerun.logs.log import Log
from forerun.logs.points.units import in_name, quantity
from forerun.logs.points.vocabulary import suggests

NUDGE = 0.03  # of an action's range, between the example candidates
MOST_ROWS = 20_000  # enough to fit a few numbers


def cost_lines(log: Log, kinds: Mapping[str, str], billed: Sequence[str]) -> list[str]:
    """`kinds` says what each signal was guessed to be, and `billed` which meters to add."""
    signals = log.signals
    lines = ["", "# What matters to you, for one step. Each is reported for a day.", "[costs]"]
    energy = _energy(log, kinds, billed)
    lines += [f"energy = {energy}"] if energy else []
    if not signals.states:
        return lines
    zones = np.concatenate([log.columns[name] for name in signals.states])
    occupied = next((name for name in signals.disturbances if kinds[name] == "occupied"), None)
    low, high = (68, 77) if np.median(zones) > 45 else (20, 25)
    if occupied is None:  # with no word of when people are in, the nights must fit the band too
        low = min(low, int(np.quantile(zones, 0.2)))
    when = f', when = "{occupied} > 0"' if occupied else ""
    names = ", ".join(f'"{name}"' for name in signals.states)
    lines += [
        '# guess: the comfort band. To count working hours only: when = "weekday '
        '< 5 and 8 <= hour < 18"',
        f'comfort = {{ kind = "discomfort", zones = [{names}], low = {low}, high = {high}{when} }}',
        "",
        "[limits]",
        'comfort = "1.1 * baseline + 0.5"  # guess: at most 10% and half a K·h '
        "a day worse than logged",
    ]
    return lines + (["", "[learn]", 'minimise = "energy"'] if energy else [])


def _energy(log: Log, kinds: Mapping[str, str], billed: Sequence[str]) -> str | None:
    signals, units = log.signals, log.signals.units
    powers = billed or [name for name in signals.actions if signals.kinds[name] == "power"]
    if any(kinds[name] == "runtime" for name in powers):
        hours = {"s/h": " / 3600", "min/h": " / 60"}
        total = " + ".join(name + hours.get(units.get(name, ""), "") for name in powers)
        return f'"({total}) * step_hours"  # guess: hours of running stand in for energy'
    powers = [name for name in powers if quantity(units.get(name, "kW")) == "power"]
    if powers:
        signed = [name for name in powers if _is_signed(log, name)]
        names = ", ".join(f'"abs({name})"' if name in signed else f'"{name}"' for name in powers)
        guesses = ["it is logged in kW"] * any(not (x in units or in_name(x)) for x in powers)
        guesses += ["its sign only tells heating from cooling"] * bool(signed)
        guess = f"  # guess: {', and '.join(guesses)}" if guesses else ""
        return f'{{ kind = "kwh", power = [{names}] }}{guess}'
    if not signals.actions:
        return None
    terms = []
    for name, (low, high) in signals.actions.items():
        cold = log.columns[name].mean() < log.columns[signals.states[0]].mean()
        named = suggests(name, "cooling")
        cools = {"water": cold, "setpoint": named}.get(signals.kinds[name])
        terms.append(f"{high:g} - {name}" if cools else f"{name} - {low:g}" if low else name)
    return f'"({" + ".join(terms)}) * step_hours"  # guess: a stand-in, since no meter was found'


def _is_signed(log: Log, name: str) -> bool:
    """A whole building's meter is negative when it exports. A plant's is when it changes mode."""
    values = log.columns[name]
    return (values < -0.05 * np.abs(values).max()).mean() > 0.1 and not suggests(name, "whole")


def policy_lines(log: Log, kinds: Mapping[str, str]) -> list[str]:
    if not (log.signals.states and log.signals.actions):
        return []
    lines = [
        "",
        "# The candidates. These are only examples: a straight-line fit to "
        "what the logged controller",
        "# did, and the same a little lower and higher. Replace them with your own.",
    ]
    fits = {name: _fit(log, name, kinds) for name in log.signals.actions}
    for policy, nudge in (("fitted", 0), ("a_little_lower", -NUDGE), ("a_little_higher", NUDGE)):
        lines.append(f"[policies.{policy}.rule]")
        for name, (level, terms) in fits.items():
            low, high = log.signals.actions[name]
            lines.append(f'{name} = "{level + nudge * (high - low):.4g}{terms}"')
        lines.append("")
    return lines[:-1]


def _fit(log: Log, action: str, kinds: Mapping[str, str]) -> tuple[float, str]:
    """An action as a level and the terms that follow it, by least squares."""
    signals, target = log.signals, log.columns[action]
    zones = [Read(name) for name in signals.states]
    groups = [] if signals.kinds[action] == "setpoint" else [zones]
    leads = sorted({round(hours * 3600 / log.step) for hours in (0, 0.25, 0.5, 1, 2, 3)})
    planned = [*signals.schedules, *(x for x in signals.disturbances if kinds[x] == "occupied")]
    groups += [[Read(name, lead) for name in planned for lead in leads]] if planned else []
    groups += [[Read(name)] for name in signals.disturbances if kinds[name] == "dry_bulb"]
    centres = {read: round(float(log.read(read).mean())) for each in groups for read in each}

    def solve(reads: list[Read]) -> tuple[float, np.ndarray]:
        design = np.array([np.ones(len(log)), *(log.read(x) - centres[x] for x in reads)]).T
        return _clipped_fit(design[:MOST_ROWS], target[:MOST_ROWS])

    chosen: list[Read] = []
    for group in groups:
        chosen.append(min(group, key=lambda read: solve([*chosen, read])[0]))
    if chosen and chosen[0] in zones:
        # An unlogged schedule can make it seem that a warm room calls for more heat.
        rise = log.read(chosen[0]._replace(offset=1)) - log.read(chosen[0])
        if solve(chosen)[1][1] * np.cov(target, rise)[0, 1] > 0 and not planned:
            chosen.pop(0)
    level, *slopes = solve(chosen)[1]
    terms = ""
    for read, slope in zip(chosen, slopes, strict=True):
        name = f"ahead({read.signal}, {read.offset})" if read.offset else read.signal
        centre = centres[read]
        name = f"({name} {'-+'[centre < 0]} {abs(centre)})" if centre else name
        if abs(slope) * log.read(read).std() > 0.01 * target.std():
            terms += f" {'+-'[bool(slope < 0)]} {abs(slope):.3g} * {name}"
    return float(level), terms


def _clipped_fit(design: np.ndarray, target: np.ndarray) -> tuple[float, np.ndarray]:
    """Least squares in which a step at a bound counts as met by any output beyond that bound."""
    low, high, rows = target.min(), target.max(), np.ones(len(target), bool)
    fits = []
    for _ in range(10):
        weights = np.linalg.lstsq(design[rows], target[rows])[0]
        output = design @ weights
        fits.append((float(np.mean((output.clip(low, high) - target) ** 2)), weights))
        rows = ~(((target == low) & (output < low)) | ((target == high) & (output > high)))
    return min(fits, key=lambda fit: fit[0])
