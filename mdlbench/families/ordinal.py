"""Independent columns of ordered levels, by the adjacent-category model `P(level) ∝ exp(intercept + slope · level)`.

The cells of layer 1 share each column's intercepts, and have a slope each. They are kept as probabilities, as
categorical cells are, and the layers above them are plain categorical cells.
"""

from dataclasses import dataclass
from numbers import Real

import numpy as np
import pandas as pd

from mdlbench.arrays import Array, kernels, matmul, namespace, ratio
from mdlbench.errors import InputError
from mdlbench.families.base.column import Column
from mdlbench.families.base.geometry import Pull, Side, combine_sides
from mdlbench.families.categorical import Categorical

_STEP_LENGTHS = (1, 1 / 4, 1 / 32, 0)  # shares of a Newton step, tried side by side
_STEPS_FROM_UNIFORM = 10
_SPAN = 3  # from the lowest level to the highest, for k-means: about that of a standardised column


def _newton_step(probabilities: Array, gradient: Array, weight: Array) -> Array:
    """The change of `(fits, columns, cells, levels)` logits. The gradient damps it, and so less near the optimum."""
    xp = namespace(probabilities)
    level_count, dtype = probabilities.shape[-1], probabilities.dtype
    codes = np.arange(level_count, dtype=dtype)
    mass = weight * probabilities
    centred_codes = codes - (probabilities * codes).sum(-1, keepdims=True)

    # A slope belongs to one cell, so the slopes are eliminated first.
    slope_gradient = (gradient * codes).sum(-1, keepdims=True)
    coupling = mass * centred_codes
    slope_curvature = (coupling * centred_codes).sum(-1, keepdims=True) + xp.abs(slope_gradient) / 2
    slope_response = ratio(coupling, slope_curvature)

    # That leaves one small system for each column's intercepts.
    intercept_gradient = gradient.sum(-2, keepdims=True) - matmul(slope_gradient.mT, slope_response)
    ridge = xp.abs(intercept_gradient) / 2 + xp.finfo(dtype).eps ** 0.5 * weight.sum(-2, keepdims=True)
    diagonal = np.eye(level_count, dtype=dtype) * (mass.sum(-2, keepdims=True) + ridge)
    hessian = diagonal - matmul(mass.mT, probabilities) - matmul(coupling.mT, slope_response)
    intercepts = -matmul(intercept_gradient, kernels(hessian).invert(hessian)[0])
    return intercepts - codes * (ratio(slope_gradient, slope_curvature) + matmul(slope_response, intercepts.mT))


@dataclass(frozen=True, kw_only=True)
class Ordinal(Categorical):
    name = "ordinal"

    @classmethod
    def find_levels(cls, name: str | int, values: pd.Series) -> tuple:
        levels = super().find_levels(name, values)
        if isinstance(values.dtype, pd.CategoricalDtype) and values.cat.ordered:
            return levels
        if not all(isinstance(level, Real) for level in levels):
            mend = "Code it as numbers, or make it an ordered pandas Categorical"
            raise InputError(f"Column {name!r} holds text, so the order of its levels is unknown. {mend}.")
        return tuple(sorted(levels))

    @classmethod
    def column_mean(cls, column: Column, means: np.ndarray) -> np.ndarray:
        """Levels that are not numbers count from 1."""
        are_numbers = all(isinstance(level, Real) for level in column.levels)
        return means @ np.array(column.levels if are_numbers else range(1, len(column.levels) + 1), float)

    @property
    def shared_dimension(self) -> int:
        return sum(max(count - 2, 0) for count in self.levels)

    def _tilt(self, pull: Pull, cells: Array) -> Array:
        """Move cells that share intercepts towards their centroids, so that they still do. Their cost never rises."""
        xp = namespace(cells)
        has_level = self._has_level[:, None]
        # From here on, arrays are (fits, columns, cells, levels).
        probabilities, left, right = (self._padded(each).swapaxes(1, 2) for each in (cells, pull.left, pull.right))
        left_weight = pull.left_weight[:, None, :, None]
        right_weight = pull.right_weight[:, None, :, None]
        logits = xp.log(xp.maximum(probabilities, xp.finfo(cells.dtype).tiny))
        excess = logits - right - (probabilities * (logits - right)).sum(-1, keepdims=True)
        gradient = left_weight * (probabilities - left) + right_weight * probabilities * excess

        lengths = np.array(_STEP_LENGTHS, cells.dtype).reshape(-1, 1, 1, 1, 1)
        trials = logits + lengths * _newton_step(probabilities, gradient, left_weight + right_weight)
        trials -= xp.where(has_level, trials, -xp.inf).max(-1, keepdims=True)
        odds = xp.where(has_level, xp.exp(trials), 0)
        total = odds.sum(-1, keepdims=True)
        moved, log_moved = odds / total, trials - xp.log(total)
        costs = right_weight * moved * (log_moved - right) - left_weight * left * log_moved
        costs = costs.sum((-2, -1), keepdims=True)

        best_length = xp.argmin(xp.where(xp.isnan(costs), xp.inf, costs), 0)
        best = xp.take_along_axis(moved, best_length[None], axis=0)[0]
        return best.swapaxes(1, 2).reshape(*cells.shape[:2], -1)[..., np.flatnonzero(has_level)]

    def share(self, cells: Array, mass: Array) -> Array:
        pull = Pull(mass, cells, 0 * mass, 0 * cells)
        uniform = self.from_natural(namespace(cells).zeros_like(cells))
        return kernels(cells).for_loop(0, _STEPS_FROM_UNIFORM, lambda _, moved: self._tilt(pull, moved), uniform)

    def relocate_shared(self, cells: Array, blur: Array, lefts: list[Side], rights: list[Side]) -> Array:
        (right,) = rights or [Side(0 * lefts[0].weight, 0 * cells)]
        return self._tilt(Pull(*combine_sides(lefts, self.pool), *right), cells)

    def to_points(self, means: Array) -> Array:
        places = _SPAN * self._codes / np.repeat(np.maximum(self.levels, 2) - 1, self.levels)
        return self.by_column(means * places.astype(means.dtype))

    def embed(self, values: Array) -> Array:
        keeps_nan = 0 * values
        return self.to_points(self.statistic(values.mT)).mT + keeps_nan
