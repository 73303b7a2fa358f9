"""Running eagerly, with a thread for each core over the blocks of a long table. See `protocol.Backend`."""

import math
from collections.abc import Callable
from functools import reduce

import numpy as np

from mdlbench.arrays import trees
from mdlbench.arrays.protocol import BlockSizes, Given, Result
from mdlbench.arrays.workers import each as each
from mdlbench.arrays.workers import stop_if_called_off

NAME = "numpy"
COMPILES = False
BLOCK = BlockSizes(numbers=2**21, fewest_rows=2048, most_rows=16384)
PIECE_NUMBERS = 2**18
_NUMBERS_IN_GROUP = 2**22  # fits that iterate side by side hold about so many numbers together

# glibc gives freed memory back to the system, and faults it in again, until it has seen a block this large freed.
# That would double the time of an E-step. The block is never touched, and so costs nothing.
np.empty(31 * 2**20, np.uint8)


def run(function: Callable[..., Result], static: tuple, *arrays: object, heavy: bool = False) -> Result:
    with np.errstate(all="ignore"):  # the formulas mask NaN and infinity after they arise, as JAX needs
        return function(*static, *arrays)


def fold(function: Callable[[Given], Result], merge: Callable, block: Given, size: int) -> Result:
    """The rows are cut into equal parts, of at most `size`, so that no thread waits for one with more to do."""
    rows = trees.last_length(block)
    equal_size = math.ceil(rows / math.ceil(rows / size))

    def visit(first: int) -> Result:
        return run(function, (), trees.take(block, np.s_[..., first : first + equal_size]))

    return reduce(merge, each(visit, range(0, rows, equal_size)))


def loop_each(
    going: Callable, advance: Callable[[Given, Result], Result], given: Given, state: Result, numbers: int
) -> Result:
    """Advance a group of fits at a time. A fit that has ended is taken out of the arrays."""
    everything = given, state
    fits = len(going(given, state))
    groups = min(fits * numbers // _NUMBERS_IN_GROUP + 1, fits)
    ended = []
    for running in np.array_split(np.arange(fits), groups):
        given, state = trees.for_fits(everything, slice(running[0], running[-1] + 1))
        while len(running):
            stop_if_called_off()
            active = going(given, state)
            if active.all():
                state = advance(given, state)
            else:
                ended.append(trees.take((running, state), ~active))
                running = running[active]
                given, state = trees.for_fits((given, state), active)
    order, state = trees.join(ended)
    return trees.take(state, np.argsort(order))
