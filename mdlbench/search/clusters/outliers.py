"""How strange each row is to a network of clusters.

A row's *surprise* is minus its log-density. It is an outlier if that far exceeds the median, or *typical*, one of its
cluster, or if it has a value far beyond all others of its column.
"""

import numpy as np
from scipy.special import chdtri

from mdlbench.model.mixture import Mixture

_FALSE_ALARMS = 1e-3
_FAR_VALUES = 0.1  # so many are expected in a table whose columns have power-law tails, and fewer in any other


def surprises(mixture: Mixture, numbers: np.ndarray) -> np.ndarray:
    """Minus each row's log-density, before any Jacobian. Missing values are filled first, so that all rows compare."""
    return -mixture.log_density_of_numbers(mixture.fill(numbers))[0]


def typical_surprises(surprise: np.ndarray, labels: np.ndarray, weights: np.ndarray, count: int) -> np.ndarray:
    """Each cluster's median, since a wide cluster's rows are no stranger than a tight one's."""

    def median(is_member: np.ndarray) -> float:
        if not is_member.any():
            return 0.0
        return np.quantile(surprise[is_member], 0.5, weights=weights[is_member], method="inverted_cdf")

    return np.array([median((labels == cluster) & (weights > 0)) for cluster in range(count)])


def noise_level(rows: int, columns: int) -> float:
    """Twice the score that any of so many Gaussian rows passes in one table of a thousand: real tails are heavier."""
    return float(chdtri(columns, _FALSE_ALARMS / rows) - chdtri(columns, 0.5))


def with_far_values(scores: np.ndarray, level: float, log_p: np.ndarray, rows: int) -> np.ndarray:
    """Lift a score above the noise level if a warp, or a cell of its own, has hidden a far value.

    `log_p` is the verdict of the margins, for a model of so many training rows.
    """
    farness = log_p / np.log(_FAR_VALUES / rows)
    return np.where(farness > 1, np.maximum(scores, level * farness), scores)
