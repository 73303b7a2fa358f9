"""The threads of NumPy's and SciPy's BLAS."""

from contextlib import AbstractContextManager, nullcontext
from functools import cache

from threadpoolctl import ThreadpoolController


@cache
def _pools() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


def threads() -> int:
    return min((pool.num_threads for pool in _pools().lib_controllers), default=1)


def one_thread() -> AbstractContextManager:
    """Inside another thread's limit it does nothing, or it might restore that limit for good."""
    return _pools().limit(limits=1) if threads() > 1 else nullcontext()
