"""Synthetic sets, drawn afresh in each repeat."""

from functools import cache

import numpy as np
from sklearn.datasets import make_moons

from mdlbench.data.scaling import Scaling
from mdlbench.data.schema import Schema
from mdlbench.datasets.sample import Sample
from mdlbench.families.gaussian.normal import Normal
from mdlbench.model.mixture import Mixture

_ANGLES = np.radians([90, 210, 330])
_ALONG = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)])
_ACROSS = _ALONG @ [[0, 1], [-1, 0]]

# Blob 3g + i lies in group g, in direction i from the group's centre, and is stretched in that direction.
BLOB_MEANS = (11.5 * _ALONG[:, None] + 4 * _ALONG).reshape(9, 2)
_ROOTS = np.tile(np.stack([1.8 * _ALONG, 1.2 * _ACROSS], 2), (3, 1, 1))
BLOB_COVARIANCES = _ROOTS @ _ROOTS.mT
_BLOB_DENSITY = Mixture(
    Schema.of_measurements(("x", "y"), "full"),
    Scaling(np.zeros((1, 2)), np.ones((1, 2))),
    np.full((1, 9), 1 / 9),
    (Normal(BLOB_MEANS[None], BLOB_COVARIANCES[None]),),
)


def blobs(rows: int = 10_000, random_state: int | np.random.Generator | None = None) -> Sample:
    """Nine equally likely Gaussian blobs in three groups."""
    random = np.random.default_rng(random_state)
    labels = random.integers(9, size=rows)
    noise = random.standard_normal((2, rows))
    columns = [
        BLOB_MEANS[:, i].take(labels) + sum(_ROOTS[:, i, j].take(labels) * noise[j] for j in range(2)) for i in range(2)
    ]
    return Sample(np.array(columns).T, ("x", "y"), labels, labels // 3, _BLOB_DENSITY)


def small_groups(
    groups: int = 36,
    families: int = 3,
    columns: int = 5,
    rows: int = 2000,
    random_state: int | np.random.Generator | None = None,
) -> Sample:
    """Equally likely Gaussian groups far apart. Those of a family share a covariance, which is long, thin and askew."""
    random = np.random.default_rng(random_state)
    rotations, _ = np.linalg.qr(random.standard_normal((families, columns, columns)))
    roots = (rotations * np.geomspace(2, 0.15, columns))[np.arange(groups) % families]
    means = 10 * random.standard_normal((groups, columns))
    labels = random.integers(groups, size=rows)
    values = means[labels] + (roots[labels] @ random.standard_normal((rows, columns, 1)))[..., 0]
    return Sample(values, tuple(f"x{i}" for i in range(columns)), labels, labels % families)


@cache
def _half_circles(rows: int) -> tuple[np.ndarray, np.ndarray]:
    return make_moons(rows, shuffle=False)


def moons(rows: int = 10_000, noise: float = 0.05, random_state: int | np.random.Generator | None = None) -> Sample:
    """scikit-learn's two half circles, with noise from a faster generator than its own."""
    points, labels = _half_circles(rows)
    return Sample(points + noise * np.random.default_rng(random_state).standard_normal((rows, 2)), ("x", "y"), labels)
