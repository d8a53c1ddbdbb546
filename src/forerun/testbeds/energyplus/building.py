"""The parameters that make one kind of plant into many buildings."""

from typing import Self

from pydantic import Field, model_validator

from forerun.core.strict import Strict
from forerun.testbeds.energyplus.model import Record


class Building(Strict):
    """Factors are 1 for the plant as documented. The DOE office keeps its own size and windows."""

    area: float = Field(default=600, ge=60, le=5000, description="floor area, m²")
    glazing: float = Field(
        default=0.25, ge=0.05, le=0.85, description="window share of the long walls"
    )
    orientation: float = Field(default=0, ge=0, lt=360, description="degrees clockwise from north")
    insulation: float = Field(
        default=1, ge=0.3, le=3, description="factor on the envelope's resistance"
    )
    mass: float = Field(
        default=1, ge=0.3, le=3, description="factor on the structure and furniture"
    )
    air_mass: float = Field(default=4, ge=1, le=20, description="factor on the air's heat capacity")
    infiltration: float = Field(default=1, ge=0, le=4, description="factor on air leakage")
    emitter: float = Field(default=1, ge=0.3, le=2, description="factor on the plant's capacity")
    gains: float = Field(default=1, ge=0, le=3, description="factor on people, lights and plugs")
    opens: float = Field(default=8, ge=0, le=24, description="hour at which people arrive")
    closes: float = Field(default=18, ge=0, le=24, description="hour at which they leave")
    workdays: int = Field(default=5, ge=1, le=7, description="occupied days a week, from Monday")

    @model_validator(mode="after")
    def _opens_first(self) -> Self:
        if self.opens >= self.closes:
            raise ValueError("`opens` must be an earlier hour than `closes`")
        return self

    def air_capacity(self) -> Record:
        """Paper, fabric and fittings follow the air within a step, and so slow it down."""
        return ["ZoneCapacitanceMultiplier:ResearchSpecial", "contents", "", self.air_mass]

    def scaled(self, record: Record) -> Record:
        """A record of a ready-made model, with these factors applied to it."""
        kind, factors = record[0], {}
        if kind == "Building":
            record[2] = self.orientation
        elif kind == "Sizing:Parameters":
            factors = dict.fromkeys((1, 2), self.emitter)
        elif kind == "Material" and "Insulation" in str(record[1]):
            factors = {3: self.insulation}
        elif kind == "WindowMaterial:SimpleGlazingSystem":
            factors = {2: self.insulation**-0.5}
        elif kind == "InternalMass":
            factors = {5: self.mass}
        elif kind == "ZoneInfiltration:DesignFlowRate":
            factors = dict.fromkeys((5, 6, 7, 8), self.infiltration)
        for index, factor in factors.items():
            if record[index] != "":
                record[index] = float(record[index]) * factor
        return record
