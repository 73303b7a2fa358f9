"""Student-t tails for Gaussian cells: a row's precision is the cell's, times a hidden Gamma variable u of mean 1."""

import math
from typing import NamedTuple

from mdlbench.arrays import Array, kernels, namespace, ratio
from mdlbench.families.base.family import EStep, Sums
from mdlbench.families.base.rows import Rows
from mdlbench.families.gaussian.normal import LOG_2PI, Normal

FEWEST_DOF = 2.5  # a variance needs more than 2
FIRST_DOF = 12.0
MOST_DOF = 500.0  # as good as Gaussian


class StudentSums(NamedTuple):
    normal: Sums  # the Gaussian's, in which a row's observed values count u times
    mass: Array  # (fits, cells) the sum of u
    found: Array  # (fits,) the sum of u − 1 − ln u, which grows with the spread of u
    expected: Array  # (fits,) what `found` would be if the degrees of freedom were the likeliest


def squared_distances(step: EStep) -> Array:
    """The `(fits, cells, rows)` squared Mahalanobis distances of the observed values, from a Gaussian E-step."""
    return 2 * namespace(step.scores).maximum(step.peak - step.scores, 0)


def student_e_step(normal: EStep, rows: Rows, cells: Normal, offset: Array) -> EStep:
    """Turn a Gaussian E-step, which was made without an offset, into that of Student-t cells."""
    assert cells.dof is not None
    xp, library = namespace(offset), kernels(offset)
    dof = cells.dof[..., None]
    observed = rows.sum_observed(xp.ones_like(cells.mean[:, :1]))  # (fits, 1, rows or 1) columns
    distances = squared_distances(normal)
    constant = library.gammaln((dof + observed) / 2) - library.gammaln(dof / 2)
    constant += observed / 2 * (LOG_2PI - xp.log(dof * math.pi))
    scores = normal.peak + offset[..., None] + constant - (dof + observed) / 2 * xp.log(1 + distances / dof)

    def collect(responsibilities: Array) -> StudentSums:
        precisions = (dof + observed) / (dof + distances)  # the posterior mean of u
        weights = responsibilities * precisions
        found = responsibilities * (precisions - 1 - xp.log(precisions))
        prior_shape = dof[:, :1] / 2  # which all cells share
        posterior_shape = (dof[:, :1] + observed) / 2
        expected = library.digamma(posterior_shape) - library.digamma(prior_shape)
        expected = (expected - xp.log(posterior_shape / prior_shape)) * responsibilities.sum(1, keepdims=True)
        sums = normal.collect(weights, responsibilities)
        return StudentSums(sums, weights.sum(-1), found.sum((1, 2)), expected.sum((1, 2)))

    return EStep(scores, collect)


def next_dof(sums: StudentSums, dof: Array, width: int) -> Array:
    """The step of Hasannasab et al. (2021), solved as if a row's `expected` were `1/ν − 1/(ν + width)`."""
    product = dof * (dof + width) * ratio(sums.expected, sums.found, MOST_DOF)[:, None]
    return (namespace(dof).sqrt(width**2 / 4 + product) - width / 2).clip(FEWEST_DOF, MOST_DOF)
