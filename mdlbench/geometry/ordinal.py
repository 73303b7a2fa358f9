"""Independent columns of ordered codes, by the adjacent-category model `P(level) ∝ exp(intercept + slope · level)`.

The cells of layer 1 share each column's intercepts, and have a slope each. They are kept as probabilities, as
categorical cells are, and the layers above them are plain categorical cells.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mdlbench.arrays import Array, kernels, matmul, namespace, ratio
from mdlbench.geometry.categorical import Categorical
from mdlbench.geometry.discrete import DiscreteObserver
from mdlbench.geometry.family import Pull

_RATES = (1, 1 / 4, 1 / 32, 0)  # of a step, tried side by side
_STEPS_FROM_UNIFORM = 10
_SPAN = 3  # from the lowest level to the highest, for k-means: about that of a standardised column


def _newton_step(chances: Array, gradient: Array, weight: Array) -> Array:
    """The change of `(fits, columns, cells, levels)` logits. It is damped by the gradient, so less near the end."""
    xp, size = namespace(chances), chances.shape[-1]
    codes, unit, mass = np.arange(size, dtype=chances.dtype), np.eye(size, dtype=chances.dtype), weight * chances
    centred = codes - (chances * codes).sum(-1, keepdims=True)
    by_slope, coupling = (gradient * codes).sum(-1, keepdims=True), mass * centred
    stiffness = (coupling * centred).sum(-1, keepdims=True) + xp.abs(by_slope) / 2
    following = ratio(coupling, stiffness)
    by_level = gradient.sum(-2, keepdims=True) - matmul(by_slope.mT, following)
    ridge = xp.abs(by_level) / 2 + xp.finfo(chances.dtype).eps ** 0.5 * weight.sum(-2, keepdims=True)
    hessian = unit * (mass.sum(-2, keepdims=True) + ridge) - matmul(mass.mT, chances) - matmul(coupling.mT, following)
    intercepts = -matmul(by_level, kernels(hessian).invert(hessian)[0])
    return intercepts - codes * (ratio(by_slope, stiffness) + matmul(following, intercepts.mT))


@dataclass(frozen=True, kw_only=True)
class Ordinal(Categorical):
    @property
    def shared_dimension(self) -> int:
        return sum(max(count - 2, 0) for count in self.levels)

    @cached_property
    def _real(self) -> np.ndarray:
        """`(columns, 1, most levels)`: which levels a column has."""
        return np.arange(max(self.levels)) < np.array(self.levels)[:, None, None]

    def _by_levels(self, entries: Array) -> Array:
        """`(fits, cells, entries)` as `(fits, columns, cells, levels)`, padded with zeros."""
        places = self._real.cumsum().reshape(self.width, -1) - 1
        return entries[..., places].swapaxes(1, 2) * self._real

    def tilt(self, pull: Pull, cells: Array) -> Array:
        """Move cells that share intercepts towards their centroids, so that they still do. Their cost never rises."""
        xp, (chances, left, right) = namespace(cells), map(self._by_levels, (cells, pull.left, pull.right))
        left_weight, right_weight = pull.left_weight[:, None, :, None], pull.right_weight[:, None, :, None]
        logits = xp.log(xp.maximum(chances, xp.finfo(cells.dtype).tiny))
        excess = logits - right - (chances * (logits - right)).sum(-1, keepdims=True)
        gradient = left_weight * (chances - left) + right_weight * chances * excess
        rates = np.array(_RATES, cells.dtype).reshape(-1, 1, 1, 1, 1)
        trials = logits + rates * _newton_step(chances, gradient, left_weight + right_weight)
        trials -= xp.where(self._real, trials, -xp.inf).max(-1, keepdims=True)
        odds = xp.where(self._real, xp.exp(trials), 0)
        total = odds.sum(-1, keepdims=True)
        moved, logs = odds / total, trials - xp.log(total)
        costs = (right_weight * moved * (logs - right) - left_weight * left * logs).sum((-2, -1), keepdims=True)
        best = xp.take_along_axis(moved, xp.argmin(xp.where(xp.isnan(costs), xp.inf, costs), 0)[None], axis=0)[0]
        return best.swapaxes(1, 2).reshape(*cells.shape[:2], -1)[..., np.flatnonzero(self._real)]

    def share(self, cells: Array, mass: Array) -> Array:
        xp = namespace(cells)
        pull, uniform = Pull(mass, cells, 0 * mass, 0 * cells), self.from_natural(xp.zeros_like(cells))
        return kernels(cells).for_loop(0, _STEPS_FROM_UNIFORM, lambda _, moved: self.tilt(pull, moved), uniform)

    def locate(self, cells: Array) -> Array:
        places = _SPAN * self._codes / np.repeat(np.maximum(self.levels, 2) - 1, self.levels)
        return self.by_column(cells * places.astype(cells.dtype))


@dataclass(frozen=True)
class OrdinalObserver(DiscreteObserver):
    def embed(self, values: Array) -> Array:
        return self.family.locate(self.family.statistic(values.mT)).mT + 0 * values  # which keeps each NaN
