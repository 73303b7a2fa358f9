"""Agglomerative clustering, with a Gaussian per cluster."""

from collections.abc import Sequence
from itertools import product

import numpy as np
from numpy.typing import ArrayLike
from scipy.cluster import hierarchy

from mdlbench.adapters.inputs import check_grids
from mdlbench.adapters.standardized import StandardizedDensity
from mdlbench.baselines._gaussians import Mixture
from mdlbench.baselines._search import make_folds
from mdlbench.engine.shapes import check_layers
from mdlbench.errors import InputError, check_choice


class Agglomerative(StandardizedDensity):
    """One merge tree, cut at each layer's size. The first cut's Gaussians are the density.

    Small clusters cannot estimate a covariance alone, so each takes a share of the pooled one and a
    ridge. Cross-validation chooses both, and `best_params_` holds them.

    Parameters
    ----------
    layers : sequence of int, default=(3, 1)
        The clusters in each layer, widest first.
    covariance_type : {"full", "diag"}, default="full"
    linkage : {"ward", "average", "complete", "single"}, default="ward"
    pooled_shares, reg_covars : sequence of float
        The shares and the ridges to try.
    n_folds : int, default=5
    random_state : int, optional

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(30, 2))
    >>> Agglomerative((2, 1)).fit(X).score_samples(X).shape
    (30,)
    """

    def __init__(
        self,
        layers: Sequence[int] = (3, 1),
        covariance_type: str = "full",
        linkage: str = "ward",
        pooled_shares: Sequence[float] = (0.0, 0.1, 0.3, 0.6, 1.0),
        reg_covars: Sequence[float] = (1e-3, 1e-2, 3e-2, 1e-1, 3e-1),
        n_folds: int = 5,
        random_state: int | None = None,
    ) -> None:
        self.layers = layers
        self.covariance_type = covariance_type
        self.linkage = linkage
        self.pooled_shares = pooled_shares
        self.reg_covars = reg_covars
        self.n_folds = n_folds
        self.random_state = random_state

    def _fit(self, rows: np.ndarray) -> None:
        self._check_settings(len(rows))
        labels = [self._cut(rows, size) for size in check_layers(self.layers)]
        members = np.unique(labels[0], return_index=True)[1]
        self.ancestors_ = [layer[members] for layer in labels]
        self.best_params_ = self._cross_validate(rows)
        self.mixture_ = self._regularize(self._gaussians(rows, labels[0]), **self.best_params_)
        self.weights_, self.means_, self.covariances_ = self.mixture_.in_data_units(self.units_)

    def _log_density(self, rows: np.ndarray) -> np.ndarray:
        return self.mixture_.log_density(rows)

    def predict(self, X: ArrayLike, layer: int = 1) -> np.ndarray:
        """Each row's likeliest Gaussian, followed up the tree to `layer`."""
        rows = self._standardize(X)
        check_choice("layer", layer, range(1, len(self.ancestors_) + 1))
        return self.ancestors_[layer - 1][self.mixture_.predict(rows)]

    def _check_settings(self, n_rows: int) -> None:
        cells = check_layers(self.layers)[0]
        check_choice("covariance_type", self.covariance_type, ("full", "diag"))
        check_choice("linkage", self.linkage, ("ward", "average", "complete", "single"))
        check_grids(pooled_shares=self.pooled_shares, reg_covars=self.reg_covars)
        if max(self.pooled_shares) > 1:
            raise InputError(f"pooled_shares must lie between 0 and 1; got {self.pooled_shares}.")
        if cells > n_rows:
            raise InputError(f"This model needs at least {cells} rows, got {n_rows}.")

    def _cut(self, rows: np.ndarray, size: int) -> np.ndarray:
        if size == 1 or size >= len(rows):
            return np.arange(len(rows)) % size
        return hierarchy.cut_tree(hierarchy.linkage(rows, self.linkage), size)[:, 0]

    def _cross_validate(self, rows: np.ndarray) -> dict[str, float]:
        grid = [
            {"pooled_share": share, "reg_covar": reg_covar}
            for share, reg_covar in product(self.pooled_shares, self.reg_covars)
        ]
        scores = np.zeros(len(grid))
        for kept, held in make_folds(len(rows), self.n_folds, self.random_state):
            clusters = self._gaussians(rows[kept], self._cut(rows[kept], check_layers(self.layers)[0]))
            scores += [self._regularize(clusters, **params).log_density(rows[held]).sum() for params in grid]
        return grid[scores.argmax()]

    def _gaussians(self, rows: np.ndarray, labels: np.ndarray) -> Mixture:
        clusters = [rows[labels == label] for label in range(labels.max() + 1)]
        means = np.array([cluster.mean(axis=0) for cluster in clusters])
        offsets = [cluster - mean for cluster, mean in zip(clusters, means, strict=True)]
        if self.covariance_type == "diag":
            covariances = [(offset**2).mean(axis=0) for offset in offsets]
        else:
            covariances = [offset.T @ offset / len(offset) for offset in offsets]
        return Mixture(np.bincount(labels) / len(rows), means, np.array(covariances))

    def _regularize(self, clusters: Mixture, pooled_share: float, reg_covar: float) -> Mixture:
        pooled = np.average(clusters.covariances, axis=0, weights=clusters.weights)
        covariances = (1 - pooled_share) * clusters.covariances + pooled_share * pooled
        return Mixture(clusters.weights, clusters.means, covariances).widened(reg_covar + self.units_.blur)
