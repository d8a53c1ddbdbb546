"""The DOE reference buildings (NREL, 2004 code) and the ASHRAE 90.1-2019 prototypes (PNNL)."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Prototype:
    file: str
    plants: tuple[str, ...]
    """The testbed plants that it has, or can be fitted with."""
    zones: Mapping[str, str]
    """The zones that are logged, by their name in the log. The rest follow the same setpoints."""
    occupancy: str = "BLDG_OCC_SCH"
    wider: Mapping[str, float] = field(default_factory=dict)
    """Logged zones that are kept less closely: by how many K each setpoint is relaxed."""
    left_alone: tuple[str, ...] = ()
    """Zones whose heater keeps its own thermostat schedule."""
    hours: tuple[str, ...] = ("HVACOperationSchd",)
    """The schedules that its fans follow. The first is the building's timetable."""

    @property
    def comfort_zones(self) -> list[str]:
        return [zone for zone in self.zones if zone not in self.wider]


def _floor(core: str, perimeter: str) -> dict[str, str]:
    sides = enumerate(("south", "east", "north", "west"), start=1)
    return {"core": core} | {side: f"{perimeter}_ZN_{number}" for number, side in sides}


_ROOFTOP = ("rooftop", "ventilation", "humid")
_WATER = ("radiators", "open_radiators")
_ANY = (*_ROOFTOP, "rooftop_heat_pump", *_WATER)
_SMALL, _MIDDLE = _floor("Core_ZN", "Perimeter"), _floor("Core_mid", "Perimeter_mid")
_SHOP = {
    "sales": "Core_Retail",
    "front": "Front_Retail",
    "till": "Point_Of_Sale",
    "back": "Back_Space",
}
_STORES = {
    "large_end": "LGstore1",
    "small_1": "SMstore1",
    "small_4": "SMstore4",
    "large_middle": "LGstore2",
    "small_end": "SMstore8",
}
_DINER = {"dining": "Dining", "kitchen": "Kitchen"}
_SCHOOL = {
    "corner_class": "Corner_Class_1_Pod_1_ZN_1_FLR_1",
    "south_classes": "Mult_Class_1_Pod_2_ZN_1_FLR_1",
    "north_classes": "Mult_Class_2_Pod_3_ZN_1_FLR_1",
    "library": "Library_Media_Center_ZN_1_FLR_1",
    "offices": "Offices_ZN_1_FLR_1",
}
_MARKET = {"sales": "Sales", "produce": "Produce", "deli": "Deli", "office": "Office"}
_2004, _2019 = "RefBldg{}New2004_Chicago.idf".format, "ASHRAE901_{}_STD2019_Denver.idf".format

# The first prototype that has a plant is that plant's default.
PROTOTYPES = {
    "small_office": Prototype(_2004("SmallOffice"), (*_ROOFTOP, *_WATER), _SMALL),
    "small_office_2019": Prototype(
        _2019("OfficeSmall"), ("rooftop_heat_pump",), _SMALL, "BLDG_OCC_SCH_wo_SB"
    ),
    "shop": Prototype(_2004("Stand-aloneRetail"), _ANY, _SHOP, left_alone=("Front_Entry",)),
    "shop_2019": Prototype(_2019("RetailStandalone"), _ROOFTOP, _SHOP, left_alone=("Front_Entry",)),
    "strip_mall": Prototype(_2004("StripMall"), _ANY, _STORES),
    "fast_food": Prototype(_2004("QuickServiceRestaurant"), _ROOFTOP, _DINER, wider={"kitchen": 2}),
    "restaurant": Prototype(_2004("FullServiceRestaurant"), _ROOFTOP, _DINER, wider={"kitchen": 2}),
    "warehouse": Prototype(
        _2004("Warehouse"),
        _ANY,
        {"office": "Office", "storage": "FineStorage"},
        wider={"storage": 3},
        left_alone=("BulkStorage",),
    ),
    "medium_office": Prototype(_2004("MediumOffice"), ("vav", *_WATER), _MIDDLE),
    "medium_office_2019": Prototype(
        _2019("OfficeMedium"),
        ("vav",),
        _MIDDLE | {"top_core": "Core_top", "ground_north": "Perimeter_bot_ZN_3"},
        "BLDG_OCC_SCH_wo_SB",
    ),
    "large_office": Prototype(_2004("LargeOffice"), ("vav",), _MIDDLE),
    "school": Prototype(_2004("PrimarySchool"), ("vav", *_WATER), _SCHOOL, "BLDG_OCC_SCH_Offices"),
    "school_2019": Prototype(_2019("SchoolPrimary"), ("vav",), _SCHOOL),
    "high_school": Prototype(
        _2004("SecondarySchool"),
        ("vav",),
        _SCHOOL | {"library": "LIBRARY_MEDIA_CENTER_ZN_1_FLR_2"},
    ),
    "supermarket": Prototype(_2004("SuperMarket"), (*_ROOFTOP, *_WATER), _MARKET),
    "strip_mall_2019": Prototype(
        _2019("RetailStripmall"),
        (*_ROOFTOP, *_WATER),
        _STORES,
        "Type2_OCC_SCH",
        hours=("Type2_FAN_SCH", "Type1_FAN_SCH", "Type3_FAN_SCH"),
    ),
    "restaurant_2019": Prototype(
        _2019("RestaurantSitDown"), _ROOFTOP, _DINER, wider={"kitchen": 2}
    ),
    "warehouse_2019": Prototype(
        _2019("Warehouse"),
        _ROOFTOP,
        {"office": "Zone1 Office", "storage": "Zone2 Fine Storage"},
        wider={"storage": 3},
        left_alone=("Zone3 Bulk Storage",),
        hours=("FanSched",),
    ),
}


def prototypes_with(plant: str) -> list[str]:
    return [name for name, prototype in PROTOTYPES.items() if plant in prototype.plants]
