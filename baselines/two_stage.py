"""A flat Gaussian mixture, simplified upward with no feedback."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, DensityMixin
from sklearn.utils.validation import check_is_fitted

from mdlbench.adapters.inputs import check_counts, check_names
from mdlbench.baselines._gaussians import Mixture
from mdlbench.baselines.gmm import GMM
from mdlbench.engine.shapes import check_layers
from mdlbench.errors import check_choice

MAX_REGROUPINGS = 100


class TwoStage(DensityMixin, BaseEstimator):
    """Layer 1 is `GMM`, and so is the density. Each higher layer groups the Gaussians below it.

    `layers_` holds each layer's mixture, and `ancestors_` each layer's label for every cell of layer 1.

    Parameters
    ----------
    layers : sequence of int, default=(3, 1)
        The clusters in each layer, widest first.
    covariance_type : {"full", "diag"}, default="full"
    reg_covar : float, default=1e-3
        Added to every variance, in the data's units.
    n_groupings : int, default=10
        Restarts of each grouping.
    random_state : int, optional

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(30, 2))
    >>> TwoStage((2, 1)).fit(X).score_samples(X).shape
    (30,)
    """

    def __init__(
        self,
        layers: Sequence[int] = (3, 1),
        covariance_type: str = "full",
        reg_covar: float = 1e-3,
        n_groupings: int = 10,
        random_state: int | None = None,
    ) -> None:
        self.layers = layers
        self.covariance_type = covariance_type
        self.reg_covar = reg_covar
        self.n_groupings = n_groupings
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        layers = check_layers(self.layers)
        check_counts(n_groupings=self.n_groupings)
        check_names(self, X, reset=True)
        self.flat_ = flat = GMM(layers[0], self.covariance_type, self.reg_covar, self.random_state).fit(X)
        self.weights_, self.means_, self.covariances_ = flat.weights_, flat.means_, flat.covariances_
        self.layers_ = [Mixture(flat.weights_, flat.means_, flat.covariances_)]
        self.ancestors_ = [np.arange(layers[0])]
        rng = np.random.default_rng(self.random_state)
        for size in layers[1:]:
            children = self.layers_[-1]
            groupings = [_group(children, size, rng) for _ in range(self.n_groupings if size > 1 else 1)]
            _, links = min(groupings, key=lambda grouping: grouping[0])
            self.layers_.append(_merge(children, links))
            self.ancestors_.append(links[self.ancestors_[-1]])
        return self

    def score_samples(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        return self.flat_.score_samples(X)

    def score(self, X: ArrayLike, y: None = None) -> float:
        return float(self.score_samples(X).mean())

    def predict(self, X: ArrayLike, layer: int = 1) -> np.ndarray:
        """Each row's likeliest Gaussian, followed up the links to `layer`."""
        check_is_fitted(self)
        check_choice("layer", layer, range(1, len(self.ancestors_) + 1))
        return self.ancestors_[layer - 1][self.flat_.predict(X)]


def divergences(children: Mixture, parents: Mixture) -> np.ndarray:
    """KL(child ‖ parent) for every pair, shape (children, parents)."""
    if children.is_diagonal:
        traces = children.covariances @ (1 / parents.covariances).T
        log_dets = np.log(children.covariances).sum(axis=1)
    else:
        traces = np.einsum("cij,pij->cp", children.covariances, np.linalg.inv(parents.covariances))
        log_dets = np.linalg.slogdet(children.covariances).logabsdet
    cross_entropies = np.log(parents.weights) - parents.log_joint(children.means) + traces / 2
    entropies = (log_dets + children.means.shape[1] * np.log(2 * np.pi * np.e)) / 2
    return cross_entropies - entropies[:, None]


def _merge(children: Mixture, links: np.ndarray) -> Mixture:
    """For each group, the Gaussian with its weight, mean and covariance."""
    weights = np.bincount(links, children.weights)
    shares = np.eye(len(weights))[links].T * children.weights / weights[:, None]
    means = shares @ children.means
    offsets = children.means - means[links]
    spreads = offsets**2 if children.is_diagonal else np.einsum("ci,cj->cij", offsets, offsets)
    return Mixture(weights, means, np.tensordot(shares, children.covariances + spreads, axes=1))


def _group(children: Mixture, size: int, rng: np.random.Generator) -> tuple[float, np.ndarray]:
    """k-means under the KL divergence, from children drawn at random: the final cost and links."""
    n_children = len(children.weights)
    seeds = rng.choice(n_children, min(size, n_children), replace=False)
    parents = Mixture(children.weights[seeds], children.means[seeds], children.covariances[seeds])
    links = np.full(n_children, -1)
    for _ in range(MAX_REGROUPINGS):
        costs = divergences(children, parents)
        # Renumbering drops any parent that has lost all its children.
        previous, links = links, np.unique(costs.argmin(axis=1), return_inverse=True)[1]
        if np.array_equal(links, previous):
            break
        parents = _merge(children, links)
    return float(children.weights @ costs.min(axis=1)), links
