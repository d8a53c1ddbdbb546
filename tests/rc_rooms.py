"""Several unlike RC rooms under one sky, each with its own plant and its own meter."""

import re

import polars as pl
from rc_building import BOUNDS, RcBuilding


def rooms(plant, rules, days=14, **options):
    """The log and the [signals] of a room for each rule: zone_0, supply_0, heat_0 and so on."""
    first = RcBuilding(plant, days=days, **options)
    (action, (low, high)), *_ = BOUNDS[plant].items()
    frames = []
    for index, rule in enumerate(rules):
        room = RcBuilding(plant, days=days, mass=25 - 6 * index, seed=index, **options)
        room.gains += 0.012 * (first.given["sun"] - room.given["sun"])
        room.given = first.given
        frame = room.frame({action: rule})
        own = {name: f"{name}_{index}" for name in ("zone", "heat", action)}
        frames.append(frame.select(*own).rename(own))
    log = pl.concat([frame.drop(*own), *frames], how="horizontal")
    numbers = range(len(rules))
    signals = first.study()["signals"] | {
        "states": [f"zone_{n}" for n in numbers],
        "actions": {f"{action}_{n}": {"min": low, "max": high} for n in numbers},
        "meters": [f"heat_{n}" for n in numbers] if first.meter else [],
    }
    return log, signals


def substituted(text, terms):
    return re.sub(r"[A-Za-z_]\w*", lambda word: terms.get(word[0], word[0]), text)
