"""The products of all pairs from `(x, 1)`, which are a full Gaussian's t(x), and the two ways a pass sums them."""

from collections.abc import Callable
from functools import cache, partial
from itertools import pairwise

import numpy as np

from mdlbench.arrays import Array, kernels, matmul, namespace
from mdlbench.arrays.numpy_kernels import pair_order

NARROWEST_BANDS, _WIDEST_PAIRS = 32, 96  # columns


@cache
def _factors(size: int) -> np.ndarray:
    """The lower and the higher factor of each of the `pair_products`."""
    return np.sort(pair_order(size), 0)


@cache
def pair_places(width: int) -> tuple[np.ndarray, np.ndarray]:
    """The place of each of the `pair_products` in a flat matrix, vector and number; and of each pair among them."""
    low, high = _factors(width + 1)
    place = np.empty((width + 1, width + 1), int)
    place[low, high] = place[high, low] = np.arange(len(low))
    return high * width + low, place


def _band_height(width: int) -> int:
    return max(8, width // 12)


def pair_footprint(width: int) -> tuple[int, int]:
    """`Observer.footprint` of `expanded`, whichever way it takes."""
    pairs = width * (width + 3) // 2 * (width <= _WIDEST_PAIRS)
    return width + pairs, 2 + _band_height(width) * (width >= NARROWEST_BANDS)


@cache
def _bands(width: int) -> list[tuple[int, int, np.ndarray, np.ndarray]]:
    """Bands of rows that cover the lower triangle, each with its pairs' places and which of them lie inside."""
    place, edges = pair_places(width)[1], [*range(0, width, _band_height(width)), width + 1]
    return [(a, b, place[a:b, :b], np.tri(b - a, b, a, bool)) for a, b in pairwise(edges)]


def _scores_by_bands(rows: Array, coefficients: Array) -> Array:
    xp, bands = namespace(rows), _bands(rows.shape[1] - 1)

    def of_band(first: int, end: int, places: np.ndarray, own: np.ndarray) -> Array:
        band = coefficients.take(places, -1, mode="clip") * own
        halves = matmul(band.reshape(len(band), -1, end), rows[:, :end])
        return xp.einsum("...kbn,...bn->...kn", halves.reshape(len(halves), *band.shape[1:3], -1), rows[:, first:end])

    total = of_band(*bands[0])
    for band in bands[1:]:
        total += of_band(*band)
    return total


def _sums_by_cells(rows: Array, links: Array) -> Array:
    squares = kernels(links).weighted_squares(links, rows)
    low, high = _factors(rows.shape[1])
    return squares[..., high, low]


def expanded(values: Array, cells: int) -> tuple[Callable[[Array], Array], Callable[[Array], Array]]:
    """From `(fits, cells, pairs)` coefficients to each row's scores, and from links to each cell's sums.

    The pairs of wide rows overflow the cache, and forming them does not pay if few `cells` share a table.
    Then they are not formed.
    """
    xp, library, width = namespace(values), kernels(values), values.shape[1]
    if width <= _WIDEST_PAIRS and (xp is not np or width < max(NARROWEST_BANDS, 2 * cells)):
        features = library.pair_products(values)
        return lambda coefficients: matmul(coefficients, features), lambda links: library.weighted_sums(links, features)
    rows = xp.concat([values, xp.ones_like(values[:, :1])], axis=1)
    return partial(_scores_by_bands, rows), partial(_sums_by_cells, rows)
