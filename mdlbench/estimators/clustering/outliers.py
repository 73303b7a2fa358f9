"""How strange each row is to a network of clusters."""

import numpy as np
from scipy.special import chdtri

from mdlbench.network.density import Density

_FALSE_ALARMS = 1e-3


def surprises(density: Density, numbers: np.ndarray) -> np.ndarray:
    """Minus each row's log-density. Gaps are filled first, so that rows with and without them compare."""
    return -density.log_density(density.fill(numbers))[0]


def typical_surprises(surprise: np.ndarray, labels: np.ndarray, weights: np.ndarray, count: int) -> np.ndarray:
    """Each cluster's median, since a wide cluster's rows are no stranger than a tight one's."""
    members = ((labels == cluster) & (weights > 0) for cluster in range(count))
    return np.array(
        [
            np.quantile(surprise[own], 0.5, weights=weights[own], method="inverted_cdf") if own.any() else 0
            for own in members
        ]
    )


def noise_level(rows: int, columns: int) -> float:
    """Twice the score that any of so many Gaussian rows passes in one table of a thousand: real tails are heavier."""
    return float(chdtri(columns, _FALSE_ALARMS / rows) - chdtri(columns, 0.5))
