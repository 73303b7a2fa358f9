"""A fitted mixture in the data's units, and what it says about rows."""

import math
from itertools import product
from typing import NamedTuple, cast

import numpy as np

from mdlbench.geometry import trees
from mdlbench.geometry.arrays import Array, kernels, namespace
from mdlbench.geometry.family import Cells
from mdlbench.geometry.gaussian import LOG_2PI
from mdlbench.geometry.observer import Rows
from mdlbench.geometry.product import ProductObserver
from mdlbench.network import blocks, numpy_backend
from mdlbench.network.assignment import assign, best_parent
from mdlbench.network.backends import Backend, choose_backend
from mdlbench.network.blocks import Scaling

_NUMBERS_A_PIECE = 2**19
NUMPY = choose_backend("numpy")


def cancels(observer: ProductObserver, cells: Cells, dtype: str = "float64") -> np.ndarray:
    """For each fit, whether the fast arithmetic would lose digits that matter, or has already ended in NaN."""
    return ~np.less(observer.cancellation(cells), (1e-9 if dtype == "float64" else 1e-3) / float(np.finfo(dtype).eps))


def _joint_scores(observer: ProductObserver, rows: Rows, weights: Array, cells: Cells, dof: Array | None) -> Array:
    """The log of each cell's weight times its density."""
    xp = namespace(weights)
    if dof is None:
        return observer.observe(rows, cells, xp.log(weights), None).scores
    parts = zip(observer.parts, observer.split(rows), cells, strict=True)
    normal, *others = (part.observe(own, cells, xp.zeros_like(weights), None) for part, own, cells in parts)
    count, dof = observer.split(rows)[0].over_seen(xp.ones_like(cells[0].mean[:, :1])), dof[..., None]
    gammas = kernels(dof).gammaln((dof + count) / 2) - kernels(dof).gammaln(dof / 2)
    peak = normal.peak + xp.log(weights)[..., None] + gammas + count / 2 * (LOG_2PI - xp.log(dof * math.pi))
    tails = peak - (dof + count) / 2 * xp.log(1 + (normal.peak - normal.scores) * (2 / dof))
    return trees.total(tails, *(other.scores for other in others))


def _answer(observer: ProductObserver, query: str, rows: Rows, scaling: Scaling, *mixture: Cells) -> Array:
    rows = rows._replace(values=blocks.in_fitted_units(rows.values, scaling))
    scores = _joint_scores(observer, rows, *mixture)
    if query == "likeliest":
        return best_parent(scores).astype(int)
    posterior, costs = assign(scores, None)
    if query == "log_density":
        xp = namespace(costs)
        density = -costs - rows.over_seen(xp.log(scaling[1])[:, None])[:, 0]
        return density if rows.gaps is None else xp.where(rows.seen().any(1), density, 0)
    if query == "filled":
        return scaling[0][..., None] + scaling[1][..., None] * observer.fill(rows, mixture[1], posterior)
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
            each = blocks.row_numbers(observer, self.weights.shape[1], most or 0)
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
        """Each row's "posterior" over the cells, or its "likeliest" cell, as `(fits, rows, …)`."""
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

    def sample(self, count: int, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Rows from the first fit, grouped by the cell that each came from, and those cells."""
        counts, draw = random.multinomial(count, self.weights[0]), self.observer.family.sample
        rows = np.vstack([draw(random, trees.take(self.cells, (0, i)), counts[i]) for i in np.flatnonzero(counts)])
        chosen = np.arange(len(counts)).repeat(counts)
        if self.dof is not None:
            dof, mean = self.dof[0, chosen, None], self.cells[0].mean[0, chosen]
            rows[:, : mean.shape[1]] = mean + (rows[:, : mean.shape[1]] - mean) * np.sqrt(dof / random.chisquare(dof))
        return self.scaling[0] + self.scaling[1] * rows, chosen
