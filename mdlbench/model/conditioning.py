"""The distribution of a row's missing values, given its observed ones: their means, and draws from it.

It is a mixture again. The cells are weighted by their responsibilities for the row. Within a cell, the Gaussian
columns are conditioned on one another, and all others are independent. Values are those of `Schema.read`.
"""

from collections.abc import Iterator
from typing import NamedTuple, cast

import numpy as np
from scipy import stats
from scipy.special import softmax

from mdlbench.arrays import trees
from mdlbench.families import BERNOULLI
from mdlbench.families.base.column import Column
from mdlbench.families.base.rows import Rows
from mdlbench.families.gaussian.normal import Normal
from mdlbench.model.density import Density, in_pieces
from mdlbench.model.mixture import Mixture

_NUMBERS_AT_A_TIME = 2**22
_NEGLIGIBLE = 1e-12  # responsibility
_GAUSSIAN_DOF = 1e9
# Standard scores for the trapezoid rule. They are even in their inverse hyperbolic sine, to reach far into a t's tails.
_NODES = np.sinh(np.linspace(-4.5, 4.5, 31))


class _Conditionals(NamedTuple):
    """Under each cell, the missing Gaussian numbers of a row are Student t."""

    centres: np.ndarray  # (cells, rows, columns)
    deviations: np.ndarray  # (cells, rows, columns) the standard deviations that they would have without tails
    dof: np.ndarray  # (cells, rows)
    widening: np.ndarray  # (cells, rows) the factor by which tails multiply the variances


def _conditionals(mixture: Mixture, numbers: np.ndarray) -> _Conditionals:
    centres, deviations, distances = mixture.gaussian_conditionals(numbers[None])[0].transpose(1, 2, 0, 3)
    observed = np.broadcast_to(np.isfinite(numbers[:, : mixture.schema.continuous]).sum(1), centres.shape[:2])
    dof = cast(Normal, mixture.gaussian_cells()).dof
    if dof is None:
        return _Conditionals(centres, deviations, _GAUSSIAN_DOF + observed, np.ones(observed.shape))
    return _Conditionals(centres, deviations, dof.T + observed, (dof.T + distances[..., 0]) / (dof.T + observed))


