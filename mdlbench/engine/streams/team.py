"""The processes that share a fit, and how they tell one another things."""

import atexit
import os
import sys
from collections.abc import Callable
from typing import Any, cast

import numpy as np

from mdlbench.arrays import round_up
from mdlbench.arrays.backends import load_jax
from mdlbench.arrays.protocol import Result
from mdlbench.engine.streams.messages import Form, Message
from mdlbench.errors import InputError, describe_error
from mdlbench.limits import check_limit


def _exit_at_once() -> None:
    """Or JAX would wait 100 seconds to take leave of the dead, and then bury our message under a stack dump."""
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(1)


def _all_gathered(mine: np.ndarray) -> np.ndarray:
    from jax.experimental.multihost_utils import process_allgather

    try:
        return process_allgather(mine)
    except (RuntimeError, ValueError) as error:
        atexit.register(_exit_at_once)
        cause = str(error).partition("\n")[0][:300]
        raise ConnectionError(
            f"Another process of this distributed fit has died, or cannot be reached ({cause}). Look for the cause in "
            "its log, and start all processes again; with checkpoint=PATH they go on from the last pass."
        ) from None


def exchange(mine: bytes) -> list[bytes]:
    """Send these bytes to all processes, and return what each has sent."""
    lengths = _all_gathered(np.array(min(len(mine), 2**32 - 1), np.uint32)).tolist()
    check_limit("bytes in a message between processes", max(lengths))
    room = round_up(max(*lengths, 4096), 4)  # each size is compiled
    padded = _all_gathered(np.pad(np.frombuffer(mine, np.uint8), (0, room - len(mine))))
    return [each[:length].tobytes() for each, length in zip(padded, lengths, strict=True)]


def _packed(result: Result | None, form: Form[Result]) -> bytes:
    if result is None:
        return Message({}, {}).packed()
    header, arrays = form.write(result)
    return Message({"result": header}, arrays).packed()


def _unpacked(content: bytes, form: Form[Result], sender: int) -> Result | None:
    try:
        header, arrays = Message.unpacked(content)
        if "error" not in header:
            return form.read(Message(header["result"], arrays)) if "result" in header else None
        stop = (InputError if header["of input"] else RuntimeError)(str(header["error"]))
    except Exception as error:  # the libraries raise all kinds
        cause = describe_error(error).partition("\n")[0][:200]
        raise ConnectionError(
            f"The message of process {sender} is not what this fit expects ({cause}). Run the same program and release "
            "in every process, at an address that nothing else can reach."
        ) from error
    raise stop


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

    def each(self, work: Callable[[], Result | None], form: Form[Result]) -> list[Result | None]:
        """What the work gave in each process. If it fails in one, all raise, so that none is left waiting."""
        if self.size == 1:
            return [work()]
        try:
            mine = _packed(work(), form)
        except Exception as error:
            text = f"Process {self.index} stopped this distributed fit. {describe_error(error)}"
            exchange(Message({"error": text, "of input": isinstance(error, InputError)}, {}).packed())
            raise
        return [_unpacked(content, form, sender) for sender, content in enumerate(exchange(mine))]

    def first(self, work: Callable[[], Result], form: Form[Any]) -> Result:
        """What the work gave in process 0, the only one to do it."""
        return cast(Result, self.each(lambda: None if self.index else work(), form)[0])
