"""Sharing work out among threads: as many as BLAS may use, while BLAS itself has one."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from threading import Event

from mdlbench.arrays import blas
from mdlbench.arrays.protocol import Given, Result

# Pools are kept between calls, since starting threads is a large part of a short pass over rows.
_idle_pools: defaultdict[int, list[ThreadPoolExecutor]] = defaultdict(list)  # by their number of threads
_threads: ContextVar[int] = ContextVar("threads", default=0)  # that were taken from BLAS, if any
_called_off: ContextVar[Event | None] = ContextVar("called_off", default=None)  # in a worker

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle_pools.clear)  # a forked process has none of its parent's threads


def _available_threads() -> int:
    return _threads.get() or blas.threads()


@contextmanager
def taking_threads_from_blas() -> Iterator[None]:
    """Only `each` uses threads in here. So no sum's rounding depends on their number, and none of BLAS's spins idle."""
    token = _threads.set(_available_threads())
    try:
        with blas.one_thread():
            yield
    finally:
        _threads.reset(token)


def stop_if_called_off() -> None:
    """Long work calls this between its steps, so that a worker ends soon after an error or Ctrl-C."""
    called_off = _called_off.get()
    if called_off and called_off.is_set():
        raise CancelledError


@contextmanager
def _borrowed_pool(threads: int, called_off: Event) -> Iterator[ThreadPoolExecutor]:
    """Lend a pool to this caller alone, so that work which borrows another never waits for its own thread."""
    try:
        pool = _idle_pools[threads].pop()
    except IndexError:
        pool = ThreadPoolExecutor(threads)
    try:
        yield pool
    except BaseException:
        called_off.set()
        pool.shutdown(cancel_futures=True)
        raise
    _idle_pools[threads].append(pool)


def each(function: Callable[[Given], Result], items: Sequence[Given]) -> Iterator[Result]:
    """Map over the items in order. A worker does any such work of its own by itself."""
    threads = _available_threads() if len(items) > 1 else 1
    if threads == 1:
        for item in items:
            stop_if_called_off()
            yield function(item)
        return
    called_off, workers_context = Event(), copy_context()
    workers_context.run(_threads.set, 1)
    workers_context.run(_called_off.set, called_off)
    with blas.one_thread(), _borrowed_pool(threads, called_off) as pool:
        yield from pool.map(lambda item: workers_context.copy().run(function, item), items)
