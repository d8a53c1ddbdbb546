"""Where the log plainly contradicts the study. A doubt is not enough: a right study must run."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np
from scipy.optimize import linear_sum_assignment

from forerun.core.equipment import Control, Part, Source
from forerun.core.errors import InputError
from forerun.core.signals import Quantity
from forerun.dynamics.system.disturbances import AIR, Disturbances
from forerun.dynamics.system.evidence import correlation, hourly, means_by, unexplained
from forerun.dynamics.system.setpoints import FAR, SETPOINTS, Approach
from forerun.dynamics.system.system import System
from forerun.dynamics.system.wiring import activity, strengths
from forerun.dynamics.zones.lags import bank, following
from forerun.logs.log import Log
from forerun.logs.points.units import convert

# What each quantity can be. Temperatures are in °C, and CO₂ in ppm.
POSSIBLE = {
    "temperature": (-60.0, 150.0),
    "outdoor_temperature": AIR,
    "humidity": (-2.0, 110.0),
    "co2": (150.0, 40_000.0),
}
VERBS = {1: "heating", -1: "cooling"}
CLEARLY_BETTER = 0.03  # a share of the squared error, by which another reading must win
LEAST_DAYS = 10  # for a day's use to be held against the weather


def stop_at(contradictions: Iterator[str]) -> None:
    for each in contradictions:
        raise InputError(f"The log contradicts the study. {each}")


def of_quantities(log: Log, disturbances: Disturbances) -> Iterator[str]:
    scale = disturbances.scale
    for name, quantity in log.signals.quantities.items():
        values, place = log.column(name), f'[quantities] says {name} = "{quantity}", but'
        low, high = np.quantile(values, [0.1, 0.9])
        least, most = POSSIBLE.get(quantity, (-np.inf, np.inf))
        if quantity.endswith("temperature"):
            least, most = convert(np.array([least, most]), "°C", scale)
        if quantity == "occupancy" and low < -0.05 * abs(high):
            least = 0
        if low < least or high > most:
            yield (
                f"{place} it runs from {low:.4g} to {high:.4g}, and can only lie between "
                f"{least:.4g} and {most:.4g}. Correct that line, or its unit under [points]."
            )
        if quantity == "sun" and np.ptp(values) > 0:
            lit = np.abs(values) - np.abs(values).min()
            by_hour = means_by(log.column("hour").astype(int), lit)
            if (share := by_hour.min() / by_hour.max()) > 0.3:
                yield (
                    f"{place} it is never dark: its lowest hour averages {share:.0%} of its "
                    "highest. Correct that line."
                )
    yield from _outdoor(log, disturbances)


def _outdoor(log: Log, disturbances: Disturbances) -> Iterator[str]:
    stated, names = log.signals.quantities, disturbances.names
    claimed = [name for name in names if stated.get(name) == "outdoor_temperature"]
    sunny = [name for name in names if disturbances.by_shape(name) == "sun"]
    if not claimed:
        return
    like_air = disturbances.like_air([name for name in names if name not in sunny], sunny)
    best = disturbances.best_outdoor(like_air, sunny)
    if best is None or best in claimed:
        return
    # A second sensor of the same air may be the better one, and contradicts nothing.
    unlike = correlation(log.column(best), log.column(claimed[0])) < 0.5
    daily = [disturbances.warms_by_day(each, sunny) for each in (best, claimed[0])]
    if not unlike and daily != [True, False]:
        return
    gain, clear = disturbances.gain(best, [*sunny, *claimed])
    better = clear > 2 and gain > disturbances.gain(claimed[0], [*sunny, best])[0] + CLEARLY_BETTER
    if better or (unlike and daily == [True, False]):
        error = f"cuts the squared error on unseen days by {-np.expm1(-gain):.0%}"
        day = f"warms and cools with the day, as {claimed[0]} does not"
        yield (
            f'[quantities] says {claimed[0]} = "outdoor_temperature", but {best} is more like '
            f"outdoor air: it {error if better else day}. Say that of {best} instead."
        )


def of_zones(log: Log, quantities: Mapping[str, Quantity], stated: list[Part]) -> Iterator[str]:
    for part in stated:
        place = f"[equipment.{part.name}]"
        if not part.zones:
            yield f"{place} serves no zone, since no state is a temperature. Add one to [signals]."
        for zone in (zone for zone in part.zones if quantities[zone] != "temperature"):
            low, high = np.quantile(log.column(zone), [0.1, 0.9])
            yield (
                f"{place} lists {zone} under zones, which are temperatures, but it runs from "
                f'{low:.4g} to {high:.4g} and is read as "{quantities[zone]}". Remove it, or say '
                f'{zone} = "temperature" under [quantities].'
            )


def of_equipment(log: Log, system: System) -> Iterator[str]:
    stated = [part for part in system.parts if part.stated]
    for part in stated:
        for reason in (*_setpoints(log, system, part), *_sign(log, system, part)):
            yield f"[equipment.{part.name}] {reason}"
    yield from _wiring(log, system, stated)
    for part in stated:
        for sign, source in ((1, part.heating), (-1, part.cooling)):
            for reason in _meter(log, system, part, sign, source) if source else ():
                yield f"[equipment.{part.name}] {reason}"


def _setpoints(log: Log, system: System, part: Part) -> Iterator[str]:
    given = {key: log.evaluate(part.controls[key]) for key in SETPOINTS if key in part.controls}
    if len(given) == 2:
        above = given["heating_setpoint"] > given["cooling_setpoint"] + 0.5 * system.degree
        if above.mean() > 0.5:
            yield (
                f"has its heating_setpoint above its cooling_setpoint on {above.mean():.0%} of "
                "steps. Swap them, or correct their units."
            )
    sides = {1: part.heating, -1: part.cooling}
    for key, values in given.items():
        sign, text = SETPOINTS[key], part.controls[key].text
        near = Approach.closest(log, system.scale, values, part.zones)
        short = np.quantile(sign * near.gap, 0.25)
        # An idle setpoint may be anywhere, but not where it would be comfortable on another scale.
        other = convert(values, "°F" if system.scale == "°C" else "°C", "°C")
        misplaced = np.abs(near.gap).min() > 4 * FAR and 15 < np.median(other) < 28
        if len(given) == 1 and part.kind != "vav" and sides[-sign] and not sides[sign]:
            yield f"has only a {key}, but only {VERBS[-sign]}. Correct one of the two."
        elif short > 2 * FAR or misplaced:
            yield (
                f'has {key} = "{text}", which is usually {np.median(values):.3g} while the zones '
                f"are at {np.median(log.mean(part.zones)):.3g}. If that is a supply temperature, "
                "give it as supply_temp; otherwise correct its unit."
            )
        elif len(given) == 1 and near.lands and sign * near.side(system.weather.outdoor) < -1.5:
            yield (
                f'has {key} = "{text}", but the zones float {"below" if sign > 0 else "above"} '
                f"it, and the plant works to keep them from passing it. Give it as "
                f"{VERBS[-sign]}_setpoint."
            )


def _sign(log: Log, system: System, part: Part) -> Iterator[str]:
    """A part that only heats must not plainly cool, and the reverse."""
    sign = bool(part.heating) - bool(part.cooling)
    if not sign or (part.thermostatic and (part.kind, part.control) != ("water", "supply_temp")):
        return
    claim, command = f"has {VERBS[sign]}, but", log.evaluate(part.command)
    zones, fix = log.mean(part.zones), f"If it does the {VERBS[-sign]}, say so."
    if part.control == "supply_temp":
        lift = sign * (command - zones) / system.degree
        if np.quantile(lift, 0.9) < 3 and np.quantile(lift, 0.1) < -1.5 * FAR:
            yield (
                f"{claim} its supply_temp is {'below' if sign > 0 else 'above'} the zones on "
                f"{(lift < 0).mean():.0%} of steps, by up to {-lift.min():.0f} K. {fix}"
            )
    elif part.control in ("valve", "power") and (outdoor := system.weather.outdoor):
        source = part.heating or part.cooling
        metered = (
            correlation(command, np.abs(log.column(source.meter))) if source and source.meter else 0
        )
        lift = float(np.mean(zones - log.column(outdoor))) / system.degree
        out_of_season = lift < 3 if sign > 0 else lift > 10
        # A valve that is logged as how far it is shut looks the same, but for its meter or season.
        if metered > 0.3 or (out_of_season and metered > -0.3):
            weather = sign * _with_weather(log, outdoor, command, np.ones(len(log), bool))
            past = np.column_stack([bank(log, zones), log.column(outdoor)])
            effect = correlation(
                *unexplained(np.column_stack([following(log, zones), command]), past).T
            )
            if weather < -0.3 and sign * effect < -0.1:
                yield (
                    f"{claim} the zones {'cool' if sign > 0 else 'warm'} after {part.command.text} "
                    f"rises (correlation {effect:.2f}), and it is highest on "
                    f"{'warm' if sign > 0 else 'cold'} days. {fix}"
                )


def _with_weather(log: Log, outdoor: str, values: np.ndarray, rows: np.ndarray) -> float:
    """How closely a day's mean rises with the cold, among days of one kind, on some rows' days."""
    days = np.unique(log.day, return_index=True)[1]
    days = days[means_by(log.day, 1.0 * rows)[days] > 0.1]
    kind = np.maximum(log.column("weekday")[days] - 4, 0).astype(int)
    if len(days) < LEAST_DAYS:
        return 0.0
    cold, use = (means_by(log.day, each)[days] for each in (-log.column(outdoor), values))
    return correlation(cold - means_by(kind, cold), use - means_by(kind, use))


def _meter(log: Log, system: System, part: Part, sign: int, source: Source) -> Iterator[str]:
    """The named meter shows nothing of the part's work, and another shows it clearly."""
    others = [name for name in log.signals.meters if name != source.meter]
    if source.meter is None or not others:
        return
    key: Control = "heating_setpoint" if sign > 0 else "cooling_setpoint"
    if key in part.controls and (outdoor := system.weather.outdoor):
        near = Approach.closest(log, system.scale, log.evaluate(part.controls[key]), part.zones)
        busy = (sign * near.leads < 0.3).mean(0) > 0.5
        sides = (each.heating if sign > 0 else each.cooling for each in system.parts)
        taken = {each.meter for each in sides if each}
        follows = {
            name: sign * _with_weather(log, outdoor, np.abs(log.column(name)), busy)
            for name in log.signals.meters
            if name == source.meter or name not in taken
        }
        what = f"rise with the {'cold' if sign > 0 else 'heat'} on days of {VERBS[sign]}"
    elif not part.thermostatic and not (part.heating and part.cooling):
        follows, what = _meters_following(log, system, part), f"follow {part.command.text}"
    else:
        return
    best = max(follows, key=follows.__getitem__)
    if follows[source.meter] < min(0.1, follows[best] - 0.5) and follows[best] > 0.4:
        yield (
            f"meters its {VERBS[sign]} on {source.meter}, which does not {what} (correlation "
            f"{follows[source.meter]:.2f}). {best} does ({follows[best]:.2f}). Correct the meter."
        )


