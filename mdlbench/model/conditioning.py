"""The distribution of a row's missing values, given its observed ones: their means, and draws from it.

It is a mixture again. The cells are weighted by their responsibilities for the row. Within a cell, the Gaussian
columns are conditioned on one another, and all others are independent. Values are those of `Schema.read`.
"""

from collections.abc import Iterator
from typing import NamedTuple, cast

import numpy as np
from scipy.special import softmax

from mdlbench.arrays import trees
from mdlbench.families import BERNOULLI
from mdlbench.families.base.laws import GAUSSIAN_DOF, StudentLaw
from mdlbench.families.base.rows import Rows
from mdlbench.families.gaussian.normal import Normal
from mdlbench.model.density import Density, in_pieces
from mdlbench.model.mixture import Mixture

NUMBERS_AT_A_TIME = 2**22
NEGLIGIBLE = 1e-12  # responsibility


class GaussianConditionals(NamedTuple):
    """Under each cell of a lone mixture, the missing Gaussian numbers of a row are Student t."""

    mixture: Mixture
    centres: np.ndarray  # (cells, rows, columns)
    deviations: np.ndarray  # (cells, rows, columns) the standard deviations that they would have without tails
    dof: np.ndarray  # (cells, rows)
    widening: np.ndarray  # (cells, rows) the factor by which tails multiply the variances

    @classmethod
    def of(cls, mixture: Mixture, numbers: np.ndarray) -> "GaussianConditionals":
        centres, deviations, distances = mixture.gaussian_conditionals(numbers[None])[0].transpose(1, 2, 0, 3)
        observed = np.broadcast_to(np.isfinite(numbers[:, : mixture.schema.continuous]).sum(1), centres.shape[:2])
        dof = cast(Normal, mixture.gaussian_cells()).dof
        if dof is None:
            return cls(mixture, centres, deviations, GAUSSIAN_DOF + observed, np.ones(observed.shape))
        return cls(mixture, centres, deviations, dof.T + observed, (dof.T + distances[..., 0]) / (dof.T + observed))

    def law(self, place: int) -> StudentLaw:
        """The `(cells, rows)` law of one column, for the rows that lack it."""
        schema, zero = self.mixture.schema, None
        if place in schema.spikes:
            entry = schema.spikes[place] - schema.family.columns_of(BERNOULLI).start
            of_cells = schema.family.entry_of(BERNOULLI, self.mixture.cells)[0, :, entry, None]
            zero = np.broadcast_to(of_cells, self.dof.shape)
        scales = self.deviations[..., place] * np.sqrt(self.widening)
        return StudentLaw(schema.by_place[place], self.centres[..., place].copy(), scales, self.dof, zero)


def log_joint(density: Density, values: np.ndarray) -> np.ndarray:
    """`(cells of all mixtures, rows)`: each cell's log-weight plus the log-density of the row's observed values."""
    return np.vstack([mixture.log_joint(mixture.schema.to_numbers(values)[None])[0].T for mixture in density])


