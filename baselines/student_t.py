"""A mixture of Student t distributions, with its count, tails and shrinkage chosen by cross-validation."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import gammaln, logsumexp

from mdlbench.adapters.inputs import check_counts, check_grids
from mdlbench.adapters.standardized import StandardizedDensity
from mdlbench.baselines._gaussians import Mixture
from mdlbench.baselines._search import climb, kmeans_links, make_folds
from mdlbench.errors import InputError, check_choice

MAX_ITERATIONS, TOLERANCE = 60, 2e-3
# The search for a count ends after so many in a row that do no better.
PATIENCE = 2


def log_joint(mixture: Mixture, distances: np.ndarray, dof: float) -> np.ndarray:
    """ln(weight × density), with the mixture's covariances as the scale matrices."""
    d = mixture.means.shape[1]
    tails = gammaln((dof + d) / 2) - gammaln(dof / 2) + d / 2 * np.log(2 / dof)
    return mixture.log_peaks() + tails - (dof + d) / 2 * np.log1p(distances / dof)


class StudentMixture(StandardizedDensity):
    """The mean density of `n_init` fits by EM. `best_params_` holds the choices, and `predict` uses the likeliest fit.

    Parameters
    ----------
    component_counts : sequence of int
    dofs, shrinkages, pooled_rows : sequence of float
        To try: the degrees of freedom, the share of the correlations that is taken away, and how many rows' worth
        each scale matrix borrows from the pooled one.
    covariance_type : {"full", "diag"}, default="full"
    n_init, n_folds : int, default=5
    random_state : int, optional

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(30, 2))
    >>> StudentMixture([1, 2]).fit(X).score_samples(X).shape
    (30,)
    """

    def __init__(
        self,
        component_counts: Sequence[int] = (1, 2, 3, 4, 6, 9, 13),
        dofs: Sequence[float] = (2, 4, 8, 20, 100),
        shrinkages: Sequence[float] = (0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1.0),
        pooled_rows: Sequence[float] = (0.25, 1, 4, 16, 64, 256),
        covariance_type: str = "full",
        n_init: int = 5,
        n_folds: int = 5,
        random_state: int | None = None,
    ) -> None:
        self.component_counts = component_counts
        self.dofs = dofs
        self.shrinkages = shrinkages
        self.pooled_rows = pooled_rows
        self.covariance_type = covariance_type
        self.n_init = n_init
        self.n_folds = n_folds
        self.random_state = random_state

    def _fit(self, rows: np.ndarray) -> None:
        grids = {"dofs": self.dofs, "shrinkages": self.shrinkages, "pooled_rows": self.pooled_rows}
        check_grids(component_counts=self.component_counts, **grids)
        check_counts(n_init=self.n_init, **{f"The count {count}": count for count in self.component_counts})
        check_choice("covariance_type", self.covariance_type, ("full", "diag"))
        if max(self.shrinkages) > 1 or min(self.dofs) == 0:
            raise InputError("shrinkages must be at most 1, and dofs above 0.")
        random = np.random.default_rng(self.random_state)
        folds = make_folds(len(rows), self.n_folds, self.random_state)

        def held_out(starts: list[np.ndarray], dof: float, *shrinking: float) -> float:
            fits = (
                self._em(rows[kept], links, dof, *shrinking) for (kept, _), links in zip(folds, starts, strict=True)
            )
            return sum(_scores(fit, rows[held], dof).sum() for fit, (_, held) in zip(fits, folds, strict=True))

        tried: list[tuple[float, tuple, int]] = []
        for count in self.component_counts:
            starts = [kmeans_links(rows[kept], count, random) for kept, _ in folds]
            last = tried[-1][1] if tried else ()
            score, values = climb(partial(held_out, starts), list(map(list, grids.values())), last)
            tried.append((score, values, count))
            if len(tried) - tried.index(max(tried)) > PATIENCE:
                break
        _, chosen, count = max(tried)
        self.best_params_ = dict(
            zip(("n_components", "dof", "shrinkage", "pooled_rows"), (count, *chosen), strict=True)
        )
        fits = [self._em(rows, kmeans_links(rows, count, random), *chosen) for _ in range(self.n_init)]
        self.leader_ = max(fits, key=lambda fit: _scores(fit, rows, chosen[0]).sum())
        self.mixture_ = Mixture.blend(fits, [1 / len(fits)] * len(fits))

    def _em(self, rows: np.ndarray, links: np.ndarray, dof: float, shrinkage: float, pooled_rows: float) -> Mixture:
        (n, d), links, is_full = rows.shape, links[:, links.any(0)], self.covariance_type == "full"
        kept = np.where(np.eye(d), 1, 1 - shrinkage) if is_full else 1
        nearness, last = np.ones_like(links), -np.inf
        for _ in range(MAX_ITERATIONS):
            mass, pulls = links.sum(0) + 1e-10, (links * nearness).T + 1e-10 / n
            means = pulls @ rows / pulls.sum(1, keepdims=True)
            offsets = (rows - means[:, None]) * np.sqrt(pulls[..., None])
            scatters = offsets.mT @ offsets if is_full else np.square(offsets).sum(1)
            # Dividing by the pulls, not the mass, has the same fixed point and gets there sooner.
            scales = (scatters + pooled_rows * scatters.sum(0) / pulls.sum()).T / (pulls.sum(1) + pooled_rows)
            mixture = Mixture(mass / mass.sum(), means, scales.T * kept).widened(self.units_.blur)
            distances = mixture.distances(rows)
            joint = log_joint(mixture, distances, dof)
            peaks = joint.max(1, keepdims=True)
            total = (odds := np.exp(joint - peaks)).sum(1, keepdims=True)
            links, nearness, score = odds / total, (dof + d) / (dof + distances), np.mean(peaks + np.log(total))
            if abs(score - last) < TOLERANCE:
                break
            last = score
        return mixture

    def _log_density(self, rows: np.ndarray) -> np.ndarray:
        return _scores(self.mixture_, rows, self.best_params_["dof"])

    def predict(self, X: ArrayLike) -> np.ndarray:
        rows = self._standardize(X)
        return log_joint(self.leader_, self.leader_.distances(rows), self.best_params_["dof"]).argmax(axis=1)


def _scores(mixture: Mixture, rows: np.ndarray, dof: float) -> np.ndarray:
    return logsumexp(log_joint(mixture, mixture.distances(rows), dof), axis=1)
