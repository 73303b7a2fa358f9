"""A flat mixture for each fit of a batch, and what it says about encoded rows."""

import math
from collections.abc import Iterator
from itertools import product
from typing import NamedTuple, cast

import numpy as np

from mdlbench.arrays import round_up, trees
from mdlbench.arrays.backends import NUMPY
from mdlbench.arrays.protocol import Backend
from mdlbench.arrays.workers import taking_threads_from_blas
from mdlbench.data.blocks import RowGroup, as_index, block_size, group_rows, numbers_a_row, pick_rows
from mdlbench.data.scaling import Scaling
from mdlbench.data.schema import Schema
from mdlbench.families import GAUSSIAN
from mdlbench.families.base.geometry import Cells
from mdlbench.families.base.product import Product
from mdlbench.families.gaussian.normal import Normal
from mdlbench.model import queries

_NUMBERS_A_PIECE = 2**19
_TOLERATED_ERROR = {"float64": 1e-9, "float32": 1e-3}  # in a row's log-density
_TIGHTER = 8  # a later fit may magnify rounding errors so many times as much as the one that it follows


def cancels(family: Product, cells: Cells, dtype: str = "float64", margin: float = 1.0) -> np.ndarray:
    """For each fit, whether this family's arithmetic would lose digits that matter, or has already ended in NaN."""
    return ~np.less(margin * family.cancellation(cells), _TOLERATED_ERROR[dtype] / float(np.finfo(dtype).eps))


class _Piece(NamedTuple):
    """Some rows under some fits: as much work as suits the cache."""

    fits: slice
    group: RowGroup
    room: int  # rows, with padding


