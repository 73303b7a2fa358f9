"""Monotone warps that make a skewed column more nearly Gaussian within cells."""

from typing import NamedTuple

import numpy as np

from mdlbench.arrays import Array, namespace

# How far the origin lies outside the column's short end, in units of the column's reach. Far away is nearly no warp.
_DISTANCES = 2.0 ** np.arange(-5, 3)
_SHORT_END, _LONG_END = 0.005, 0.9
FEWEST_VALUES, _LEAST_VARIANCE = 12, 1e-3
PARAMETERS_A_WARP = 2


class Warp(NamedTuple):
    """`stretch · asinh((x − origin) / width)`: a logarithm over the data, yet one-to-one on the whole line.

    Beyond `low` and `high` it goes straight on, or Student-t tails would come back without a mean.
    """

    origin: float
    width: float
    stretch: float
    low: float = -np.inf
    high: float = np.inf

    def _curve(self, values: Array) -> Array:
        return self.stretch * namespace(values).arcsinh((values - self.origin) / self.width)

    def _on_curve(self, warped: Array) -> Array:
        return warped.clip(self._curve(np.array(self.low)), self._curve(np.array(self.high)))

    def forward(self, values: Array) -> Array:
        inner = values.clip(self.low, self.high)
        slope = self.stretch / namespace(values).hypot(self.width, inner - self.origin)
        return self._curve(inner) + slope * (values - inner)

    def back(self, warped: Array) -> Array:
        xp, inner = namespace(warped), self._on_curve(warped)
        onward = xp.cosh(inner / self.stretch) * (warped - inner) / self.stretch
        return self.origin + self.width * (xp.sinh(inner / self.stretch) + onward)

    def log_slope(self, warped: Array) -> Array:
        """Of `forward`, where it gave these values."""
        xp = namespace(warped)
        size = xp.abs(self._on_curve(warped) / self.stretch)
        return np.log(2 * self.stretch / self.width) - size - xp.log1p(xp.exp(-2 * size))


def _candidates(values: np.ndarray, weights: np.ndarray) -> Warp:
    """A column of warps for each direction of skew. Each has slope 1 at the median, which keeps the column's units."""
    shares = [_SHORT_END, 1 - _SHORT_END, _LONG_END, 1 - _LONG_END, 0.5]
    ends = np.quantile(values, shares, weights=weights, method="inverted_cdf")
    distances = np.outer(ends[2:4] - ends[:2], _DISTANCES)
    origins, widths = (ends[:2, None] - distances)[distances != 0], np.abs(distances[distances != 0]) / 2
    return Warp(*np.array([origins, widths, np.hypot(widths, ends[4] - origins)])[..., None])


def _log_likelihoods(values: np.ndarray, links: np.ndarray) -> np.ndarray:
    """Of each of `(candidates, rows)` under a Gaussian for each cell, up to a constant."""
    mass, values = links.sum(0), values - np.median(values, 1, keepdims=True)
    variances = np.maximum(values**2 @ links / mass - (values @ links / mass) ** 2, 0)
    return -np.log(variances + _LEAST_VARIANCE * (variances @ mass / mass.sum())[:, None]) @ mass / 2


def learn_warps(numbers: np.ndarray, links: np.ndarray) -> dict[int, Warp]:
    """For `(rows, columns)` numbers and their weighted `(rows, cells)` links: each column's likeliest warp, if any.

    A warp must gain ln(rows) nats, the price of its two parameters.
    """
    found = {}
    for place, column in enumerate(numbers.T):
        seen = ~np.isnan(column) & links.any(1)
        values, own = column[seen].astype(float), links[seen][:, links[seen].any(0)]
        if len(np.unique(values)) < FEWEST_VALUES:
            continue
        weights = own.sum(1)
        warps = _candidates(values, weights)
        warped = warps.forward(values)
        with np.errstate(all="ignore"):
            gains = _log_likelihoods(warped, own) + warps.log_slope(warped) @ weights
            gains -= _log_likelihoods(values[None], own)
        if len(gains) and gains.max() > np.log(max(weights.sum(), len(values))):
            found[place] = Warp(*np.array(warps[:3])[:, gains.argmax(), 0].tolist())
    return found
