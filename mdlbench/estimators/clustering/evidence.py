"""What a fit of the pool pays for its parameters: its log-likelihood, less its approximate log-evidence."""

import numpy as np
from scipy.special import gammaln, multigammaln, xlogy

from mdlbench.estimators.training import Training
from mdlbench.geometry.gaussian import Gaussian, Normal
from mdlbench.network.fitted import FittedNetwork

_LEAST_MASS = 0.5


def _blocks(covariance: np.ndarray) -> np.ndarray:
    """`(fits, cells, blocks, size, size)`: a full covariance is one block, and a diagonal one has one a column."""
    return covariance[:, :, None] if covariance.ndim == 4 else covariance[..., None, None]


def _log_det(blocks: np.ndarray) -> np.ndarray:
    return np.linalg.slogdet(blocks)[1].sum(-1)


def _covariance_price(cells: np.ndarray, parent: np.ndarray, mass: np.ndarray, strength: np.ndarray) -> np.ndarray:
    """Each cell's, under the inverse-Wishart prior whose mean is its pull: the log of posterior over prior there."""
    (count, size), (full, diagonal) = cells.shape[2:4], strength.T.reshape(2, -1, 1, 1, 1, 1)
    precisions, used = np.linalg.inv(cells), mass[..., None, None] > _LEAST_MASS
    # The diagonal parent is not kept, and cannot be read from a full one that no cell leans on.
    variances = used.sum(1, keepdims=True) / np.where(used, precisions.diagonal(0, -2, -1), 0).sum(1, keepdims=True)
    scatter = full * parent + diagonal * np.eye(size) * variances[..., None]
    pull = strength.sum(1, keepdims=True)
    dof = pull + size + 1
    prior = dof * (_log_det(scatter) - _log_det(cells)) - (precisions * scatter).sum((2, 3, 4))
    posterior = size * ((dof + mass) * np.log(mass + pull) - mass * np.log(2) - mass - pull)
    gammas = multigammaln((dof + mass) / 2, size) - multigammaln(dof / 2, size)
    return count * (posterior / 2 - gammas) - prior / 2


def _mean_price(cells: Normal, mass: np.ndarray, table: Normal) -> np.ndarray:
    """Each cell's, with the whole table as the prior."""
    own, whole = _blocks(cells.covariance), _blocks(table.covariance)
    offset = (cells.mean - table.mean).reshape(*own.shape[:-1], 1)
    distance = (offset * (np.linalg.inv(whole) @ offset)).sum((2, 3, 4))
    return (_log_det(own + mass[..., None, None, None] * whole) - _log_det(own) + distance) / 2


def _parent_price(size: int, mass: np.ndarray, strength: np.ndarray) -> np.ndarray:
    """Of the full parent's correlations, which are learned from as many rows as its children pass on."""
    full, pull = strength[:, :1], strength.sum(1, keepdims=True)
    rows = (mass * full / (mass + pull) * full / pull).sum(1)
    return size * (size - 1) / 4 * (np.log1p(rows / 2) + rows / (rows + 2))


def price(network: FittedNetwork, rows: float, strength: np.ndarray, table: FittedNetwork) -> np.ndarray:
    """For each fit, in nats. `table` has one cell for all rows. Discrete columns and the weights pay as in BIC."""
    family, (weights, cells, *_) = network.observer.family, network.layers[0]
    mass, head = weights * rows, family.parts[0]
    used = mass > _LEAST_MASS
    count, discrete = used.sum(1), [part for part in family.parts if not isinstance(part, Gaussian)]
    own = sum(part.dimension - part.shared_dimension for part in discrete)
    if not isinstance(head, Gaussian):
        return count * (own + 1) * np.log(rows) / 2
    each = _covariance_price(
        _blocks(cells[0].covariance), _blocks(network.layers[1].cells[0].covariance), mass, strength
    )
    each += _mean_price(cells[0], mass, table.layers[0].cells[0]) + own * np.log1p(mass) / 2
    each += xlogy(mass, weights) - gammaln(mass + 1)
    orders = gammaln(rows + count) - gammaln(count) - gammaln(count + 1)
    return np.where(used, each, 0).sum(1) + orders + _parent_price(network.observer.coupled, mass, strength)


def uniform_evidence(training: Training) -> float:
    """For rows spread evenly over a box, which a mixture would tile with cells. Each side costs ln(rows)."""
    (numbers,), (weights,) = training.tables[:2]
    if training.schema.continuous < numbers.shape[1] or not training.tables.varying.all():
        return -np.inf
    sides = np.log(np.nanmax(numbers, 0) - np.nanmin(numbers, 0))
    return -weights @ ~np.isnan(numbers) @ sides - 2 * len(sides) * np.log(weights.sum())
