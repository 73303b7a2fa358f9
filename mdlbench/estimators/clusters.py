"""ClusterN: how many groups a table has, which row is in which, and how sure that is."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from numbers import Integral
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.cluster.hierarchy import is_valid_linkage
from sklearn.base import ClusterMixin

from mdlbench.arrays.workers import taking_threads_from_blas
from mdlbench.data.domains import Domains
from mdlbench.data.options import TableOptions
from mdlbench.engine.spec import Restarts, Spec
from mdlbench.errors import DataWarning, InputError, check_choice, check_number
from mdlbench.estimators.base import MixtureEstimator
from mdlbench.estimators.diagnosis import column_findings
from mdlbench.estimators.inputs import Seed, TableLike, is_auto, seed_from
from mdlbench.estimators.networks import SoftN, network_of
from mdlbench.model import saving
from mdlbench.model.model import Model
from mdlbench.search.clusters.find import ClusterOptions, find_clusters
from mdlbench.search.clusters.network import cells_spec
from mdlbench.search.clusters.outliers import surprises, with_far_values
from mdlbench.search.clusters.tree import clusters_of_cells, descend

# The size of a batch of the poll, by which memory is judged.
_TYPICAL_CELLS = 16
_FITS_AT_ONCE = 24
_BOOTSTRAP_ITERATIONS = 10


class ClusterN(ClusterMixin, MixtureEstimator):
    """Clusters of any shape, and a density: layer 1 holds many cells, and layer 2 is a cut of a tree over them.

    docs/clustern.md says how it works.

    Parameters
    ----------
    n_clusters : int or "auto", default="auto"
        "auto" finds the count, which is 1 if the rows form no groups.
    family : str or dict, default="auto"
        As for `SoftN`, but "auto" also takes ordered categories, and whole numbers on a short scale, as ordinal.
    noise : bool, default=False
        Give the label −1 to rows whose outlier score passes `noise_level_`.
    covariance_type : {"auto", "full", "diag"}, default="auto"
        Of the cells. "auto" is diagonal beyond 64 Gaussian columns that are not noise, or with fewer than two rows
        for each.
    warp : bool, default=True
        Also try monotone warps of the skewed columns.
    random_state : int or RandomState, optional
        Decides the starts and the resamples.
    backend : str, default="auto"
        As for `SoftN`, for the last fit and for scoring. The search runs on NumPy.
    verbose : bool, default=False
        Show progress.

    Attributes
    ----------
    labels_ : ndarray of int, of shape (n_rows,)
        Each training row's cluster. The largest is 0.
    n_clusters_ : int
        How many there are.
    network_ : SoftN
        Layer 1 holds the cells, and layer 2 the clusters. `layers_`, `means_` and the like are its own.
    linkage_ : ndarray of shape (n_cells - 1, 4)
        The tree over the cells, as SciPy's `dendrogram` and `fcluster` take it. None if 818f5a2 stored the model.
    selection_ : DataFrame
        A row for each count, with its `support`: the share of resamples that choose it.
    stability_ : ndarray of shape (n_clusters,)
        The share of those resamples in which each cluster comes back, with a Jaccard index of 0.75 or more.
    column_importance_ : Series
        For each column, the share of the uncertainty about a row's cluster that it removes. None as `linkage_` is.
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
    cluster_layer = 2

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
        verbose: bool = False,
    ) -> None:
        self.n_clusters = n_clusters
        self.family = family
        self.noise = noise
        self.covariance_type = covariance_type
        self.warp = warp
        self.random_state = random_state
        self.backend = backend
        self.verbose = verbose

    def _check_settings(self) -> int | None:
        check_choice("covariance_type", self.covariance_type, ("auto", "full", "diag"))
        self._check_shared_settings("auto")
        for name in ("noise", "warp"):
            check_choice(name, getattr(self, name), (True, False))
        if is_auto(self.n_clusters):
            return None
        check_number('n_clusters, unless it is "auto",', self.n_clusters, 1, kind=Integral)
        return int(self.n_clusters)

    def table_options(self) -> TableOptions:
        """Gather the arguments that say how a table becomes numbers."""
        return replace(super().table_options(), finds_ordinals=True)

    def fit(self, X: TableLike, y: None = None, sample_weight: ArrayLike | None = None) -> Self:
        with self._showing_progress("networks"), taking_threads_from_blas():
            doubts = self._fit(X, sample_weight)
        for warning in doubts:
            warnings.warn(warning, stacklevel=2)
        return self

    fit.__doc__ = SoftN.fit.__doc__

    def _fit(self, X: TableLike, sample_weight: ArrayLike | None) -> list[Warning]:
        count = self._check_settings()
        typical_batch = Spec((max(count or 0, _TYPICAL_CELLS),), restarts=Restarts(_FITS_AT_ONCE))
        data, is_kept = self._begin_fit(X, sample_weight, typical_batch, fewest_rows=1)
        if count and count > data.rows:
            raise InputError(f"n_clusters={count} is more than the {data.rows} rows. Ask for fewer.")
        options = ClusterOptions(count, self.covariance_type, self.warp, self.backend)
        seed = seed_from(self.random_state)
        found = find_clusters(data, options, np.random.default_rng(seed))
        network = self._as_estimator(found.model._replace(domains=Domains.of(X, found.rows)))
        self._show_clusters(network, found.selection, found.stability, found.typical, found.noise_level)
        self._show_tree(found.linkage, found.importance[data.schema.places])
        self.note_rows(data, seed)
        self.labels_ = clusters = self.predict_proba(X).argmax(1)
        self.outlier_scores_ = self._scores_within(X, clusters)
        if self.noise:
            self.labels_ = self._with_noise(clusters, self.outlier_scores_)
        doubts: list[Warning] = [*column_findings(data, clusters[is_kept])]
        if count and (filled := len(np.unique(clusters))) < count:
            doubts.append(DataWarning(f"The rows fill only {filled} of the {count} clusters."))
        return doubts

    def _as_estimator(self, model: Model) -> SoftN:
        family = {column.name: column.kind for column in model.schema.columns}
        spec, is_warped = Spec(model.widths), bool(model.schema.warps)
        return network_of(model, spec, self._is_named, family=family, warp=is_warped, backend=self.backend)

    def _show_clusters(
        self, network: SoftN, selection: pd.DataFrame, stability: np.ndarray, typical: np.ndarray, noise_level: float
    ) -> None:
        self._show(network.model_)
        self.network_ = network
        self.n_clusters_ = network.model_.widths[1]
        self.selection_ = selection
        self.stability_ = stability
        self.noise_level_ = noise_level
        self._typical = typical

    def _show_tree(self, linkage: np.ndarray | None, importance: np.ndarray | None) -> None:
        self.linkage_ = linkage
        names = [column.name for column in self.model_.schema.shown]
        self.column_importance_ = None if importance is None else pd.Series(importance, names, name="importance")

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
        schema, values = self.model_.schema, self._values(X)
        scores = surprises(self.model_.mixture, schema.to_numbers(values)[None]) - self._typical[clusters]
        if self._reference is None:
            return scores
        unwarped = schema.with_warps({})
        log_p = self._reference.margins.log_p(unwarped, unwarped.to_numbers(values))
        return with_far_values(scores, self.noise_level_, log_p, len(self.labels_))

    def _with_noise(self, clusters: np.ndarray, scores: np.ndarray) -> np.ndarray:
        return np.where(scores <= self.noise_level_, clusters, -1)

    def _cut(self, layer: int, n_clusters: int) -> np.ndarray:
        """`(cells,)`: the cluster of each cell in this cut of the tree. The heaviest is 0."""
        if self.linkage_ is None:
            raise InputError("This model was stored without a tree, so it has no other cuts. Fit it again.")
        if layer != 2:
            raise InputError(f"n_clusters chooses the clusters of layer 2; got layer={layer!r}.")
        cells = len(self.weights_)
        check_number(f"n_clusters, for a tree of {cells} cells,", n_clusters, 1, kind=Integral, most=cells)
        if n_clusters == self.n_clusters_:
            return self.model_.links[0][0].argmax(1)
        _, clusters = np.unique(clusters_of_cells(self.linkage_, n_clusters), return_inverse=True)
        return np.argsort(np.argsort(-np.bincount(clusters, self.weights_), kind="stable"))[clusters]

    def predict_proba(self, X: TableLike, layer: int = 2, n_clusters: int | None = None) -> np.ndarray:
        """Compute each row's probability of belonging to each cluster.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_rows, n_columns)
        layer : int, default=2
            1 gives the cells instead.
        n_clusters : int, optional
            Take this cut of the tree, with at most as many clusters as there are cells.

        Returns
        -------
        ndarray of shape (n_rows, n_clusters)
        """
        if n_clusters is None:
            return super().predict_proba(X, layer)
        of_cells, clusters = super().predict_proba(X, 1), self._cut(layer, n_clusters)
        return of_cells @ np.eye(n_clusters)[clusters]

    def predict(self, X: TableLike, layer: int = 2, n_clusters: int | None = None) -> np.ndarray:
        """Find each row's likeliest cluster, or −1 for an outlier if `noise` is set.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_rows, n_columns)
        layer : int, default=2
            1 gives the cells instead, for outliers too.
        n_clusters : int, optional
            Take this cut of the tree. The cuts nest: a row stays in its likeliest cluster of the fitted cut, and
            below that follows the likelier branch.

        Returns
        -------
        ndarray of int, of shape (n_rows,)
        """
        labels = fitted = self.predict_proba(X, layer).argmax(1)
        if n_clusters is not None:
            labels = self._cut(layer, n_clusters)[self._cells_below(X, fitted)]
        return self._with_noise(labels, self._scores_within(X, fitted)) if self.noise and layer == 2 else labels

    def _cells_below(self, X: TableLike, clusters: np.ndarray) -> np.ndarray:
        assert self.linkage_ is not None
        a_cell_of_each = self.model_.links[0][0].argmax(0)
        nodes = clusters_of_cells(self.linkage_, self.n_clusters_)[a_cell_of_each]
        return descend(self.linkage_, self.predict_proba(X, 1), nodes[clusters])

    def _sampled_labels(self, rows: pd.DataFrame, cells: np.ndarray) -> np.ndarray:
        return self.model_.ancestors(cells[None], layer=2)[0]

    def _refit(self) -> tuple[Spec, np.ndarray]:
        return cells_spec(self.model_.widths[0], _BOOTSTRAP_ITERATIONS), self.model_.links[0][0]

    def is_usual(self, X: TableLike) -> np.ndarray | bool:
        """Flag the rows that are no outliers, which are those that a fit would learn from."""
        return self.outlier_scores(X) <= self.noise_level_

    def _saved(self) -> tuple[saving.Header, saving.Arrays]:
        clusters = {
            "stability": self.stability_,
            "typical": self._typical,
            "noise_level": np.array(self.noise_level_),
            "labels": self.labels_,
            "outlier_scores": self.outlier_scores_,
            "linkage": self.linkage_,
            "importance": None if self.column_importance_ is None else self.column_importance_.to_numpy(),
        }
        selection = {name: values.to_numpy() for name, values in self.selection_.items()}
        header = {"network": self.network_.describe_arguments(), "search": self.describe_arguments()}
        return header, saving.prefixed("clusters", clusters) | saving.prefixed("selection", selection)

    def restore_search(self, network: SoftN, arrays: saving.Arrays) -> None:
        """Take back what `save` wrote besides the model, which must have been set."""
        saved = saving.under("clusters", arrays)
        selection = pd.DataFrame(saving.under("selection", arrays))
        self._show_clusters(network, selection, saved["stability"], saved["typical"], float(saved["noise_level"]))
        self._show_tree(saved.get("linkage"), saved.get("importance"))
        self.labels_ = saved["labels"]
        self.outlier_scores_ = saved["outlier_scores"]
        has_shapes = self._typical.shape == self.stability_.shape == (self.n_clusters_,)
        if not (has_shapes and np.isfinite(self._typical).all()):
            raise ValueError("the clusters do not match layer 2")
        if self.linkage_ is not None and not self._is_cut_of(self.linkage_):
            raise ValueError("the clusters do not match the tree")

    def _is_cut_of(self, linkage: np.ndarray) -> bool:
        parents = self.model_.links[0][0].argmax(1)
        if linkage.shape != (len(parents) - 1, 4) or (len(linkage) and not is_valid_linkage(linkage)):
            return False
        return len(set(zip(parents, clusters_of_cells(linkage, self.n_clusters_), strict=True))) == self.n_clusters_
