"""ClusterN: how many groups a table has, which row is in which, and how sure that is."""

import warnings
from collections.abc import Mapping
from copy import copy
from numbers import Integral
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import ClusterMixin

from mdlbench.errors import DataWarning, InputError, check_choice, check_number
from mdlbench.estimators import saving
from mdlbench.estimators.base import MixtureEstimator
from mdlbench.estimators.clustering.outliers import surprises
from mdlbench.estimators.clustering.search import find_clusters
from mdlbench.estimators.diagnosis import column_findings
from mdlbench.estimators.inputs import Seed, TableLike
from mdlbench.estimators.intervals import Refit
from mdlbench.estimators.networks import SoftN
from mdlbench.tables.columns import with_ordinals

_ROOM, _FITS_AT_ONCE, _MAX_ITER = (16,), 24, 500
_ROWS_A_COLUMN = 2  # with fewer, a full parent is as singular as its children


class ClusterN(ClusterMixin, MixtureEstimator):
    """Clusters of any shape, and a density: layer 1 holds many cells, and layer 2 joins them into clusters.

    docs/clustern.md states the rules.

    Parameters
    ----------
    n_clusters : int or "auto", default="auto"
        "auto" finds the count, which is 1 if the rows form no groups.
    family : str or dict, default="auto"
        As for `SoftN`, but "auto" also takes ordered categories, and whole numbers on a short scale, as ordinal.
    noise : bool, default=False
        Give the label −1 to rows whose outlier score passes `noise_level_`.
    covariance_type : {"auto", "full", "diag"}, default="auto"
        Of the cells. "auto" is diagonal beyond 64 Gaussian columns, or with fewer than two rows for each.
    warp : bool, default=True
        Also try monotone warps of the skewed columns.
    random_state : int or RandomState, optional
        Decides the starts and the resamples.
    backend : str, default="auto"
        As for `SoftN`, for the last fit and for scoring. The search runs on NumPy.

    Attributes
    ----------
    labels_ : ndarray of int, of shape (n_rows,)
        Each training row's cluster. The largest is 0.
    n_clusters_ : int
        How many there are.
    network_ : SoftN
        Layer 1 holds the cells, and layer 2 the clusters. `layers_`, `means_` and the like are its own.
    selection_ : DataFrame
        A row for each count tried, with its criteria and whether it was `chosen`.
    stability_ : ndarray of shape (n_clusters,)
        The share of 20 bootstrap resamples in which each cluster comes back, with a Jaccard index of 0.75 or more.
    outlier_scores_ : ndarray of shape (n_rows,)
        By how many nats each training row is less likely than its cluster's median row.
    noise_level_ : float
        The score above which a row is an outlier, and has no part in the fit.

    Examples
    --------
    >>> from sklearn.datasets import make_moons
    >>> from mdlbench import ClusterN
    >>> X, _ = make_moons(300, noise=0.05, random_state=0)
    >>> model = ClusterN(random_state=0).fit(X)
    >>> model.n_clusters_, np.bincount(model.labels_).tolist()
    (2, [150, 150])
    """

    standardize, dtype = True, "float64"

    def __init__(
        self,
        n_clusters: int | str = "auto",
        *,
        family: str | Mapping = "auto",
        noise: bool = False,
        covariance_type: str = "auto",
        warp: bool = True,
        random_state: Seed = None,
        backend: str = "auto",
    ) -> None:
        self.n_clusters = n_clusters
        self.family = family
        self.noise = noise
        self.covariance_type = covariance_type
        self.warp = warp
        self.random_state = random_state
        self.backend = backend

    def _check_settings(self) -> int | None:
        check_choice("covariance_type", self.covariance_type, ("auto", "full", "diag"))
        self._check_shared_settings("auto")
        for name in ("noise", "warp"):
            check_choice(name, getattr(self, name), (True, False))
        if isinstance(self.n_clusters, str) and self.n_clusters == "auto":
            return None
        check_number('n_clusters, unless it is "auto",', self.n_clusters, 1, kind=Integral)
        return int(self.n_clusters)

    def _families(self, table: pd.DataFrame) -> str | Mapping:
        return with_ordinals(table, self.family)

    def _widest_full(self, rows: int) -> int:
        return min(super()._widest_full(rows), rows // _ROWS_A_COLUMN)

    def fit(self, X: TableLike, y: None = None, sample_weight: ArrayLike | None = None) -> Self:
        count = self._check_settings()
        training, kept = self._training(X, sample_weight, 1, (max(count or 0, *_ROOM),), _FITS_AT_ONCE)
        if count and count > training.rows:
            raise InputError(f"n_clusters={count} is more than the {training.rows} rows. Ask for fewer.")
        shared: dict = {"family": {each.name: each.kind for each in training.schema.columns}, "backend": self.backend}
        template = SoftN(covariance_type=training.schema.covariance_type, n_init=1, max_iter=_MAX_ITER, **shared)
        found = find_clusters(template, training, count, self.warp, np.random.default_rng(self._seed()))
        widths = tuple(layer.weights.shape[1] for layer in found.model.network.layers)
        network = self._with_columns(found.network.set_params(layers=widths, warp=bool(found.model.schema.warps)))
        network._adopt(found.model)
        self._adopt_clusters(network, found.selection, found.stability, found.typical, found.noise_level)
        clusters = self.predict_proba(X).argmax(1)
        self.outlier_scores_ = self._scores_within(X, clusters)
        self.labels_ = self._with_noise(clusters, self.outlier_scores_) if self.noise else clusters
        for warning in column_findings(training, clusters[kept]):
            warnings.warn(warning, stacklevel=2)
        if count and self.n_clusters_ < count:
            warnings.warn(f"The rows fill only {self.n_clusters_} of the {count} clusters.", DataWarning, stacklevel=2)
        return self

    fit.__doc__ = SoftN.fit.__doc__

    def _adopt_clusters(
        self, network: SoftN, selection: pd.DataFrame, stability: np.ndarray, typical: np.ndarray, noise_level: float
    ) -> None:
        self._adopt(network._model)
        self.network_, self.n_clusters_ = network, len(self.layers_[1].weights)
        self.selection_, self.stability_, self._typical, self.noise_level_ = selection, stability, typical, noise_level

    def outlier_scores(self, X: TableLike) -> np.ndarray:
        """Compute by how many nats each row is less likely than the median training row of its cluster.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_rows, n_columns)

        Returns
        -------
        ndarray of shape (n_rows,)
            Higher is stranger.
        """
        return self._scores_within(X, self.predict_proba(X).argmax(1))

    def _scores_within(self, X: TableLike, clusters: np.ndarray) -> np.ndarray:
        return surprises(self._model.network.density, self._query(X)[0]) - self._typical[clusters]

    def _with_noise(self, clusters: np.ndarray, scores: np.ndarray) -> np.ndarray:
        return np.where(scores <= self.noise_level_, clusters, -1)

    def predict_proba(self, X: TableLike, layer: int = 2) -> np.ndarray:
        """Compute each row's probability of belonging to each cluster.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_rows, n_columns)
        layer : int, default=2
            1 gives the cells instead.

        Returns
        -------
        ndarray of shape (n_rows, n_clusters)
        """
        return super().predict_proba(X, layer)

    def predict(self, X: TableLike, layer: int = 2) -> np.ndarray:
        """Find each row's likeliest cluster, or −1 for an outlier if `noise` is set.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_rows, n_columns)
        layer : int, default=2
            1 gives the cells instead, for outliers too.

        Returns
        -------
        ndarray of int, of shape (n_rows,)
        """
        labels = self.predict_proba(X, layer).argmax(1)
        return self._with_noise(labels, self._scores_within(X, labels)) if self.noise and layer == 2 else labels

    def _sampled_labels(self, rows: pd.DataFrame, cells: np.ndarray) -> np.ndarray:
        return self._model.network.links[0][0].argmax(1)[cells]

    def _refit(self) -> Refit:
        cells = copy(self.network_).set_params(layers=(len(self.weights_), 1)[: 1 + (self.network_.link == "shape")])
        return cells._refit()._replace(groups=self._model.network.links[0][0])

    def _usual(self, X: TableLike) -> np.ndarray | bool:
        return self.outlier_scores(X) <= self.noise_level_

    def _saved(self) -> tuple[saving.Header, saving.Arrays]:
        own = {"stability": self.stability_, "typical": self._typical, "noise_level": np.array(self.noise_level_)}
        own |= {"labels": self.labels_, "outlier_scores": self.outlier_scores_}
        selection = {name: values.to_numpy() for name, values in self.selection_.items()}
        header = {"network": self.network_._description(), "search": self._description()}
        return header, saving.prefixed("clusters", own) | saving.prefixed("selection", selection)

    def _restore(self, network: SoftN, arrays: saving.Arrays) -> None:
        own, selection = saving.under("clusters", arrays), pd.DataFrame(saving.under("selection", arrays))
        self._adopt_clusters(network, selection, own["stability"], own["typical"], float(own["noise_level"]))
        self.labels_, self.outlier_scores_ = own["labels"], own["outlier_scores"]
        if not (
            self._typical.shape == self.stability_.shape == (self.n_clusters_,) and np.isfinite(self._typical).all()
        ):
            raise ValueError("the clusters do not match layer 2")
