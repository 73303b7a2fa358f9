"""Running eagerly, with a thread for each core over the blocks of a long table. See `backends.Backend`."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import reduce

import numpy as np

from mdlbench.geometry import blas, trees
from mdlbench.network.backends import Given, Result
from mdlbench.network.problem import Block

COMPILES, BLOCK, PIECE = False, (2**21, 2048, 16384), 2**18
_NUMBERS_IN_LANES = 2**20


def each(function: Callable[[Given], Result], items: Sequence[Given]) -> Iterator[Result]:
    """The results in order, from as many threads as BLAS may use, while BLAS itself has one."""
    threads = blas.threads() if len(items) > 1 else 1
    if threads == 1:
        yield from map(function, items)
        return
    with blas.one_thread(), ThreadPoolExecutor(threads) as pool:
        yield from pool.map(function, items)


def run(function: Callable[..., Result], static: tuple, *arrays: object, heavy: bool = False) -> Result:
    with np.errstate(all="ignore"):  # the formulas mask NaN and infinity after they arise, as JAX needs
        return function(*static, *arrays)


def fold(function: Callable[[Block], Result], merge: Callable, block: Block, size: int) -> Result:
    def visit(first: int) -> Result:
        return run(function, (), trees.take(block, np.s_[..., first : first + size]))

    return reduce(merge, each(visit, range(0, block.weights.shape[-1], size)))


def loop_each(
    going: Callable, advance: Callable[[Given, Result], Result], given: Given, state: Result, numbers: int
) -> Result:
    """Fits that have ended are taken out of the arrays."""
    everything, fits, ended = (given, state), np.arange(len(going(given, state))), []
    for index in np.array_split(fits, min(len(fits) * numbers // _NUMBERS_IN_LANES + 1, len(fits))):
        given, state = trees.for_fits(everything, slice(index[0], index[-1] + 1))
        while len(index):
            if (active := going(given, state)).all():
                state = advance(given, state)
            else:
                ended.append(trees.take((index, state), ~active))
                index, (given, state) = index[active], trees.for_fits((given, state), active)
    order, state = trees.join(ended)
    return trees.take(state, np.argsort(order))
