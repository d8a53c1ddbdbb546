"""The recipes. The two parts share no building model.

Rooftop heat pumps and heated floors are the exceptions: few models can have them, so theirs differ
only in climate, season, logger or size.
"""

from typing import Any, NamedTuple

from forerun.testbeds.scenario import Scenario

PARTS = ("tune", "report")
KINDS = {
    "rooftop_heat_pump": "rooftop heat pump",
    "humid": "ventilation",
    "radiators": "curve and valves",
    "open_radiators": "curve alone",
    "floor": "curve alone",
}
WINTER, SPRING, SUMMER, AUTUMN = "01-01", "03-19", "06-18", "09-24"
YEAR: dict[str, Any] = {"days": 365, "minutes": 30}
FAULTS = {"noise": 0.15, "resolution": 0.5, "meter_noise": 0.03, "gaps": 5}
NO_SUN = {"solar": False, "gaps": 2}
FURNISHED = {"air_mass": 5}
FULL: dict[str, Any] = {"days": 63, "candidates": 7}  # the rest are shorter, to be quicker to make
QUICK: dict[str, Any] = {"days": 42, "candidates": 4}
HOUSE = {"area": 160, "gains": 0.35, "opens": 6, "closes": 23, "workdays": 7}


def case(
    plant: str,
    prototype: str | None,
    weather: str,
    start: str,
    *,
    days: int = 56,
    candidates: int = 5,
    building: dict[str, Any] | None = None,
    quality: dict[str, Any] | None = None,
    **hvac: Any,
) -> dict[str, Any]:
    """By default the air has only its own heat capacity, as the prototypes' authors left it."""
    return {
        "plant": plant,
        "weather": weather,
        "start": start,
        "days": days,
        "candidates": candidates,
        "building": ({"air_mass": 1} if prototype else {}) | (building or {}),
        "quality": quality or {},
        "hvac": {"prototype": prototype, **hvac},
    }


