"""Everything that determines a testbed run. It is stored beside a log as testbed.json."""

import json
from datetime import date
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from forerun.core.errors import InputError, suggest
from forerun.core.strict import Strict
from forerun.study.file import validated
from forerun.testbeds.energyplus.building import Building
from forerun.testbeds.plants import PLANTS, Plant

Logic = Literal["p", "pi", "on-off", "reset", "schedule"]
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


class Scenario(Strict):
    format: Literal[1] = 1
    plant: str = "radiant"
    building: Building = Building()
    weather: str = Field(default="chicago", description="a city, or the path of an EPW file")
    start: str | None = Field(
        default=None, description="MM-DD; 01-01 for heating and 06-01 for cooling"
    )
    days: int = Field(default=90, ge=2, le=360)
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
        if name not in PLANTS:
            raise ValueError(f"there is no plant {name!r}. {suggest(name, PLANTS)}")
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
        kind = self.kind
        if self.logger and kind.by_setpoint != (self.logger == "schedule"):
            fitting = "schedule" if kind.by_setpoint else "p, pi, on-off or reset"
            raise ValueError(f"the action {kind.action} needs the logger {fitting}")
        if self.zoning == "separate" and kind.action == "supply_temp":
            raise ValueError("all zones share one supply temperature, so choose the zoning 'zones'")
        if kind.by_setpoint and not self.quality.meter:
            raise ValueError("a setpoint says nothing about energy, so this plant needs its meter")
        return self

    @property
    def kind(self) -> Plant:
        return PLANTS[self.plant]

    @property
    def first_day(self) -> date:
        return date.fromisoformat(
            f"{YEAR}-{self.start or ('06-01' if self.kind.cooling else '01-01')}"
        )

    @property
    def wanted(self) -> tuple[float, float]:
        """The comfort setpoint when the building is occupied, and when it is not."""
        return self.setpoints or ((24.0, 27.0) if self.kind.cooling else (21.5, 18.0))

    def changed(self, place: str = "testbed", **changes: Any) -> "Scenario":
        """A checked copy. A change to `building` or `quality` keeps their other fields."""
        fields = self.model_dump()
        for name, value in changes.items():
            merge = isinstance(value, dict) and name in ("building", "quality")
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
