"""The products of all pairs from `(x, 1)`, which are a full Gaussian's t(x), and the two ways a pass sums them."""

from collections.abc import Callable
from functools import cache, partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from mdlbench.arrays import Array, kernels, matmul, namespace
from mdlbench.arrays.numpy_kernels import pair_order, sparse_weighted_squares

_NARROWEST_FOR_BANDS = 32  # columns
_WIDEST_FOR_PAIRS = 96


class PairPlaces(NamedTuple):
    in_flat: np.ndarray  # (pairs,) where each pair is found in a flattened matrix, followed by a vector and a number
    of_pair: np.ndarray  # (columns + 1, columns + 1) where the pair (i, j) is found in t(x)


class _Band(NamedTuple):
    """Some consecutive rows of the lower triangle of the pairs."""

    first: int
    end: int
    places: np.ndarray  # (end − first, end) of its pairs in t(x)
    in_triangle: np.ndarray


@cache
def _factors(size: int) -> np.ndarray:
    """The lower and the higher factor of each of the `pair_products`."""
    return np.sort(pair_order(size), 0)


@cache
def pair_places(width: int) -> PairPlaces:
    low, high = _factors(width + 1)
    of_pair = np.empty((width + 1, width + 1), int)
    of_pair[low, high] = of_pair[high, low] = np.arange(len(low))
    return PairPlaces(high * width + low, of_pair)


def _band_height(width: int) -> int:
    return max(8, width // 12)


def pair_footprint(width: int) -> tuple[int, int]:
    """The `Family.footprint` of `expanded`, whichever way it takes."""
    pairs = width * (width + 3) // 2 if width <= _WIDEST_FOR_PAIRS else 0
    band = _band_height(width) if width >= _NARROWEST_FOR_BANDS else 0
    return width + pairs, 2 + band


@cache
def _bands(width: int) -> list[_Band]:
    of_pair = pair_places(width).of_pair
    edges = [*range(0, width, _band_height(width)), width + 1]
    return [
        _Band(first, end, of_pair[first:end, :end], np.tri(end - first, end, first, bool))
        for first, end in pairwise(edges)
    ]


def _scores_by_bands(rows: Array, coefficients: Array) -> Array:
    xp = namespace(rows)

    def scores_of(band: _Band) -> Array:
        matrices = coefficients.take(band.places, -1, mode="clip") * band.in_triangle
        products = matmul(matrices.reshape(len(matrices), -1, band.end), rows[:, : band.end])
        products = products.reshape(len(products), *matrices.shape[1:3], -1)
        return xp.einsum("...kbn,...bn->...kn", products, rows[:, band.first : band.end])

    first, *others = _bands(rows.shape[1] - 1)
    total = scores_of(first)
    for band in others:
        total += scores_of(band)
    return total


@cache
def _places_in_bands(width: int) -> np.ndarray:
    """`(pairs,)`: where each is found, if the bands are flattened and laid end to end."""
    places = [np.where(band.in_triangle, band.places, -1).ravel() for band in _bands(width)]
    pairs, found = np.unique(np.concatenate(places), return_index=True)
    return found[pairs >= 0]


def _sums_by_bands(rows: Array, weights: Array) -> Array:
    width, (fits, cells, count) = rows.shape[1] - 1, weights.shape
    # Where cells hardly overlap, it is faster to skip the rows that a cell has no part in.
    if isinstance(weights, np.ndarray) and (squares := sparse_weighted_squares(weights, rows)) is not None:
        low, high = _factors(width + 1)
        return squares[..., high, low]

    def sums_of(band: _Band) -> Array:
        weighted = weights[:, :, None] * rows[:, None, band.first : band.end]
        return matmul(weighted.reshape(fits, -1, count), rows[:, : band.end].mT).reshape(fits, cells, -1)

    all_bands = namespace(weights).concat([sums_of(band) for band in _bands(width)], axis=-1)
    return all_bands.take(_places_in_bands(width), -1, mode="clip")


def expanded(values: Array, cells: int) -> tuple[Callable[[Array], Array], Callable[[Array], Array]]:
    """Return two functions: from `(fits, cells, pairs)` coefficients to scores, and from responsibilities to sums.

    The pairs of wide rows overflow the cache, and forming them does not pay if few `cells` share a table.
    Then the same results are had without forming them.
    """
    xp, library = namespace(values), kernels(values)
    width = values.shape[1]
    repays_forming = xp is not np or width < max(_NARROWEST_FOR_BANDS, 2 * cells)
    if width <= _WIDEST_FOR_PAIRS and repays_forming:
        features = library.pair_products(values)
        return partial(matmul, second=features), partial(library.weighted_sums, features=features)
    rows = xp.concat([values, xp.ones_like(values[:, :1])], axis=1)
    return partial(_scores_by_bands, rows), partial(_sums_by_bands, rows)
