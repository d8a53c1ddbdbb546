"""Time a command, or a call of the API, in a process of its own.

    python benchmarks/speed/timing.py SETUP CALL REPEATS

As a script, it runs SETUP and then CALL several times, and prints each call's time as JSON.
"""

import json
import os
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from statistics import median
from tempfile import TemporaryFile
from typing import NamedTuple

HERE = Path(__file__).parent
COUNTING = "import jax; jax.monitoring.register_event_duration_secs_listener(count)"


def on_cpu():
    """Whether times are CPU seconds. The setting reaches child processes too."""
    return "SPEED_CPU" in os.environ


class Timing(NamedTuple):
    wall: float
    cpu: float
    megabytes: float
    output: str

    @property
    def seconds(self):
        return self.cpu if on_cpu() else self.wall

    @property
    def report(self):
        """The JSON on the process's last line."""
        return json.loads(self.output.splitlines()[-1])


def timed(*command, cache=None, code=0, source=None):
    """One process, from its start to its exit.

    `cache` is its folder for compiled code, and `source` holds the forerun that it is to run.
    """
    environment = {k: v for k, v in os.environ.items() if not k.startswith(("JAX_", "FORERUN_"))}
    environment |= {"FORERUN_CACHE_DIR": str(cache)} if cache else {"FORERUN_NO_CACHE": "1"}
    environment |= {"PYTHONPATH": str(source)} if source else {}
    with TemporaryFile("w+") as output, TemporaryFile("w+") as errors:
        start = time.perf_counter()
        process = subprocess.Popen(map(str, command), stdout=output, stderr=errors, env=environment)
        _, status, usage = os.wait4(process.pid, 0)
        wall = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0), errors.seek(0)
        if process.returncode != code:
            raise RuntimeError(f"{command} exited {process.returncode}:\n{errors.read()[-3000:]}")
        text = errors.read() + output.read()
    megabytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
    return Timing(wall, usage.ru_utime + usage.ru_stime, megabytes, text)


def forerun(*arguments, **options):
    return timed(sys.executable, "-m", "forerun", *arguments, **options)


def apart(function, *arguments, **named):
    """Call in a new process. A child's peak memory starts from its parent's, so keep that low."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments, **named).result()


def middle(run, repeats=3):
    """The run of median length."""
    return sorted((run() for _ in range(repeats)), key=lambda each: each.seconds)[repeats // 2]


class Calls(NamedTuple):
    first: float  # with imports and compiling
    warm: float | None  # the median of the later calls
    megabytes: float
    compiled: dict[str, int]  # how often each function was compiled, with the setup COUNTING
    value: object


def api(call, setup="", repeats=2):
    """`call` is an expression. Its value must be JSON, or a result with figures."""
    timing = timed(sys.executable, HERE / "timing.py", setup, call, repeats)
    (first, *later), report = timing.report["seconds"], timing.report
    warm = median(later) if later else None
    return Calls(first, warm, timing.megabytes, report["compiled"], report["value"])


def table(title, header, rows):
    """Print a Markdown table, row by row as the figures come."""
    print(f"\n## {title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(_cell, row))} |", flush=True)


def _cell(value):
    if isinstance(value, float):
        return f"{value:,.0f}" if value >= 100 else f"{value:.1f}" if value >= 2 else f"{value:.2f}"
    return "" if value is None else f"{value:,}" if isinstance(value, int) else value


def _serve(setup, call, repeats):
    clock = time.process_time if on_cpu() else time.perf_counter
    start = clock()
    import forerun

    compiled, seconds = Counter(), []

    def count(event, _, fun_name="", **__):
        compiled[fun_name] += event.endswith("backend_compile_duration")

    names = {"forerun": forerun, "count": count}
    exec(setup, names)
    for _ in range(int(repeats)):
        value = eval(call, names)
        seconds.append(clock() - start)
        start = clock()
    if hasattr(value, "rows"):
        value = [row[:5] for row in value.rows()]
    report = {"seconds": seconds, "compiled": +compiled, "value": value}
    print(json.dumps(report, default=lambda _: None))


if __name__ == "__main__":
    _serve(*sys.argv[1:])
