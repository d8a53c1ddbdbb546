"""Everything that determines a testbed run. It is stored beside a log as testbed.json."""

import json
from datetime import date
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field, field_validator, model_validator

from forerun.core.errors import InputError, suggest
from forerun.core.strict import Strict
from forerun.study.file import validated
from forerun.testbeds.energyplus.building import Building
from forerun.testbeds.energyplus.prototypes.catalogue import prototypes_with
from forerun.testbeds.plants import AIR_PLANTS, EQUIPPED, PLANTS, Plant

Logic = Literal["p", "pi", "on-off", "reset", "schedule"]
GROUPS = ("building", "hvac", "quality")
YEAR = 2018  # it starts on a Monday, and neither of its neighbours has a leap day


class Quality(Strict):
    """What keeps a log from being a perfect record."""

    noise: float = Field(
        default=0.05, ge=0, le=2, description="sensor noise's standard deviation, K"
    )
    resolution: float = Field(default=0.1, ge=0.001, le=2, description="the sensor's rounding, K")
    meter_noise: float = Field(default=0, ge=0, le=0.2, description="the meter's relative noise")
    unlogged: float = Field(
        default=1, ge=0, le=5, description="factor on gains that no column explains"
    )
    solar: bool = Field(default=True, description="whether sunshine is logged")
    meter: bool = Field(default=True, description="whether the meter is logged")
    gaps: int = Field(default=0, ge=0, le=100, description="outages of three hours to two days")


class Dither(Strict):
    """Add ±`size` to each action in the log's last `days`, with a new sign every `hold_hours`."""

    size: float = Field(gt=0)
    hold_hours: float = Field(default=2, ge=0.25, le=8760)
    days: int | None = Field(default=None, ge=1, description="all of the log if not given")


class Hvac(Strict):
    """The options of the plants that are whole HVAC systems."""

    prototype: str | None = Field(default=None, description="the building that has the plant")
    minutes: int = Field(default=15, ge=15, le=60, description="the log's step: 15, 30 or 60")
    whole_building: bool = Field(default=False, description="lights and plugs are on the meters")
    switch: bool = Field(default=False, description="fans follow an action, and not the setpoint")
    source: Literal["boiler", "heat_pump"] | None = Field(
        default=None, description="a boiler for thermostatic valves, and otherwise a heat pump"
    )
    backup: bool = Field(default=False, description="a smaller heat pump, with resistance heat")
    minimum: float = Field(default=0, ge=0, le=1, description="the heat pump's least output share")
    curve: tuple[float, float] | None = Field(
        default=None, description="the supply temperature at 0 °C outdoors, and its slope"
    )

    @field_validator("minutes")
    @classmethod
    def _whole_steps(cls, minutes: int) -> int:
        if minutes not in (15, 30, 60):
            raise ValueError("choose 15, 30 or 60")
        return minutes


