"""What a user should know about each fit of a batch: no convergence, empty or collapsed cells, degenerate columns."""

from collections.abc import Callable

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from mdlbench.arrays import trees
from mdlbench.arrays.backends import NUMPY
from mdlbench.errors import DataWarning
from mdlbench.estimators.training import Training
from mdlbench.network.fitted import FittedNetwork

_ROWS_EXAMINED, _NAMES_SHOWN = 2048, 10
_SINGULAR, _SAME_CELL, _ONE_ROW = 1e-10, 1e-3, 1.5
_UNFINISHED = "The fit did not converge in {} iterations. {}"
_CONSTANT = "Constant column {}: only the blur sets its variance, which inflates every log-density. Leave it out."
_EMPTY = "Cells {} are empty, with weight 0: the data need fewer cells."
_LONE = "Cells {} hold one row each, or less: look for a mistyped value there, or use fewer cells."
_COPIES = "Cells {} are copies of one another, and share their rows at random: the data need fewer cells."
_DEPENDENT = "Columns {} are linearly dependent, which inflates every log-density. Leave one of them out."
_CROWDED = (
    "{:g} rows are too few for {} full covariances of {} columns: the cells are singular, and new rows will score "
    'badly. Use {} or covariance_type="diag".'
)
_COLLAPSED = (
    "Cells {} have collapsed: their rows are repeated, tied or too few, and in some direction only the blur gives "
    "them a width. {}"
)


def _listed(flags: np.ndarray, name: Callable[[int], object] = int) -> str:
    places = flags.nonzero()[0].tolist()
    more = f" and {len(places) - _NAMES_SHOWN} more" if len(places) > _NAMES_SHOWN else ""
    return ", ".join(repr(name(place)) for place in places[:_NAMES_SHOWN]) + more


