"""How far the model can be trusted with one cost, given what the cost and a candidate read."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from forerun.core.costs import Cost
from forerun.core.findings import Finding
from forerun.core.policy import Policy
from forerun.dynamics.equipment.compressor import Chiller, HeatPump
from forerun.dynamics.fit.building import Building
from forerun.dynamics.fit.validation import Forecast
from forerun.estimators.building.calibration import CALIBRATION
from forerun.estimators.building.coarse import too_coarse
from forerun.estimators.building.intervals import Doubts, Plant
from forerun.estimators.building.support import Extrapolation, Support
from forerun.estimators.building.unseen import Misses, misses


@dataclass(frozen=True)
class Standing:
    support: Support
    name: str
    cost: Cost

    @cached_property
    def reads(self) -> set[str]:
        return {each.signal for each in self.cost.expression.reads}

    @cached_property
    def misses(self) -> Misses:
        support = self.support
        return misses(support.building, self.cost, [*support.forecasts, *support.meters])

    @cached_property
    def coarse(self) -> Finding | None:
        return too_coarse(self.support.log, self.name, self.cost)

    @cached_property
    def unexplained(self) -> Finding | None:
        """Why the model is no guide to this cost, whatever changes."""
        support = self.support
        meters = [name for name in support.log.signals.meters if name in self.reads]
        system = support.building.system
        if meters and system.unread and any(part.thermostatic for part in system.parts):
            # Its fans or its reheat would be taken for other loads, which no candidate moves.
            message = (
                f"{self.name} is withheld, as its meter may serve plant that is not modelled. "
            )
            reason = next(iter(system.unread.values()))
            return Finding("unknown-equipment", message + reason, "refusal")
        share = misses(support.building, self.cost, support.meters).share
        if share <= CALIBRATION.unexplained_cost:
            return self._unexplained_states(self.reads, "it reads")
        message = (
            f"{self.name} is withheld. On unseen days the model misses it by {share:.0%} of its "
            f"own spread from day to day, so it does not explain {', '.join(meters)}. Say under "
            "[equipment] what that meter serves, or log the other loads that are on it."
        )
        return Finding("unexplained-cost", message, "refusal")

    def refusal(self, policy: Policy, extrapolation: Extrapolation) -> Finding | None:
        if self.coarse or extrapolation.departure <= CALIBRATION.least_reliance:
            return self.coarse
        fed_back = {each.signal for each in policy.reads}
        return self.unexplained or self._unexplained_states(fed_back, "candidates react to")

    def doubts(self, policy: Policy, extrapolation: Extrapolation, new_days: bool) -> Doubts | None:
        """None for a cost of the actions alone under a policy with no feedback: it is a sum."""
        building, signals = self.support.building, self.support.log.signals
        fed_back = {each.signal for each in policy.reads}
        if (self.reads | fed_back).isdisjoint((*signals.states, *signals.meters)):
            return None
        # What the plant uses follows the zones that it serves.
        served = set(() if self.reads.isdisjoint(signals.meters) else building.system.zones)
        misfit = max(_misfit(self._forecasts(each)) for each in (self.reads, fed_back, served))
        peak, state = self.cost.within_day == "max", self.reads.intersection(signals.states)
        plant = _plant(building)
        # A heat pump's meter hides how quickly the rooms answer, unless an experiment shows it.
        if plant == "pumped" and state and all(each.tested for each in self.support.evidence):
            plant = "commanded"
        return Doubts(
            "state" if state else "peak" if peak else "use",
            plant,
            extrapolation.departures,
            replace(extrapolation.inflation, misfit=misfit),
            self.misses,
            new_days,
            0.0 if state else extrapolation.warmth,
        )

    def _forecasts(self, signals: set[str]) -> list[Forecast]:
        return [each for each in self.support.forecasts if signals.intersection(each.zones)]

    def _unexplained_states(self, signals: set[str], how: str) -> Finding | None:
        forecasts = self._forecasts(signals)
        if (misfit := _misfit(forecasts)) <= CALIBRATION.unexplained_state:
            return None
        worst = max(forecasts, key=lambda each: each.unexplained).zones[0]
        message = (
            f"{self.name} is withheld, as the model does not explain {worst}, which {how}. On "
            f"unseen days it misses by {misfit:.0%} of the state's own spread. Check that sensor, "
            "and log what else moves it, such as the sun, people or other equipment."
        )
        return Finding("unexplained-cost", message, "refusal")


def _misfit(forecasts: list[Forecast]) -> float:
    return float(np.mean([each.unexplained for each in forecasts] or 0))


def _plant(building: Building) -> Plant:
    held = [part for part in building.system.parts if part.thermostatic]
    if not held:
        laws = [each.source.best for each in building.emitters if each.source]
        return "pumped" if any(isinstance(law, HeatPump | Chiller) for law in laws) else "commanded"
    if not all(part.stated for part in held):
        return "undescribed"
    return "vav" if any(part.kind == "vav" for part in held) else "thermostat"
