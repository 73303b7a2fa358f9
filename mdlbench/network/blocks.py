"""Laying rows out for the arithmetic: in fitted units, grouped by their gaps, and cut to fit the cache."""

import math
from collections.abc import Callable, Iterator
from functools import reduce
from itertools import starmap
from typing import NamedTuple

import numpy as np

from mdlbench.arrays import Array, round_up, trees
from mdlbench.arrays.backends import backend_of
from mdlbench.arrays.numpy_kernels import WIDE
from mdlbench.arrays.protocol import Backend, Result
from mdlbench.geometry.observer import FARTHEST, Observer, Rows
from mdlbench.network.problem import Block, Blocks, Plan

_MOST_NUMBERS, _NUMBERS_AT_A_TIME = 2**24, 2**17
_ALIGNMENT = 64  # JAX uses a NumPy buffer without copying it if it is aligned to this many bytes
Scaling = tuple[np.ndarray, np.ndarray]  # `(tables, columns)` centres and scales


class Tables(NamedTuple):
    """What a batch is fitted to: a table for each fit, or one for all."""

    numbers: np.ndarray  # (tables, rows, columns) in the data's units
    weights: np.ndarray  # (fits or 1, rows)
    scaling: Scaling
    varying: np.ndarray  # (tables, columns) whether a column has more than one value

    @property
    def rows_at_a_time(self) -> int:
        """So many that a copy of them stays in the cache."""
        return max(_NUMBERS_AT_A_TIME // self.numbers[:, 0].size, 128)

    def some(self, rows: np.ndarray | slice) -> "Tables":
        return self._replace(numbers=self.numbers[:, rows], weights=self.weights[:, rows])


def row_numbers(observer: Observer, cells: int, gaps: int | None = None) -> int:
    shared, per_cell = observer.footprint(gaps)
    return shared + cells * per_cell


def block_size(backend: Backend, numbers: int, fewest: int = 0) -> int:
    """A power of two of rows, each of which takes this many numbers."""
    wanted, smallest, largest = backend.BLOCK
    return 2 ** int(
        math.log2(min(max(wanted // numbers, smallest, fewest), largest, max(_MOST_NUMBERS // numbers, 16)))
    )


def sweep(plan: Plan, blocks: Blocks, function: Callable[[Block], Result], merge: Callable = trees.total) -> Result:
    """Merge the results of a function over all rows, a cacheful at a time."""

    def over(block: Block) -> Result:
        backend, cells, gaps = backend_of(block.weights), plan.widths[0], block.rows.gaps
        numbers = row_numbers(plan.observer, cells, None if gaps is None else gaps.shape[1])
        # Every block adds to each cell's sums, so it should hold several rows a cell.
        return backend.fold(function, merge, block, block_size(backend, numbers, 9 * cells))

    return reduce(merge, map(over, blocks))


def by_gaps(numbers: np.ndarray, coupled: int) -> Iterator[tuple[int | None, np.ndarray]]:
    """The positions of the complete rows, then of those that lack at most so many of the `coupled` columns."""
    if not (missing := np.isnan(numbers)).any():
        yield None, np.arange(numbers.shape[1])
        return
    room = np.array([min(round_up(count, 2), coupled) for count in range(coupled + 1)])
    groups = np.where(missing.any((0, 2)), room[missing[..., :coupled].sum(2).max(0)], -1)
    for most in np.unique(groups).tolist():
        yield None if most < 0 else most, np.flatnonzero(groups == most)


def _padded(array: np.ndarray, room: int, dtype: str | type) -> np.ndarray:
    """A copy with zeros after its rows."""
    shape = (*array.shape[:-1], room)
    length = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.empty(length + _ALIGNMENT, np.uint8)
    padded = raw[-raw.ctypes.data % _ALIGNMENT :][:length].view(dtype).reshape(shape)
    padded[..., : array.shape[-1]], padded[..., array.shape[-1] :] = array, 0
    return padded


def as_index(positions: np.ndarray) -> slice | np.ndarray:
    """A slice, which is faster, if these rising positions are consecutive."""
    return slice(positions[0], positions[-1] + 1) if positions[-1] - positions[0] < len(positions) else positions


def _with_gaps(values: np.ndarray, coupled: int, most: int | None) -> Rows:
    if most is None:
        return Rows(values)
    lacking = np.where(np.isnan(values[:, :coupled]), np.arange(coupled, dtype=np.int32)[:, None], coupled)
    return Rows(values, np.sort(lacking, 1)[:, :most].copy())


def pick_rows(numbers: np.ndarray, positions: np.ndarray, coupled: int, most: int | None, room: int) -> Rows:
    """Some rows of one group of `by_gaps`, in the data's units."""
    return _with_gaps(_padded(numbers[:, as_index(positions)].mT, room, float), coupled, most)


def in_fitted_units(values: Array, scaling: Scaling) -> Array:
    return ((values - scaling[0][..., None]) / scaling[1][..., None]).clip(-FARTHEST, FARTHEST)


def lay_out(plan: Plan, tables: Tables, backend: Backend, links: np.ndarray | None = None) -> Blocks:
    """A block for each group of rows, made with no second copy of the table on the way."""
    numbers, coupled, largest = tables.numbers, plan.observer.coupled, backend.BLOCK[2]
    step = tables.rows_at_a_time

    def block(most: int | None, positions: np.ndarray) -> Block:
        room = len(positions)
        if backend.COMPILES and (len(numbers) == 1 or room > largest):  # few sizes, as each is compiled
            room = max(round_up(room, 3 if room > 4 * largest else 1), 512 if most is None else 64)
        by_rows = not backend.COMPILES and most is None and not coupled and numbers.shape[2] >= WIDE  # for sparse sums
        shape = len(numbers), room, numbers.shape[2]
        values = np.empty(shape, plan.dtype).mT if by_rows else _padded(numbers[:, :0].mT, room, plan.dtype)
        for first in range(0, len(positions), step):
            part = numbers[:, as_index(positions[first : first + step])].mT
            part = part if by_rows else np.ascontiguousarray(part)
            values[..., first : first + part.shape[2]] = in_fitted_units(part, tables.scaling)
        weights, own = trees.apply(
            lambda leaf: _padded(leaf[..., as_index(positions)], room, plan.dtype), (tables.weights, links)
        )
        return Block(_with_gaps(values, coupled, most), weights, _padded(positions[None], room, np.int32), own)

    return tuple(starmap(block, by_gaps(numbers, coupled)))