def _dependent_columns(
    training: Training, fits: int, cells: int, cells_of: Callable[[tuple], np.ndarray]
) -> np.ndarray:
    """`(fits, columns)` in an exact linear relation. It is sought within cells, where far clusters cannot mimic one.

    `cells_of` gives the `(fits, rows)` cells of a slice of the rows.
    """
    numbers, _, (centre, scale), varying = training.tables
    own = np.s_[..., : training.schema.observer.coupled]
    some = np.s_[:, :: training.rows // _ROWS_EXAMINED + 1]
    numbers, varying = numbers[some], varying[own]
    rows = np.where(varying[:, None], (numbers[own] - centre[:, None][own]) / scale[:, None][own], 0)
    complete = np.isnan(rows).sum(2) == 0
    testable = (varying.sum(1) > 1) & (complete.sum(1) > varying.sum(1) + cells)
    found = np.zeros((fits, varying.shape[1]), bool)
    if not testable.any():
        return found
    member = (cells_of(some)[:, None] == np.arange(cells)[:, None]) * 1.0 * complete[:, None]
    rows = np.where(complete[..., None], rows, 0)
    rows = rows - member.mT @ (member @ rows / np.maximum(member.sum(2, keepdims=True), 1))
    products = rows.mT @ rows + np.eye(varying.shape[1]) * ~varying[:, None]
    lengths = np.sqrt(products.diagonal(0, 1, 2))
    testable = testable & lengths.all(1)
    correlations = products[testable] / (lengths[testable, None] * lengths[testable, :, None])
    # The other eigenvalues multiply to less than e, so a larger determinant rules a relation out.
    suspect = np.linalg.slogdet(correlations)[1] < np.log(_SINGULAR) + 1
    values, vectors = np.linalg.eigh(correlations[suspect])
    found[np.flatnonzero(testable)[suspect]] = np.linalg.norm(vectors * (values < _SINGULAR)[:, None], axis=2) > 1e-3
    return found


def _copies(network: FittedNetwork) -> np.ndarray:
    """`(fits, cells)`: which have weight, and a twin of next to no divergence."""
    family, (weights, cells, *_) = network.observer.family, network.layers[0]
    places, used = network.observer.locate(cells), weights > 0
    # Twins are neighbours along any direction, so only those need comparing.
    order = np.argsort(np.where(used, places @ np.sqrt(np.arange(2, places.shape[2] + 2)), np.inf), axis=1)
    fits, found = np.arange(len(order))[:, None], np.zeros_like(used)
    first, second = (trees.take(cells, (fits, some)) for some in (order[:, :-1], order[:, 1:]))
    twins = (NUMPY.run(family.divergence, (), first, second) < _SAME_CELL) & used[fits, order[:, 1:]]
    found[fits, order[:, :-1]] = twins
    found[fits, order[:, 1:]] |= twins
    return found


def column_findings(training: Training, clusters: np.ndarray) -> list[Warning]:
    """What is doubtful in one table's columns, given each row's cluster."""
    constant = ~training.tables.varying[0, : training.schema.continuous]
    dependent = _dependent_columns(training, 1, clusters.max() + 1, lambda some: clusters[None][some])[0]
    flagged = [(message, flags) for message, flags in ((_CONSTANT, constant), (_DEPENDENT, dependent)) if flags.any()]
    names = training.schema.name_at
    return [DataWarning(message.format(_listed(flags, names))) for message, flags in flagged]


def findings(
    training: Training, network: FittedNetwork, link: str, auto: bool = False, likeliest: np.ndarray | None = None
) -> list[list[Warning]]:
    """Each fit's warnings. `auto` asks for AutoN's mends. `likeliest` are the rows' cells, if known."""
    schema, weights, rows = training.schema, network.layers[0].weights, training.tables.weights.sum()
    constant = np.broadcast_to(~training.tables.varying[:, : schema.continuous], (len(weights), schema.continuous))

    def cells_of(some: tuple) -> np.ndarray:
        return network.density.ask("likeliest", training.tables.numbers[some]) if likeliest is None else likeliest[some]

    dependent = _dependent_columns(training, len(weights), weights.shape[1], cells_of)
    cells, tied, coupled = np.count_nonzero(weights, 1), schema.observer.family.tied, schema.observer.coupled
    needed = coupled + cells - 1 if tied and coupled else coupled * cells
    # These two links keep the covariance of a cell with few rows well away from singular.
    crowded = (rows <= needed) & (tied or link not in ("shape", "reverse"))
    crowded &= ~dependent.any(1)
    found: list[list[Warning]] = [[] for _ in weights]
    for fit in np.flatnonzero(~network.converged):
        mend = "Try another random_state." if auto else "Raise max_iter or tol."
        found[fit].append(ConvergenceWarning(_UNFINISHED.format(network.iterations[fit], mend)))
    for message, flags, name in (
        (_CONSTANT, constant, schema.name_at),
        (_EMPTY, weights == 0, int),
        (_DEPENDENT, dependent, schema.name_at),
        (_COPIES, _copies(network), int),
    ):
        for fit in np.flatnonzero(flags.any(1)):
            found[fit].append(DataWarning(message.format(_listed(flags[fit], name))))
    for fit in np.flatnonzero(crowded):
        mend = 'links="auto"' if auto else 'AutoN, link="shape"'
        found[fit].append(DataWarning(_CROWDED.format(rows, weights.shape[1], schema.continuous, mend)))
    for fit in np.flatnonzero(network.collapsed.any(1) & ~crowded & ~dependent.any(1)):
        mend = "Give a column of few values a discrete family." if auto else "Use fewer cells, more blur, or AutoN."
        found[fit].append(DataWarning(_COLLAPSED.format(_listed(network.collapsed[fit]), mend)))
    lone = (weights > 0) & (weights * rows < _ONE_ROW)
    for fit in np.flatnonzero(lone.any(1)):
        found[fit].append(DataWarning(_LONE.format(_listed(lone[fit]))))
    return found
