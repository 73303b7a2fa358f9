"""What a user should know about each fit of a batch: no convergence, empty or collapsed cells, degenerate columns."""

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from mdlbench.errors import DataWarning
from mdlbench.estimators.training import Training
from mdlbench.network.fitted import FittedNetwork

_ROWS_EXAMINED, _NAMES_SHOWN = 2048, 10
_SINGULAR = 1e-10


def _listed(items: list) -> str:
    more = f" and {len(items) - _NAMES_SHOWN} more" if len(items) > _NAMES_SHOWN else ""
    return ", ".join(map(repr, items[:_NAMES_SHOWN])) + more


def _dependent_columns(training: Training, network: FittedNetwork, likeliest: np.ndarray | None) -> np.ndarray:
    """`(fits, columns)` in an exact linear relation. It is sought within cells, where far clusters cannot mimic one."""
    numbers, _, (centre, _), varying = training.tables
    own, cells = np.s_[..., : training.schema.observer.coupled], network.collapsed.shape[1]
    some = np.s_[:, :: training.rows // _ROWS_EXAMINED + 1]
    numbers, varying = numbers[some], varying[own]
    rows = np.where(varying[:, None], numbers[own] - centre[:, None][own], 0)
    complete = np.isnan(rows).sum(2) == 0
    testable = (varying.sum(1) > 1) & (complete.sum(1) > varying.sum(1) + cells)
    found = np.zeros((len(network.sound), varying.shape[1]), bool)
    if not testable.any():
        return found
    likeliest = network.density.ask("likeliest", numbers) if likeliest is None else likeliest[some]
    member = (likeliest[:, None] == np.arange(cells)[:, None]) * 1.0 * complete[:, None]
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


def findings(
    training: Training, network: FittedNetwork, link: str, auto: bool = False, likeliest: np.ndarray | None = None
) -> list[list[Warning]]:
    """Each fit's warnings. `auto` asks for AutoN's mends. `likeliest` are the rows' cells, if known."""
    schema, weights, rows = training.schema, network.layers[0].weights, training.tables.weights.sum()
    constant = np.broadcast_to(~training.tables.varying[:, : schema.continuous], (len(weights), schema.continuous))
    dependent = _dependent_columns(training, network, likeliest)
    # These two links keep the covariance of a cell with few rows well away from singular.
    crowded = (rows <= schema.observer.coupled * np.count_nonzero(weights, 1)) & (link not in ("shape", "reverse"))
    crowded &= ~dependent.any(1)
    found: list[list[Warning]] = [[] for _ in weights]

    def names(places: np.ndarray) -> str:
        return _listed([schema.name_at(place) for place in np.flatnonzero(places).tolist()])

    for fit in np.flatnonzero(~network.converged):
        mend = "Try another random_state." if auto else "Raise max_iter or tol."
        found[fit].append(
            ConvergenceWarning(f"The fit did not converge in {network.iterations[fit]} iterations. {mend}")
        )
    for flagged, message in (
        (
            constant.any(1),
            lambda fit: (
                f"Constant column {names(constant[fit])}: only the blur sets its variance, which inflates "
                "every log-density. Leave it out."
            ),
        ),
        (
            (weights == 0).any(1),
            lambda fit: (
                f"Cells {_listed(np.flatnonzero(weights[fit] == 0).tolist())} are empty, with weight 0: the "
                "data need fewer cells."
            ),
        ),
        (
            dependent.any(1),
            lambda fit: (
                f"Columns {names(dependent[fit])} are linearly dependent, which inflates every log-density. "
                "Leave one of them out."
            ),
        ),
        (
            crowded,
            lambda fit: (
                f"{rows:g} rows are too few for {weights.shape[1]} full covariances of {schema.continuous} "
                "columns: the cells are singular, and new rows will score badly. Use "
                + ('links="auto"' if auto else 'AutoN, link="shape"')
                + ' or covariance_type="diag".'
            ),
        ),
        (
            network.collapsed.any(1) & ~crowded & ~dependent.any(1),
            lambda fit: (
                f"Cells {_listed(network.collapsed[fit].nonzero()[0].tolist())} have collapsed: their rows are "
                "repeated, tied or too few, and in some direction only the blur gives them a width. "
                + (
                    "Give a column of few values a discrete family."
                    if auto
                    else "Use fewer cells, more blur, or AutoN."
                )
            ),
        ),
    ):
        for fit in np.flatnonzero(flagged):
            found[fit].append(DataWarning(message(fit)))
    return found
