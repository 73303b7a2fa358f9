"""The processes that share a fit, and how they tell one another things."""

import atexit
import os
import pickle
import sys
from collections.abc import Callable
from typing import TypeVar, cast

import numpy as np

from mdlbench.errors import InputError, describe_error
from mdlbench.network.backends import load_jax
from mdlbench.network.blocks import round_up

Result = TypeVar("Result")


def _exit_at_once() -> None:
    """Or JAX would wait 100 seconds to take leave of the dead, and then bury our message under a stack dump."""
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(1)


def _all_gathered(own: np.ndarray) -> np.ndarray:
    from jax.experimental.multihost_utils import process_allgather

    try:
        return process_allgather(own)
    except (RuntimeError, ValueError) as error:
        atexit.register(_exit_at_once)
        cause = str(error).partition("\n")[0][:300]
        raise ConnectionError(
            f"Another process of this distributed fit has died, or cannot be reached ({cause}). Look for the cause in "
            "its log, and start all processes again; with checkpoint=PATH they go on from the last pass."
        ) from None


def _exchanged(message: object) -> list:
    """Every process's message. They are pickled, as they come from copies of one program."""
    own = np.frombuffer(pickle.dumps(message), np.uint8)
    lengths = _all_gathered(np.array(len(own), np.uint32)).tolist()
    room = round_up(max(*lengths, 4096), 4)  # each size is compiled
    return [pickle.loads(each.tobytes()) for each in _all_gathered(np.pad(own, (0, room - len(own))))]


class Team:
    """Those that `jax.distributed` has joined, or this one alone. All must make the same calls in the same order."""

    def __init__(self, distributed: bool = False) -> None:
        self.index, self.size = 0, 1
        if distributed:
            load_jax()
            import jax

            if not jax.distributed.is_initialized():
                raise InputError("distributed=True needs each process to call jax.distributed.initialize first.")
            self.index, self.size = jax.process_index(), jax.process_count()

    def each(self, work: Callable[[], Result]) -> list[Result]:
        """What the work gave in each process. If it fails in one, all raise, so that none is left waiting."""
        if self.size == 1:
            return [work()]
        try:
            result = work()
        except Exception as error:
            kind = InputError if isinstance(error, InputError) else RuntimeError
            _exchanged(kind(f"Process {self.index} stopped this distributed fit. {describe_error(error)}"))
            raise
        for each in (results := _exchanged(result)):
            if isinstance(each, Exception):
                raise each
        return results

    def first(self, work: Callable[[], Result]) -> Result:
        """What the work gave in process 0, the only one to do it."""
        return cast(Result, self.each(lambda: None if self.index else work())[0])
