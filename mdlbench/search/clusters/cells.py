"""The cells of the network, which are the leaves of the tree: parts that the ballots agree on, each made a Gaussian."""

import numpy as np
from scipy.special import expit
from sklearn.utils.extmath import randomized_svd

from mdlbench.arrays import shares
from mdlbench.data.data import Data
from mdlbench.engine.fit import fit_one
from mdlbench.engine.spec import Spec
from mdlbench.model.model import Model
from mdlbench.search.clusters.network import fit_cells, take_cells
from mdlbench.search.clusters.outliers import noise_level, surprises, typical_surprises
from mdlbench.search.clusters.rule import Rule
from mdlbench.search.clusters.sample import embedded_rows
from mdlbench.search.clusters.votes import FEWEST_ROWS, Ballot, agreed_parts, leading_view

_FEWEST_CELLS = 8  # so that even a plain table has a tree with other cuts
_SETTLING_ITERATIONS = 3  # many would let the cells drift across the boundaries
_SHARPNESS = 2  # the log-odds between the halves of a cell, one standard deviation from its middle


def _usual_rows(model: Model, rows: Data) -> Data:
    """Those that are no outliers to the cell that they fall in."""
    (cells,), surprise = model.mixture.likeliest(rows.numbers), surprises(model.mixture, rows.numbers)
    typical = typical_surprises(surprise, cells, rows.row_weights, model.widths[0])
    return rows.take(surprise - typical[cells] <= noise_level(rows.rows, len(rows.schema.columns)))


def _split_to(count: int, responsibilities: np.ndarray, data: Data) -> np.ndarray:
    """Halve the heaviest cell across its longest axis until there are so many. The halves overlap, and sum to it."""
    if responsibilities.shape[1] >= count:
        return responsibilities
    points = embedded_rows(data)
    while responsibilities.shape[1] < count:
        heaviest = (data.row_weights @ responsibilities).argmax()
        members = responsibilities[:, heaviest].copy()
        row_shares = shares(members * data.row_weights)
        offsets = points - row_shares @ points
        _, (length,), (axis,) = randomized_svd(offsets * np.sqrt(row_shares)[:, None], 1, random_state=0)
        is_beyond = expit(_SHARPNESS * offsets @ axis / max(length, np.finfo(float).eps))
        responsibilities[:, heaviest] = members * (1 - is_beyond)
        responsibilities = np.column_stack([responsibilities, members * is_beyond])
    return responsibilities


def _without_idle_cells(model: Model, data: Data) -> Model:
    """A cell is idle if it is the likeliest of none of these rows."""
    return take_cells(model, np.unique(model.mixture.likeliest(data.numbers)))


def agreed_cells(
    ballots: list[Ballot], rows: Data, given: int | None, rule: Rule, backend: str, random: np.random.Generator
) -> tuple[Model, np.ndarray]:
    """Return a flat mixture that has seen all these rows but the outliers, and the cell of each row of the poll."""
    sample = leading_view(ballots).data.with_covariance_type(rows.schema.covariance_type).rescaled()
    most = max(sample.rows // FEWEST_ROWS, given or 1, min(sample.rows, 2))
    average_width = sum(vote * trial.filled_cells for trial, vote in ballots)
    count = min(round(rule.leaves * max(average_width, given or 1)), most)
    parts = agreed_parts(ballots, sample, count, random)
    model = _without_idle_cells(fit_cells(sample, parts, _SETTLING_ITERATIONS, backend), sample)

    rows = _usual_rows(model, sample.with_rows(sample.schema.warp(rows.numbers[0]), rows.row_weights))
    (responsibilities,) = model.mixture.responsibilities(rows.numbers)
    start = _split_to(min(max(_FEWEST_CELLS, given or 1), most), responsibilities, rows)
    model = _without_idle_cells(fit_cells(rows, start, _SETTLING_ITERATIONS, backend), sample)
    if given and model.widths[0] < given:  # on a row or two each, cells that learn their prior all become alike
        model = _without_idle_cells(fit_one(Spec((parts.shape[1],), max_iter=1), sample, 0, parts), sample)
    return model, model.mixture.likeliest(sample.numbers)[0]
