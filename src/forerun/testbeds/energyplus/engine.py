"""Step EnergyPlus from Python, in a process of its own: its callbacks and state are global."""

import importlib.util
import json
import shutil
import struct
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import astuple
from pathlib import Path

from forerun.core.errors import InputError, missing_extra
from forerun.testbeds.energyplus.model import Actuator, Record, render


class EnergyPlusError(InputError):
    """EnergyPlus stopped before the end of the run."""


def wheel_data() -> Path:
    """The folder of weather files and reference buildings that comes with EnergyPlus."""
    spec = importlib.util.find_spec("pyenergyplus")
    if spec is None or spec.origin is None:
        raise missing_extra("Running EnergyPlus", "testbed")
    return Path(spec.origin).parent / "data"


class Engine:
    """One run. `actuators` maps each actuator to the value that it holds during warm-up."""

    def __init__(
        self,
        records: Sequence[Record],
        weather: Path,
        actuators: Mapping[Actuator, float],
        variables: Sequence[tuple[str, str]],
        meters: Sequence[str],
    ) -> None:
        wheel_data()
        self._scratch = tempfile.TemporaryDirectory(prefix="forerun-")
        self._folder = Path(self._scratch.name)
        self._request = struct.Struct(f"{len(actuators)}d")
        self._reply = struct.Struct(f"{len(variables) + len(meters)}d")
        points = {
            "weather": str(weather.resolve()),
            "actuators": [astuple(actuator) for actuator in actuators],
            "warm_up": list(actuators.values()),
            "variables": variables,
            "meters": [[meter] for meter in meters],
        }
        (self._folder / "points.json").write_text(json.dumps(points))
        (self._folder / "in.idf").write_text(render(records))
        with (self._folder / "console.txt").open("w") as console:
            self._process = subprocess.Popen(
                [sys.executable, "-P", str(Path(__file__).with_name("worker.py"))],
                cwd=self._folder,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=console,
                bufsize=0,
            )
        assert self._process.stdin and self._process.stdout
        self._requests, self._replies = self._process.stdin, self._process.stdout

    def send(self, values: Sequence[float]) -> None:
        """Hold `values` for one step. Up to a day of steps may be sent before any is received."""
        with suppress(OSError):  # a dead process is reported by `receive`, with its cause
            self._requests.write(self._request.pack(*values))

    def receive(self) -> tuple[float, ...]:
        """The variables at the next step's end, then its meters in J."""
        reply = self._replies.read(self._reply.size)
        if len(reply) < self._reply.size:
            raise self._failure()
        return self._reply.unpack(reply)

    def save_output(self, folder: Path) -> None:
        """After the run period's last step, copy the model and EnergyPlus's own files."""
        self._requests.close()
        if self._process.wait():
            raise self._failure()
        shutil.copytree(self._folder, folder, dirs_exist_ok=True)

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        self._requests.close()
        self._replies.close()
        self._scratch.cleanup()

    def _failure(self) -> EnergyPlusError:
        status = self._process.wait()
        lines = []
        for name in ("console.txt", "eplusout.err"):
            with suppress(FileNotFoundError):
                lines += (self._folder / name).read_text(errors="replace").splitlines()
        causes, wanted = [], True
        for line in filter(None, map(str.strip, lines)):
            if "**   ~~~   **" not in line:  # which continues the message above it
                wanted = not line.startswith(("** Warning", "*****", "...", "Program Version"))
            if wanted:
                causes.append(line)
        cause = "\n".join(causes[:12]) or "It gave no reason."
        return EnergyPlusError(f"EnergyPlus stopped early, with exit status {status}.\n{cause}")
