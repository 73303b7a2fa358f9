"""The paper's two synthetic sets, drawn afresh in each repeat."""

import math
from functools import cache

import numpy as np
from sklearn.datasets import make_moons

from mdlbench.datasets.sample import Sample

_ANGLES = np.radians([90, 210, 330])
_ALONG = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)])
_ACROSS = _ALONG @ [[0, 1], [-1, 0]]

# Blob 3g + i lies in group g, in direction i from the group's centre, and is stretched in that direction.
BLOB_MEANS = (11.5 * _ALONG[:, None] + 4 * _ALONG).reshape(9, 2)
_ROOTS = np.tile(np.stack([1.8 * _ALONG, 1.2 * _ACROSS], 2), (3, 1, 1))
BLOB_COVARIANCES = _ROOTS @ _ROOTS.mT
_WHITENERS = np.linalg.inv(_ROOTS)
# Maps (x, y, 1) to each blob's two standard normal coordinates.
_TO_NOISE = np.concatenate([_WHITENERS, -_WHITENERS @ BLOB_MEANS[:, :, None]], 2)
_EXPONENTS = (-0.5 * _TO_NOISE.mT @ _TO_NOISE).reshape(9, 9)


def _blobs_log_density(rows: np.ndarray) -> np.ndarray:
    extended = np.ones((3, len(rows)))
    extended[:2] = rows.T
    exponents = _EXPONENTS @ (extended[:, None] * extended).reshape(9, -1)
    return np.log(np.exp(exponents, out=exponents).mean(0) * abs(np.linalg.det(_WHITENERS[0])) / (2 * math.pi))


def blobs(rows: int = 10_000, random_state: int | np.random.Generator | None = None) -> Sample:
    """Nine equally likely Gaussian blobs in three groups."""
    random = np.random.default_rng(random_state)
    labels = random.integers(9, size=rows)
    noise = random.standard_normal((2, rows))
    columns = [
        BLOB_MEANS[:, i].take(labels) + sum(_ROOTS[:, i, j].take(labels) * noise[j] for j in range(2)) for i in range(2)
    ]
    return Sample(np.column_stack(columns), ("x", "y"), labels, labels // 3, _blobs_log_density)


@cache
def _half_circles(rows: int) -> tuple[np.ndarray, np.ndarray]:
    return make_moons(rows, shuffle=False)


def moons(rows: int = 10_000, noise: float = 0.05, random_state: int | np.random.Generator | None = None) -> Sample:
    """scikit-learn's two half circles, with noise from a faster generator than its own."""
    points, labels = _half_circles(rows)
    return Sample(points + noise * np.random.default_rng(random_state).standard_normal((rows, 2)), ("x", "y"), labels)
