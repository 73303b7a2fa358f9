"""A density as a sum of mixtures, each with its own warps and covariances. A lone network's has one mixture.

Functions here take and give the `(rows, columns)` values of `Schema.read`.
"""

from collections.abc import Iterable, Iterator
from itertools import pairwise

import numpy as np

from mdlbench.arrays import trees
from mdlbench.arrays.backends import NUMPY
from mdlbench.arrays.protocol import Backend
from mdlbench.model.mixture import Mixture

Density = tuple[Mixture, ...]  # each a batch of one

_NUMBERS_A_PIECE = 2**22


def in_pieces(density: Density) -> Iterator[Mixture]:
    """Cut up any mixture under which one row with missing values would need too much room, as with many factors."""
    for mixture in density:
        numbers_a_cell = 1 + mixture.schema.factors**2 * mixture.schema.continuous
        size = max(_NUMBERS_A_PIECE // numbers_a_cell, 1)
        for first in range(0, mixture.width, size):
            yield mixture.take_cells(np.s_[first : first + size])


def log_density(density: Density, values: np.ndarray, backend: Backend = NUMPY) -> np.ndarray:
    terms = [mixture.log_density(mixture.schema.to_numbers(values)[None], backend)[0] for mixture in in_pieces(density)]
    if len(terms) == 1:
        return terms[0]
    return np.where(np.isnan(values).all(1), 0, np.logaddexp.reduce(terms))


def sample(density: Density, count: int, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Return values, sorted by the cell that each came from; and those cells, numbered through all mixtures."""
    counts = random.multinomial(count, np.concatenate([mixture.weights[0] for mixture in density]))
    edges = np.cumsum([mixture.width for mixture in density])[:-1]
    values = [
        mixture.schema.to_values(mixture.sample(mixture_counts, random))
        for mixture, mixture_counts in zip(density, np.split(counts, edges), strict=True)
        if mixture_counts.any()
    ]
    return np.vstack(values), np.arange(len(counts)).repeat(counts)


def networks_of(density: Density) -> Iterator[Mixture]:
    """The networks of a stack, each with weights that sum to its share."""
    for mixture in density:
        firsts = [0] if mixture.firsts is None else np.flatnonzero(mixture.firsts[0]).tolist()
        yield from (mixture.take_cells(np.s_[first:end]) for first, end in pairwise([*firsts, mixture.width]))


def merged(mixtures: Iterable[Mixture]) -> Density:
    """Join the mixtures that have the same schema and scaling."""
    alike: dict[tuple, list[Mixture]] = {}
    for mixture in mixtures:
        alike.setdefault((mixture.schema, np.array(mixture.scaling).tobytes()), []).append(mixture)

    def joined(group: list[Mixture]) -> Mixture:
        weights, cells, firsts = trees.join([(each.weights, each.cells, each.firsts) for each in group], 1)
        return group[0]._replace(weights=weights, cells=cells, firsts=firsts)

    return tuple(map(joined, alike.values()))
