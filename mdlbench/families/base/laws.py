"""The distribution of one column of numbers under a cell, in the data's units.

All arrays of a law have one shape, such as `(rows, cells)`, and its methods work element by element. A law is a tree,
so `trees.take` picks some of its elements.
"""

from typing import Any, NamedTuple, TypeAlias

import numpy as np
from scipy import special

from mdlbench.families.base.column import Column

GAUSSIAN_DOF = 1e9  # the degrees of freedom of a cell without tails
_FARTHEST_SCORE = 1e150  # whose square is still finite
_UNDERFLOW = 1e-300
# Standard scores for the trapezoid rule. They are even in their inverse hyperbolic sine, to reach far into a t's tails.
_NODES = np.sinh(np.linspace(-4.5, 4.5, 31))


class LogTails(NamedTuple):
    """The logarithms of two probabilities. Both include the value itself."""

    below: np.ndarray
    above: np.ndarray


def _is_gaussian(dof: np.ndarray) -> bool:
    return bool((dof >= GAUSSIAN_DOF).all())


def _log_student(scores: np.ndarray, dof: np.ndarray) -> np.ndarray:
    if _is_gaussian(dof):
        return -(scores**2 + np.log(2 * np.pi)) / 2
    return -special.betaln(dof / 2, 0.5) - np.log(dof) / 2 - (dof + 1) / 2 * np.log1p(scores**2 / dof)


def _log_beyond(sizes: np.ndarray, dof: np.ndarray) -> np.ndarray:
    """The log-probability that a Student t exceeds these positive scores, however far out they lie."""
    if _is_gaussian(dof):
        return special.log_ndtr(-sizes)
    beyond = special.stdtr(dof, -sizes)
    log_beyond = np.log(np.maximum(beyond, _UNDERFLOW))
    is_far = beyond < _UNDERFLOW
    sizes, dof = sizes[is_far], dof[is_far]
    log_beyond[is_far] = _log_student(sizes, dof) + np.log(1 / sizes + sizes / dof)  # by Mills' ratio
    return log_beyond


class StudentLaw(NamedTuple):
    """Of a Gaussian column, whose numbers are Student t once they have been through its bounds and its warp."""

    column: Column
    centre: np.ndarray
    scale: np.ndarray
    dof: np.ndarray
    zero: np.ndarray | None  # the probability of exactly 0, if the column is zero-inflated

    def _scores(self, values: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            return ((self.column.forward(values) - self.centre) / self.scale).clip(-_FARTHEST_SCORE, _FARTHEST_SCORE)

    def _with_spike(self, log_probability: np.ndarray, includes_zero: np.ndarray) -> np.ndarray:
        if self.zero is None:
            return log_probability
        with np.errstate(divide="ignore"):
            return np.logaddexp(np.log1p(-self.zero) + log_probability, np.log(self.zero * includes_zero))

    def log_density(self, values: np.ndarray) -> np.ndarray:
        """A spike at zero has its log-probability instead."""
        column = self.column
        of_numbers = _log_student(self._scores(values), self.dof) - np.log(self.scale)
        is_possible = ~column.bounds.outside(values) if column.bounds else True
        is_spike = (values == 0) & (self.zero is not None)
        log_density = np.where(is_possible & ~is_spike, of_numbers + column.log_slope(column.forward(values)), -np.inf)
        return self._with_spike(log_density, is_spike)

    def log_tails(self, values: np.ndarray) -> LogTails:
        scores = self._scores(values)
        outer = _log_beyond(np.abs(scores), self.dof)
        inner = np.log1p(-np.exp(outer))
        below, above = np.where(scores < 0, outer, inner), np.where(scores < 0, inner, outer)
        return LogTails(self._with_spike(below, values >= 0), self._with_spike(above, values <= 0))

    def cdf(self, values: np.ndarray) -> np.ndarray:
        scores = self._scores(values)
        below = special.ndtr(scores) if _is_gaussian(self.dof) else special.stdtr(self.dof, scores)
        if bounds := self.column.bounds:
            below = below if bounds.low is None else np.where(values <= bounds.low, 0, below)
            below = below if bounds.high is None else np.where(values >= bounds.high, 1, below)
        return below if self.zero is None else (1 - self.zero) * below + self.zero * (values >= 0)

    def mean(self) -> np.ndarray:
        means = self.centre
        if self.column.bounds or self.column.warp:
            dof = self.dof[..., None]
            node_weights = np.hypot(1, _NODES) * np.exp(-(dof + 1) / 2 * np.log1p(_NODES**2 / dof))
            numbers = self.centre[..., None] + np.where(node_weights > 0, self.scale[..., None] * _NODES, 0)
            means = np.average(self.column.back(numbers), -1, node_weights)
        return means if self.zero is None else means * (1 - self.zero)

    def span(self, beyond: float) -> tuple[np.ndarray, np.ndarray]:
        """Two values, each with at most this probability beyond it."""
        reach = -self.scale * special.stdtrit(self.dof.min(initial=GAUSSIAN_DOF), beyond)
        low, high = self.column.back(self.centre - reach), self.column.back(self.centre + reach)
        return (low, high) if self.zero is None else (np.minimum(low, 0), np.maximum(high, 0))


class CountLaw(NamedTuple):
    """Of a column of whole numbers."""

    distribution: Any  # a discrete one of `scipy.stats`
    parameters: tuple[np.ndarray, ...]

    def log_density(self, values: np.ndarray) -> np.ndarray:
        return self.distribution.logpmf(values, *self.parameters)

    def log_tails(self, values: np.ndarray) -> LogTails:
        """Where the rest of a tail underflows, the value's own probability is nearly all of it."""
        own = self.log_density(values)
        with np.errstate(divide="ignore"):
            below, above = np.log(self.cdf(values - 1)), np.log(self.distribution.sf(values, *self.parameters))
        return LogTails(np.logaddexp(own, below), np.logaddexp(own, above))

    def cdf(self, values: np.ndarray) -> np.ndarray:
        return self.distribution.cdf(values, *self.parameters)

    def mean(self) -> np.ndarray:
        return self.distribution.mean(*self.parameters)

    def span(self, beyond: float) -> tuple[np.ndarray, np.ndarray]:
        """Two values, each with at most this probability beyond it, by Chebyshev's inequality."""
        reach = self.distribution.std(*self.parameters) / np.sqrt(beyond)
        return np.floor(self.mean() - reach), np.ceil(self.mean() + reach)


Law: TypeAlias = StudentLaw | CountLaw
