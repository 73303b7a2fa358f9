"""Warps that are learned together, so that they straighten the relations between columns as well as their skew.

Column by column, nothing shows that an area and a radius should both be logarithms. Their residual does.
"""

import numpy as np
from scipy.optimize import minimize

from mdlbench.tables.warps import Warp

# A warp's *bend* is the logarithm of the ratio between its slopes at the two ends of the column.
_MOST_BEND, _LEAST_BEND, _BEND_SPREAD, _MOST_STEPS = 5.0, 0.02, 2.0, 40
_LEAST_RIDGE, _RIDGE = 1e-4, 0.1


def _cost(bends: np.ndarray, places: np.ndarray, links: np.ndarray) -> tuple[float, np.ndarray]:
    """Per row, with its gradient, for cells that share a covariance. `places` run from 0 to 1 along each column."""
    weights, bends = links.sum(1), np.where(np.abs(bends) < 1e-4, 1e-4, bends)
    rows, growth = weights.sum(), np.expm1(bends)
    # With few rows for each column, chance would offer straight relations.
    ridge = _LEAST_RIDGE + _RIDGE * min(len(bends) / rows, 10) ** 3
    logs, log_changes = np.log1p(growth * places), (growth + 1) * places / (1 + growth * places)
    warped = logs / bends
    residuals = weights[:, None] * warped - links @ (links.T @ warped / links.sum(0)[:, None])
    scatter = warped.T @ residuals
    scatter += np.diag(ridge * scatter.diagonal() + 1e-10 * rows)
    precision = np.linalg.inv(scatter)
    precision += ridge * np.diag(precision.diagonal())
    slopes = np.log(growth / bends) - weights @ logs / rows
    slope_changes = (growth + 1) / growth - 1 / bends - weights @ log_changes / rows
    prior = bends / (_BEND_SPREAD**2 * rows)
    cost = np.linalg.slogdet(scatter)[1] / 2 - slopes.sum() + prior @ bends / 2
    return cost, (residuals @ precision * (log_changes - warped)).sum(0) / bends - slope_changes + prior


def learn_joint_warps(numbers: np.ndarray, links: np.ndarray, bendable: np.ndarray) -> dict[int, Warp]:
    """For complete `(rows, columns)` numbers and their weighted `(rows, cells)` links. Only `bendable` columns bend."""
    (varying,), links = np.nonzero(np.ptp(numbers, axis=0)), links[:, links.sum(0) > 1e-6]
    if not bendable[varying].any():
        return {}
    numbers, most = numbers[:, varying].astype(float), _MOST_BEND * bendable[varying]
    lows, highs, medians = numbers.min(0), numbers.max(0), np.median(numbers, 0)
    given, limits = ((numbers - lows) / (highs - lows), links), np.column_stack([-most, most])
    bends = minimize(_cost, most / 50, given, "L-BFGS-B", jac=True, bounds=limits, options={"maxiter": _MOST_STEPS}).x
    found = {}
    for place, bend, low, high, median in np.column_stack([varying, bends, lows, highs, medians]).tolist():
        if abs(bend) > _LEAST_BEND:
            origin = low - (high - low) / float(np.expm1(bend))
            # So narrow a width makes the warp a logarithm.
            found[int(place)] = Warp(origin, 1e-6 * (high - low), abs(median - origin), low, high)
    return found
