"""A density as a sum of *views*: mixtures that each see the table through their own warps and covariances."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from mdlbench.arrays import trees
from mdlbench.arrays.backends import NUMPY
from mdlbench.arrays.protocol import Backend
from mdlbench.network.density import Density
from mdlbench.tables.schema import Schema

_NUMBERS_A_PIECE = 2**22


class View(NamedTuple):
    """Its methods take and give the `(rows, columns)` values of `Schema.read`."""

    schema: Schema
    density: Density  # a batch of one, whose weights sum to the view's share
    firsts: np.ndarray | None = None  # (1, cells) which cells begin a network, if there are several

    def ask(self, query: str, values: np.ndarray, backend: Backend = NUMPY) -> np.ndarray:
        """The "log_density" or the "joint" log-densities in the data's units, with rows last."""
        numbers = self.schema.mapped(values)
        return self.density.ask(query, numbers[None], backend)[0].T + self.schema.log_jacobian(numbers)

    def some(self, cells: slice | np.ndarray) -> "View":
        weights, own, dof, firsts = trees.take((*self.density[2:], self.firsts), np.s_[:, cells])
        return View(self.schema, self.density._replace(weights=weights, cells=own, dof=dof), firsts)

    def scaled(self, share: float) -> "View":
        return self._replace(density=self.density._replace(weights=share * self.density.weights))


Views = tuple[View, ...]


def in_pieces(views: Views) -> Iterator[View]:
    """Cut up where a row with gaps would need too much room: under factors, their pairs for each cell and column."""
    for view in views:
        size = max(_NUMBERS_A_PIECE // (1 + view.schema.factors**2 * view.schema.continuous), 1)
        yield from (view.some(np.s_[first : first + size]) for first in range(0, view.density.weights.size, size))


def log_density(views: Views, values: np.ndarray, backend: Backend = NUMPY) -> np.ndarray:
    scores = [view.ask("log_density", values, backend) for view in in_pieces(views)]
    if len(scores) == 1:
        return scores[0]
    return np.where(np.isnan(values).all(1), 0, np.logaddexp.reduce(scores))


def sample(views: Views, count: int, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Values grouped by the cell that each came from, and those cells, numbered through all views."""
    weights = [view.density.weights[0] for view in views]
    counts = random.multinomial(count, np.concatenate(weights))
    each = np.split(counts, np.cumsum([len(own) for own in weights[:-1]], dtype=int))
    rows = [
        view.schema.unmapped(view.density.sample(own, random))
        for view, own in zip(views, each, strict=True)
        if own.any()
    ]
    return np.vstack(rows), np.arange(len(counts)).repeat(counts)
