"""Distributions that a user supplies, as members of a family."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from mdlbench.arrays import trees
from mdlbench.errors import InputError
from mdlbench.families.base.geometry import Cells, Geometry
from mdlbench.families.bernoulli import Bernoulli
from mdlbench.families.categorical import Categorical
from mdlbench.families.gaussian.diagonal import DiagonalGaussian
from mdlbench.families.gaussian.full import FullGaussian
from mdlbench.families.gaussian.normal import Normal, is_positive_definite
from mdlbench.families.poisson import Counts, Poisson


@dataclass(frozen=True, eq=False)
class Members:
    """Some distributions of one family. Indexing gives some of them, as `Members` again."""

    family: Geometry
    cells: Cells

    @property
    def means(self) -> np.ndarray:
        """A row for each member: its mean, its rates or its probabilities."""
        return self.cells.mean if isinstance(self.cells, Normal | Counts) else self.cells

    @property
    def covariances(self) -> np.ndarray | None:
        return self.cells.covariance if isinstance(self.cells, Normal) else None

    def __len__(self) -> int:
        return len(self.means)

    def __getitem__(self, index: ArrayLike | slice) -> "Members":
        return Members(self.family, trees.take(self.cells, np.atleast_1d(np.arange(len(self))[index])))  # type: ignore[index]

    def checked_weights(self, weights: ArrayLike | None) -> np.ndarray:
        """A weight for each member; by default 1."""
        values = np.ones(len(self)) if weights is None else np.array(weights, float)
        if values.shape != (len(self),) or not (np.isfinite(values).all() and values.min() >= 0 and values.any()):
            raise InputError(f"Expected {len(self)} finite weights, none negative and not all 0; got {weights!r}.")
        return values


def _table(name: str, values: ArrayLike, least: float = -np.inf, most: float = np.inf) -> np.ndarray:
    table = np.array(values, float)
    if table.ndim != 2 or not table.size:
        raise InputError(f"{name} needs a row for each distribution; got an array of shape {table.shape}.")
    if not ((table > least) & (table < most)).all():
        raise InputError(f"{name} must lie strictly between {least} and {most}.")
    return table


def gaussians(means: ArrayLike, covariances: ArrayLike) -> Members:
    """Make Gaussians.

    Parameters
    ----------
    means : array-like of shape (n, n_columns)
    covariances : array-like of shape (n, n_columns, n_columns), or (n, n_columns) for the diagonal family

    Returns
    -------
    Members

    Examples
    --------
    >>> gaussians([[0.0, 0.0], [3.0, 1.0]], [np.eye(2)] * 2)[1].means
    array([[3., 1.]])
    """
    centres, spreads = _table("means", means), np.array(covariances, float)
    full = (*centres.shape, centres.shape[1])
    if spreads.shape not in (full, centres.shape):
        raise InputError(f"covariances needs shape {full}, or {centres.shape} for variances; got {spreads.shape}.")
    for place in range(len(spreads)):
        if not is_positive_definite(spreads[place : place + 1]):
            raise InputError(f"Covariance {place} (counting from 0) is not symmetric and positive definite.")
    if spreads.ndim == 3:
        return Members(FullGaussian(width=full[1]), Normal(centres, (spreads + spreads.mT) / 2))
    return Members(DiagonalGaussian(width=full[1]), Normal(centres, spreads))


def bernoullis(probabilities: ArrayLike) -> Members:
    """Make distributions of independent 0/1 columns.

    Parameters
    ----------
    probabilities : array-like of shape (n, n_columns)

    Returns
    -------
    Members

    Examples
    --------
    >>> len(bernoullis([[0.1, 0.5], [0.9, 0.5]]))
    2
    """
    table = _table("probabilities", probabilities, 0, 1)
    return Members(Bernoulli(width=table.shape[1]), table)


def categoricals(probabilities: ArrayLike) -> Members:
    """Make distributions over the same categories, such as the topics of a topic model.

    Parameters
    ----------
    probabilities : array-like of shape (n, n_categories)

    Returns
    -------
    Members

    Examples
    --------
    >>> len(categoricals([[0.2, 0.3, 0.5]]))
    1
    """
    table = _table("probabilities", probabilities, 0, 1)
    if not np.allclose(table.sum(1), 1, rtol=0, atol=1e-5):
        raise InputError("Each row of probabilities must sum to 1.")
    return Members(Categorical(width=1, levels=table.shape[1:]), table / table.sum(1, keepdims=True))


def poissons(rates: ArrayLike) -> Members:
    """Make distributions of independent counts.

    Parameters
    ----------
    rates : array-like of shape (n, n_columns)

    Returns
    -------
    Members

    Examples
    --------
    >>> len(poissons([[1.0], [20.0]]))
    2
    """
    table = _table("rates", rates, 0)
    return Members(Poisson(width=table.shape[1]), Counts(table))
