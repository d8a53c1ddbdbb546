"""Trials in the RC building, with their exact answers."""

from dataclasses import dataclass, field
from datetime import date, timedelta

import numpy as np
import polars as pl
from rc_building import RcBuilding

TODAY = "8 + 5 * (ahead(setpoint, 2) - zone)"
COOLER = "8 + 5 * (ahead(setpoint, 2) - 2 - zone)"
FIRST = date(2024, 1, 1)


@dataclass
class RcTrial:
    """`earlier` days under today's controller, and then `days` on which another may run."""

    earlier: int = 21
    days: int = 28
    new: str = COOLER
    today: str = TODAY
    settings: dict = field(default_factory=dict)

    def __post_init__(self):
        settings = {"plant": "power", "minutes": 30, "mass": 60.0} | self.settings
        self.building = RcBuilding(days=self.earlier + self.days, **settings)
        self.steps = 1440 // self.building.minutes
        self.start = FIRST + timedelta(self.earlier)
        self.study = self.building.study(new={"power": self.new})
        self.study["signals"]["schedules"] = ["setpoint"]

    def _rule(self, on, late=0):
        """`on` is 1 for the candidate and 2 for an override. Switches come `late` steps on."""
        arm = np.r_[np.zeros(self.earlier * self.steps + late), np.repeat(on, self.steps), on[-1]]
        self.building.given["arm"] = arm[: len(self.building.gains)]
        return {"power": f"[{self.today}, {self.new}, 30][int(arm)]"}

    def log(self, on, late=0):
        return self.building.frame(self._rule(on, late)).drop("arm")

    def truth(self):
        start = self.earlier * self.steps
        old, new = (self.building.truth(self._rule([on] * self.days), start) for on in (0, 1))
        return old, {name: new[name] - old[name] for name in old}

    def schedule(self, on):
        dates = [self.start + timedelta(day) for day in range(len(on) + 1)]
        names = ["new" if day else "baseline" for day in on]
        return pl.DataFrame({"start": dates[:-1], "end": dates[1:], "policy": names})