def _log_joints(density: Density, values: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For some of the incomplete rows at a time, give their positions and `(cells of all mixtures, rows)` scores."""
    incomplete = np.flatnonzero(density[0].schema.is_missing(values).any(1))
    size = _NUMBERS_AT_A_TIME // sum(mixture.width for mixture in density) + 1
    for first in range(0, len(incomplete), size):
        rows = incomplete[first : first + size]
        scores = [mixture.log_joint(mixture.schema.to_numbers(values[rows])[None])[0].T for mixture in density]
        yield rows, np.vstack(scores)


def _mean_value(column: Column, centres: np.ndarray, scales: np.ndarray, dof: np.ndarray) -> np.ndarray:
    """The means in the data's units of a column whose mapped numbers are Student t."""
    node_weights = np.hypot(1, _NODES) * stats.t.pdf(_NODES, dof[:, None])
    numbers = centres[:, None] + np.where(node_weights > 0, scales[:, None] * _NODES, 0)
    return np.average(column.back(numbers), 1, node_weights)


def _zero_probabilities(mixture: Mixture, place: int) -> np.ndarray:
    """Each cell's probability of 0 in the zero-inflated column at this place."""
    family = mixture.schema.family
    entry = mixture.schema.spikes[place] - family.columns_of(BERNOULLI).start
    return family.entry_of(BERNOULLI, mixture.cells)[0, :, entry]


def _gaussian_terms(mixture: Mixture, values: np.ndarray, responsibilities: np.ndarray) -> np.ndarray:
    """One mixture's terms of the `(rows, Gaussian columns)` means, for its `(cells, rows)` responsibilities."""
    schema = mixture.schema
    conditionals = _conditionals(mixture, schema.to_numbers(values))
    missing = schema.is_missing(values)[:, : schema.continuous]
    terms = np.zeros(missing.shape)
    for place in np.flatnonzero(missing.any(0)).tolist():
        cells, rows = np.nonzero((responsibilities > _NEGLIGIBLE) & missing[:, place])
        means = conditionals.centres[cells, rows, place]
        if place in schema.mapped_columns:
            scales = conditionals.deviations[cells, rows, place] * np.sqrt(conditionals.widening[cells, rows])
            means = _mean_value(schema.by_place[place], means, scales, conditionals.dof[cells, rows])
        if place in schema.spikes:
            means = means * (1 - _zero_probabilities(mixture, place)[cells])
        terms[:, place] = np.bincount(rows, responsibilities[cells, rows] * means, len(values))
    return terms


def _gaussian_means(density: Density, values: np.ndarray, responsibilities: np.ndarray) -> np.ndarray:
    """`(rows, Gaussian columns)`, for `(cells of all mixtures, rows)` responsibilities."""
    schema = density[0].schema
    means = np.zeros((len(values), schema.continuous))
    edges = np.cumsum([mixture.width for mixture in density])[:-1]
    for mixture, its_responsibilities in zip(density, np.split(responsibilities, edges), strict=True):
        pieces = min(3 * means.size * mixture.width // _NUMBERS_AT_A_TIME + 1, len(values))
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
    for rows, log_joint in _log_joints(density, values):
        guesses = np.hstack(list(_best_guesses(density, values[rows], softmax(log_joint, 0))))
        guesses[:, list(schema.spikes.values())] = 0  # the mean has already allowed for the zeros
        filled[rows] = np.where(schema.is_missing(values[rows]), guesses, values[rows])
    return filled


def _tempered(density: Density, log_joint: np.ndarray) -> np.ndarray:
    """Weigh the networks of a stack by the square root of a row's likelihood, and not by all of it.

    A training row is likeliest under those that have overfitted it, and their draws would be too sure.
    """
    firsts, weights = trees.take(trees.join([(mixture.firsts, mixture.weights) for mixture in density], 1), 0)
    if firsts is None:
        return log_joint
    starts = np.flatnonzero(firsts)
    log_likelihoods = np.logaddexp.reduceat(log_joint, starts) - np.log(np.add.reduceat(weights, starts))[:, None]
    widths = np.diff(starts, append=len(log_joint))
    return log_joint - np.repeat(log_likelihoods / 2, widths, 0)


def _draw_from_cell(cell: Mixture, values: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Complete each row by one draw from one cell.

    A draw from the whole cell, less its own conditional mean, has the conditional covariance.
    """
    schema, count = cell.schema, len(values)
    drawn = cell.sample(np.array([count]), random, tails=False)
    if schema.continuous:
        numbers = schema.to_numbers(values)
        both = _conditionals(cell, np.vstack([numbers, np.where(np.isnan(numbers), np.nan, drawn)]))
        centres, _, dof, widening = trees.take(both, 0)
        scales = np.sqrt(widening * dof / random.chisquare(dof))[:count, None]
        noise = drawn[:, : schema.continuous] - centres[count:]
        drawn[:, : schema.continuous] = centres[:count] + scales * noise
    return np.where(schema.is_missing(values), schema.to_values(drawn), values)


def conditional_draws(density: Density, values: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    """Make `(count, rows, columns)` completed copies, each with an independent draw of every row's missing values."""
    density = tuple(in_pieces(density))
    copies = np.repeat(values[None].astype(float), count, 0)
    chosen = np.full(copies.shape[:2], -1)  # the cell that completes each copy of each row
    for rows, log_joint in _log_joints(density, values):
        cumulative = softmax(_tempered(density, log_joint), 0).T.cumsum(1)
        for row, row_cumulative in zip(rows, cumulative, strict=True):
            chosen[:, row] = row_cumulative.searchsorted(row_cumulative[-1] * (1 - random.random(count)))

    cells = [(mixture, cell) for mixture in density for cell in range(mixture.width)]
    order = np.argsort(chosen.ravel(), kind="stable")
    _complete, *groups = np.split(order, np.searchsorted(chosen.ravel()[order], np.arange(len(cells))))
    all_rows = copies.reshape(-1, values.shape[1])
    for (mixture, cell), group in zip(cells, groups, strict=True):
        if len(group):
            all_rows[group] = _draw_from_cell(mixture.take_cells(np.s_[cell : cell + 1]), all_rows[group], random)
    return copies
