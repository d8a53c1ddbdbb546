"""`[learn.safety]`: what a learned controller keeps to, besides the study's limits."""

from typing import Annotated

from pydantic import Field

from forerun.core.strict import Strict

Size = Annotated[float, Field(ge=0, allow_inf_nan=True)]  # `inf` lifts a safeguard


class Safeguards(Strict):
    zone_margin: Size = 2.0  # K beyond a zone's logged range
    frost: float | None = None  # the least for any zone, in the log's unit. By default 8 °C
    cut_ventilation: bool = False
    travel: Size = 1.5  # times as far as today's actions move, or
    sweeps: Size = 1.0  # so many times an action's range in a day, whichever is more
    weather_margin: Size = 2.0  # K beyond the logged outdoor temperatures