def _meters_following(log: Log, system: System, part: Part) -> dict[str, float]:
    """Each meter against a part's work, less what the clock and a few other parts account for."""
    log = hourly(log)
    doing = activity(log, part, system.degree)
    rest = [activity(log, each, system.degree) for each in system.parts[:12] if each is not part]
    # Parts that work as one cannot be told apart, so they are not held against each other.
    rest = [each for each in rest if abs(correlation(each, doing)) < 0.995]
    slot = log.column("hour").astype(int) + 24 * (log.column("weekday") >= 5)
    series = [doing, *np.abs(log.matrix(log.signals.meters)).T, *rest]
    free = np.column_stack([each - means_by(slot, each) for each in series])
    count = 1 + len(log.signals.meters)
    own, *meters = unexplained(free[:, :count], free[:, count:]).T
    pairs = zip(log.signals.meters, meters, strict=True)
    return {name: abs(correlation(own, each)) for name, each in pairs}


def _wiring(log: Log, system: System, stated: list[Part]) -> Iterator[str]:
    """Zones that answer another part's control, or a control that only other zones answer."""
    parts = [part for part in stated if set(part.zones) != set(system.zones)]
    parts = [part for part in parts if np.ptp(log.evaluate(_local(part).command)) > 0]
    if not parts:
        return
    commands = [log.evaluate(_local(part).command) for part in parts]
    outside = [*filter(None, [system.weather.outdoor]), *system.weather.sunny]
    by_zone = dict(zip(system.zones, strengths(log, commands, system.zones, outside), strict=True))
    strength = np.array([np.mean([by_zone[zone] for zone in part.zones], 0) for part in parts])
    kinds = np.array([_local(part).control for part in parts])
    _, better = linear_sum_assignment(np.where(kinds[:, None] == kinds, strength, -1e3), True)
    gains = strength[np.arange(len(parts)), better] - np.diag(strength)
    moved = better != np.arange(len(parts))
    if moved.any() and gains[moved].min() > 0 and gains[moved].mean() > CLEARLY_BETTER:
        own, other = parts[gains.argmax()], parts[better[gains.argmax()]]
        yield (
            f"[equipment.{own.name}] serves {', '.join(own.zones)}, but the next temperature there "
            f"is predicted with {-np.expm1(-gains.max()):.0%} less squared error by "
            f"{_local(other).command.text}, which controls [equipment.{other.name}]. Correct their "
            "zones."
        )
    served = {zone for part in system.parts for zone in part.zones}
    for index, part in enumerate(parts):
        spare = {zone: each[index] for zone, each in by_zone.items() if zone not in served}
        best = max(spare, key=spare.__getitem__, default=None)
        if best and spare[best] > 0.15 and strength[index, index] < 0.03 * spare[best]:
            coarse = hourly(log)
            slow = strengths(coarse, [coarse.evaluate(_local(part).command)], part.zones, outside)
            if slow.max() < CLEARLY_BETTER:
                yield (
                    f"[equipment.{part.name}] serves {', '.join(part.zones)}, where "
                    f"{_local(part).command.text} has no effect. It explains "
                    f"{-np.expm1(-spare[best]):.0%} of each step of {best}. Correct its zones."
                )


def _local(part: Part) -> Part:
    """With only the control that is most its zones' own."""
    key = next((each for each in (*SETPOINTS, "power", "valve") if each in part.controls), None)
    return replace(part, controls={key: part.controls[key]}) if key else part
