"""Stacking: blending densities in the shares that make held-out rows likeliest."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp, softmax

from mdlbench.model.mixture import Mixture
from mdlbench.search.held_out import HeldOutTrial

_STEPS = 12  # EM stops early, so that the blend stays spread out
_SMALLEST_SHARE = 0.004


class Stack(NamedTuple):
    trials: list[HeldOutTrial]
    shares: np.ndarray  # of each trial
    mixtures: list[Mixture]  # whose sum is the density

    @classmethod
    def of_own_fits(cls, trials: list[HeldOutTrial]) -> "Stack":
        shares = shares_of(trials)
        mixtures = [trial.as_mixture(share) for trial, share in zip(trials, shares, strict=True) if share]
        return cls(trials, shares, mixtures)


def stacking_shares(log_densities: np.ndarray, weights: np.ndarray, steps: int, smallest: float) -> np.ndarray:
    """Take EM steps towards the likeliest blend of `(members, rows)` log-densities. Smaller shares are dropped."""
    densities = softmax(log_densities, 0)
    shares = np.full(len(log_densities), 1 / len(log_densities))
    for _ in range(steps):
        shares *= densities @ (weights / (shares @ densities)) / weights.sum()
    shares[shares < min(smallest, shares.max())] = 0
    return shares / shares.sum()


def shares_of(trials: Sequence[HeldOutTrial]) -> np.ndarray:
    """For trials that were scored on the same rows."""
    row_scores = np.array([trial.row_scores for trial in trials])
    return stacking_shares(row_scores, trials[0].row_weights, _STEPS, _SMALLEST_SHARE)


def stacked_score(trials: Sequence[HeldOutTrial]) -> float:
    """The mean held-out log-density of their blend."""
    if not trials:
        return -np.inf
    row_scores = logsumexp([trial.row_scores for trial in trials], 0, shares_of(trials)[:, None])
    return float(np.average(row_scores, weights=trials[0].row_weights))
