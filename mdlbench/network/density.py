"""A fitted mixture in the data's units, and what it says about rows."""

import math
from itertools import product
from typing import NamedTuple, cast

import numpy as np

from mdlbench.arrays import Array, namespace, numpy_backend, trees
from mdlbench.arrays.backends import NUMPY
from mdlbench.arrays.protocol import Backend
from mdlbench.geometry import tails
from mdlbench.geometry.family import Cells
from mdlbench.geometry.gaussian import Normal
from mdlbench.geometry.gaussian_rows import GaussianObserver
from mdlbench.geometry.observer import Rows
from mdlbench.geometry.product import ProductObserver
from mdlbench.network import blocks
from mdlbench.network.assignment import assign, best_parent, log_total
from mdlbench.network.blocks import Scaling

_NUMBERS_A_PIECE = 2**19


def cancels(observer: ProductObserver, cells: Cells, dtype: str = "float64") -> np.ndarray:
    """For each fit, whether the fast arithmetic would lose digits that matter, or has already ended in NaN."""
    return ~np.less(observer.cancellation(cells), (1e-9 if dtype == "float64" else 1e-3) / float(np.finfo(dtype).eps))


def _unknown(observer: GaussianObserver, rows: Rows, scaling: Scaling, cells: Normal) -> Array:
    """`(fits, 3, cells, columns, rows)`: each gap's mean and spread, and the known values' squared distance."""
    xp, (centre, scale) = namespace(cells.mean), (each[:, None, : observer.family.width, None] for each in scaling)
    (means, variances), seen = (
        observer.unknown(rows, cells),
        observer.observe(rows, cells, 0 * cells.mean[..., 0], None),
    )
    distances = 2 * xp.maximum(seen.peak - seen.scores, 0)[:, :, None]
    return xp.stack(xp.broadcast_arrays(centre + scale * means, scale * xp.sqrt(variances), distances), axis=1)


def _answer(observer: ProductObserver, query: str, rows: Rows, scaling: Scaling, *mixture: Cells) -> Array:
    rows = rows._replace(values=blocks.in_fitted_units(rows.values, scaling))
    weights, cells, dof = mixture
    if query == "unknown":
        return _unknown(cast(GaussianObserver, observer.parts[0]), observer.split(rows)[0], scaling, cells[0])
    scores = tails.observe(observer, rows, cells, namespace(weights).log(weights), None, dof).scores
    if query == "joint":
        return scores - rows.over_seen(namespace(scores).log(scaling[1])[:, None])
    if query == "likeliest":
        return best_parent(scores).astype(int)
    if query == "log_density":
        xp = namespace(scores)
        density = log_total(scores) - rows.over_seen(xp.log(scaling[1])[:, None])[:, 0]
        return density if rows.gaps is None else xp.where(rows.seen().any(1), density, 0)
    posterior = assign(scores, None)[0]
    if query == "filled":
        return scaling[0][..., None] + scaling[1][..., None] * observer.fill(rows, cells, posterior)
    return posterior


class Density(NamedTuple):
    """A mixture for each fit. Its methods take `(fits or 1, rows, columns)` numbers, where NaN is marginalised."""

    observer: ProductObserver
    scaling: Scaling
    weights: np.ndarray
    cells: Cells  # in the fitted units
    dof: np.ndarray | None = None  # gives each cell's Gaussian columns Student-t tails

    def _ask(self, observer: ProductObserver, query: str, numbers: np.ndarray, backend: Backend) -> np.ndarray:
        mixture = self.scaling, self.weights, numpy_backend.run(observer.prepare, (), self.cells), self.dof
        fits = max(len(self.weights), len(numbers))
        pieces: list[tuple[slice, np.ndarray, int | None, int]] = []
        for most, positions in blocks.by_gaps(numbers, observer.coupled):
            each = blocks.row_numbers(observer, self.weights.shape[1], most)
            size = blocks.block_size(backend, each)
            if fits > 1 or not backend.COMPILES:  # else the size is fixed, to be compiled once
                size = math.ceil(len(positions) / math.ceil(len(positions) / size))
            together = blocks.round_up(_NUMBERS_A_PIECE // (each * size) + 1, 1)
            some_fits = (np.s_[first : first + together] for first in range(0, fits, together))
            pieces += product(some_fits, np.split(positions, range(size, len(positions), size)), [most], [size])

        def answer(piece: tuple[slice, np.ndarray, int | None, int]) -> np.ndarray:
            some, positions, most, size = piece
            rows = blocks.pick_rows(trees.for_fits(numbers, some), positions, observer.coupled, most, size)
            return backend.run(_answer, (observer, query), rows, *trees.for_fits(mixture, some), heavy=True)

        answers = None
        for (some, positions, *_), part in zip(pieces, backend.each(answer, pieces), strict=True):
            answers = np.empty((fits, numbers.shape[1], *part.shape[1:-1]), part.dtype) if answers is None else answers
            answers[some, blocks.as_index(positions)] = np.moveaxis(part, -1, 1)[:, : len(positions)]
        return cast(np.ndarray, answers)

    def ask(self, query: str, numbers: np.ndarray, backend: Backend = NUMPY) -> np.ndarray:
        """Each row's "likeliest" cell, or its "posterior", "joint" or "unknown" under each, as `(fits, rows, …)`."""
        prepared = self._replace(cells=numpy_backend.run(self.observer.family.prepare, (), self.cells))
        precise = np.atleast_1d(numpy_backend.run(cancels, (), self.observer, prepared.cells))
        ways = (ProductObserver.of(*self.observer.parts, precise=bool(way)) for way in np.unique(precise))
        answers = [prepared._ask(observer, query, numbers, backend) for observer in ways]
        return trees.select(precise, answers[-1], answers[0])

    def log_density(self, numbers: np.ndarray, backend: Backend = NUMPY) -> np.ndarray:
        return self.ask("log_density", numbers, backend)

    def fill(self, numbers: np.ndarray, backend: Backend = NUMPY) -> np.ndarray:
        """One table, with a conditional mean or mode in each gap."""
        filled, gaps = numbers.astype(float), np.isnan(numbers).any((0, 2))
        if gaps.any():
            guesses = self.ask("filled", filled[:, gaps], backend)
            filled[:, gaps] = np.where(np.isnan(filled[:, gaps]), guesses, filled[:, gaps])
        return filled

    def sample(self, counts: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """So many rows from each cell of the first fit, in turn."""
        draw, chosen = self.observer.family.sample, np.arange(len(counts)).repeat(counts)
        rows = np.vstack([draw(random, trees.take(self.cells, (0, i)), counts[i]) for i in np.flatnonzero(counts)])
        if self.dof is not None:
            dof, mean = self.dof[0, chosen, None], self.cells[0].mean[0, chosen]
            rows[:, : mean.shape[1]] = mean + (rows[:, : mean.shape[1]] - mean) * np.sqrt(dof / random.chisquare(dof))
        return self.scaling[0] + self.scaling[1] * rows
