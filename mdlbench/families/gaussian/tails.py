"""Student-t tails for Gaussian cells: a row's precision is the cell's, times a hidden Gamma variable u of mean 1."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from mdlbench.arrays import Array, kernels, namespace, ratio
from mdlbench.families.base.family import EStep, Sums
from mdlbench.families.base.rows import Rows
from mdlbench.families.gaussian.normal import Normal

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


def _by_row(rows: Rows, dof: Array, width: int, term: Callable[[Array, Array], Array]) -> Array:
    """`(fits, cells, rows or 1)`: a function of each cell's degrees of freedom and each row's count of observed values.

    It is worked out once for each count, in float64, since it is a small difference of large numbers.
    """
    xp = namespace(dof)
    counts = np.arange(width + 1.0) if rows.missing is not None else np.full(1, float(width))
    table = term(dof[..., None].astype(np.float64), counts).astype(dof.dtype)
    return table if rows.missing is None else kernels(dof).gather(table, (~xp.isnan(rows.values)).sum(1))


def _log_constant(dof: Array, observed: Array) -> Array:
    """What the log-density at a cell's mean gains over the Gaussian's."""
    gammaln = kernels(dof).gammaln
    return gammaln((dof + observed) / 2) - gammaln(dof / 2) - observed / 2 * namespace(dof).log(dof / 2)


def _expected_spread(dof: Array, observed: Array) -> Array:
    digamma = kernels(dof).digamma
    return digamma((dof + observed) / 2) - digamma(dof / 2) - namespace(dof).log1p(observed / dof)


def student_e_step(normal: EStep, rows: Rows, cells: Normal, offset: Array) -> EStep:
    """Turn a Gaussian E-step, which was made without an offset, into that of Student-t cells."""
    assert cells.dof is not None
    xp = namespace(offset)
    by_row = partial(_by_row, rows, width=cells.mean.shape[-1])
    all_dof, dof = cells.dof, cells.dof[..., None]
    observed = rows.sum_observed(xp.ones_like(cells.mean[:, :1]))  # (fits, 1, rows or 1) columns

    # 1 + distance² / dof. The large arrays are changed in place, which spares NumPy a third of its time.
    stretch = normal.scores - normal.peak
    stretch *= -2 / dof
    stretch = xp.abs(stretch)  # rounding may have made a distance negative
    stretch += 1
    log_stretch = xp.log(stretch)
    scores = log_stretch * (-(dof + observed) / 2)
    scores += normal.peak + offset[..., None] + by_row(all_dof, term=_log_constant)

    def collect(responsibilities: Array) -> StudentSums:
        # In a fit, all cells share their degrees of freedom. The posterior mean of u is `at_mean / stretch`.
        at_mean = 1 + observed / dof[:, :1]
        weights = responsibilities / stretch
        weights *= at_mean
        mass, row_weights = weights.sum(-1), responsibilities.sum(1, keepdims=True)
        found = mass.sum(-1) + xp.vecdot(responsibilities, log_stretch).sum(-1)
        found -= (row_weights * (1 + xp.log(at_mean))).sum((1, 2))
        expected = (row_weights * by_row(all_dof[:, :1], term=_expected_spread)).sum((1, 2))
        return StudentSums(normal.collect(weights, responsibilities), mass, found, expected)

    return EStep(scores, collect)


def next_dof(sums: StudentSums, dof: Array, width: int) -> Array:
    """The step of Hasannasab et al. (2021), solved as if a row's `expected` were `1/ν − 1/(ν + width)`."""
    product = dof * (dof + width) * ratio(sums.expected, sums.found, MOST_DOF)[:, None]
    return (namespace(dof).sqrt(width**2 / 4 + product) - width / 2).clip(FEWEST_DOF, MOST_DOF)
