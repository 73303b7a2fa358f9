"""Laying rows out for the arithmetic: in scaled units, grouped by their missing values, and cut to fit the cache."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from mdlbench.arrays import Array, round_up, trees
from mdlbench.arrays.numpy_kernels import WIDE
from mdlbench.arrays.protocol import Backend
from mdlbench.data.data import Data
from mdlbench.families.base.product import Product
from mdlbench.families.base.rows import Rows

_MOST_BLOCK_NUMBERS = 2**24
_ALIGNMENT = 64  # JAX uses a NumPy buffer without copying it if it is aligned to this many bytes


class Block(NamedTuple):
    """Some rows in scaled units, along the last axis of each array. Padding has weight 0."""

    rows: Rows
    weights: Array  # (fits or 1, rows)
    positions: Array  # (1, rows) where each row is in its table
    responsibilities: Array | None = None  # (fits or 1, restarts, cells, rows) if the start is given


Blocks = tuple[Block, ...]  # one for each `RowGroup`


class RowGroup(NamedTuple):
    """Rows that need about as much room for their missing values."""

    most_missing: int | None  # among the coupled columns. None if these rows lack no value in any column
    positions: np.ndarray


def group_rows(numbers: np.ndarray, coupled: int) -> Iterator[RowGroup]:
    """Group the rows of `(tables, rows, columns)` numbers, the complete ones first."""
    missing = np.isnan(numbers)
    if not missing.any():
        yield RowGroup(None, np.arange(numbers.shape[1]))
        return
    room_for = np.array([min(round_up(count, 2), coupled) for count in range(coupled + 1)])
    counts = missing[..., :coupled].sum(2).max(0)
    rooms = np.where(missing.any((0, 2)), room_for[counts], -1)
    for room in np.unique(rooms).tolist():
        yield RowGroup(None if room < 0 else room, np.flatnonzero(rooms == room))


def numbers_a_row(family: Product, cells: int, most_missing: int | None = None) -> int:
    """About how many numbers an E-step holds for each row."""
    shared, per_cell = family.footprint(most_missing)
    return shared + cells * per_cell


def block_size(backend: Backend, numbers: int, fewest: int = 0) -> int:
    """How many rows to work on at a time, if each takes this many numbers: a power of two."""
    wanted = max(backend.BLOCK.numbers // numbers, backend.BLOCK.fewest_rows, fewest)
    most = min(backend.BLOCK.most_rows, max(_MOST_BLOCK_NUMBERS // numbers, 16))
    return 2 ** int(math.log2(min(wanted, most)))


def as_index(positions: np.ndarray) -> slice | np.ndarray:
    """Turn rising positions into a slice, which is faster, if they are consecutive."""
    return slice(positions[0], positions[-1] + 1) if positions[-1] - positions[0] < len(positions) else positions


def _padded(array: np.ndarray, room: int, dtype: str | type) -> np.ndarray:
    """Make an aligned copy, whose last axis is filled up to `room` with zeros."""
    shape = (*array.shape[:-1], room)
    length = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.empty(length + _ALIGNMENT, np.uint8)
    padded = raw[-raw.ctypes.data % _ALIGNMENT :][:length].view(dtype).reshape(shape)
    padded[..., : array.shape[-1]] = array
    padded[..., array.shape[-1] :] = 0
    return padded


def _as_rows(values: np.ndarray, coupled: int, most_missing: int | None) -> Rows:
    if most_missing is None:
        return Rows(values)
    columns = np.where(np.isnan(values[:, :coupled]), np.arange(coupled, dtype=np.int32)[:, None], coupled)
    return Rows(values, np.sort(columns, 1)[:, :most_missing].copy())


def pick_rows(numbers: np.ndarray, group: RowGroup, coupled: int, room: int) -> Rows:
    """Take a group's rows, padded to `room` and not yet scaled."""
    values = _padded(numbers[:, as_index(group.positions)].mT, room, float)
    return _as_rows(values, coupled, group.most_missing)


def _room(group: RowGroup, tables: int, backend: Backend) -> int:
    """The rows of a block, with its padding. Each size is compiled, so a back end that compiles gets few sizes."""
    rows, largest = len(group.positions), backend.BLOCK.most_rows
    if not backend.COMPILES or (tables > 1 and rows <= largest):
        return rows
    return max(round_up(rows, 3 if rows > 4 * largest else 1), 512 if group.most_missing is None else 64)


def lay_out(data: Data, dtype: str, backend: Backend, responsibilities: np.ndarray | None = None) -> Blocks:
    """Make a block of each group of rows, with no second copy of the table on the way."""
    tables, _, columns = data.numbers.shape
    coupled, step = data.schema.family.coupled, data.rows_at_a_time

    def block_of(group: RowGroup) -> Block:
        room = _room(group, tables, backend)
        # NumPy's sparse sums over wide rows need each row to be contiguous.
        by_rows = not backend.COMPILES and group.most_missing is None and not coupled and columns >= WIDE
        if by_rows:
            values = np.empty((tables, room, columns), dtype).mT
        else:
            values = _padded(np.empty((tables, columns, 0)), room, dtype)
        for first in range(0, len(group.positions), step):
            part = data.numbers[:, as_index(group.positions[first : first + step])].mT
            part = part if by_rows else np.ascontiguousarray(part)
            values[..., first : first + part.shape[2]] = data.scaling.apply(part)

        def laid_out(array: np.ndarray) -> np.ndarray:
            return _padded(array[..., as_index(group.positions)], room, dtype)

        rows = _as_rows(values, coupled, group.most_missing)
        positions = _padded(group.positions[None], room, np.int32)
        return Block(rows, laid_out(data.weights), positions, trees.apply(laid_out, responsibilities))

    return tuple(map(block_of, group_rows(data.numbers, coupled)))
