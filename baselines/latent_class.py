"""A latent class model for discrete and mixed tables, with its number of classes chosen by BIC."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import gammaln, logsumexp

from mdlbench.adapters.inputs import check_counts
from mdlbench.adapters.standardized import StandardizedDensity
from mdlbench.baselines._classes import Classes, Design
from mdlbench.errors import check_number

MAX_ITERATIONS, TOLERANCE = 500, 1e-6
# The search for a count ends after so many in a row that do no better.
PATIENCE = 3


class LatentClasses(StandardizedDensity):
    """Classes within which the columns are independent, fitted by EM. Missing values are marginalised.

    `bics_` holds the BIC of each count tried, and `n_classes_` the choice.

    Parameters
    ----------
    family : str or dict, default="auto"
        As for `SoftN`. Ordinal columns are taken as categorical.
    max_classes : int, default=20
    prior_rows : float, default=1.0
        Each class gets so many rows' worth of the table's shares, rates and pooled variances.
    n_init : int, default=5
        Random starts for each count.
    random_state : int, optional

    Examples
    --------
    >>> X = np.random.default_rng(0).random((200, 6)) < np.repeat([[0.1], [0.9]], 100, axis=0)
    >>> LatentClasses(random_state=0).fit(X).n_classes_
    2
    """

    _takes_gaps = True

    def __init__(
        self,
        family: str | Mapping = "auto",
        max_classes: int = 20,
        prior_rows: float = 1.0,
        n_init: int = 5,
        random_state: int | None = None,
    ) -> None:
        self.family = family
        self.max_classes = max_classes
        self.prior_rows = prior_rows
        self.n_init = n_init
        self.random_state = random_state

    def _fit(self, rows: np.ndarray) -> None:
        check_counts(max_classes=self.max_classes, n_init=self.n_init)
        check_number("prior_rows", self.prior_rows, 1e-9)
        self.design_ = design = Design.of(self._families, self._levels)
        random, fits, self.bics_ = np.random.default_rng(self.random_state), {}, {}
        size = 1 + 2 * len(design.measurements) + len(design.counts) + np.count_nonzero(design.codes)
        parts = design.features(rows)
        features, edges = np.hstack(parts), np.cumsum([part.shape[1] for part in parts[:-1]])
        for count in range(1, min(self.max_classes, len(rows)) + 1):
            starts = (random.dirichlet(np.ones(count), len(rows)).T for _ in range(self.n_init))
            _, fits[count] = max((self._em(features, edges, links) for links in starts), key=lambda fit: fit[0])
            self.classes_ = fits[count]
            self.bics_[count] = (count * size - 1) * np.log(len(rows)) - 2 * self._log_density(rows).sum()
            self.n_classes_ = min(self.bics_, key=self.bics_.__getitem__)
            if count - self.n_classes_ >= PATIENCE:
                break
        self.classes_ = fits[self.n_classes_]

    def _em(self, features: np.ndarray, edges: np.ndarray, links: np.ndarray) -> tuple[float, Classes]:
        """`edges` are where the design's stacked features part."""
        totals = self.design_.totals
        # For counts and categories, the prior's row is the table's mean, with half a row more for each.
        prior = np.where(np.arange(features.shape[1]) < edges[2], 1e-10, self.prior_rows) / len(features)
        prior *= features.sum(0) + 0.5 * (np.arange(features.shape[1]) >= edges[3])
        blur, last = self.units_.blur[self.design_.measurements], -np.inf
        for _ in range(MAX_ITERATIONS):
            seen, sums, squares, counted, counts, hits = np.split(links @ features + prior, edges, axis=1)
            means, weights, scatter = sums / seen, links.sum(1) + 1e-10, np.maximum(squares - sums**2 / seen, 0)
            variances = (scatter + self.prior_rows * scatter.sum(0) / seen.sum(0)) / (seen + self.prior_rows) + blur
            classes = Classes(weights / weights.sum(), means, variances, counts / counted, hits / totals(hits))
            joint = classes.log_joint(features)
            total = (odds := np.exp(joint - (peaks := joint.max(0)))).sum(0)
            links, score = odds / total, np.mean(peaks + np.log(total))
            if abs(score - last) < TOLERANCE:
                break
            last = score
        return score, classes

    def _log_joint(self, rows: np.ndarray) -> np.ndarray:
        return self.classes_.log_joint(np.hstack(self.design_.features(rows)))

    def _log_density(self, rows: np.ndarray) -> np.ndarray:
        return logsumexp(self._log_joint(rows), axis=0) - np.nansum(gammaln(rows[:, self.design_.counts] + 1), axis=1)

    def predict(self, X: ArrayLike) -> np.ndarray:
        rows = self._standardize(X)
        return self._log_joint(rows).argmax(axis=0)