class Mixture(NamedTuple):
    """Methods take the `(fits or 1, rows, columns)` numbers of `Schema.encode`, and marginalise NaN."""

    schema: Schema
    scaling: Scaling  # (fits or 1, columns)
    weights: np.ndarray  # (fits, cells). In a stack they sum to this mixture's share
    cells: Cells  # (fits, cells, …) in scaled units
    firsts: np.ndarray | None = None  # (1, cells) which cells begin a network, if it holds those of several

    @property
    def width(self) -> int:
        return self.weights.shape[1]

    def take_cells(self, index: slice | np.ndarray) -> "Mixture":
        weights, cells, firsts = trees.take((self.weights, self.cells, self.firsts), np.s_[:, index])
        return self._replace(weights=weights, cells=cells, firsts=firsts)

    def with_share(self, share: float) -> "Mixture":
        return self._replace(weights=share * self.weights)

    def keeping_tails(self, has_tails: bool) -> "Mixture":
        return self if has_tails else self.without_tails()

    def without_tails(self) -> "Mixture":
        cells = (part._replace(dof=None) if isinstance(part, Normal) else part for part in self.cells)
        return self._replace(cells=tuple(cells))

    def gaussian_cells(self) -> Normal | None:
        return self.schema.family.entry_of(GAUSSIAN, self.cells)

    def gaussian_marginal(self) -> "Mixture":
        """The mixture of the Gaussian columns alone."""
        scaling = trees.take(self.scaling, np.s_[:, : self.schema.continuous])
        return Mixture(self.schema.gaussian_alone(), scaling, self.weights, (self.gaussian_cells(),))

    def cheapest_dtype(self) -> str:
        """For further fits: float32, which halves the work on rows, unless cells like these would lose digits in it."""
        family = self.schema.family
        cells = NUMPY.run(family.prepare, (), self.cells)
        return "float64" if NUMPY.run(cancels, (), family, cells, "float32", _TIGHTER).any() else "float32"

    def log_density(self, numbers: np.ndarray, backend: Backend = NUMPY) -> np.ndarray:
        """`(fits, rows)`, in the data's units."""
        return self.log_density_of_numbers(numbers, backend) + self.schema.log_jacobian(numbers)

    def log_density_of_numbers(self, numbers: np.ndarray, backend: Backend = NUMPY) -> np.ndarray:
        """`(fits, rows)`, without the Jacobian of any bounds and warps."""
        return self._ask(queries.log_marginal, numbers, backend)

    def log_joint(self, numbers: np.ndarray) -> np.ndarray:
        """`(fits, rows, cells)`: each cell's log-weight plus the row's log-density under it, in the data's units."""
        return self._ask(queries.log_joint, numbers) + np.expand_dims(self.schema.log_jacobian(numbers), -1)

    def responsibilities(self, numbers: np.ndarray, backend: Backend = NUMPY) -> np.ndarray:
        """`(fits, rows, cells)`."""
        return self._ask(queries.posterior, numbers, backend)

    def responsibilities_and_log_density(self, numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Both, for the work of one."""
        both = self._ask(queries.posterior_and_log_marginal, numbers)
        return both[..., :-1], both[..., -1] + self.schema.log_jacobian(numbers)

    def likeliest(self, numbers: np.ndarray, backend: Backend = NUMPY) -> np.ndarray:
        """`(fits, rows)`: the number of each row's likeliest cell."""
        return self._ask(queries.likeliest, numbers, backend)

    def gaussian_conditionals(self, numbers: np.ndarray) -> np.ndarray:
        """`(fits, rows, 3, cells, Gaussian columns)`. See `queries.gaussian_conditionals`."""
        return self._ask(queries.gaussian_conditionals, numbers)

    def fill(self, numbers: np.ndarray) -> np.ndarray:
        """Copy one table's numbers, with the conditional mean or mode of each missing one."""
        filled = numbers.astype(float)
        is_incomplete = np.isnan(numbers).any((0, 2))
        if is_incomplete.any():
            rows = filled[:, is_incomplete]
            filled[:, is_incomplete] = np.where(np.isnan(rows), self._ask(queries.filled, rows), rows)
        return filled

    def sample(self, counts: np.ndarray, random: np.random.Generator, tails: bool = True) -> np.ndarray:
        """Draw `(rows, columns)` numbers: so many from each cell of the first fit, in turn."""
        family, cells = self.schema.family, trees.take(self.cells, 0)
        rows = np.vstack([family.sample(random, trees.take(cells, i), counts[i]) for i in np.flatnonzero(counts)])
        if tails:
            rows = family.add_tails(random, rows, cells, np.arange(len(counts)).repeat(counts))
        return self.scaling.centre + self.scaling.scale * rows

    @taking_threads_from_blas()
    def _ask(self, query: queries.Query, numbers: np.ndarray, backend: Backend = NUMPY) -> np.ndarray:
        """Answer with the fast arithmetic, but with the precise one for the fits whose cells need it."""
        family = self.schema.family
        cells = NUMPY.run(family.prepare, (), self.cells)
        needs_precision = np.atleast_1d(NUMPY.run(cancels, (), family, cells))
        if not needs_precision.any():
            return self._ask_in_pieces(query, family, cells, numbers, backend)
        precise = self._ask_in_pieces(query, family.with_precision(True), cells, numbers, backend)
        if needs_precision.all():
            return precise
        return trees.select(needs_precision, precise, self._ask_in_pieces(query, family, cells, numbers, backend))

    def _pieces(self, family: Product, numbers: np.ndarray, backend: Backend) -> Iterator[_Piece]:
        fits = max(len(self.weights), len(numbers))
        for most_missing, positions in group_rows(numbers, family.coupled):
            row_numbers = numbers_a_row(family, self.width, most_missing)
            size = block_size(backend, row_numbers)
            if fits > 1 or not backend.COMPILES:  # equal pieces; otherwise the size is fixed, to be compiled once
                size = math.ceil(len(positions) / math.ceil(len(positions) / size))
            together = round_up(_NUMBERS_A_PIECE // (row_numbers * size) + 1, 1)
            for first_fit, first_row in product(range(0, fits, together), range(0, len(positions), size)):
                group = RowGroup(most_missing, positions[first_row : first_row + size])
                yield _Piece(slice(first_fit, first_fit + together), group, size)

    def _ask_in_pieces(
        self, query: queries.Query, family: Product, cells: Cells, numbers: np.ndarray, backend: Backend
    ) -> np.ndarray:
        """Return the answers as `(fits, rows, …)`."""
        parameters = queries.Parameters(self.scaling, self.weights, NUMPY.run(family.prepare_for_rows, (), cells))

        def answer(piece: _Piece) -> np.ndarray:
            rows = pick_rows(trees.for_fits(numbers, piece.fits), piece.group, family.coupled, piece.room)
            some_fits = trees.for_fits(parameters, piece.fits)
            return backend.run(queries.answer, (query, family), some_fits, rows, heavy=True)

        pieces = list(self._pieces(family, numbers, backend))
        answers = None
        for piece, part in zip(pieces, backend.each(answer, pieces), strict=True):
            if answers is None:
                fits = max(len(self.weights), len(numbers))
                answers = np.empty((fits, numbers.shape[1], *part.shape[1:-1]), part.dtype)
            positions = piece.group.positions
            answers[piece.fits, as_index(positions)] = np.moveaxis(part, -1, 1)[:, : len(positions)]
        return cast(np.ndarray, answers)
