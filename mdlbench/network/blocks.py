"""Laying rows out in blocks that fit the cache, in few distinct shapes so that few compilations occur."""

import math

import numpy as np

from mdlbench.geometry.family import Family
from mdlbench.network.problem import Rows

SMALLEST_BLOCK, _LARGEST_BLOCK = 512, 2048
_NUMBERS_IN_CACHE, _MOST_NUMBERS = 2**18, 2**24
_ALIGNMENT = 64  # JAX uses a NumPy buffer without copying it if it is aligned to this many bytes


def block_size(family: Family, cells: int, rows: int) -> int:
    shared, per_cell = family.row_footprint
    footprint = shared + cells * per_cell
    # Every block adds to each cell's statistics, so a large table's blocks hold several rows a cell.
    fitting = min(max(_NUMBERS_IN_CACHE // footprint, 9 * cells, 128), _LARGEST_BLOCK)
    wanted = fitting if rows > SMALLEST_BLOCK * (1 if family.missing else 4) else max(SMALLEST_BLOCK, 2 * rows - 1)
    return 2 ** int(math.log2(min(wanted, max(_MOST_NUMBERS // footprint, 16))))


def gaps_last(table: np.ndarray) -> np.ndarray:
    """An order that gathers the rows with a NaN in few blocks, since only those pay for marginalising."""
    return np.argsort(np.isnan(table).any(1), kind="stable")


def _block_count(rows: int, size: int) -> int:
    """Enough blocks, rounded up to three leading binary digits: at most a fifth is padding."""
    needed = math.ceil(rows / size)
    unit = 2 ** max(needed.bit_length() - 3, 0)
    return math.ceil(needed / unit) * unit


def _aligned_zeros(shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    length = math.prod(shape) * dtype.itemsize
    raw = np.zeros(length + _ALIGNMENT, np.uint8)
    offset = -raw.ctypes.data % _ALIGNMENT
    return raw[offset : offset + length].view(dtype).reshape(shape)


def pack(
    table: np.ndarray, weights: np.ndarray, centre: np.ndarray, scale: np.ndarray, size: int, dtype: np.dtype
) -> Rows:
    """`(table − centre) / scale` as blocks of `size` rows, with no second copy of the table on the way."""
    count = _block_count(len(table), size)
    values, padded = (
        _aligned_zeros((count, table.shape[1], size), dtype),
        _aligned_zeros((count, size), dtype),
    )
    padded.reshape(-1)[: len(table)] = weights
    for block, first in zip(values, range(0, len(table), size), strict=False):
        part = table[first : first + size].T
        block[:, : part.shape[1]] = (part - centre[:, None]) / scale[:, None]
    return Rows(values, padded)
