"""The process in which EnergyPlus runs. It is a script, and imports nothing from forerun.

For each step it reads one double for each actuator from standard input, and writes one for each
variable and meter to standard output. It ends when its input does.
"""

import json
import os
import struct
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

WEATHER_RUN = 3  # kind_of_sim; the others are sizing runs


class Bridge:
    def __init__(self, exchange: Any, points: dict[str, Any]) -> None:
        self.exchange = exchange
        self.points = points
        self.handles: dict[str, list[int]] = {}
        self.stepping = False
        self.request = struct.Struct(f"{len(points['actuators'])}d")
        self.reply = struct.Struct(f"{len(points['variables']) + len(points['meters'])}d")
        # EnergyPlus prints to descriptor 1, so replies get a copy of their own.
        self.replies = os.fdopen(os.dup(1), "wb", buffering=0)
        os.dup2(2, 1)

    def find_handles(self, state: Any) -> None:
        for kind in ("actuator", "variable", "meter"):
            find = getattr(self.exchange, f"get_{kind}_handle")
            self.handles[kind] = [find(state, *point) for point in self.points[f"{kind}s"]]
            # EnergyPlus would read a missing point as 0 and finish without complaint.
            if -1 in self.handles[kind]:
                point = self.points[f"{kind}s"][self.handles[kind].index(-1)]
                raise LookupError(f"the model has no {kind} {', '.join(point)}")

    def act(self, state: Any) -> None:
        exchange = self.exchange
        if not self.stepping:
            if (
                not exchange.api_data_fully_ready(state)
                or exchange.kind_of_sim(state) != WEATHER_RUN
            ):
                return
            if not self.handles:
                self.find_handles(state)
            self.stepping = not exchange.warmup_flag(state)
        values = self.points["warm_up"]
        if self.stepping:
            request = sys.stdin.buffer.read(self.request.size)
            if not request:
                os._exit(0)
            values = self.request.unpack(request)
        for handle, value in zip(self.handles["actuator"], values, strict=True):
            exchange.set_actuator_value(state, handle, value)

    def measure(self, state: Any) -> None:
        if self.stepping:
            values = [self.exchange.get_variable_value(state, h) for h in self.handles["variable"]]
            values += [self.exchange.get_meter_value(state, h) for h in self.handles["meter"]]
            self.replies.write(self.reply.pack(*values))


def fatal(callback: Callable[[Any], None]) -> Callable[[Any], None]:
    """End the process on an exception, which ctypes would print and swallow."""

    def guarded(state: Any) -> None:
        try:
            callback(state)
        except BaseException as error:
            print(*traceback.format_exception_only(error), file=sys.stderr, flush=True)
            os._exit(1)

    return guarded


def main() -> int:
    from pyenergyplus.api import EnergyPlusAPI

    points = json.loads(Path("points.json").read_text())
    api = EnergyPlusAPI()
    state = api.state_manager.new_state()
    bridge = Bridge(api.exchange, points)
    for variable in points["variables"]:
        api.exchange.request_variable(state, *variable)
    api.runtime.set_console_output_status(state, False)
    # Any later calling point would act a step late, and any earlier one sees unfinished meters.
    api.runtime.callback_begin_zone_timestep_before_init_heat_balance(state, fatal(bridge.act))
    api.runtime.callback_end_zone_timestep_after_zone_reporting(state, fatal(bridge.measure))
    return int(api.runtime.run_energyplus(state, ["-w", points["weather"], "in.idf"]))


if __name__ == "__main__":
    sys.exit(main())
