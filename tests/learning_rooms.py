"""Two heated rooms with known physics, in which a learned controller's true costs are found."""

import numpy as np
import polars as pl

from forerun.study.load import load_study

ROOMS = ("north", "south")
COMFORT = " + ".join(
    f"(0.03 + ahead(occupied, 1)) * (ahead({room}, 1) - ahead(setpoint, 1)) ** 2" for room in ROOMS
)


def logger(now, future):
    """Proportional, and wasteful: it starts early and runs warm."""
    target = max(now["setpoint"], future["setpoint"][11]) + 0.5
    return {f"{room}_power": 3 + 2.5 * (target - now[room]) for room in ROOMS}


def run(controller=logger, days=21, dither=0.0):
    """The log that `controller` gives. Weather, gains and noise are the same in every run."""
    rng, rows = np.random.default_rng(0), np.arange(96 * (days + 1))
    time = np.datetime64("2024-01-01", "ms") + rows * np.timedelta64(900, "s")
    occupied = ((rows % 96 >= 32) & (rows % 96 < 72) & (rows // 96 % 7 < 5)).astype(float)
    weather = np.interp(rows, rows[::96], rng.normal(2, 4, days + 1))
    given = {
        "outdoor": weather - 3 * np.cos(rows * 2 * np.pi / 96),
        "occupied": occupied,
        "setpoint": 17 + 4 * occupied,
    }
    noise, shakes = rng.normal(0, 0.02, (len(rows), 2)), dither * rng.uniform(-1, 1, (len(rows), 2))
    air, walls, records = np.full(2, 18.0), np.full(2, 18.0), []
    for row in rows[:-96]:
        now = {name: values[row] for name, values in given.items()}
        now |= {"time": time[row].item(), **dict(zip(ROOMS, air + noise[row], strict=True))}
        actions = controller(now, {name: each[row + 1 : row + 97] for name, each in given.items()})
        power = np.clip(np.array(list(actions.values())) + shakes[row], 0, 12)
        records.append(now | dict(zip(actions, power, strict=True)) | {"heat_kw": power.sum()})
        stored, lost = 0.6 * (air - walls), np.array([0.22, 0.17]) * (air - now["outdoor"])
        air = air + 0.15 * (power + 0.5 * now["occupied"] - stored - lost + 0.1 * (air[::-1] - air))
        walls = walls + 0.02 * stored
    return pl.DataFrame(records)


def study(log, **tables):
    return load_study(
        {
            "log": {"time": "time"},
            "signals": {
                "states": list(ROOMS),
                "actions": {f"{room}_power": {"min": 0, "max": 12} for room in ROOMS},
                "meters": ["heat_kw"],
                "disturbances": ["outdoor", "occupied"],
                "schedules": ["setpoint"],
            },
            "costs": {"heat": "heat_kw / 4", "comfort": COMFORT},
            "limits": {"comfort": "1.05 * baseline"},
            "learn": {"minimise": "heat"},
        }
        | tables,
        log,
    )
