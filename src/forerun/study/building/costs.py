"""A study's `[costs]` and `[limits]`. Each ready-made cost expands into an expression."""

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from forerun.core.costs import Band, Cost, Measure
from forerun.core.errors import InputError, suggest
from forerun.core.expressions import Expression
from forerun.core.parser import parse
from forerun.core.signals import CLOCK, Signals
from forerun.core.strict import Many, Strict, Text
from forerun.logs.points.formulas import terms
from forerun.logs.points.units import UNITS, quantity, spelling
from forerun.logs.settings import Seconds
from forerun.logs.time.weekly import weekly

Label = Annotated[str, Field(max_length=20)]


@dataclass(frozen=True)
class Context:
    """What a cost is written against. The step and the units are unknown until the log is read."""

    signals: Signals
    step: float | None
    currency: str = ""
    units: Mapping[str, str] = field(default_factory=dict)  # for labels, with those inferred


class Formula(Strict):
    kind: Literal["expression"]
    expression: Text
    within_day: Literal["sum", "max"] = "sum"
    unit: Label = ""

    def text(self, context: Context) -> str:
        return self.expression


class Discomfort(Strict):
    """K·h outside a band, averaged over zones. A step is judged by the state that it leads to."""

    kind: Literal["discomfort"]
    zones: Many[str] = ()
    low: Text | None = None
    high: Text | None = None
    when: Text = "1"

    def text(self, context: Context) -> str:
        if self.low is None and self.high is None:
            raise ValueError("discomfort needs a band. Add low, high or both.")
        if not self.zones and len(context.signals.states) > 1:
            raise ValueError('say which states people feel, as in zones = ["zone_temp"].')
        terms = []
        for zone in self.zones or context.signals.states:
            sides = [f"({self.low}) - {zone}"] if self.low is not None else []
            sides += [f"{zone} - ({self.high})"] if self.high is not None else []
            kelvin = " / 1.8" if context.signals.units.get(zone) == "°F" else ""
            terms.append(f"max({', '.join(sides)}, 0){kelvin}")
        return f"ahead(({self.when}) * mean({', '.join(terms)}), 1) * step_hours"


class _Metered(Strict):
    power: Annotated[Many[Text], Field(min_length=1)]

    def kilowatts(self, context: Context) -> str:
        def converted(name: re.Match[str]) -> str:
            return _in_kilowatts(name[0], context)

        parts = [
            re.sub(r"\w+\b(?!\()", converted, power) if terms(power) else power
            for power in self.power
        ]
        return f"({' + '.join(f'({part})' for part in parts)})"


def _in_kilowatts(power: str, context: Context) -> str:
    unit = context.signals.units.get(power, "kW")
    if quantity(unit) == "energy":
        raise ValueError(
            f"{power!r} is in {unit}, not a power. Under [points] {power}, add "
            'reading = "counter" for a running count, or "total" for each interval\'s use.'
        )
    if quantity(unit) != "power":
        raise ValueError(
            f"{power!r} is in {unit}, not a power that forerun knows. Give an expression in "
            f'kW, such as "0.05 * {power}", or give the point a `logged_unit` under [points].'
        )
    return power if unit == "kW" else f"({power} * {UNITS[unit].size!r})"


class Energy(_Metered):
    kind: Literal["kwh"]

    def text(self, context: Context) -> str:
        return f"{self.kilowatts(context)} * step_hours"


class Tariff(_Metered):
    kind: Literal["tariff"]
    price: Text
    periods: dict[str, Text] = Field(default_factory=dict)

    def text(self, context: Context) -> str:
        price = weekly(self.periods, self.price)
        return f"{self.kilowatts(context)} * step_hours * {price}"


class Emissions(_Metered):
    kind: Literal["emissions"]
    factor: Text

    def text(self, context: Context) -> str:
        return f"{self.kilowatts(context)} * step_hours * ({self.factor})"


class _Windowed(_Metered):
    over: Seconds = 900

    def mean_power(self, context: Context) -> str:
        steps = max(1, math.ceil(self.over / (context.step or self.over)))
        if steps > 240:
            raise ValueError("a peak is a mean over at most 240 steps. Shorten `over`.")
        power = self.kilowatts(context)
        return f"mean({', '.join(f'before({power}, {back})' for back in range(steps))})"


class Peak(_Windowed):
    """Each day's highest mean power over a window."""

    kind: Literal["peak"]

    def text(self, context: Context) -> str:
        return self.mean_power(context)


class Demand(_Windowed):
    """Each calendar month's highest mean power, times a price, spread over that month's days."""

    kind: Literal["demand"]
    price: Text
    when: Text = "1"

    def text(self, context: Context) -> str:
        charge = f"{self.mean_power(context)} * ({self.price})"
        return f"where({self.when}, {charge}, 0) / days_in_month"


class Starts(Strict):
    kind: Literal["starts"]
    running: Text

    def text(self, context: Context) -> str:
        return f"({self.running}) > 0 and not before({self.running}, 1) > 0"


KINDS = ("expression", "discomfort", "kwh", "tariff", "emissions", "peak", "demand", "starts")


def _with_kind(value: Any) -> Any:
    if not isinstance(value, Mapping):
        value = {"expression": value}
    kind = str(value.get("kind", "expression" if "expression" in value else "")).lower()
    if kind not in KINDS:
        raise ValueError(f"give an expression, or a table with a kind. {suggest(kind, KINDS)}")
    return {**value, "kind": kind}


