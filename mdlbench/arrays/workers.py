"""Pools of threads that are kept between calls, since starting threads is a large part of a short pass over rows."""

import os
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

_idle_pools: defaultdict[int, list[ThreadPoolExecutor]] = defaultdict(list)  # by their number of threads

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle_pools.clear)  # a forked process has none of its parent's threads


@contextmanager
def borrowed_pool(threads: int) -> Iterator[ThreadPoolExecutor]:
    """Lend a pool to this caller alone, so that work which borrows another never waits for its own thread."""
    try:
        pool = _idle_pools[threads].pop()
    except IndexError:
        pool = ThreadPoolExecutor(threads)
    try:
        yield pool
    except BaseException:
        pool.shutdown(cancel_futures=True)  # so that no work goes on after an error or Ctrl-C
        raise
    _idle_pools[threads].append(pool)
