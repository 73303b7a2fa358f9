"""What the baselines that try many candidates on their training rows have in common."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import KFold

from mdlbench.baselines._inputs import check_counts
from mdlbench.errors import InputError, check_choice

SKLEARN_COVARIANCE_TYPES = ("full", "tied", "diag", "spherical")


def check_covariance_types(covariance_types: Sequence[str]) -> None:
    # An empty list fails as a missing entry.
    for covariance_type in covariance_types or [""]:
        check_choice("Each of covariance_types", covariance_type, SKLEARN_COVARIANCE_TYPES)


def make_folds(n_rows: int, n_folds: int, random_state: int | None) -> list[tuple[np.ndarray, np.ndarray]]:
    """The kept and the held-out row numbers of each shuffled fold."""
    check_counts(minimum=2, n_folds=n_folds)
    if n_rows < 4:
        raise InputError(f"Cross-validation needs at least 4 rows, got {n_rows}.")
    splitter = KFold(min(n_folds, n_rows), shuffle=True, random_state=random_state)
    return list(splitter.split(np.arange(n_rows)))


@contextmanager
def ignoring_convergence() -> Iterator[None]:
    """A search is expected to meet poor candidates, and judges them by their scores."""
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        yield