RECIPES = {
    "tune": {
        "rooftop_mall_winter": case("rooftop", "strip_mall", "newark", WINTER, **FULL),
        "vav_office_summer": case("vav", "medium_office", "newark", SUMMER, **FULL),
        "rooftop_office_summer": case(
            "rooftop", "small_office", "phoenix", SUMMER, switch=True, **FULL
        ),
        "heatpump_office_winter": case(
            "rooftop_heat_pump", "small_office_2019", "denver", WINTER, **FULL
        ),
        "co2_office_winter": case("ventilation", "small_office", "denver", WINTER, **FULL),
        "humid_mall_summer": case("humid", "strip_mall", "tampa", SUMMER, **FULL),
        "valves_mall_boiler": case("radiators", "strip_mall", "chicago", WINTER, **FULL),
        "floor_house_minimum": case(
            "floor",
            None,
            "newark",
            WINTER,
            building=HOUSE | {"insulation": 1.6},
            minimum=0.3,
            **FULL,
        ),
        "vav_office2019_spring": case(
            "vav", "medium_office_2019", "denver", SPRING, switch=True, **FULL
        ),
        "rooftop_office_year": case("rooftop", "small_office", "newark", WINTER, **YEAR),
        "rooftop_diner_autumn_whole": case(
            "rooftop", "fast_food", "chicago", AUTUMN, whole_building=True
        ),
        "heatpump_mall_spring_whole": case(
            "rooftop_heat_pump", "strip_mall", "chicago", "02-19", whole_building=True, switch=True
        ),
        "valves_office_heatpump": case(
            "radiators", "small_office", "golden", WINTER, source="heat_pump", backup=True
        ),
        "radiators_office_backup": case(
            "open_radiators", "small_office", "chicago", WINTER, building=FURNISHED, backup=True
        ),
        "vav_office_winter_whole": case(
            "vav", "medium_office", "chicago", WINTER, whole_building=True, building=FURNISHED
        ),
        "rooftop_mall_spring_faults": case(
            "rooftop", "strip_mall", "golden", SPRING, building=FURNISHED, quality=FAULTS
        ),
        "co2_mall_autumn_nosun": case(
            "ventilation", "strip_mall", "chicago", "10-15", quality=NO_SUN, switch=True
        ),
        "valves_office_boiler_faults": case(
            "radiators", "medium_office", "newark", "10-22", building=FURNISHED, quality=FAULTS
        ),
        "floor_office_heavy_nosun": case(
            "floor", None, "denver", "10-22", building={"mass": 2}, quality=NO_SUN, backup=True
        ),
        "heatpump_office_autumn_faults": case(
            "rooftop_heat_pump",
            "small_office_2019",
            "newark",
            "10-15",
            building=FURNISHED,
            quality=FAULTS,
        ),
        "vav_office2019_humid_faults": case(
            "vav", "medium_office_2019", "tampa", SUMMER, quality=FAULTS
        ),
        "rooftop_diner_year": case("rooftop", "fast_food", "denver", WINTER, switch=True, **YEAR),
        "rooftop_shop_winter": case("rooftop", "shop", "illinois", WINTER),
        "rooftop_warehouse_winter": case("rooftop", "warehouse", "boulder", "10-29", switch=True),
        "rooftop_restaurant_summer": case("rooftop", "restaurant", "las-vegas", SUMMER),
        "rooftop_shop2019_spring_whole": case(
            "rooftop", "shop_2019", "colorado-springs", SPRING, whole_building=True
        ),
        "rooftop_shop_summer_faults": case(
            "rooftop", "shop", "fresno", SUMMER, building=FURNISHED, quality=FAULTS, switch=True
        ),
        "rooftop_shop_year": case("rooftop", "shop", "sterling", WINTER, **YEAR),
        "rooftop_restaurant_year": case(
            "rooftop", "restaurant", "oklahoma-city", WINTER, switch=True, **YEAR
        ),
        "heatpump_shop_winter": case("rooftop_heat_pump", "shop", "sterling", WINTER),
        "heatpump_warehouse_nosun": case(
            "rooftop_heat_pump", "warehouse", "oklahoma-city", WINTER, quality=NO_SUN
        ),
        "heatpump_shop_autumn_whole": case(
            "rooftop_heat_pump", "shop", "boulder", AUTUMN, building=FURNISHED, whole_building=True
        ),
        "vav_tower_summer": case("vav", "large_office", "oklahoma-city", SUMMER),
        "vav_tower_autumn_whole": case(
            "vav", "large_office", "illinois", AUTUMN, whole_building=True, switch=True
        ),
        "vav_school_spring": case("vav", "school", "sterling", SPRING),
        "vav_school_autumn_faults": case(
            "vav", "school", "fresno", "09-03", building=FURNISHED, quality=FAULTS
        ),
        "co2_shop_winter": case("ventilation", "shop", "boulder", WINTER),
        "co2_shop2019_autumn_faults": case(
            "ventilation", "shop_2019", "illinois", "10-15", quality=FAULTS, switch=True
        ),
        "humid_shop_summer": case("humid", "shop", "miami", SUMMER),
        "valves_shop_boiler": case("radiators", "shop", "illinois", WINTER),
        "valves_school_boiler_nosun": case(
            "radiators", "school", "colorado-springs", WINTER, building=FURNISHED, quality=NO_SUN
        ),
        "valves_shop_heatpump_whole": case(
            "radiators",
            "shop",
            "sterling",
            "10-29",
            source="heat_pump",
            minimum=0.25,
            whole_building=True,
        ),
        "radiators_shop_backup": case("open_radiators", "shop", "boulder", WINTER, backup=True),
        "floor_house_light": case(
            "floor", None, "illinois", WINTER, building=HOUSE | {"mass": 0.7}, backup=True
        ),
        "floor_house_heavy_faults": case(
            "floor",
            None,
            "sterling",
            "10-29",
            building=HOUSE | {"area": 240, "mass": 2.2, "insulation": 2, "glazing": 0.2},
            quality=FAULTS,
            minimum=0.35,
        ),
    },
    "report": {
        "rooftop_market_winter": case("rooftop", "supermarket", "newark", WINTER),
        "rooftop_market_summer_faults": case(
            "rooftop", "supermarket", "orlando", SUMMER, quality=FAULTS, switch=True
        ),
        "rooftop_mall2019_autumn_whole": case(
            "rooftop", "strip_mall_2019", "golden", "10-15", whole_building=True
        ),
        "rooftop_mall2019_year": case("rooftop", "strip_mall_2019", "illinois", WINTER, **YEAR),
        "rooftop_restaurant2019_spring": case(
            "rooftop", "restaurant_2019", "chicago", SPRING, building=FURNISHED, switch=True
        ),
        "rooftop_warehouse2019_winter": case("rooftop", "warehouse_2019", "denver", WINTER),
        "heatpump_warehouse_spring_faults": case(
            "rooftop_heat_pump", "warehouse", "newark", "02-19", quality=FAULTS
        ),
        "heatpump_office2019_autumn": case(
            "rooftop_heat_pump", "small_office_2019", "illinois", "10-29", switch=True
        ),
        "vav_highschool_spring": case("vav", "high_school", "chicago", SPRING, **QUICK),
        "vav_school2019_humid_whole": case(
            "vav", "school_2019", "orlando", "09-03", whole_building=True, switch=True
        ),
        "vav_school2019_winter": case("vav", "school_2019", "san-francisco", WINTER),
        "vav_school2019_autumn_faults": case(
            "vav", "school_2019", "denver", "09-03", building=FURNISHED, quality=FAULTS
        ),
        "co2_mall2019_winter": case("ventilation", "strip_mall_2019", "sterling", WINTER),
        "co2_market_autumn_nosun": case(
            "ventilation", "supermarket", "boulder", "10-15", quality=NO_SUN, switch=True
        ),
        "humid_mall2019_summer": case("humid", "strip_mall_2019", "orlando", SUMMER),
        "valves_market_boiler": case("radiators", "supermarket", "chicago", WINTER),
        "valves_mall2019_boiler_faults": case(
            "radiators", "strip_mall_2019", "newark", WINTER, building=FURNISHED, quality=FAULTS
        ),
        "valves_mall2019_heatpump": case(
            "radiators", "strip_mall_2019", "illinois", "10-29", source="heat_pump", backup=True
        ),
        "radiators_mall2019_backup": case(
            "open_radiators", "strip_mall_2019", "golden", WINTER, backup=True
        ),
        "floor_house_medium": case(
            "floor",
            None,
            "colorado-springs",
            "10-29",
            building=HOUSE | {"area": 200, "mass": 1.4, "insulation": 1.3},
            minimum=0.2,
        ),
    },
}


class Recipe(NamedTuple):
    scenario: Scenario
    candidates: int
    """At most this many of the plant's candidates, drawn at random."""


def recipes(part: str) -> dict[str, Recipe]:
    """A case's seed comes from its name, so that adding one changes no other."""
    found = {}
    for name, recipe in RECIPES[part].items():
        settings = recipe | {"seed": sum(name.encode())}
        count = settings.pop("candidates")
        found[name] = Recipe(Scenario().changed(**settings), count)
    return found


def kind_of(scenario: Scenario) -> str:
    return KINDS.get(scenario.plant, scenario.plant)
