"""The envelope of a one-storey workspace: a classroom, a common area and offices, in a row.

It follows the description in Chen et al. (2020), section 4.1, and is not the authors' model.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

from forerun.testbeds.energyplus.building import Building
from forerun.testbeds.energyplus.model import (
    Actuator,
    Model,
    Record,
    constant,
    heat_source,
    schedule,
)

SHARES = {"classroom": 0.25, "common": 0.35, "offices": 0.40}
HEIGHT = 3.4
Point = tuple[float, float, float]


@dataclass(frozen=True)
class System:
    """The heating or cooling plant that goes into the envelope."""

    records: list[Record]
    drives: tuple[Actuator, ...]
    meters: tuple[str, ...]
    panels: float = 0
    """The share of each ceiling that is the water-filled surface `<zone> panel`."""
    wet_floor: bool = False


def zone_areas(building: Building) -> dict[str, float]:
    return {zone: share * building.area for zone, share in SHARES.items()}


def workspace(building: Building, fit: Callable[[Building], System]) -> Model:
    system = fit(building)
    areas = zone_areas(building)
    records = [*_site(building), *_constructions(building), *system.records]
    depth = math.sqrt(building.area / 2.5)
    west = 0.0
    for zone, area in areas.items():
        east = west + area / depth
        records += _shell(zone, west, east, depth, building, system)
        records += _contents(zone, area, building)
        west = east
    for zone, neighbour in pairwise(areas):  # open doors, in m³/s
        flow: Record = ["always", "Flow/Zone", building.area / 2500, "", "", ""]
        records.append(["ZoneCrossMixing", f"{zone} door", zone, *flow, neighbour, 0])
    return Model(
        records=records,
        zones={zone: zone for zone in areas},
        areas=tuple(areas.values()),
        drives=system.drives,
        gains=tuple(schedule(f"{zone} gains") for zone in areas),
        presence=schedule("presence"),
        meters=system.meters,
    )


def _site(building: Building) -> list[Record]:
    tolerances: Record = [0.5, 0.5, "FullExterior", 2, 1]  # the run-in does the warming up
    return [
        ["SimulationControl", "No", "No", "No", "No", "Yes"],
        ["Building", "workspace", building.orientation, "Suburbs", *tolerances],
        ["GlobalGeometryRules", "UpperLeftCorner", "Counterclockwise", "Relative"],
        ["ZoneAirHeatBalanceAlgorithm", "AnalyticalSolution"],
        ["ConvergenceLimits", 0, 20],
        building.air_capacity(),
        ["Site:GroundTemperature:BuildingSurface", 16, 16, 16, 17, 18, 20, 21, 21, 20, 19, 18, 17],
        constant("always", 1),
        constant("presence", 0),
    ]


def _constructions(building: Building) -> list[Record]:
    def material(name: str, metres: float, conductivity: float, density: float) -> Record:
        return ["Material", name, "MediumRough", metres, conductivity, density, 950, 0.9, 0.6, 0.6]

    def pipes(construction: str, layer: int) -> Record:
        source = "ConstructionProperty:InternalHeatSource"
        return [source, f"{construction} pipes", construction, layer, layer, 1, 0.15]

    insulation, mass = building.insulation, building.mass
    return [
        material("cladding", 0.02, 0.7, 1800),
        material("wall insulation", 0.06 * insulation, 0.04, 30),
        material("roof insulation", 0.11 * insulation, 0.04, 30),
        material("floor insulation", 0.07 * insulation, 0.04, 30),
        material("block", 0.04 * mass, 0.8, 1500),
        material("plaster", 0.012, 0.35, 1000),
        material("deck", 0.04 * mass, 1.4, 2200),
        material("base", 0.10, 1.6, 2300),
        material("screed", 0.07 * mass, 1.2, 2100),
        material("wood", 0.025, 0.14, 600),
        ["Material:NoMass", "carpet", "Rough", 0.08, 0.9, 0.7, 0.7],
        ["WindowMaterial:SimpleGlazingSystem", "glass", 2.6 / math.sqrt(insulation), 0.4],
        ["Construction", "window", "glass"],
        ["Construction", "wall", "cladding", "wall insulation", "block"],
        ["Construction", "partition", "plaster", "plaster"],
        ["Construction", "roof", "cladding", "roof insulation", "plaster"],
        ["Construction", "panel", "cladding", "roof insulation", "plaster", "plaster"],
        ["Construction", "floor", "floor insulation", "deck", "carpet"],
        ["Construction", "wet floor", "floor insulation", "base", "screed"],
        ["Construction", "furniture", "wood"],
        pipes("panel", 3),
        pipes("wet floor", 2),
    ]


def _shell(
    zone: str, west: float, east: float, depth: float, building: Building, system: System
) -> list[Record]:
    def surface(
        name: str, kind: str, construction: str, corners: Sequence[Point], beyond: str = "Outdoors"
    ) -> Record:
        boundary = ["Zone", beyond] if beyond in SHARES else [beyond, ""]
        exposure = ["SunExposed", "WindExposed"] if beyond == "Outdoors" else ["NoSun", "NoWind"]
        head = ["BuildingSurface:Detailed", f"{zone} {name}", kind, construction, zone, ""]
        return [*head, *boundary, *exposure, "", 4, *_flat(corners)]

    def ceiling(south: float, north: float, z: float = HEIGHT) -> list[Point]:
        return [(west, north, z), (west, south, z), (east, south, z), (east, north, z)]

    edge = system.panels * depth
    floor = "wet floor" if system.wet_floor else "floor"
    records: list[Record] = [
        ["Zone", zone, 0, 0, 0, 0, 1, 1, HEIGHT, (east - west) * depth * HEIGHT],
        surface("floor", "Floor", floor, ceiling(0, depth, 0)[::-1], "Ground"),
        surface("roof", "Roof", "roof", ceiling(edge, depth)),
    ]
    if system.panels:
        records.append(surface("panel", "Roof", "panel", ceiling(0, edge)))
    for side, left, right, y in (("south", west, east, 0.0), ("north", east, west, depth)):
        records.append(surface(side, "Wall", "wall", _upright((left, y), (right, y))))
        inset, margin = 0.01 * (right - left), HEIGHT * (1 - building.glazing / 0.98) / 2
        pane = _upright((left + inset, y), (right - inset, y), margin)
        head = ["FenestrationSurface:Detailed", f"{zone} {side} window", "Window", "window"]
        records.append([*head, f"{zone} {side}", "", "", "", 1, 4, *_flat(pane)])
    if west == 0:
        records.append(surface("west", "Wall", "wall", _upright((west, depth), (west, 0))))
    neighbour = dict(pairwise(SHARES)).get(zone, "Outdoors")
    construction = "partition" if neighbour in SHARES else "wall"
    corners = _upright((east, 0), (east, depth))
    return [*records, surface("east", "Wall", construction, corners, neighbour)]


def _contents(zone: str, area: float, building: Building) -> list[Record]:
    def outdoor_air(name: str, when: str, changes: float, *coefficients: float) -> Record:
        head = ["ZoneInfiltration:DesignFlowRate", f"{zone} {name}", zone, when, "AirChanges/Hour"]
        return [*head, "", "", "", changes, *coefficients]

    return [
        ["InternalMass", f"{zone} furniture", "furniture", zone, "", area * building.mass],
        # Leakage grows with the temperature difference and with the wind.
        outdoor_air("leaks", "always", 0.3 * building.infiltration, 0.5, 0.015, 0.1, 0),
        outdoor_air("ventilation", "presence", 0.25, 1, 0, 0, 0),
        *heat_source(f"{zone} gains", zone, radiant=0.45),
    ]


def _upright(
    left: tuple[float, float], right: tuple[float, float], margin: float = 0
) -> list[Point]:
    """A vertical rectangle, from its ends as seen from outside."""
    top = HEIGHT - margin
    return [(*left, top), (*left, margin), (*right, margin), (*right, top)]


def _flat(corners: Sequence[Point]) -> list[float]:
    return [round(coordinate, 4) for corner in corners for coordinate in corner]
