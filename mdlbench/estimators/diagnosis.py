"""What a user should know about each fit of a batch: no convergence, empty or collapsed cells, degenerate columns."""

from collections.abc import Callable

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from mdlbench.arrays import trees
from mdlbench.arrays.backends import NUMPY
from mdlbench.data.data import Data
from mdlbench.errors import DataWarning
from mdlbench.model.model import Model

_ROWS_EXAMINED = 2048
_NAMES_SHOWN = 10
_SINGULAR = 1e-10  # an eigenvalue of the correlations within cells
_SAME_CELL = 1e-3  # a divergence
_ONE_ROW = 1.5  # a cell's mass

_UNFINISHED = "The fit did not converge in {} iterations. {}"
_CONSTANT = "Constant column {}: only the blur sets its variance, which inflates every log-density. Leave it out."
_EMPTY = "Cells [{}] are empty, with weight 0: the data need fewer cells."
_LONE = "Cells [{}] hold one row each, or less: look for a mistyped value there, or use fewer cells."
_COPIES = "Cells [{}] are copies of one another, and share their rows at random: the data need fewer cells."
_DEPENDENT = "Columns {} are linearly dependent, which inflates every log-density. Leave one of them out."
_CROWDED = (
    "{:g} rows are too few for {} full covariances of {} columns: the cells are singular, and new rows will score "
    'badly. Use {} or covariance_type="diag".'
)
_COLLAPSED = (
    "Cells [{}] have collapsed: their rows are repeated, tied or too few, and in some direction only the blur gives "
    "them a width. {}"
)


def _listed(flags: np.ndarray, name: Callable[[int], object] = int) -> str:
    places = flags.nonzero()[0].tolist()
    more = f" and {len(places) - _NAMES_SHOWN} more" if len(places) > _NAMES_SHOWN else ""
    return ", ".join(repr(name(place)) for place in places[:_NAMES_SHOWN]) + more


