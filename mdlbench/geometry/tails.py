"""Student-t tails for Gaussian cells: a row's precision is the cell's times a hidden Gamma variable of mean 1."""

import math
from typing import NamedTuple

from mdlbench.arrays import Array, kernels, namespace, ratio, trees
from mdlbench.geometry.family import Cells
from mdlbench.geometry.gaussian import LOG_2PI
from mdlbench.geometry.observer import Blur, Observation, Rows, Sums
from mdlbench.geometry.product import ProductObserver

# A variance needs more than 2. At the most, a t is as good as Gaussian.
FEWEST_DOF, FIRST_DOF, MOST_DOF = 2.5, 12.0, 500.0


class HeavySums(NamedTuple):
    sums: Sums  # in the Gaussian part's, what is seen of a row counts by its hidden precision u
    pull: Array  # (fits, cells) the sum of u
    found: Array  # (fits,) the sum of u − ln u − 1, which grows with the spread of u
    expected: Array  # what that would be if the degrees of freedom were right


def log_density(peak: Array, distances: Array, dof: Array, count: Array) -> Array:
    """Of `count` columns, from the Gaussian's log-density at its mean and the squared Mahalanobis distances."""
    xp, gammaln = namespace(distances), kernels(distances).gammaln
    gammas = gammaln((dof + count) / 2) - gammaln(dof / 2) + count / 2 * (LOG_2PI - xp.log(dof * math.pi))
    return peak + gammas - (dof + count) / 2 * xp.log(1 + distances / dof)


def observe(
    observer: ProductObserver, rows: Rows, cells: Cells, offset: Array, blur: Blur | None, dof: Array | None
) -> Observation:
    """`observer.observe` for cells with these `(fits, cells)` degrees of freedom, if any."""
    if dof is None:
        return observer.observe(rows, cells, offset, blur)
    xp, (normal, *others), dof = namespace(offset), observer.observe_parts(rows, cells, 0 * dof, blur), dof[..., None]
    count = observer.split(rows)[0].over_seen(xp.ones_like(cells[0].mean[:, :1]))
    distances = 2 * xp.maximum(normal.peak - normal.scores, 0)
    scores = log_density(normal.peak + offset[..., None], distances, dof, count)

    def collect(links: Array) -> HeavySums:
        digamma, precisions = kernels(links).digamma, (dof + count) / (dof + distances)
        pulls, few, more = links * precisions, dof[:, :1] / 2, (dof[:, :1] + count) / 2
        sums = (normal.collect(pulls, links), *(other.collect(links) for other in others))
        found = (links * (precisions - 1 - xp.log(precisions))).sum((1, 2))
        expected = (digamma(more) - digamma(few) - xp.log(more / few)) * links.sum(1, keepdims=True)
        return HeavySums(sums, pulls.sum(-1), found, expected.sum((1, 2)))

    return Observation(trees.total(scores, *(other.scores for other in others)), collect)


def estimate(
    observer: ProductObserver, heavy: HeavySums, mass: Array, cells: Cells, blur: Blur, dof: Array
) -> tuple[Cells, Array]:
    """The cells' centres and scale matrices by EM, and the degrees of freedom that they share.

    These take the step of Hasannasab et al. (2021), solved as if `expected` were `1/ν − 1/(ν + columns)`.
    """
    xp, head, width = namespace(mass), observer.parts[0], observer.parts[0].family.width
    normal = head.estimate(heavy.sums[0], heavy.pull, cells[0], blur[0])
    normal = normal.widened(heavy.pull / mass)
    parts = zip(observer.parts[1:], heavy.sums[1:], cells[1:], blur[1:], strict=True)
    others = (part.estimate(sums, mass, own, own_blur) for part, sums, own, own_blur in parts)
    product = dof * (dof + width) * ratio(heavy.expected, heavy.found, MOST_DOF)[:, None]
    return (normal, *others), (xp.sqrt(width**2 / 4 + product) - width / 2).clip(FEWEST_DOF, MOST_DOF)
