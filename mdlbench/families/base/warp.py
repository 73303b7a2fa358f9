"""A monotone map that makes a skewed column more nearly Gaussian. `data/warps.py` learns it."""

from typing import NamedTuple

import numpy as np

from mdlbench.arrays import Array, namespace

PARAMETERS_A_WARP = 2


class Warp(NamedTuple):
    """`stretch · asinh((x − origin) / width)`: a logarithm over the data, yet one-to-one on the whole line.

    Beyond `low` and `high` it goes straight on, or Student-t tails would map back to a law without a mean.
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
        xp = namespace(warped)
        inner = self._on_curve(warped)
        straight_part = xp.cosh(inner / self.stretch) * (warped - inner) / self.stretch
        return self.origin + self.width * (xp.sinh(inner / self.stretch) + straight_part)

    def log_slope(self, warped: Array) -> Array:
        """The logarithm of the slope of `forward`, at the values that it maps to these."""
        xp = namespace(warped)
        size = xp.abs(self._on_curve(warped) / self.stretch)
        return np.log(2 * self.stretch / self.width) - size - xp.log1p(xp.exp(-2 * size))
