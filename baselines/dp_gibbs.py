"""A Dirichlet-process Gaussian mixture with a learned conjugate prior, by the collapsed Gibbs sampler."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import logsumexp

from mdlbench.adapters import diagnostics
from mdlbench.adapters.inputs import check_counts
from mdlbench.adapters.standardized import StandardizedDensity
from mdlbench.baselines._learned_base import LOG_NORMALS, Clusters, Prior, move_prior
from mdlbench.baselines._partition_moves import gibbs_sweeps, split_or_merge
from mdlbench.baselines._search import kmeans_links
from mdlbench.errors import InputError

MOST_COLUMNS = 64
_MOST_FIRST_CLUSTERS = 16
_SWEEPS_A_ROUND = 2
_PROPOSALS_A_ROUND = 4  # of a split or a merge


class Draw(NamedTuple):
    """The density of a new row given one partition and one prior: a Student t for each cluster, and for a new one."""

    means: np.ndarray
    whiteners: np.ndarray
    log_peaks: np.ndarray  # ln(weight × density) at each mean
    powers: np.ndarray

    @classmethod
    def of(cls, rows: np.ndarray, labels: np.ndarray, prior: Prior) -> Self:
        clusters = Clusters.of(rows, labels, labels.max() + 2)
        sizes = clusters.sizes
        mean_rows = prior.mean_rows + sizes
        inverse_roots = np.linalg.inv(np.linalg.cholesky(prior.posterior_scales(clusters))).mT
        log_peaks = prior.log_norms(sizes) + np.log(inverse_roots.diagonal(0, 1, 2)).sum(1)
        return cls(
            means=clusters.means * (sizes / mean_rows)[:, None],
            whiteners=inverse_roots / np.sqrt(1 + 1 / mean_rows)[:, None, None],
            log_peaks=log_peaks - np.log(len(rows) + prior.concentration),
            powers=(prior.dof + sizes + 1) / 2,
        )

    def log_joint(self, rows: np.ndarray) -> np.ndarray:
        """ln(weight × density), as `(clusters + 1, rows)`."""
        whitened = (rows - self.means[:, None]) @ self.whiteners
        return self.log_peaks[:, None] - self.powers[:, None] * np.log1p(np.vecdot(whitened, whitened))


def chain(rows: np.ndarray, labels: np.ndarray, random: np.random.Generator) -> Iterator[tuple[np.ndarray, Prior]]:
    """Yield the partition and the prior after each round of moves, for ever."""
    labels = np.unique(labels, return_inverse=True)[1]
    count = labels.max() + 1
    prior = Prior.first(rows.shape[1])
    while True:
        prior = move_prior(prior, Clusters.of(rows, labels, count), random)
        base = prior.base(len(rows))
        for _ in range(_PROPOSALS_A_ROUND):
            count = split_or_merge(rows, labels, count, base, random.permutation(len(rows)), random.random(len(rows)))
        count = gibbs_sweeps(rows, labels, count, base, random.random((_SWEEPS_A_ROUND, len(rows))))
        yield labels.copy(), prior


class GibbsDP(StandardizedDensity):
    """The reference Dirichlet process: no truncation, split and merge moves, and a prior that is learned.

    Parameters
    ----------
    n_chains : int, default=4
        They start from 1 to 16 k-means clusters, so that R-hat can tell if they forget their starts.
    n_warmup, n_draws : int, default=50 and 250
        For each chain: the draws that are dropped, and those that are kept.
    thinning : int, default=16
        The rounds between two draws. A round moves the prior, proposes four splits or merges, and sweeps twice.
    random_state : int, optional

    Attributes
    ----------
    count_posterior_ : Series
        The posterior probability of each number of clusters among the training rows.
    posterior_ : dict of ndarray of shape (n_chains, n_draws)
        The draws of `count`, and of the prior's `concentration`, `mean_rows`, `likeness` and `plainness`.
    diagnostics_ : dict of float
        `r_hat` and `ess`: the worst over the count, the training log-likelihood and some rows' log-densities.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(60, 2)) + np.repeat([[0], [9]], 30, axis=0)
    >>> int(GibbsDP(thinning=1, random_state=0).fit(X).count_posterior_.idxmax())
    2
    """

    def __init__(
        self,
        n_chains: int = 4,
        n_warmup: int = 50,
        n_draws: int = 250,
        thinning: int = 16,
        random_state: int | None = None,
    ) -> None:
        self.n_chains = n_chains
        self.n_warmup = n_warmup
        self.n_draws = n_draws
        self.thinning = thinning
        self.random_state = random_state

    def _fit(self, rows: np.ndarray) -> None:
        check_counts(n_chains=self.n_chains, n_warmup=self.n_warmup, thinning=self.thinning)
        check_counts(minimum=4, n_draws=self.n_draws)  # split R-hat needs two draws in each half of a chain
        if rows.shape[1] > MOST_COLUMNS:
            raise InputError(f"dp_gibbs has full covariances, and takes at most {MOST_COLUMNS} columns. Use dp.")
        random = np.random.default_rng(self.random_state)
        # Noise keeps a cluster from collapsing onto tied values. Adding the blur to covariances would not be conjugate.
        rows = np.ascontiguousarray(rows + np.sqrt(self.units_.blur) * random.standard_normal(rows.shape))

        states: list[tuple[np.ndarray, Prior]] = []
        for count in np.geomspace(_MOST_FIRST_CLUSTERS, 1, self.n_chains).round().astype(int):
            rounds = chain(rows, kmeans_links(rows, count, random).argmax(1), random)
            first = self.n_warmup * self.thinning
            states += islice(rounds, first, first + self.n_draws * self.thinning, self.thinning)
        partitions = np.array([labels for labels, _ in states])
        self.draws_ = [Draw.of(rows, labels, prior) for labels, prior in states]
        self.typical_draw_ = self.draws_[diagnostics.most_typical(partitions)]

        counts = partitions.max(1) + 1
        numbers = {"count": counts} | {name: [getattr(prior, name) for _, prior in states] for name in LOG_NORMALS}
        self.posterior_ = {name: np.reshape(own, (self.n_chains, -1)) for name, own in numbers.items()}
        self.count_posterior_ = pd.Series(counts, name="count").value_counts(normalize=True).sort_index()
        watched = np.dstack([self.posterior_["count"], diagnostics.watched(self._scores, rows)])
        self.diagnostics_ = diagnostics.of_chains(watched)
        diagnostics.warn_if_unmixed(self.diagnostics_)

    def _scores(self, rows: np.ndarray) -> np.ndarray:
        """`(chains, draws, rows)` log-densities."""
        scores = [np.logaddexp.reduce(draw.log_joint(rows)) for draw in self.draws_]
        return np.reshape(scores, (*self.posterior_["count"].shape, len(rows)))

    def _log_density(self, rows: np.ndarray) -> np.ndarray:
        return logsumexp(self._scores(rows), axis=(0, 1)) - np.log(len(self.draws_))

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Each row's likeliest cluster in the draw that agrees best with the others on which rows go together."""
        rows = self._standardize(X)
        return self.typical_draw_.log_joint(rows)[:-1].argmax(0)
