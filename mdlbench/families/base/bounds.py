"""The limits that a user declares for a column, and the map from between them onto the whole line."""

from typing import NamedTuple

import numpy as np

from mdlbench.arrays import Array, namespace

_NEAREST_SHARE = 0.1  # of the values, that the map bends
_LEAST_MARGIN = 0.02  # times the softness


class Bounds(NamedTuple):
    """The map leaves a value as it is, except within a few times `softness` of a bound, where it is a logarithm."""

    low: float | None
    high: float | None
    softness: float
    margin: float  # a value on a bound, which would map to infinity, is read as lying this far inside

    @classmethod
    def around(cls, low: float | None, high: float | None, values: np.ndarray) -> "Bounds":
        """Soft enough to bend the tenth of the values that lie nearest to a bound."""
        room = np.min([np.abs(values - bound) for bound in (low, high) if bound is not None], 0)
        lengths = [np.quantile(room[room > 0], _NEAREST_SHARE)] if room.any() else []
        distinct = np.unique(values)
        lengths += [np.ptp(np.quantile(distinct, [0.25, 0.75])) / 2] if len(distinct) > 1 else []
        softness = float(min(lengths, default=1 if low is None or high is None else (high - low) / 4))
        step = np.diff(distinct).min(initial=np.inf)
        return cls(low, high, softness, float(np.clip(step / 4, _LEAST_MARGIN * softness, softness / 2)))

    def _sides(self) -> list[tuple[float, int]]:
        """Each bound, and the direction inward from it."""
        return [(bound, inward) for bound, inward in ((self.low, 1), (self.high, -1)) if bound is not None]

    def outside(self, values: Array) -> Array:
        return sum(inward * (values - bound) < 0 for bound, inward in self._sides()) > 0  # type: ignore[return-value]

    def reflected(self, values: np.ndarray) -> np.ndarray:
        """Those outside, mirrored in the bound."""
        for bound, inward in self._sides():
            values = np.where(inward * (values - bound) < 0, 2 * bound - values, values)
        return values

    def forward(self, values: Array) -> Array:
        xp = namespace(values)
        for bound, inward in self._sides():
            values = xp.where(inward * (values - bound) <= 0, bound + inward * self.margin, values)
        pushes = (way * xp.log(-xp.expm1(way * (bound - values) / self.softness)) for bound, way in self._sides())
        return values + self.softness * sum(pushes)

    def _beyond(self, mapped: Array) -> list[Array]:
        """How far outside each bound, but never quite 0."""
        xp = namespace(mapped)
        with np.errstate(invalid="ignore"):  # at a missing value
            return [xp.logaddexp(0, inward * (bound - mapped) / self.softness) for bound, inward in self._sides()]

    def back(self, mapped: Array) -> Array:
        pulls = (inward * beyond for (_, inward), beyond in zip(self._sides(), self._beyond(mapped), strict=True))
        return namespace(mapped).clip(mapped + self.softness * sum(pulls), self.low, self.high)

    def log_slope(self, mapped: Array) -> Array:
        """Of `forward`, where it gave these values."""
        span = np.inf if self.low is None or self.high is None else self.high - self.low
        return sum(self._beyond(mapped)) - np.log1p(-np.exp(-span / self.softness))
