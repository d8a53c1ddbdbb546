"""A study's `[equipment.NAME]` tables, and the parts that they describe."""

from collections.abc import Mapping
from typing import Literal, Self, get_args

from pydantic import model_validator

from forerun.core.equipment import Control, Fuel, Kind, Part, Source
from forerun.core.errors import InputError, suggest
from forerun.core.expressions import Expression
from forerun.core.parser import parse
from forerun.core.signals import CLOCK, Signals
from forerun.core.strict import Many, Strict, Text

MAX_DELAY_STEPS = 288


class SourceSpec(Strict):
    by: Fuel
    meter: str | None = None
    backup: Literal["resistance"] | None = None

    @model_validator(mode="after")
    def _backs_up_a_compressor(self) -> Self:
        if self.backup and self.by != "compressor":
            raise ValueError('only by = "compressor" has a backup. Remove it.')
        return self

    @property
    def source(self) -> Source:
        return Source(self.by, self.meter, bool(self.backup))


class FanSpec(Strict):
    meter: str | None = None


class EquipmentSpec(Strict):
    kind: Kind
    zones: Many[str] = ()
    supply_temp: Text | None = None
    valve: Text | None = None
    power: Text | None = None
    heating_setpoint: Text | None = None
    cooling_setpoint: Text | None = None
    outdoor_air: Text | None = None
    running: Text | None = None
    heating: SourceSpec | None = None
    cooling: SourceSpec | None = None
    fan: FanSpec | None = None

    @property
    def controls(self) -> dict[Control, str]:
        return {key: text for key in get_args(Control) if (text := getattr(self, key)) is not None}

    @model_validator(mode="after")
    def _makes_sense(self) -> Self:
        if not self.controls:
            raise ValueError(f"say what controls it, with one of: {', '.join(get_args(Control))}.")
        if self.outdoor_air is not None and self.kind not in ("air", "vav"):
            raise ValueError('only the kinds "air" and "vav" bring in outdoor_air.')
        if self.cooling and self.cooling.by in ("boiler", "resistance"):
            raise ValueError('cooling is by "compressor" or "network".')
        if self.cooling and self.cooling.backup:
            raise ValueError("only heating has a backup. Move it there.")
        return self


def build_parts(
    specs: Mapping[str, EquipmentSpec], signals: Signals, step: float | None, source: str
) -> tuple[Part, ...]:
    """A part with no zones serves all of them."""
    return tuple(
        _part(name, spec, signals, step, f"{source}: [equipment.{name}]")
        for name, spec in specs.items()
    )


def _part(name: str, spec: EquipmentSpec, signals: Signals, step: float | None, place: str) -> Part:
    for zone in (zone for zone in spec.zones if zone not in signals.states):
        raise InputError(f"{place} zones: {zone!r} is not a state. {suggest(zone, signals.states)}")
    for key, table in (("heating", spec.heating), ("cooling", spec.cooling), ("fan", spec.fan)):
        if table and table.meter is not None and table.meter not in signals.meters:
            hint = suggest(table.meter, signals.meters)
            raise InputError(f"{place} {key}: {table.meter!r} is not in [signals] meters. {hint}")
    return Part(
        name,
        spec.kind,
        tuple(dict.fromkeys(spec.zones)),
        {
            key: _control(text, signals, step, f"{place} {key}")
            for key, text in spec.controls.items()
        },
        spec.heating.source if spec.heating else None,
        spec.cooling.source if spec.cooling else None,
        spec.fan.meter if spec.fan else None,
        stated=True,
    )


def _control(text: str, signals: Signals, step: float | None, place: str) -> Expression:
    control = parse(text, place, (*signals.names, *CLOCK), step)
    for name, offset in control.reads:
        if name in (*signals.states, *signals.meters):
            raise InputError(
                f"{place}: a control reads actions, schedules and disturbances, and {name!r} is "
                "none of them. Feedback belongs in a policy, or in a setpoint's own thermostat."
            )
        if name in signals.actions and not -MAX_DELAY_STEPS <= offset <= 0:
            raise InputError(
                f"{place}: a control reads the action {name!r} now, or up to {MAX_DELAY_STEPS} "
                "steps before."
            )
    return control
