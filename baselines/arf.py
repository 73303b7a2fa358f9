"""An adversarial random forest (Watson, Blesch, Kapar and Wright, 2023), grown by arfpy."""

from collections.abc import Iterator
from contextlib import contextmanager
from unittest.mock import patch

import numpy as np
import pandas as pd
from arfpy.arf import arf
from scipy import stats
from scipy.special import logsumexp

from mdlbench.adapters.inputs import check_counts
from mdlbench.adapters.standardized import StandardizedDensity
from mdlbench.errors import InputError


@contextmanager
def _for_arfpy(seed: int) -> Iterator[None]:
    """It draws from NumPy's global generator, and calls `in1d`, which NumPy 2.4 has removed."""
    state = np.random.get_state()
    np.random.seed(seed)
    try:
        with patch.object(np, "in1d", np.isin, create=True):
            yield
    finally:
        np.random.set_state(state)


class AdversarialForest(StandardizedDensity):
    """A mixture over the forest's leaves, each a product of normal distributions that are cut at the leaf's walls.

    arfpy fits those distributions, but only samples from them, so their density is worked out here.

    Parameters
    ----------
    n_trees : int, default=60
    min_leaf_rows : int, default=5
    random_state : int, optional

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(30, 2))
    >>> AdversarialForest(n_trees=10).fit(X).score_samples(X).shape
    (30,)
    """

    def __init__(self, n_trees: int = 60, min_leaf_rows: int = 5, random_state: int | None = None) -> None:
        self.n_trees = n_trees
        self.min_leaf_rows = min_leaf_rows
        self.random_state = random_state

    def _fit(self, rows: np.ndarray) -> None:
        check_counts(n_trees=self.n_trees)
        check_counts(minimum=2, min_leaf_rows=self.min_leaf_rows)
        if len(rows) < self.min_leaf_rows:
            raise InputError(f"A leaf needs min_leaf_rows={self.min_leaf_rows} rows, and there are {len(rows)}.")
        with _for_arfpy(int(np.random.default_rng(self.random_state).integers(2**31))):
            table = pd.DataFrame(rows).add_prefix("x")
            forest = arf(table, num_trees=self.n_trees, min_node_size=self.min_leaf_rows, verbose=False)
            fitted = forest.forde()["cnt"].pivot(index=["tree", "nodeid"], columns="variable")
        # These four are (leaves, columns).
        self.means_, sds, self.lows_, self.highs_ = (
            fitted[name][table.columns].to_numpy(float) for name in ("mean", "sd", "min", "max")
        )
        shares = forest.bnds.groupby(["tree", "nodeid"])["cvg"].first()[fitted.index].to_numpy()
        weights = shares / shares.sum()
        self.sds_ = np.sqrt(sds**2 + self.units_.blur)
        normals = stats.norm(self.means_, self.sds_)
        kept_masses = normals.cdf(self.highs_) - normals.cdf(self.lows_)
        self.log_peaks_ = np.log(weights) + (normals.logpdf(self.means_) - np.log(kept_masses)).sum(1)

    def _log_density(self, rows: np.ndarray) -> np.ndarray:
        is_inside = np.ones((len(rows), len(self.means_)), bool)
        for values, lows, highs in zip(rows.T, self.lows_.T, self.highs_.T, strict=True):
            is_inside &= (lows < values[:, None]) & (values[:, None] <= highs)
        row, leaf = np.nonzero(is_inside)
        distances = np.square((rows[row] - self.means_[leaf]) / self.sds_[leaf]).sum(1)
        log_joint = np.full(is_inside.shape, -np.inf)
        log_joint[row, leaf] = self.log_peaks_[leaf] - distances / 2
        return logsumexp(log_joint, axis=1)