def _responsibilities(density: Density, values: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For some of the incomplete rows at a time, give their positions and `(cells of all mixtures, rows)` shares."""
    incomplete = np.flatnonzero(density[0].schema.is_missing(values).any(1))
    size = NUMBERS_AT_A_TIME // sum(mixture.width for mixture in density) + 1
    for first in range(0, len(incomplete), size):
        rows = incomplete[first : first + size]
        yield rows, softmax(log_joint(density, values[rows]), 0)


def _gaussian_terms(mixture: Mixture, values: np.ndarray, responsibilities: np.ndarray) -> np.ndarray:
    """One mixture's terms of the `(rows, Gaussian columns)` means, for its `(cells, rows)` responsibilities."""
    schema = mixture.schema
    conditionals = GaussianConditionals.of(mixture, schema.to_numbers(values))
    missing = schema.is_missing(values)[:, : schema.continuous]
    terms = np.zeros(missing.shape)
    for place in np.flatnonzero(missing.any(0)).tolist():
        cells, rows = np.nonzero((responsibilities > NEGLIGIBLE) & missing[:, place])
        means = trees.take(conditionals.law(place), (cells, rows)).mean()
        terms[:, place] = np.bincount(rows, responsibilities[cells, rows] * means, len(values))
    return terms


def _gaussian_means(density: Density, values: np.ndarray, responsibilities: np.ndarray) -> np.ndarray:
    """`(rows, Gaussian columns)`, for `(cells of all mixtures, rows)` responsibilities."""
    schema = density[0].schema
    means = np.zeros((len(values), schema.continuous))
    edges = np.cumsum([mixture.width for mixture in density])[:-1]
    for mixture, its_responsibilities in zip(density, np.split(responsibilities, edges), strict=True):
        pieces = min(3 * means.size * mixture.width // NUMBERS_AT_A_TIME + 1, len(values))
        for rows in np.array_split(np.arange(len(values)), pieces):
            means[rows] += _gaussian_terms(mixture, values[rows], its_responsibilities[:, rows])
    for place, column in schema.mapped_columns.items():
        if column.bounds:  # rounding can carry a mean just past a bound
            means[:, place] = np.clip(means[:, place], column.bounds.low, column.bounds.high)
    return means


def _best_guesses(density: Density, values: np.ndarray, responsibilities: np.ndarray) -> Iterator[np.ndarray]:
    """`(rows, its columns)` for each part of the family in turn."""
    family = density[0].schema.family
    for index, part in enumerate(family.parts):
        if part.is_gaussian:
            yield _gaussian_means(density, values, responsibilities)
        else:
            cells = trees.join([mixture.cells[index] for mixture in density], 1)
            rows = Rows(values.T[None, family.columns[index]])
            yield part.fill(rows, cells, responsibilities[None])[0].T


def conditional_means(density: Density, values: np.ndarray) -> np.ndarray:
    """Copy the values, with a mean for each missing number and a mode for each missing category."""
    density = tuple(in_pieces(density))
    schema = density[0].schema
    filled = values.astype(float)
    for rows, responsibilities in _responsibilities(density, values):
        guesses = np.hstack(list(_best_guesses(density, values[rows], responsibilities)))
        guesses[:, list(schema.spikes.values())] = 0  # the mean has already allowed for the zeros
        filled[rows] = np.where(schema.is_missing(values[rows]), guesses, values[rows])
    return filled


def _draw_from_cell(cell: Mixture, values: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Complete each row by one draw from one cell.

    A draw from the whole cell, less its own conditional mean, has the conditional covariance.
    """
    schema, count = cell.schema, len(values)
    drawn = cell.sample(np.array([count]), random, tails=False)
    if schema.continuous:
        numbers = schema.to_numbers(values)
        both = GaussianConditionals.of(cell, np.vstack([numbers, np.where(np.isnan(numbers), np.nan, drawn)]))
        (centres,), (dof,), (widening,) = both.centres, both.dof, both.widening
        scales = np.sqrt(widening * dof / random.chisquare(dof))[:count, None]
        noise = drawn[:, : schema.continuous] - centres[count:]
        drawn[:, : schema.continuous] = centres[:count] + scales * noise
    return np.where(schema.is_missing(values), schema.to_values(drawn), values)


def _draw_cells(responsibilities: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    """`(count, rows)` cells, from `(cells, rows)` responsibilities. One search serves all rows, laid end to end."""
    cells, rows = responsibilities.shape
    offsets = np.arange(rows)
    cumulative = responsibilities.cumsum(0)
    end_to_end = (cumulative / cumulative[-1] + offsets).T.ravel()
    found = end_to_end.searchsorted(offsets + random.random((count, rows)), "right")
    return np.minimum(found - cells * offsets, cells - 1)


def conditional_draws(
    density: Density, values: np.ndarray, count: int, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Make `(count, rows, columns)` completed copies, each with an independent draw of every row's missing values.

    Also return the `(count, rows)` cells that completed them, numbered through all mixtures. A complete row has −1.
    """
    density = tuple(in_pieces(density))
    copies = np.repeat(values[None].astype(float), count, 0)
    chosen = np.full(copies.shape[:2], -1)
    for rows, responsibilities in _responsibilities(density, values):
        chosen[:, rows] = _draw_cells(responsibilities, count, random)

    cells = [(mixture, cell) for mixture in density for cell in range(mixture.width)]
    order = np.argsort(chosen.ravel(), kind="stable")
    _complete, *groups = np.split(order, np.searchsorted(chosen.ravel()[order], np.arange(len(cells))))
    all_rows = copies.reshape(-1, values.shape[1])
    size = NUMBERS_AT_A_TIME // (8 * values.shape[1]) + 1
    for (mixture, cell), group in zip(cells, groups, strict=True):
        for first in range(0, len(group), size):
            some = group[first : first + size]
            all_rows[some] = _draw_from_cell(mixture.take_cells(np.s_[cell : cell + 1]), all_rows[some], random)
    return copies, chosen
