"""How a log is labelled, ordered, scaled, padded or bounded must not change the answer."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl
import pytest
from rc_rooms import rooms, substituted

import forerun

PLAN = "ahead(setpoint, 4)"
TEMPERATURES = ("zone", "outdoor", "setpoint", "supply", "target")
# For each plant: its logged rule and a candidate, for each room.
PLANTS = {
    "water": (
        [f"35 + 5 * ({PLAN} - zone)", f"33 + 4 * ({PLAN} - zone) + dice"],
        f"33 + 5 * ({PLAN} - zone)",
    ),
    "valve": ([f"20 + 15 * ({PLAN} - zone) + 4 * dice"], f"16 + 15 * ({PLAN} - zone)"),
    "thermostat": ([PLAN, f"{PLAN} + 0.5 * dice"], f"{PLAN} - 1"),
}


@dataclass(frozen=True)
class Case:
    frame: pl.DataFrame
    signals: dict
    rule: dict
    costs: dict

    @classmethod
    def of(cls, plant):
        logged, candidate = PLANTS[plant]
        frame, signals = rooms(plant, logged)
        zones = signals["states"]
        rule = {
            action: f"clip({substituted(candidate, {'zone': zone})}, {each['min']}, {each['max']})"
            for (action, each), zone in zip(signals["actions"].items(), zones, strict=True)
        }
        frame = frame.with_columns(total=pl.sum_horizontal(signals["meters"]))
        costs = {
            "energy": "total / 4",
            "comfort": f"occupied * max(21.5 - mean({', '.join(zones)}), 0)",
        }
        return cls(frame, signals | {"meters": ["total"]}, rule, costs)

    def answer(self):
        study = {
            "log": {"time": "time"},
            "signals": self.signals,
            "costs": self.costs,
            "limits": {"comfort": "1.05 * baseline"},
            "policies": {"new": {"rule": self.rule}},
        }
        return forerun.evaluate(study, self.frame).policies["new"]

    def reading(self, terms):
        """With each of those signals read through an expression."""
        rule, costs = (
            {name: substituted(text, terms) for name, text in each.items()}
            for each in (self.rule, self.costs)
        )
        return replace(self, rule=rule, costs=costs)


def renamed(case, rng):
    old = [name for names in case.signals.values() for name in names]
    new = {name: f"p{number}" for name, number in zip(old, rng.permutation(len(old)), strict=True)}
    signals = {role: [new[name] for name in names] for role, names in case.signals.items()}
    signals["actions"] = {new[name]: each for name, each in case.signals["actions"].items()}
    case = case.reading(new)
    rule = {new[name]: text for name, text in case.rule.items()}
    return replace(case, frame=case.frame.rename(new), signals=signals, rule=rule)


def reordered(case, rng):
    signals = {role: list(names)[::-1] for role, names in case.signals.items()}
    signals["actions"] = dict(reversed(case.signals["actions"].items()))
    return replace(case, signals=signals)


def rescaled(case, rng):
    """To °F, from kW to W, and from percent to a fraction."""
    scales = {name: (1.8, 32) for name in case.frame.columns if name.startswith(TEMPERATURES)}
    scales |= {name: (0.01, 0) for name in case.frame.columns if name.startswith("valve")}
    scales |= {"total": (1000, 0), "sun": (0.001, 0)}
    frame = case.frame.with_columns(pl.col(n) * size + zero for n, (size, zero) in scales.items())
    case = case.reading({n: f"(({n} - {zero}) / {size})" for n, (size, zero) in scales.items()})
    rule, actions = {}, {}
    for name, bounds in case.signals["actions"].items():
        size, zero = scales[name]
        rule[name] = f"({case.rule[name]}) * {size} + {zero}"
        actions[name] = {end: value * size + zero for end, value in bounds.items()}
    return replace(case, frame=frame, signals=case.signals | {"actions": actions}, rule=rule)


def padded(case, rng):
    white, steps = rng.normal(size=(2, len(case.frame)))
    extra = {"white": white, "drift": 10 + 0.1 * steps.cumsum()}
    signals = case.signals | {"disturbances": [*extra, *case.signals["disturbances"]]}
    return replace(case, frame=case.frame.with_columns(**extra), signals=signals)


def unbounded(case, rng):
    actions = {
        name: {"min": each["min"] - 50, "max": 3 * each["max"]}
        for name, each in case.signals["actions"].items()
    }
    return replace(case, signals=case.signals | {"actions": actions})


DISGUISES = (rescaled, padded, unbounded, reordered, renamed)


@pytest.mark.parametrize("plant", PLANTS)
def test_a_disguised_log_gets_the_same_answer(plant):
    case, rng = Case.of(plant), np.random.default_rng(0)
    plain = case.answer()
    for disguise in DISGUISES:
        case = disguise(case, rng)
    disguised = case.answer()
    assert disguised.verdict == plain.verdict
    for name, cost in plain.costs.items():
        half, other = (cost.high - cost.low) / 2, disguised.costs[name]
        assert other.estimate == pytest.approx(cost.estimate, abs=half / 5)
        assert (other.high - other.low) / 2 == pytest.approx(half, rel=0.2)
