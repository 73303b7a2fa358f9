"""What the baselines that try many candidates on their training rows have in common."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache

import numpy as np
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import KFold

from mdlbench.adapters.inputs import check_counts
from mdlbench.errors import InputError, check_choice

SKLEARN_COVARIANCE_TYPES = ("full", "tied", "diag", "spherical")


def allowed_covariance_types(covariance_types: Sequence[str], covariance_type: str) -> list[str]:
    """Those to try, without "full" and "tied" where the dataset asks for "diag"."""
    # An empty list fails as a missing entry.
    for each in covariance_types or [""]:
        check_choice("Each of covariance_types", each, SKLEARN_COVARIANCE_TYPES)
    if covariance_type != "diag":
        return list(covariance_types)
    if not (allowed := [each for each in covariance_types if each not in ("full", "tied")]):
        raise InputError(f"covariance_type=diag leaves none of {list(covariance_types)}. Set covariance_type=full.")
    return allowed


def make_folds(n_rows: int, n_folds: int, random_state: int | None) -> list[tuple[np.ndarray, np.ndarray]]:
    """The kept and the held-out row numbers of each shuffled fold."""
    check_counts(minimum=2, n_folds=n_folds)
    if n_rows < 4:
        raise InputError(f"Cross-validation needs at least 4 rows, got {n_rows}.")
    splitter = KFold(min(n_folds, n_rows), shuffle=True, random_state=random_state)
    return list(splitter.split(np.arange(n_rows)))


def climb(
    score: Callable[..., float], grids: Sequence[Sequence[float]], start: Sequence[float] = ()
) -> tuple[float, tuple]:
    """A local maximum of `score(*values)` and its values, by single steps from `start`, or the grids' middle."""

    @cache
    def height(place: tuple[int, ...]) -> float:
        inside = all(0 <= index < len(grid) for index, grid in zip(place, grids, strict=True))
        return score(*(grid[index] for index, grid in zip(place, grids, strict=True))) if inside else -np.inf

    place = tuple(list(grid).index(start[i]) if start else len(grid) // 2 for i, grid in enumerate(grids))
    steps = np.eye(len(grids), dtype=int)
    while height(best := max(map(tuple, place + np.vstack([steps, -steps])), key=height)) > height(place):
        place = best
    return height(place), tuple(grid[index] for index, grid in zip(place, grids, strict=True))


def kmeans_links(rows: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    """`(n, count)` indicators of k-means clusters, largest first. Any beyond the distinct rows are empty."""
    with ignoring_convergence():
        labels = KMeans(min(count, len(rows)), n_init=1, random_state=random.integers(2**31)).fit(rows).labels_
    links = np.eye(count)[labels]
    return links[:, np.argsort(-links.sum(0), kind="stable")]


@contextmanager
def ignoring_convergence() -> Iterator[None]:
    """A search is expected to meet poor candidates, and judges them by their scores."""
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        yield
