"""A Gaussian kernel density estimate, with its kernel chosen by leave-one-out likelihood."""

from collections.abc import Sequence
from itertools import product

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import logsumexp

from mdlbench.adapters.inputs import check_grids
from mdlbench.adapters.standardized import StandardizedDensity
from mdlbench.errors import InputError

BANDWIDTHS = tuple(np.geomspace(0.02, 2, 26).tolist())
# On a large table only this many rows take a turn at being left out, which keeps the search linear.
MAX_LEFT_OUT = 500


class KDE(StandardizedDensity):
    """The kernel's covariance is bandwidth² × a blend of the rows' covariance and its diagonal.

    `best_params_` holds the choice, and `kernel_covariance_` the kernel in the data's units.

    Parameters
    ----------
    bandwidths, correlation_shares : sequence of float
        The values to try.
    random_state : int, optional

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(30, 2))
    >>> KDE().fit(X).score_samples(X).shape
    (30,)
    """

    def __init__(
        self,
        bandwidths: Sequence[float] = BANDWIDTHS,
        correlation_shares: Sequence[float] = (0.0, 0.5, 0.9),
        random_state: int | None = None,
    ) -> None:
        self.bandwidths = bandwidths
        self.correlation_shares = correlation_shares
        self.random_state = random_state

    def _fit(self, rows: np.ndarray) -> None:
        check_grids(bandwidths=self.bandwidths, correlation_shares=self.correlation_shares)
        if max(self.correlation_shares) > 1:
            raise InputError(f"correlation_shares must lie between 0 and 1; got {self.correlation_shares}.")
        correlation = rows.T @ rows / len(rows)
        left_out = np.random.default_rng(self.random_state).permutation(len(rows))[:MAX_LEFT_OUT]

        def kernel(bandwidth: float, share: float) -> np.ndarray:
            shape = share * correlation + (1 - share) * np.diag(np.diag(correlation))
            return bandwidth**2 * shape + np.diag(self.units_.blur)

        def leave_one_out_score(params: tuple[float, float]) -> float:
            whitener = _whitener(kernel(*params))
            centres = rows @ whitener
            log_kernels = _log_kernels(rows[left_out], centres, whitener)
            log_kernels[np.arange(len(left_out)), left_out] = -np.inf
            return logsumexp(log_kernels, axis=1).sum()

        bandwidth, share = max(product(self.bandwidths, self.correlation_shares), key=leave_one_out_score)
        self.best_params_ = {"bandwidth": bandwidth, "correlation_share": share}
        self.kernel_covariance_ = kernel(bandwidth, share) * np.outer(self.units_.scale, self.units_.scale)
        self.whitener_ = _whitener(kernel(bandwidth, share))
        self.centres_ = rows @ self.whitener_

    def _log_density(self, rows: np.ndarray) -> np.ndarray:
        log_kernels = _log_kernels(rows, self.centres_, self.whitener_)
        return logsumexp(log_kernels, axis=1) - np.log(len(self.centres_))


def _whitener(covariance: np.ndarray) -> np.ndarray:
    return np.linalg.inv(np.linalg.cholesky(covariance)).T


def _log_kernels(rows: np.ndarray, whitened_centres: np.ndarray, whitener: np.ndarray) -> np.ndarray:
    log_peak = np.log(np.diag(whitener) / np.sqrt(2 * np.pi)).sum()
    return log_peak - cdist(rows @ whitener, whitened_centres, "sqeuclidean") / 2
