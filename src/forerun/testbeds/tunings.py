"""Conventional controllers, written out as rules in a study's expression language."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from forerun.core.signals import Signals
from forerun.testbeds.plants import Plant
from forerun.testbeds.scenario import Logic, Scenario


@dataclass(frozen=True)
class Tuning:
    """Outputs are shares of the action's range, counted from its idle end."""

    logic: Logic
    bias: float
    gain: float  # for each K of error
    lead: int  # steps by which the setpoint is read ahead
    coasts: bool = True  # whether it also stops that early
    shift: float = 0  # K added to the target
    target: str | None = None  # an expression that replaces the setpoint
    integral_steps: float = 12  # pi: the integral time
    band: float = 0.3  # on-off: K either side of the target
    level: float = 0.6  # on-off: the output when on
    slope: float = 0.01  # reset: for each K outdoors

    @classmethod
    def usual(cls, scenario: Scenario) -> "Tuning":
        plant = scenario.kind
        logic = scenario.logger or ("schedule" if plant.by_setpoint else "p")
        gain = plant.gain * (0.5 if logic == "reset" else 1)
        return cls(logic, plant.bias, gain, plant.lead, level=0.8 if plant.cooling else 0.6)

    def rule(self, plant: Plant, signals: Signals) -> dict[str, str]:
        if len(signals.actions) > 1:
            pairs = zip(signals.actions, signals.states, strict=True)
            return {action: self._text(plant, action, state) for action, state in pairs}
        return {plant.action: self._text(plant, plant.action, mean(signals.states))}

    def _text(self, plant: Plant, action: str, temperature: str) -> str:
        span = plant.full - plant.idle
        per_kelvin = -span if plant.cooling else span  # when it is too cold
        coming = f"ahead(setpoint, {self.lead})"
        if not self.coasts:
            coming = f"{'min' if plant.cooling else 'max'}(setpoint, {coming})"
        target = (self.target or coming) + _term(self.shift)
        error, last = f"({target} - {temperature})", f"before({action}, 1)"
        feedback = _term(self.gain * per_kelvin, error)
        match self.logic:
            case "schedule":
                return target
            case "p":
                return f"{plant.idle + self.bias * span:.4g}{feedback}"
            case "reset":
                outdoors = f"({25 if plant.cooling else 0} - outdoor_temp)"
                curve = _term(self.slope * per_kelvin, outdoors)
                return f"{plant.idle + self.bias * span:.4g}{curve}{feedback}"
            case "pi":  # in velocity form, which cannot wind up
                change = _term(self.gain * per_kelvin, f"({error} - before({error}, 1))")
                return last + change + _term(self.gain * per_kelvin / self.integral_steps, error)
            case "on-off":
                on, off = f"{plant.idle + self.level * span:.4g}", f"{plant.idle:g}"
                cold, warm = (off, on) if plant.cooling else (on, off)
                otherwise = f"where({error} < {-self.band:g}, {warm}, {last})"
                return f"where({error} > {self.band:g}, {cold}, {otherwise})"


def near_candidates(logger: Tuning) -> dict[str, Tuning]:
    """Retunes of the logging controller."""
    common = {
        "near_warmer": replace(logger, shift=logger.shift + 0.2),
        "near_cooler": replace(logger, shift=logger.shift - 0.2),
        "near_earlier": replace(logger, lead=logger.lead + 2),
    }
    match logger.logic:
        case "schedule":
            return common | {"near_later": replace(logger, lead=max(logger.lead - 2, 0))}
        case "on-off":
            return common | {"near_stronger": replace(logger, level=1.2 * logger.level)}
        case _:
            return common | {"near_tighter": replace(logger, gain=1.25 * logger.gain)}


def far_candidates(logger: Tuning, scenario: Scenario) -> dict[str, Tuning]:
    """Controllers whose logic differs from the logging controller's."""
    plant, (comfort, setback) = scenario.kind, scenario.wanted
    base = Tuning.usual(scenario.changed(logger=None))
    toward = -1 if plant.cooling else 1

    def from_ahead(steps: int, otherwise: float) -> str:
        """The comfort setpoint from `steps` before people come until they have left."""
        return f"where(max(occupied, ahead(occupied, {steps})) > 0, {comfort:g}, {otherwise:g})"

    early, late = from_ahead(logger.lead + 12, setback), from_ahead(logger.lead, setback)
    harsh = "outdoor_temp > 22" if plant.cooling else "outdoor_temp < 0"
    shared = {
        "far_early_start": replace(base, target=early),
        "far_no_setback": replace(base, target=f"{comfort:g}"),
        "far_deep_setback": replace(base, target=from_ahead(logger.lead + 4, setback - 3 * toward)),
    }
    if plant.by_setpoint:
        return shared | {
            "far_weather_start": replace(base, target=f"where({harsh}, {early}, {late})"),
            "far_relaxed": replace(base, target=late, shift=-1.0 * toward),
        }
    others: dict[Logic, Tuning] = {
        "pi": replace(base, logic="pi", target=late),
        "on-off": replace(base, logic="on-off", target=late),
        "reset": replace(base, logic="reset", target=late),
    }
    changed = [(logic, tuning) for logic, tuning in others.items() if logic != logger.logic][:2]
    return shared | {f"far_{logic.replace('-', '_')}": tuning for logic, tuning in changed}


def mean(terms: Sequence[str]) -> str:
    return terms[0] if len(terms) == 1 else f"mean({', '.join(terms)})"


def _term(factor: float, of: str | None = None) -> str:
    if factor == 0:
        return ""
    return f" {'-' if factor < 0 else '+'} {abs(factor):.4g}{f' * {of}' if of else ''}"
