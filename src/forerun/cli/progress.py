"""Progress bars on standard error, shown only once work has lasted long enough to need them."""

import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from threading import Lock
from typing import Any

from forerun.core.progress import Listener, listening
from forerun.report.text import visible

QUIET_SECONDS = 0.5
LINE_SECONDS = 15  # between lines, where standard error is a file or a pipe


@contextmanager
def shown() -> Iterator[None]:
    with ExitStack() as stack:
        stack.enter_context(listening(_bars(stack) if sys.stderr.isatty() else _lines()))
        yield


def _bars(stack: ExitStack) -> Listener:
    started, lock = time.monotonic(), Lock()
    tasks: dict[str, Any] = {}

    @cache
    def display() -> Any:
        from rich import progress
        from rich.console import Console

        columns = [
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.TaskProgressColumn(),
            progress.TimeRemainingColumn(),
        ]
        console = Console(stderr=True)
        bars = progress.Progress(*columns, console=console, transient=True, redirect_stdout=False)
        return stack.enter_context(bars)

    def update(task: str, done: float, total: float) -> None:
        with lock:
            if done >= total:
                if task in tasks:
                    display().remove_task(tasks.pop(task))
            elif task in tasks:
                display().update(tasks[task], completed=done, total=total)
            elif time.monotonic() - started > QUIET_SECONDS:
                tasks[task] = display().add_task(visible(task), completed=done, total=total)

    return update


def _lines() -> Listener:
    last = time.monotonic()

    def update(task: str, done: float, total: float) -> None:
        nonlocal last
        if done < total and time.monotonic() - last > LINE_SECONDS:
            last = time.monotonic()
            print(f"{visible(task)}: {done / total:.0%}", file=sys.stderr)

    return update