def _dependent_columns(data: Data, fits: int, cells: int, labels_of: Callable[[tuple], np.ndarray]) -> np.ndarray:
    """Flag the `(fits, columns)` in an exact linear relation. It is sought within cells, so far clusters mimic none.

    `labels_of` gives the `(fits, rows)` cells of a slice of the rows.
    """
    coupled = data.schema.family.coupled
    some_rows = np.s_[:, :: data.rows // _ROWS_EXAMINED + 1]
    centre, scale, varying = (each[:, :coupled] for each in (*data.scaling, data.varying))
    rows = np.where(varying[:, None], (data.numbers[some_rows][..., :coupled] - centre[:, None]) / scale[:, None], 0)
    is_complete = np.isnan(rows).sum(2) == 0
    is_testable = (varying.sum(1) > 1) & (is_complete.sum(1) > varying.sum(1) + cells)
    dependent = np.zeros((fits, coupled), bool)
    if not is_testable.any():
        return dependent

    members = (labels_of(some_rows)[:, None] == np.arange(cells)[:, None]) * 1.0 * is_complete[:, None]
    rows = np.where(is_complete[..., None], rows, 0)
    residuals = rows - members.mT @ (members @ rows / np.maximum(members.sum(2, keepdims=True), 1))
    products = residuals.mT @ residuals + np.eye(coupled) * ~varying[:, None]
    lengths = np.sqrt(products.diagonal(0, 1, 2))
    is_testable = is_testable & lengths.all(1)
    correlations = products[is_testable] / (lengths[is_testable, None] * lengths[is_testable, :, None])
    # The other eigenvalues multiply to less than e, so a larger determinant rules a relation out.
    is_suspect = np.linalg.slogdet(correlations)[1] < np.log(_SINGULAR) + 1
    values, vectors = np.linalg.eigh(correlations[is_suspect])
    in_null_space = np.linalg.norm(vectors * (values < _SINGULAR)[:, None], axis=2)
    dependent[np.flatnonzero(is_testable)[is_suspect]] = in_null_space > 1e-3
    return dependent


def _copies(model: Model) -> np.ndarray:
    """Flag the `(fits, cells)` that have weight, and a twin of next to no divergence."""
    family, layer = model.schema.family, model.layers[0]
    means, is_used = family.locate(layer.cells), layer.weights > 0
    # Twins are neighbours along any direction, so only those need comparing.
    direction = np.sqrt(np.arange(2, means.shape[2] + 2))
    order = np.argsort(np.where(is_used, means @ direction, np.inf), axis=1)
    fits = np.arange(len(order))[:, None]
    earlier, later = (fits, order[:, :-1]), (fits, order[:, 1:])
    divergences = NUMPY.run(family.divergence, (), trees.take(layer.cells, earlier), trees.take(layer.cells, later))
    are_twins = (divergences < _SAME_CELL) & is_used[later]
    is_copy = np.zeros_like(is_used)
    is_copy[earlier] = are_twins
    is_copy[later] |= are_twins
    return is_copy


def _is_crowded(model: Model, rows: float, link: str) -> np.ndarray:
    """`(fits,)`: whether the rows are too few for the full covariances."""
    schema = model.schema
    cells, coupled = np.count_nonzero(model.layers[0].weights, 1), schema.family.coupled
    needed = coupled + cells - 1 if schema.is_tied and coupled else coupled * cells
    # These links keep the covariance of a cell with few rows well away from singular.
    is_regularised = link == "conjugate" or (link in ("shape", "reverse") and not schema.is_tied)
    return (rows <= needed) & (not is_regularised)


def column_findings(data: Data, labels: np.ndarray) -> list[Warning]:
    """What is doubtful in one table's columns, given each row's cluster."""
    constant = ~data.varying[0, : data.schema.continuous]
    (dependent,) = _dependent_columns(data, 1, labels.max() + 1, lambda some_rows: labels[None][some_rows])
    return [
        DataWarning(message.format(_listed(flags, data.schema.name_at)))
        for message, flags in ((_CONSTANT, constant), (_DEPENDENT, dependent))
        if flags.any()
    ]


def findings(
    data: Data, model: Model, link: str, for_auton: bool = False, labels: np.ndarray | None = None
) -> list[list[Warning]]:
    """List each fit's warnings, with mends for AutoN or for a network. `labels` are the rows' cells, if known."""
    schema, outcome, weights = data.schema, model.outcome, model.layers[0].weights
    fits, cells = weights.shape
    rows = data.weights.sum()

    def labels_of(some_rows: tuple) -> np.ndarray:
        return model.mixture.likeliest(data.numbers[some_rows]) if labels is None else labels[some_rows]

    warned: list[list[Warning]] = [[] for _ in range(fits)]

    def warn_of(message: str, flags: np.ndarray, name: Callable[[int], object] = int, mend: str = "") -> None:
        for fit in np.flatnonzero(flags.any(1)):
            warned[fit].append(DataWarning(message.format(_listed(flags[fit], name), mend)))

    for fit in np.flatnonzero(~outcome.converged):
        mend = "Try another random_state." if for_auton else "Raise max_iter or tol."
        warned[fit].append(ConvergenceWarning(_UNFINISHED.format(outcome.iterations[fit], mend)))
    dependent = _dependent_columns(data, fits, cells, labels_of)
    constant = np.broadcast_to(~data.varying[:, : schema.continuous], (fits, schema.continuous))
    warn_of(_CONSTANT, constant, schema.name_at)
    warn_of(_EMPTY, weights == 0)
    warn_of(_DEPENDENT, dependent, schema.name_at)
    warn_of(_COPIES, _copies(model))

    # Singular cells are reported once, by their likeliest cause.
    is_crowded = _is_crowded(model, rows, link) & ~dependent.any(1)
    for fit in np.flatnonzero(is_crowded):
        mend = 'links="auto"' if for_auton else 'AutoN, link="conjugate"'
        warned[fit].append(DataWarning(_CROWDED.format(rows, cells, schema.continuous, mend)))
    is_explained = is_crowded | dependent.any(1)
    mend = "Give a column of few values a discrete family." if for_auton else "Use fewer cells, more blur, or AutoN."
    warn_of(_COLLAPSED, outcome.collapsed & ~is_explained[:, None], mend=mend)
    warn_of(_LONE, (weights > 0) & (weights * rows < _ONE_ROW))
    return warned
