"""A fitted mixture in the data's units, and what it says about rows."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from mdlbench.geometry import trees
from mdlbench.geometry.arrays import Array, kernels, namespace
from mdlbench.geometry.family import Cells
from mdlbench.geometry.gaussian import LOG_2PI
from mdlbench.geometry.observer import Rows
from mdlbench.geometry.product import ProductObserver
from mdlbench.network import numpy_backend
from mdlbench.network.assignment import assign, best_parent
from mdlbench.network.backends import Backend, choose_backend
from mdlbench.network.blocks import Scaling, block_size, by_gaps, pack, row_numbers

# From an observer, rows, cells and their joint scores, to an answer with the rows on its last axis.
Query = Callable[[ProductObserver, Rows, Cells, Array], Array]
_QUERIES: dict[str, Query] = {
    "log_density": lambda observer, rows, cells, scores: -assign(scores, None)[1],
    "posterior": lambda observer, rows, cells, scores: assign(scores, None)[0],
    "likeliest": lambda observer, rows, cells, scores: best_parent(scores),
    "filled": lambda observer, rows, cells, scores: observer.fill(rows, cells, assign(scores, None)[0]),
}
_NUMPY = choose_backend("numpy")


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


def _answer(
    observer: ProductObserver, query: str, rows: Rows, weights: Array, cells: Cells, dof: Array | None
) -> Array:
    return _QUERIES[query](observer, rows, cells, _joint_scores(observer, rows, weights, cells, dof))


class Density(NamedTuple):
    """A mixture for each fit. Its methods take `(fits or 1, rows, columns)` numbers, where NaN is marginalised."""

    observer: ProductObserver
    scaling: Scaling
    weights: np.ndarray
    cells: Cells  # in the fitted units
    dof: np.ndarray | None = None  # gives each cell's Gaussian columns Student-t tails

    def _ask(self, observer: ProductObserver, query: str, numbers: np.ndarray, backend: Backend) -> np.ndarray:
        cells, pieces = numpy_backend.run(observer.prepare, (), self.cells), []
        for most, positions in by_gaps(numbers, observer.coupled):
            size = block_size(backend, len(self.weights) * row_numbers(observer, self.weights.shape[1], most or 0))
            size = size if backend.COMPILES and len(numbers) == 1 else min(size, len(positions))
            pieces += [(positions[first : first + size], most, size) for first in range(0, len(positions), size)]

        def answer(piece: tuple[np.ndarray, int | None, int]) -> np.ndarray:
            positions, most, size = piece
            room = size if backend.COMPILES else len(positions)
            rows = pack(numbers, positions, self.scaling, observer.coupled, most, room, "float64")
            arrays = rows, self.weights, cells, self.dof
            return backend.run(_answer, (observer, query), *arrays, heavy=True)[..., : len(positions)]

        answers = np.concatenate(list((map if backend.COMPILES else numpy_backend.in_threads)(answer, pieces)), -1)
        if pieces[-1][1] is not None:
            answers[..., np.concatenate([piece[0] for piece in pieces])] = answers.copy()
        return np.moveaxis(answers, -1, 1)

    def ask(self, query: str, numbers: np.ndarray, backend: Backend = _NUMPY) -> np.ndarray:
        """Each row's "posterior" over the cells, or its "likeliest" cell, as `(fits, rows, …)`."""
        precise = np.broadcast_to(numpy_backend.run(cancels, (), self.observer, self.cells), len(self.weights))
        ways = (ProductObserver.of(*self.observer.parts, precise=bool(way)) for way in np.unique(precise))
        answers = [self._ask(observer, query, numbers, backend) for observer in ways]
        return trees.select(precise, answers[-1], answers[0])

    def log_density(self, numbers: np.ndarray, backend: Backend = _NUMPY) -> np.ndarray:
        fitted, log_scale = self.ask("log_density", numbers, backend), np.log(self.scaling[1])
        if not (missing := np.isnan(numbers)).any():
            return fitted - log_scale.sum(1, keepdims=True)
        return np.where(missing.all(2), 0, fitted - np.einsum("...nd,...d->...n", ~missing, log_scale))

    def fill(self, numbers: np.ndarray, backend: Backend = _NUMPY) -> np.ndarray:
        """One table, with a conditional mean or mode in each gap."""
        filled, gaps = numbers.astype(float), np.isnan(numbers).any((0, 2))
        if gaps.any():
            guesses = self.scaling[0] + self.scaling[1] * self.ask("filled", filled[:, gaps], backend)
            filled[:, gaps] = np.where(np.isnan(filled[:, gaps]), guesses, filled[:, gaps])
        return filled

    def sample(self, count: int, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Rows from the first fit, grouped by the cell that each came from, and those cells."""
        counts, draw = random.multinomial(count, self.weights[0]), self.observer.family.sample
        rows = np.vstack(
            [draw(random, trees.take(self.cells, (0, cell)), counts[cell]) for cell in counts.nonzero()[0]]
        )
        chosen = np.arange(len(counts)).repeat(counts)
        if self.dof is not None:
            dof, mean = self.dof[0, chosen, None], self.cells[0].mean[0, chosen]
            rows[:, : mean.shape[1]] = mean + (rows[:, : mean.shape[1]] - mean) * np.sqrt(dof / random.chisquare(dof))
        return self.scaling[0] + self.scaling[1] * rows, chosen