class Scenario(Strict):
    format: Literal[1] = 1
    plant: str = "radiant"
    building: Building = Building()
    hvac: Hvac = Hvac()
    weather: str = Field(default="chicago", description="a city, or the path of an EPW file")
    start: str | None = Field(
        default=None, description="MM-DD; 01-01 for heating and 06-01 for cooling"
    )
    days: int = Field(default=90, ge=2, le=365)
    zoning: Literal["mean", "zones", "separate"] = Field(
        default="mean",
        description="one mean temperature; one for each zone; an action for each zone too",
    )
    logger: Logic | None = Field(
        default=None, description="p, or schedule where the action is a setpoint"
    )
    rule: dict[str, str] | None = Field(
        default=None, description="a logging controller of your own"
    )
    setpoints: tuple[float, float] | None = Field(
        default=None, description="occupied and unoccupied, °C"
    )
    quality: Quality = Quality()
    dither: Dither | None = None
    seed: int = Field(default=0, ge=0)

    @field_validator("plant")
    @classmethod
    def _known_plant(cls, name: str) -> str:
        if name not in (known := (*PLANTS, *EQUIPPED)):
            raise ValueError(f"there is no plant {name!r}. {suggest(name, known)}")
        return name

    @field_validator("start")
    @classmethod
    def _real_date(cls, start: str | None) -> str | None:
        try:
            date.fromisoformat(f"{YEAR}-{start or '01-01'}")
        except ValueError:
            raise ValueError(f"write the month and the day, as in 02-15, not {start!r}") from None
        return start

    @model_validator(mode="after")
    def _fits_the_plant(self) -> Self:
        if idle := self._settings_given() & self._settings_unused():
            raise ValueError(f"the plant {self.plant} has no {', '.join(sorted(idle))}")
        if self.equipped:
            fitted = prototypes_with(self.plant)
            if self.hvac.prototype not in (None, *fitted):
                raise ValueError(f"the plant {self.plant} needs a prototype of {', '.join(fitted)}")
            return self
        kind = self.kind
        if self.logger and kind.by_setpoint != (self.logger == "schedule"):
            fitting = "schedule" if kind.by_setpoint else "p, pi, on-off or reset"
            raise ValueError(f"the action {kind.action} needs the logger {fitting}")
        if self.zoning == "separate" and kind.action == "supply_temp":
            raise ValueError("all zones share one supply temperature, so choose the zoning 'zones'")
        if kind.by_setpoint and not self.quality.meter:
            raise ValueError("a setpoint says nothing about energy, so this plant needs its meter")
        return self

    def _settings_given(self) -> set[str]:
        given = self.model_dump(exclude_defaults=True)
        return set(given) | {f"{group}.{name}" for group in GROUPS for name in given.get(group, ())}

    def _settings_unused(self) -> set[str]:
        if not self.equipped:
            return {f"hvac.{name}" for name in Hvac.model_fields}
        unused = {"zoning", "logger", "setpoints", "quality.meter"}
        if self.plant == "floor":
            unused |= {"hvac.prototype", "hvac.minutes"}
        else:
            own = ("area", "glazing", "insulation", "gains", "opens", "closes", "workdays")
            unused |= {"quality.unlogged", *(f"building.{name}" for name in own)}
        if self.plant in AIR_PLANTS:
            return unused | {"hvac.source", "hvac.backup", "hvac.minimum", "hvac.curve"}
        if self.source == "boiler":
            unused |= {"hvac.backup", "hvac.minimum"}
        return unused | {"hvac.switch"}

    @property
    def equipped(self) -> bool:
        """Whether the plant is a whole HVAC system, and not one of the simple `kind`s."""
        return self.plant in EQUIPPED

    @property
    def prototype(self) -> str:
        return self.hvac.prototype or prototypes_with(self.plant)[0]

    @property
    def source(self) -> str:
        return self.hvac.source or ("boiler" if self.plant == "radiators" else "heat_pump")

    @property
    def step(self) -> int:
        """The log's step, in seconds."""
        return 60 * self.hvac.minutes

    def random(self, purpose: str) -> np.random.Generator:
        """Noise, gains, gaps and dither each have a stream, so changing one leaves the others."""
        return np.random.default_rng([self.seed, *purpose.encode()])

    @property
    def kind(self) -> Plant:
        return PLANTS[self.plant]

    @property
    def first_day(self) -> date:
        cooling = self.plant in ("vav", "humid") if self.equipped else self.kind.cooling
        return date.fromisoformat(f"{YEAR}-{self.start or ('06-01' if cooling else '01-01')}")

    @property
    def wanted(self) -> tuple[float, float]:
        """The comfort setpoint when the building is occupied, and when it is not."""
        return self.setpoints or ((24.0, 27.0) if self.kind.cooling else (21.5, 18.0))

    def changed(self, place: str = "testbed", **changes: Any) -> "Scenario":
        """A checked copy. A change to one of the GROUPS keeps its other fields."""
        fields = self.model_dump()
        for name, value in changes.items():
            merge = isinstance(value, dict) and name in GROUPS
            fields[name] = fields[name] | value if merge else value
        return validated(Scenario, fields, place)

    @classmethod
    def read(cls, path: Path | str) -> "Scenario":
        try:
            fields = json.loads(Path(path).read_bytes())
        except (OSError, ValueError) as error:
            raise InputError(
                f"{path}: this cannot be read as a testbed ({error}). `forerun testbed log` writes "
                "the file testbed.json, which says what building to simulate."
            ) from None
        return validated(cls, fields, str(path))
