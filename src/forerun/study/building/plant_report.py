"""How the plant was read, in plain words: each part, each signal, and who said so."""

from collections.abc import Iterable

from forerun.core.charts import Table
from forerun.core.equipment import Part, Source
from forerun.core.expressions import Expression
from forerun.dynamics.equipment.emitter import Emitter
from forerun.dynamics.fit.building import Building
from forerun.dynamics.system.setpoints import SETPOINTS
from forerun.dynamics.system.system import System
from forerun.logs.log import Log
from forerun.logs.notes import length

Row = list[float | str | None]

KINDS = {
    "water": "Radiators, panels or floors",
    "air": "Constant-volume air units",
    "vav": "An air handler with variable-volume boxes",
    "direct": "Heaters or coolers in the rooms",
}
CONTROLS = {
    "supply_temp": "the supply temperature is {}",
    "valve": "the valve or power command is {}",
    "power": "the power is {}",
    "heating_setpoint": "thermostats heat to {}",
    "cooling_setpoint": "thermostats cool to {}",
    "outdoor_air": "the outdoor air is set by {}",
    "running": "it runs while {}",
}
FUELS = {
    "resistance": "electric resistance",
    "boiler": "a burner",
    "compressor": "a compressor",
    "network": "a network",
}
QUANTITIES = {
    "temperature": "a temperature",
    "outdoor_temperature": "the outdoor temperature",
    "sun": "the sun",
    "occupancy": "occupancy",
    "humidity": "relative humidity",
    "co2": "CO₂",
    "other": "some other quantity",
}
MOST_NAMED = 6  # zones in one cell


def plant_tables(building: Building) -> list[Table]:
    log, system = building.log, building.system
    parts = [_part_row(building, part) for part in system.parts]
    parts += [[name, "inferred", "Nothing that is modelled", None, None] for name in system.unread]
    signals = (*log.signals.states, *log.signals.disturbances)
    return [
        Table(
            "validation",
            "How the plant was read",
            ["part", "from", "what it is", "zones", "energy"],
            parts,
            "If a part is misread, describe it under [equipment] in the study.",
        ),
        Table(
            "validation",
            "How each signal was read",
            ["signal", "from", "what it measures", "in the model"],
            [_signal_row(log, system, name) for name in signals],
            "If a signal is misread, say what it measures under [quantities] in the study.",
        ),
    ]


def _part_row(building: Building, part: Part) -> Row:
    log = building.log
    emitters = [each for each in building.emitters if each.part.name == part.name]
    stated = next((each for each in log.equipment if each.name == part.name), None)
    # Of an inferred part, the fit may prefer a rival reading.
    read = emitters[0].part if emitters and not (stated or part.thermostatic) else part
    said = stated.controls if stated else {}
    clauses = [
        CONTROLS[key].format(_control(log, said.get(key), control))
        for key, control in read.controls.items()
    ]
    kind = f"{KINDS[part.kind]}: " if stated else ""
    text = f"{kind}{'; '.join(clauses)}"
    sources = (("heating", part.heating), ("cooling", part.cooling))
    energy = [_source(side, source) for side, source in sources if source] or _found(emitters)
    energy += [f"fan on {part.fan}"] if part.fan else []
    return [
        part.name,
        "stated" if stated else "inferred",
        text if kind else text[0].upper() + text[1:],
        _zones(part.zones, building.system),
        "; ".join(energy),
    ]


def _control(log: Log, stated: Expression | None, control: Expression) -> str:
    """As the study wrote it, with any delay that the log shows."""
    own = control.reads[0] if len(control.reads) == 1 else None
    if stated and control.reads:
        late = max(r.offset for r in stated.reads) - max(r.offset for r in control.reads)
        text = stated.text
    elif own and own.offset:
        text, late = own.signal, -own.offset
    else:
        text, late = control.text, 0
    return f"{text}, {length(late * log.step)} late" if late else text


def _source(side: str, source: Source) -> str:
    backup = " with resistance backup" if source.backup else ""
    meter = f"on {source.meter}" if source.meter else "not metered"
    return f"{side} by {FUELS[source.by]}{backup}, {meter}"


def _found(emitters: Iterable[Emitter]) -> list[str]:
    return list(
        dict.fromkeys(
            f"{'heats' if each.sign > 0 else 'cools'}, "
            + (f"on {each.meter}" if each.meter else "with no meter of its own")
            for each in emitters
        )
    )


def _zones(zones: tuple[str, ...], system: System) -> str:
    if len(zones) <= MOST_NAMED:
        return ", ".join(zones)
    if zones == system.zones:
        return f"all {len(zones)}"
    return f"{', '.join(zones[:MOST_NAMED])} and {len(zones) - MOST_NAMED} more"


def _signal_row(log: Log, system: System, name: str) -> Row:
    weather, quantity = system.weather, system.quantities[name]
    controls = (each for part in system.parts for each in part.controls.items())
    keys = [key for key, each in controls if any(read.signal == name for read in each.reads)]
    if name in log.signals.states:
        use = f"a zone, in {system.scale}" if name in system.zones else "a state"
    elif name == weather.outdoor:
        use = "what the zones lose heat to"
    elif name in (*weather.sunny, *weather.others):
        use = "a gain"
    elif keys:
        use = "a setpoint" if keys[0] in SETPOINTS else "a control"
    elif quantity == "humidity":
        use = "only as moisture in the outdoor air"
    else:
        use = "left out: it predicts nothing on unseen days"
    origin = "stated" if name in log.signals.quantities else "inferred"
    return [name, origin, QUANTITIES[quantity], use]
