"""Warps that are learned together, so that they straighten the relations between columns as well as their skew.

Column by column, nothing shows that an area and a radius should both be logarithms. Their residual does.
A warp's *bend* is the logarithm of the ratio between its slopes at the two ends of the column.
"""

import numpy as np
from scipy.optimize import minimize

from mdlbench.families.base.warp import Warp

MOST_WARPED_COLUMNS = 1024  # a step inverts a matrix of this size
_MOST_BEND = 5.0
_LEAST_BEND = 0.02  # with less, a column is left as it is
_PRIOR_SPREAD = 2.0  # the s.d. of a Gaussian prior on each bend
_MOST_STEPS = 40
_LEAST_RIDGE = 1e-4
_RIDGE = 0.1  # with as many columns as rows


def _cost(bends: np.ndarray, places: np.ndarray, responsibilities: np.ndarray) -> tuple[float, np.ndarray]:
    """The negative log-posterior for each row, and its gradient, for cells that share a covariance.

    The `(rows, columns)` places run from 0 to 1 along each column.
    """
    weights = responsibilities.sum(1)
    rows = weights.sum()
    bends = np.where(np.abs(bends) < 1e-4, 1e-4, bends)
    growth = np.expm1(bends)
    logs = np.log1p(growth * places)
    log_gradients = (growth + 1) * places / (1 + growth * places)
    warped = logs / bends

    cell_means = responsibilities.T @ warped / responsibilities.sum(0)[:, None]
    residuals = weights[:, None] * warped - responsibilities @ cell_means
    # With few rows for each column, chance would offer straight relations.
    ridge = _LEAST_RIDGE + _RIDGE * min(len(bends) / rows, 10) ** 3
    scatter = warped.T @ residuals
    scatter += np.diag(ridge * scatter.diagonal() + 1e-10 * rows)
    precision = np.linalg.inv(scatter)
    precision += ridge * np.diag(precision.diagonal())

    log_slopes = np.log(growth / bends) - weights @ logs / rows
    log_slope_gradient = (growth + 1) / growth - 1 / bends - weights @ log_gradients / rows
    prior_gradient = bends / (_PRIOR_SPREAD**2 * rows)
    cost = np.linalg.slogdet(scatter)[1] / 2 - log_slopes.sum() + prior_gradient @ bends / 2
    scatter_gradient = (residuals @ precision * (log_gradients - warped)).sum(0) / bends
    return cost, scatter_gradient - log_slope_gradient + prior_gradient


def learn_joint_warps(numbers: np.ndarray, responsibilities: np.ndarray, may_warp: np.ndarray) -> dict[int, Warp]:
    """For complete `(rows, columns)` numbers, their weighted `(rows, cells)` responsibilities, and a flag a column."""
    varying = np.flatnonzero(np.ptp(numbers, axis=0))
    if not may_warp[varying].any():
        return {}
    numbers = numbers[:, varying].astype(float)
    responsibilities = responsibilities[:, responsibilities.sum(0) > 1e-6]
    lows, highs, medians = numbers.min(0), numbers.max(0), np.median(numbers, 0)
    most = _MOST_BEND * may_warp[varying]
    best = minimize(
        _cost,
        most / 50,
        args=((numbers - lows) / (highs - lows), responsibilities),
        method="L-BFGS-B",
        jac=True,
        bounds=np.column_stack([-most, most]),
        options={"maxiter": _MOST_STEPS},
    )
    warps = {}
    for place, bend, low, high, median in np.column_stack([varying, best.x, lows, highs, medians]).tolist():
        if abs(bend) > _LEAST_BEND:
            origin = low - (high - low) / float(np.expm1(bend))
            width = 1e-6 * (high - low)  # so narrow that the warp is a logarithm
            warps[int(place)] = Warp(origin, width, abs(median - origin), low, high)
    return warps
