"""What a density makes of the gaps in the values of `Schema.read`: their conditional means, or draws."""

from collections.abc import Iterator

import numpy as np
from scipy.special import softmax

from mdlbench.arrays import trees
from mdlbench.estimators.views import View, Views, in_pieces

_NUMBERS_AT_A_TIME, _NEGLIGIBLE = 2**22, 1e-12
# The trapezoid rule over the inverse hyperbolic sine of a standard score, which reaches far into a t's tails.
_NODES = np.sinh(np.linspace(-4.5, 4.5, 31))
_GAUSSIAN_DOF = 1e9


def _joints(views: Views, values: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For some of the rows with gaps at a time: their positions, and `(cells of all views, rows)` log-densities."""
    (rows,) = np.nonzero(views[0].schema.lacking(values).any(1))
    size = _NUMBERS_AT_A_TIME // sum(view.density.weights.size for view in views) + 1
    for some in (rows[first : first + size] for first in range(0, len(rows), size)):
        yield some, np.vstack([view.ask("joint", values[some]) for view in views])


def _conditionals(view: View, numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Each cell's law of the missing measurements, given the others.

    Returns `(cells, rows, columns)` centres and Gaussian standard deviations; then `(cells, rows)` degrees of freedom,
    and the factors by which tails multiply the variances.
    """
    centres, spreads, distances = view.density.ask("unknown", numbers[None])[0].transpose(1, 2, 0, 3)
    dof = _GAUSSIAN_DOF if view.density.dof is None else view.density.dof.T
    known = np.zeros(centres.shape[:2]) + np.isfinite(numbers[:, : centres.shape[2]]).sum(1)
    widening = known**0 if view.density.dof is None else (dof + distances[..., 0]) / (dof + known)
    return centres, spreads, dof + known, widening


def _measured_means(view: View, values: np.ndarray, posterior: np.ndarray) -> np.ndarray:
    """This view's terms of the `(rows, columns)` means of the missing measurements."""
    schema, sums = view.schema, np.zeros((len(values), view.schema.continuous))
    (centres, spreads, dof, widening), lacking = _conditionals(view, schema.mapped(values)), schema.lacking(values)
    for place in np.flatnonzero(lacking[:, : schema.continuous].any(0)).tolist():
        column, at = schema.columns[schema.order[place]], np.nonzero((posterior > _NEGLIGIBLE) & lacking[:, place])
        means, shares = centres[..., place][at], posterior[at]
        if column.bounds or column.warp:
            odds = np.hypot(1, _NODES) * np.exp(-(dof[at][:, None] + 1) / 2 * np.log1p(_NODES**2 / dof[at][:, None]))
            nodes = means[:, None] + (spreads[..., place][at] * np.sqrt(widening[at]))[:, None] * _NODES
            means = np.average(column.back(np.where(odds > 0, nodes, means[:, None])), 1, odds)
        if place in schema.spikes:  # whose marks are the last entries of the Bernoulli part
            entry = list(schema.spikes).index(place) - len(schema.spikes)
            means = means * (1 - view.density.cells[1][0, at[0], entry])
        sums[:, place] = np.bincount(at[1], shares * means, len(values))
    return sums


def _discrete_cells(views: Views) -> tuple[np.ndarray, ...]:
    """Each discrete part's `(cells of all views, entries)` means."""
    return trees.join([trees.take(view.density.cells[view.schema.continuous > 0 :], 0) for view in views])


def means(views: Views, values: np.ndarray) -> np.ndarray:
    """With a mean for each missing number, and a mode for each missing category."""
    views, schema, filled = tuple(in_pieces(views)), views[0].schema, values.astype(float)
    edges = np.cumsum([view.density.weights.size for view in views])
    families, cells = schema.observer.family.parts[schema.continuous > 0 :], _discrete_cells(views)
    for rows, joint in _joints(views, values):
        posterior, measured = softmax(joint, 0), np.zeros((len(rows), schema.continuous))
        for view, own in zip(views, np.split(posterior, edges[:-1]), strict=True):
            pieces = min(len(rows) * len(own) * schema.continuous * 3 // _NUMBERS_AT_A_TIME + 1, len(rows))
            for some in np.array_split(np.arange(len(rows)), pieces) if schema.continuous else ():
                measured[some] += _measured_means(view, values[rows[some]], own[:, some])
        modes = (family.typical(posterior.T @ own) for family, own in zip(families, cells, strict=True))  # type: ignore[attr-defined]
        for place, column in schema.bent.items():  # rounding can carry a mean just past a bound
            if column.bounds:
                measured[:, place] = np.clip(measured[:, place], column.bounds.low, column.bounds.high)
        guesses = np.hstack([measured, *modes])
        guesses[:, list(schema.spikes.values())] = 0  # the mean has already allowed for the zeros
        filled[rows] = np.where(schema.lacking(values[rows]), guesses, values[rows])
    return filled


def _tempered(views: Views, joint: np.ndarray) -> np.ndarray:
    """The networks of a stack are weighed by the root of a row's likelihood, not by all of it.

    A training row is likeliest under those that have overfitted it, and their draws would be too sure.
    """
    firsts, weights = trees.take(trees.join([(view.firsts, view.density.weights) for view in views], 1), 0)
    if firsts is None:
        return joint
    (starts,) = np.nonzero(firsts)
    likelihoods = np.logaddexp.reduceat(joint, starts) - np.log(np.add.reduceat(weights, starts))[:, None]
    return joint - np.repeat(likelihoods / 2, np.diff(starts, append=len(joint)), 0)


def _drawn(cell: View, values: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """One draw for each row from one cell. A draw from the whole cell is moved by what the known values say."""
    schema, count, own = cell.schema, len(values), np.s_[:, : cell.schema.continuous]
    drawn, numbers = cell.density._replace(dof=None).sample(np.array([count]), random), schema.mapped(values)
    if schema.continuous:
        both = np.vstack([numbers, np.where(np.isnan(numbers), np.nan, drawn)])
        centres, _, dof, widening = (each[0] for each in _conditionals(cell, both))
        scales = np.sqrt(widening * dof / random.chisquare(dof))[:count, None]
        drawn[own] = centres[:count] + scales * (drawn[own] - centres[count:])
    return np.where(schema.lacking(values), schema.unmapped(drawn), values)


def draws(views: Views, values: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    """`(count, rows, columns)` completed copies, whose gaps are independent draws given the rest of each row."""
    views, filled = tuple(in_pieces(views)), np.repeat(values[None].astype(float), count, 0)
    chosen = np.full(filled.shape[:2], -1)
    for rows, joint in _joints(views, values):
        for row, cumulative in zip(rows, softmax(_tempered(views, joint), 0).T.cumsum(1), strict=True):
            chosen[:, row] = cumulative.searchsorted(cumulative[-1] * (1 - random.random(count)))
    cells = [(view, i) for view in views for i in range(view.density.weights.size)]
    order, flat = np.argsort(chosen.ravel(), kind="stable"), filled.reshape(-1, values.shape[1])
    groups = np.split(order, np.searchsorted(chosen.ravel()[order], np.arange(len(cells))))[1:]
    for (view, i), group in zip(cells, groups, strict=True):
        if len(group):
            flat[group] = _drawn(view.some(np.s_[i : i + 1]), flat[group], random)
    return filled
