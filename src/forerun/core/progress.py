"""Progress of long work. Jobs report it here; the command line decides how to show it."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

T = TypeVar("T")
U = TypeVar("U")
THREADS = min(4, os.cpu_count() or 1)
Listener = Callable[[str, float, float], None]  # task, work done, work in all

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def reporter(task: str) -> Callable[[float, float], None]:
    """A function of (done, total) that also works from another thread."""
    listener = _listener.get()
    return lambda done, total: listener(task, done, total) if listener else None


def track(items: Sequence[T], task: str) -> Iterator[T]:
    report = reporter(task)
    for done, item in enumerate(items):
        report(done, len(items))
        yield item
    report(len(items), len(items))


def mapped(function: Callable[[T], U], items: Sequence[T], task: str, threads: int) -> list[U]:
    """The function of each item, on so many threads."""
    pool = ThreadPoolExecutor(threads)
    try:
        return [each.result() for each in track([pool.submit(function, x) for x in items], task)]
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
