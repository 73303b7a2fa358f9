"""Latent classes, within which columns of any families are independent. For NumPy and JAX arrays alike."""

from typing import Any, NamedTuple

import numpy as np

from mdlbench.errors import check_choice


class Design(NamedTuple):
    """Which columns are measurements and counts, and the column and code of each category."""

    measurements: np.ndarray
    counts: np.ndarray
    owners: np.ndarray
    codes: np.ndarray

    @classmethod
    def of(cls, families: Any, levels: Any) -> "Design":
        for family in np.asarray(families)[np.equal(levels, 0)].tolist():
            check_choice("This baseline's family for numbers", family, ("gaussian", "poisson"))
        measurements, counts = (np.flatnonzero(np.asarray(families) == family) for family in ("gaussian", "poisson"))
        return cls(measurements, counts, np.arange(len(levels)).repeat(levels), np.hstack(list(map(np.arange, levels))))

    def totals(self, entries: Any) -> Any:
        """For `(classes, categories)` entries, the sum over the categories of each one's column."""
        return (entries @ (1.0 * (self.owners[:, None] == np.arange(self.owners.max(initial=0) + 1))))[:, self.owners]

    def features(self, rows: Any) -> list[Any]:
        """What a log-density is linear in, with zeros where missing: 1, x and x²; 1 and the count; indicators."""
        xp = rows.__array_namespace__()
        seen, values = 1.0 * ~xp.isnan(rows), xp.nan_to_num(rows)
        measured = [part[:, self.measurements] for part in (seen, values, values**2)]
        return [*measured, seen[:, self.counts], values[:, self.counts], 1.0 * (rows[:, self.owners] == self.codes)]


class Classes(NamedTuple):
    """Each array has a row for each class."""

    weights: Any
    means: Any
    variances: Any
    rates: Any
    chances: Any

    def log_joint(self, features: Any) -> Any:
        """`(classes, n)` of ln(weight × density) for the stacked `features`, but for the counts' factorials."""
        xp, (weights, means, variances, rates, chances) = self.means.__array_namespace__(), self
        measured = [-(xp.log(2 * np.pi * variances) + means**2 / variances) / 2, means / variances, -0.5 / variances]
        return xp.log(weights)[:, None] + xp.hstack([*measured, -rates, xp.log(rates), xp.log(chances)]) @ features.T
