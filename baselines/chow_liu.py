"""A Chow-Liu tree: each column depends on one other, along the tree of greatest mutual information."""

from collections.abc import Mapping, Sequence
from itertools import accumulate, pairwise

import numpy as np
from scipy.sparse.csgraph import breadth_first_order, minimum_spanning_tree
from scipy.special import rel_entr

from mdlbench.adapters.inputs import check_counts, check_grids
from mdlbench.baselines._search import make_folds
from mdlbench.baselines.independent import Independent

Edge = tuple[int, int, np.ndarray]  # a parent, its child, and the joint counts of their states


def _tree(states: list[np.ndarray]) -> list[Edge]:
    """Children come before their parents, and column 0 is the root. A pair is counted where both are observed."""
    indicators = np.hstack(states)
    together = indicators.T @ indicators
    spans = [slice(*ends) for ends in pairwise(accumulate((own.shape[1] for own in states), initial=0))]
    information = np.zeros((len(states), len(states)))
    for first, second in zip(*np.triu_indices(len(states), 1), strict=True):
        counts = together[spans[first], spans[second]]
        expected = np.outer(counts.sum(1), counts.sum(0)) / max(counts.sum(), 1)
        # SciPy takes a weight of 0 for no edge.
        information[first, second] = 1 + rel_entr(counts, expected).sum()
    order, parents = breadth_first_order(minimum_spanning_tree(-information), 0, directed=False)
    return [(parents[child], child, together[spans[parents[child]], spans[child]]) for child in order[:0:-1]]


class ChowLiu(Independent):
    """A tree over categories, and over the quantile bins of counts and measurements. Missing values are marginalised.

    Within a bin, a column keeps its density under `Independent`. `edges_` lists (parent, child) positions.

    Parameters
    ----------
    family : str or dict, default="auto"
        As for `SoftN`. Ordinal columns are taken as categorical.
    smoothing : float, default=0.5
        The rows that are added to each category of a column on its own.
    prior_rows : sequence of float
        To try: the rows' worth of that own distribution which is added under each state of its parent.
    n_bins, n_folds : int, default=5
    random_state : int, optional

    Examples
    --------
    >>> X = np.random.default_rng(0).integers(2, size=(60, 2))[:, [0, 1, 1]]
    >>> (1, 2) in ChowLiu().fit(X).edges_ or (2, 1) in ChowLiu().fit(X).edges_
    True
    """

    def __init__(
        self,
        family: str | Mapping = "auto",
        smoothing: float = 0.5,
        prior_rows: Sequence[float] = (0.3, 1, 3, 10, 30, 100, 1000),
        n_bins: int = 5,
        n_folds: int = 5,
        random_state: int | None = None,
    ) -> None:
        super().__init__(family, smoothing, random_state)
        self.prior_rows = prior_rows
        self.n_bins = n_bins
        self.n_folds = n_folds

    def _fit(self, rows: np.ndarray) -> None:
        check_counts(n_bins=self.n_bins)
        check_grids(prior_rows=self.prior_rows)
        super()._fit(rows)
        self.masses_ = [np.maximum(own.masses, 1e-12) for own in self.marginals_]
        folds = make_folds(len(rows), self.n_folds, self.random_state)
        trials = [(_tree(self._states(rows[kept])), self._states(rows[held])) for kept, held in folds]
        best = max(self.prior_rows, key=lambda prior: sum(self._log_ratios(*each, prior).sum() for each in trials))
        self.best_params_, self.tree_ = {"prior_rows": best}, _tree(self._states(rows))
        self.edges_ = [(int(parent), int(child)) for parent, child, _ in reversed(self.tree_)]

    def _states(self, rows: np.ndarray) -> list[np.ndarray]:
        return [own.states(values) for own, values in zip(self.marginals_, rows.T, strict=True)]

    def _log_ratios(self, tree: list[Edge], states: list[np.ndarray], prior_rows: float) -> np.ndarray:
        """Of the states' chance under the tree to that under independence, by passing messages to the root."""
        pairs = zip(states, self.masses_, strict=True)
        beliefs = [np.where(own.any(1, keepdims=True), own / masses, 1) for own, masses in pairs]
        log_ratios = np.zeros(len(states[0]))
        for parent, child, counts in tree:
            table = counts + max(prior_rows, 1e-9) * self.masses_[child]
            beliefs[parent] *= beliefs[child] @ (table / table.sum(1, keepdims=True)).T
            log_ratios += np.log(peaks := beliefs[parent].max(1))
            beliefs[parent] /= peaks[:, None]
        return log_ratios + np.log(beliefs[0] @ self.masses_[0])

    def _log_density(self, rows: np.ndarray) -> np.ndarray:
        ratios = self._log_ratios(self.tree_, self._states(rows), self.best_params_["prior_rows"])
        return super()._log_density(rows) + ratios
