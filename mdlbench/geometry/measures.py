"""The public face of the geometry: divergences, centroids, the metric, and the induced prior, for `Members`."""

import numpy as np
from numpy.typing import ArrayLike

from mdlbench.arrays import trees
from mdlbench.errors import InputError, check_number
from mdlbench.families.base.geometry import Cells, Geometry
from mdlbench.families.categorical import Categorical
from mdlbench.families.gaussian.full import FullGaussian
from mdlbench.geometry import prior
from mdlbench.geometry.centroids import converged_move, expectation_side, natural_side
from mdlbench.geometry.members import Members, gaussians, poissons  # noqa: F401 (the examples use these)


def family_of(*members: Members) -> Geometry:
    if not all(isinstance(each, Members) for each in members):
        raise InputError("Make the distributions with gaussians, bernoullis, categoricals or poissons.")
    if len(families := {each.family for each in members}) > 1:
        raise InputError(f"The distributions must be of one family; got {' and '.join(sorted(map(repr, families)))}.")
    return members[0].family


def _batch(members: Members) -> Cells:
    return trees.take(members.cells, None)


def divergence(first: Members, second: Members) -> np.ndarray:
    """Compute the Kullback-Leibler divergence of each of the first from each of the second.

    Parameters
    ----------
    first, second : Members

    Returns
    -------
    ndarray of shape (len(first), len(second))
        `D(first[i] ‖ second[j])`, in nats.

    Examples
    --------
    >>> divergence(gaussians([[0.0]], [[1.0]]), gaussians([[0.0], [2.0]], [[1.0], [1.0]]))
    array([[0., 2.]])
    """
    return np.maximum(
        prior.pairwise_divergences(family_of(first, second).divergence, _batch(first), _batch(second))[0].T, 0
    )


def centroid(
    left: Members | None = None,
    right: Members | None = None,
    left_weights: ArrayLike | None = None,
    right_weights: ArrayLike | None = None,
) -> Members:
    """Find the c that minimises `Σ left_weights · D(left ‖ c) + Σ right_weights · D(c ‖ right)`.

    Parameters
    ----------
    left, right : Members, optional
        `left` alone matches moments, and `right` alone averages θ.
        The same on both sides gives the symmetrised centroid.
    left_weights, right_weights : array-like, optional
        1 for each by default.

    Returns
    -------
    Members
        Just one.

    Examples
    --------
    >>> rates = poissons([[1.0], [9.0]])
    >>> centroid(rates).means, centroid(right=rates).means, centroid(rates, rates).means.round(3)
    (array([[5.]]), array([[3.]]), array([[3.934]]))
    """
    if not (given := [side for side in (left, right) if side is not None]):
        raise InputError("A centroid needs distributions on its left or its right.")
    family = family_of(*given)
    lefts, rights = (
        [] if members is None else [side(family, members.checked_weights(weights)[None, None], _batch(members))]
        for side, members, weights in ((expectation_side, left, left_weights), (natural_side, right, right_weights))
    )
    first = lefts[0].point if lefts else _batch(given[0][0])
    return Members(family, trees.take(family.bare(converged_move(family, first, lefts, rights)), 0))


def fisher_metric(members: Members) -> np.ndarray:
    """Compute the Fisher metric in the canonical coordinates θ, which is the covariance of the statistic t(x).

    Parameters
    ----------
    members : Members
        For Gaussians t(x) is x, then each `x[i] * x[j]` with i ≤ j (i = j if diagonal). For categoricals it indicates
        each category but the last. For the others it is x.

    Returns
    -------
    ndarray of shape (len(members), dimension, dimension)
        Its inverse is the metric in the expectation coordinates η.

    Examples
    --------
    >>> fisher_metric(gaussians([[0.0]], [[3.0]]))
    array([[[ 3.,  0.],
            [ 0., 18.]]])
    """
    family = family_of(members)
    basis, d = np.eye(family.dimension), family.width
    cells = trees.take(members.cells, np.s_[:, None])
    if members.covariances is None:
        padded = np.pad(basis, ((0, 0), (0, isinstance(family, Categorical))))
        return family.metric_product(cells, padded)[..., : len(basis)]
    if not isinstance(family, FullGaussian):
        return np.concatenate(family.metric_product(cells, (basis[:, :d], basis[:, d:])), axis=-1)
    pairs, halves = (..., *np.triu_indices(d)), np.zeros((len(basis), d, d))
    halves[pairs] = basis[:, d:] / 2
    shifts, stretches = family.metric_product(cells, (basis[:, :d], halves + halves.mT))
    return np.concatenate([shifts, stretches[pairs]], axis=-1)


def _against(members: Members, references: Members, weights: ArrayLike | None) -> tuple:
    family, shares = family_of(members, references), references.checked_weights(weights)
    return family, _batch(members), _batch(references[shares > 0]), shares[None, shares > 0] / shares.sum()


def log_prior(members: Members, references: Members, weights: ArrayLike | None = None) -> np.ndarray:
    """Compute the prior that reference distributions induce, `ln Σ weights · exp(−D(member ‖ reference))`, normalised.

    Parameters
    ----------
    members, references : Members
    weights : array-like of shape (len(references),), optional
        Scaled to sum to 1.

    Returns
    -------
    ndarray of shape (len(members),)
        A log-density against the family's Riemannian volume. Its constant is that of a Laplace approximation.

    Examples
    --------
    >>> log_prior(poissons([[4.0], [9.0]]), poissons([[4.0]])).round(2)
    array([-0.92, -3.22])
    """
    return prior.log_prior(*_against(members, references, weights))[0]


def code_length(
    members: Members, references: Members, step: float, weights: ArrayLike | None = None
) -> prior.CodeLength:
    """Compute the length of each member's code under that prior.

    Parameters
    ----------
    members, references : Members
    step : float
        Of the grid to which each coordinate of η is rounded.
    weights : array-like of shape (len(references),), optional

    Returns
    -------
    CodeLength
        In nats: `total`, and its parts `novelty`, `normaliser`, `volume` and `precision`.

    Examples
    --------
    >>> code_length(poissons([[4.0], [9.0]]), poissons([[4.0]]), step=0.01).total.round(2)
    array([6.22, 8.92])
    """
    check_number("step", step, np.finfo(float).tiny)
    family, cells, others, shares = _against(members, references, weights)
    return trees.take(prior.code_length(family, cells, others, shares, step), 0)
