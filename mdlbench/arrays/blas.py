"""The threads of NumPy's and SciPy's BLAS."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from threading import Lock

from threadpoolctl import ThreadpoolController


@cache
def _pools() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


def threads() -> int:
    return min((pool.num_threads for pool in _pools().lib_controllers), default=1)


class _SharedLimit:
    """The limit belongs to the whole process. So the first caller sets it, and the last to leave lifts it."""

    def __init__(self) -> None:
        self.forget()

    def forget(self) -> None:
        self._lock, self._callers, self._limit = Lock(), 0, ExitStack()

    @contextmanager
    def held(self) -> Iterator[None]:
        with self._lock:
            if not self._callers and threads() > 1:
                self._limit.enter_context(_pools().limit(limits=1))
            self._callers += 1
        try:
            yield
        finally:
            with self._lock:
                self._callers = max(self._callers - 1, 0)
                if not self._callers:
                    self._limit.close()


_limit = _SharedLimit()
one_thread = _limit.held

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_limit.forget)  # a forked process has none of its parent's threads
