"""What a user should know about a fit that succeeded: empty cells, collapsed cells, degenerate columns."""

import warnings
from collections.abc import Iterator

import numpy as np

from mdlbench.errors import DataWarning
from mdlbench.estimators.base import Training
from mdlbench.estimators.mixture import Mixture
from mdlbench.geometry.family import Blur

_ROWS_EXAMINED = 2048
_NAMES_SHOWN = 10
# A cell has collapsed when the blur supplies more than half of its variance in some direction.
_COLLAPSED_BELOW = 2


def _listed(items: list) -> str:
    more = f" and {len(items) - _NAMES_SHOWN} more" if len(items) > _NAMES_SHOWN else ""
    return ", ".join(map(repr, items[:_NAMES_SHOWN])) + more


def _names(training: Training, positions: np.ndarray) -> str:
    return _listed([training.layout.columns[training.layout.order[i]].name for i in positions])


def _varying(training: Training) -> np.ndarray:
    return np.flatnonzero(~training.constant[: training.layout.gaussians])


def collapsed_cells(training: Training, mixture: Mixture, blur: Blur) -> np.ndarray:
    layout, varying = training.layout, _varying(training)
    if not len(varying):
        return np.array([], int)
    covariance = layout.parts(mixture.cells)["gaussian"].covariance
    floor = layout.parts(blur)["gaussian"].variance[varying].astype(float)
    if covariance.ndim == 3:
        least = np.linalg.eigvalsh(covariance[:, varying][:, :, varying] / np.sqrt(np.outer(floor, floor)))[:, 0]
    else:
        least = np.min(covariance[:, varying] / (floor if layout.covariance_type == "diag" else floor.mean()), 1)
    return np.flatnonzero((least < _COLLAPSED_BELOW) & (mixture.weights > 0))


def _dependent_columns(training: Training, mixture: Mixture) -> np.ndarray:
    """Columns in an exact linear relation. It is sought within cells, where far clusters cannot mimic one."""
    varying, numbers = _varying(training), training.numbers
    numbers = numbers[:: len(numbers) // _ROWS_EXAMINED + 1]
    numbers = numbers[~np.isnan(numbers[:, varying]).any(1)].astype(float)
    if len(varying) < 2 or len(numbers) <= len(varying) + len(mixture.weights):
        return np.array([], int)
    rows, cells = numbers[:, varying] - training.units.centre[varying], mixture.likeliest_cell(numbers)
    for cell in np.unique(cells):
        rows[cells == cell] -= rows[cells == cell].mean(0)
    lengths = np.linalg.norm(rows, axis=0)
    if not lengths.all():
        return np.array([], int)
    values, vectors = np.linalg.eigh((rows / lengths).T @ (rows / lengths))
    return varying[np.linalg.norm(vectors[:, values < 1e-10], axis=1) > 1e-3]


def _findings(training: Training, mixture: Mixture, collapsed: np.ndarray, shrinks: bool, auto: bool) -> Iterator[str]:
    layout, rows = training.layout, training.weights.sum()
    if len(constant := np.flatnonzero(training.constant[: layout.gaussians])):
        yield (
            f"Constant column {_names(training, constant)}: only the blur sets its variance, which inflates "
            "every log-density. Leave it out."
        )
    if len(empty := np.flatnonzero(mixture.weights == 0)):
        yield f"Cells {_listed(empty.tolist())} are empty, with weight 0: the data need fewer cells."
    full = layout.covariance_type == "full"
    if full and len(dependent := _dependent_columns(training, mixture)):
        yield (
            f"Columns {_names(training, dependent)} are linearly dependent, which inflates every log-density. "
            "Leave one of them out."
        )
    elif full and not shrinks and rows / np.count_nonzero(mixture.weights) <= layout.gaussians:
        yield (
            f"{rows:g} rows are too few for {len(mixture.weights)} full covariances of {layout.gaussians} columns: "
            "the cells are singular, and new rows will score badly. Use "
            + ('links="auto"' if auto else 'AutoN, link="shape"')
            + ' or covariance_type="diag".'
        )
    elif len(collapsed):
        yield (
            f"Cells {_listed(collapsed.tolist())} have collapsed: their rows are repeated, tied or too few, and in "
            "some direction only the blur gives them a width. "
            + ("Give a column of few values a discrete family." if auto else "Use fewer cells, more blur, or AutoN.")
        )


def warn(training: Training, mixture: Mixture, collapsed: np.ndarray, shrinks: bool, auto: bool) -> None:
    """`shrinks` says that the link keeps the covariance of a cell with few rows well away from singular.

    `auto` says that the user is fitting AutoN, whose mends differ.
    """
    for finding in _findings(training, mixture, collapsed, shrinks, auto):
        warnings.warn(finding, DataWarning, stacklevel=4)