CostSpec = Annotated[
    Formula | Discomfort | Energy | Tariff | Emissions | Peak | Demand | Starts,
    Field(discriminator="kind"),
    BeforeValidator(_with_kind),
]


class Limit(Strict):
    """An upper limit on a cost's mean day, or with `quantile` on a bad day."""

    max: Text
    quantile: float | None = None

    @model_validator(mode="after")
    def _a_share(self) -> Self:
        if self.quantile is not None and not 0 < self.quantile <= 1:
            raise ValueError("quantile is a share of days, such as 0.95.")
        return self


LimitSpec = Many[
    Annotated[Limit, BeforeValidator(lambda v: v if isinstance(v, Mapping) else {"max": v})]
]


def power_signals(specs: Iterable[CostSpec]) -> tuple[str, ...]:
    """The signals that these costs take as powers, as they stand or in a sum."""
    texts = [text for spec in specs if isinstance(spec, _Metered) for text in spec.power]
    return tuple(dict.fromkeys(name for text in texts for name in terms(text)))


def build_costs(
    specs: Mapping[str, CostSpec], limits: Mapping[str, LimitSpec], context: Context, source: str
) -> tuple[dict[str, Cost], dict[str, Expression]]:
    """The costs and their limits. A limit on a bad day adds a cost, such as `comfort_q95`."""
    costs = {
        name: _cost(spec, context, f"{source}: [costs] {name}") for name, spec in specs.items()
    }
    bounds = {}
    for name, entries in limits.items():
        place = f"{source}: [limits] {name}"
        if name not in specs:
            raise InputError(f"{place}: there is no such cost. {suggest(name, specs)}")
        for limit in entries:
            key = name
            if limit.quantile is not None:
                key = f"{name}_q{100 * limit.quantile:g}".replace(".", "_")
                costs[key] = replace(costs[name], quantile=limit.quantile)
            if key in bounds or (key != name and key in specs):
                raise InputError(f"{place}: {key!r} is given twice. Remove or rename one.")
            bounds[key] = parse(limit.max, place, ["baseline"])
            if not math.isfinite(bounds[key].evaluate(dict.fromkeys(bounds[key].reads, math.pi))):
                raise InputError(
                    f'{place}: this is no finite limit. Write, say, "1.05 * baseline".'
                )
            if any(read.offset for read in bounds[key].reads):
                raise InputError(f"{place}: baseline is one number. Remove ahead and before.")
    return costs, bounds


def _cost(spec: CostSpec, context: Context, place: str) -> Cost:
    try:
        text = spec.text(context)
    except ValueError as error:
        raise InputError(f"{place}: {error}") from None
    values = {"step_hours": (context.step or 3600) / 3600}
    monthly = isinstance(spec, Demand)
    names = (*context.signals.names, *CLOCK, *(["days_in_month"] if monthly else []))
    try:
        expression = parse(text, place, names, context.step, values)
    except InputError as error:
        if isinstance(spec, Tariff | Demand) and "unknown name" in str(error):
            raise InputError(f"{error} List a column of prices in [signals] schedules.") from None
        raise
    peak = isinstance(spec, _Windowed) or (isinstance(spec, Formula) and spec.within_day == "max")
    cost = Cost(expression, "max" if peak else "sum", monthly=monthly)
    if isinstance(spec, Discomfort):
        low, high, when = (
            None if each is None else parse(each, place, names, context.step, values)
            for each in (spec.low, spec.high, spec.when)
        )
        assert when
        zones = spec.zones or context.signals.states
        unit = context.units.get(zones[0], "")
        # Only a zone that is known to be in °F was converted.
        kelvin = unit in ("°C", "K") or context.signals.units.get(zones[0]) == "°F"
        label = "K·h" if kelvin else unit and f"{unit}·h"
        return replace(cost, unit=label, measure="comfort", band=Band(zones, low, high, when, unit))
    measure, unit = _measure(spec, cost, context)
    return replace(cost, unit=unit, measure=measure)


def _measure(spec: CostSpec, cost: Cost, context: Context) -> tuple[Measure, str]:
    """What a cost measures, and the unit of a day's figure."""
    if isinstance(spec, Formula):
        unit = spelling(spec.unit) or "kWh" * _is_kwh(cost, context)
        if unit and unit == context.currency:
            return "money", unit
        return ("energy" if quantity(unit) == "energy" else "other"), unit
    known: dict[str, tuple[Measure, str]] = {
        "kwh": ("energy", "kWh"),
        "tariff": ("money", context.currency),
        "demand": ("money", context.currency),
        "emissions": ("emissions", ""),
        "peak": ("peak", "kW"),
        "starts": ("other", "starts"),
    }
    return known[spec.kind]


def _is_kwh(cost: Cost, context: Context) -> bool:
    """Whether an expression is just some powers times the step, as `heat_kw / 4` may be."""
    reads = cost.expression.reads
    units = [context.units.get(read.signal, "") for read in reads]
    if {quantity(unit) for unit in units} != {"power"} or cost.within_day != "sum":
        return False
    powers = np.random.default_rng(0).lognormal(0, 4, (len(reads), 50))
    energy = [UNITS[unit].size for unit in units] @ powers * (context.step or 3600) / 3600
    return np.allclose(
        cost.expression.evaluate(dict(zip(reads, powers, strict=True))), energy, 1e-3
    )
