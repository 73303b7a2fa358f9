"""What a mixture can be asked about a block of rows, in a form that either back end can run.

Each query takes the mixture's `Parameters` and rows in scaled units. Its answer has the fits first, and the rows last.
"""

from collections.abc import Callable
from typing import NamedTuple

from mdlbench.arrays import Array, namespace
from mdlbench.data.scaling import Scaling
from mdlbench.families import GAUSSIAN
from mdlbench.families.base.geometry import Cells
from mdlbench.families.base.product import Product
from mdlbench.families.base.rows import Rows
from mdlbench.families.gaussian.common import Gaussian
from mdlbench.geometry.assignment import assign, best_parent, log_sum_exp


class Parameters(NamedTuple):
    scaling: Scaling
    weights: Array  # (fits, cells)
    cells: Cells


Query = Callable[[Product, Parameters, Rows], Array]


def _scores(family: Product, mixture: Parameters, rows: Rows) -> Array:
    """`(fits, cells, rows)`: each cell's log-weight plus the row's log-density under it, in scaled units."""
    log_weights = namespace(mixture.weights).log(mixture.weights)
    return family.e_step(rows, mixture.cells, log_weights, None).scores


def _log_scale(mixture: Parameters, rows: Rows) -> Array:
    """`(fits, 1, rows or 1)`: what a log-density loses on its way from scaled units to numbers."""
    return rows.sum_observed(namespace(rows.values).log(mixture.scaling.scale)[:, None])


def log_joint(family: Product, mixture: Parameters, rows: Rows) -> Array:
    return _scores(family, mixture, rows) - _log_scale(mixture, rows)


def log_marginal(family: Product, mixture: Parameters, rows: Rows) -> Array:
    marginal = log_sum_exp(_scores(family, mixture, rows)) - _log_scale(mixture, rows)[:, 0]
    if rows.missing is None:
        return marginal
    return namespace(marginal).where(rows.observed().any(1), marginal, 0)


def likeliest(family: Product, mixture: Parameters, rows: Rows) -> Array:
    return best_parent(_scores(family, mixture, rows)).astype(int)


def posterior(family: Product, mixture: Parameters, rows: Rows) -> Array:
    responsibilities, _ = assign(_scores(family, mixture, rows), None)
    return responsibilities


def posterior_and_log_marginal(family: Product, mixture: Parameters, rows: Rows) -> Array:
    """`(fits, cells + 1, rows)`."""
    responsibilities, costs = assign(_scores(family, mixture, rows), None)
    return namespace(costs).concat([responsibilities, -costs[:, None] - _log_scale(mixture, rows)], axis=1)


def filled(family: Product, mixture: Parameters, rows: Rows) -> Array:
    centre, scale = mixture.scaling
    return centre[..., None] + scale[..., None] * family.fill(rows, mixture.cells, posterior(family, mixture, rows))


def gaussian_conditionals(family: Product, mixture: Parameters, rows: Rows) -> Array:
    """`(fits, 3, cells, columns, rows)`: a missing value's mean and s.d., and the observed values' squared distance."""
    gaussian: Gaussian = family.part(GAUSSIAN)
    cells = family.entry_of(GAUSSIAN, mixture.cells)
    rows = family.entry_of(GAUSSIAN, family.split(rows))
    centre, scale = (each[:, None, family.columns_of(GAUSSIAN), None] for each in mixture.scaling)
    xp = namespace(cells.mean)
    means, variances = gaussian.conditional(rows, cells)
    distances = gaussian.observed_distances(rows, cells, means)
    return xp.stack(xp.broadcast_arrays(centre + scale * means, scale * xp.sqrt(variances), distances[:, :, None]), 1)


def answer(query: Query, family: Product, mixture: Parameters, unscaled: Rows) -> Array:
    return query(family, mixture, unscaled._replace(values=mixture.scaling.apply(unscaled.values)))
