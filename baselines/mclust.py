"""R's mclust (Scrucca, Fop, Murphy and Raftery, 2016), run through Rscript."""

import subprocess

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator

from mdlbench.adapters.inputs import as_rows, check_counts

# Its EVE and VVE models iterate within each step, and stall on wide tables.
_PROGRAM = """
suppressMessages(library(mclust)); given <- as.integer(commandArgs(TRUE)); set.seed(given[1])
rows <- read.csv(file("stdin"))
models <- if (ncol(rows) > 20) setdiff(mclust.options("emModelNames"), c("EVE", "VVE"))
cat(Mclust(rows, G = given[-1], modelNames = models, verbose = FALSE)$classification)
"""


class Mclust(BaseEstimator):
    """`Mclust` with its defaults: the best of 14 covariance models by BIC, started from a hierarchical clustering.

    Parameters
    ----------
    n_clusters : int or "auto", default="auto"
        "auto" lets BIC choose from 1 to 9.
    random_state : int, optional
        For the sample that starts a table of over 2,000 rows.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(60, 2)) + np.repeat([[0], [9]], 30, axis=0)
    >>> np.bincount(Mclust().fit_predict(X))
    array([30, 30])
    """

    def __init__(self, n_clusters: int | str = "auto", random_state: int | None = None) -> None:
        self.n_clusters = n_clusters
        self.random_state = random_state

    def fit_predict(self, X: ArrayLike) -> np.ndarray:
        if self.n_clusters != "auto":
            check_counts(n_clusters=self.n_clusters)
        numbers = [self.random_state or 0, *(range(1, 10) if self.n_clusters == "auto" else [self.n_clusters])]
        rows = pd.DataFrame(as_rows(X)).to_csv(index=False)
        ran = subprocess.run(
            ["Rscript", "-e", _PROGRAM, *map(str, numbers)], input=rows, capture_output=True, text=True
        )
        if ran.returncode or not ran.stdout:
            raise RuntimeError(f"mclust fitted no model. {ran.stderr.strip()}")
        return np.array(ran.stdout.split(), int) - 1
