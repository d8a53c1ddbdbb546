"""Running one function on many tasks, in local processes or on a Dask cluster.

Each gives (name, value) as tasks finish. The value is a `Lost` where the task's process died.
"""

import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Generator, Mapping
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from dataclasses import dataclass
from itertools import count
from typing import Any

from forerun.core.errors import InputError, missing_extra

Tasks = Mapping[str, Any]
Finished = Generator[tuple[str, Any], None, None]

CONNECT_SECONDS = 15
NO_WORKER_SECONDS = 120
TASKS_BETWEEN_CLEARING = 20

_turn, _served = threading.Lock(), count(1)


@dataclass(frozen=True)
class Lost:
    cause: str = "its process died, perhaps for want of memory or in a policy's own code."


def locally(function: Callable[[Any], Any], tasks: Tasks, workers: int | None) -> Finished:
    import loky

    # A pool for each process, since a death breaks a whole pool and must cost only one task.
    def pool() -> Any:
        return loky.ProcessPoolExecutor(1, initializer=_serve, initargs=(os.getpid(),))

    waiting = list(tasks)[::-1]
    pools = [pool() for _ in range(min(workers or loky.cpu_count(), len(tasks)))]
    idle = list(range(len(pools)))
    running: dict[Future, tuple[str, int]] = {}
    try:
        while waiting or running:
            while waiting and idle:
                name, slot = waiting.pop(), idle.pop()
                running[pools[slot].submit(_alone, function, tasks[name])] = name, slot
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                name, slot = running.pop(future)
                idle.append(slot)
                try:
                    value = future.result()
                except BrokenExecutor:
                    pools[slot], value = pool(), Lost()
                yield name, value
    finally:
        for each in pools:
            each.shutdown(kill_workers=True)


def on_cluster(function: Callable[[Any], Any], tasks: Tasks, scheduler: str) -> Finished:
    """The scheduler gives a dead worker's tasks to another, so only a task that kills is lost."""
    try:
        import distributed
    except ImportError:
        raise missing_extra("A Dask scheduler", "cluster") from None
    try:
        client = distributed.Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"{scheduler}: no Dask scheduler answers there ({error}). Give the address that "
            "`dask scheduler` prints, such as tcp://10.0.0.5:8786."
        ) from None
    resume = "Finished studies are kept: run the same command again to go on."
    with client:
        names = {
            client.submit(_alone, function, task, pure=False): name for name, task in tasks.items()
        }
        staffed = time.monotonic()
        while names:
            if client.status != "running":
                raise InputError(f"{scheduler}: the scheduler went away. {resume}")
            for future in [each for each in names if each.done()]:
                try:
                    value = future.result(timeout=CONNECT_SECONDS)
                except distributed.KilledWorker:
                    value = Lost()
                except TimeoutError:  # its worker died with the value, so it is being run again
                    continue
                except Exception as error:
                    value = Lost(f"the cluster could not run it: {error!r}.")
                yield names.pop(future), value
            if time.monotonic() - staffed > NO_WORKER_SECONDS:
                if not client.nthreads():
                    raise InputError(f"{scheduler}: the cluster has no workers. {resume}")
                staffed = time.monotonic()
            time.sleep(0.1)


def _alone(function: Callable[[Any], Any], task: Any) -> Any:
    """One task at a time, as threads share the folder and imports that loading a policy changes."""
    with _turn:
        # Each shape of log leaves megabytes of compiled code behind, and JAX keeps it all.
        if next(_served) % TASKS_BETWEEN_CLEARING == 0 and (jax := sys.modules.get("jax")):
            jax.clear_caches()
        return function(task)


def _serve(parent: int) -> None:
    """Leave Ctrl-C to the parent, and do not outlive it."""

    def watch() -> None:
        while os.getppid() == first:
            time.sleep(1)
        os._exit(1)

    first = parent if os.name == "posix" else os.getppid()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
