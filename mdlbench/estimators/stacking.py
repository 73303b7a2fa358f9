"""Blending densities by their held-out likelihood."""

import numpy as np
from scipy.special import softmax


def stacking_shares(log_densities: np.ndarray, weights: np.ndarray, steps: int, smallest: float) -> np.ndarray:
    """EM steps towards the likeliest blend of `(members, rows)` log-densities. Smaller shares are dropped."""
    densities, shares = softmax(log_densities, 0), np.full(len(log_densities), 1 / len(log_densities))
    for _ in range(steps):
        shares *= densities @ (weights / (shares @ densities)) / weights.sum()
    shares[shares < min(smallest, shares.max())] = 0
    return shares / shares.sum()
