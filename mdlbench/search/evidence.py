"""Scoring candidates by their approximate log-evidence: the log-likelihood, less a price for the parameters.

Candidates are flat mixtures of discrete columns, or else have one parent under the shape link.
"""

import sys
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import entr, gammaln, multigammaln, xlogy

from mdlbench.arrays.backends import NUMPY
from mdlbench.data.data import Data
from mdlbench.engine.fit import fit
from mdlbench.engine.spec import Starts
from mdlbench.families import GAUSSIAN
from mdlbench.families.base.warp import PARAMETERS_A_WARP
from mdlbench.families.gaussian.normal import Normal
from mdlbench.model.model import Model, free_parameters
from mdlbench.search.search import Candidate, FitBatch, Trial, View

FEWEST_CELL_ROWS = 3.5  # a cell with fewer gives its rows up to the others
_LEAST_MASS = 0.5  # rows, for a cell to be paid for
_WHOLE_TABLE_STRENGTH = (0.0, 0.3)


@dataclass(frozen=True, eq=False)
class EvidenceTrial(Trial):
    """Its score is the log-evidence, in nats."""

    responsibilities: np.ndarray  # (rows, cells), without the cells of very few rows
    bic: float
    entropy: float  # of the responsibilities, summed over the rows

    @property
    def filled_cells(self) -> int:
        return self.responsibilities.shape[1]


class Evidence:
    fits_each = 1

    def __init__(self, views: Sequence[View], fewest_cells: int) -> None:
        """Cells of very few rows are dropped, unless they are of a fair size for one among `fewest_cells`."""
        self._fewest_cells = fewest_cells
        self._whole_tables = {view: _as_one_cell(view) for view in views}

    def most_in_batch(self, candidate: Candidate) -> int:
        return sys.maxsize

    def rows_to_fit(self, view: View, candidates: int) -> Data:
        return view.data

    def judge(self, batch: FitBatch, model: Model) -> list[EvidenceTrial]:
        view, data, mixture = batch.candidates[0].view, batch.data, model.mixture
        rows = view.data.weights.sum()
        log_likelihoods = (mixture.log_density(data.numbers) * data.weights).sum(1)
        log_likelihoods -= PARAMETERS_A_WARP / 2 * len(data.schema.warps) * np.log(rows)
        strengths = np.array([candidate.spec.strength for candidate in batch.candidates])
        evidence = log_likelihoods - NUMPY.run(_price, (), model, rows, strengths, self._whole_tables[view])
        evidence[~model.outcome.sound] = np.nan
        parameters = np.array([free_parameters(data.schema.family, candidate.cells) for candidate in batch.candidates])
        bics = parameters * np.log(rows) - 2 * log_likelihoods

        is_kept = mixture.weights >= np.minimum(FEWEST_CELL_ROWS / rows, 1 / (4 * self._fewest_cells + 4))
        responsibilities = mixture._replace(weights=mixture.weights * is_kept).responsibilities(data.numbers)
        entropies = (entr(responsibilities).sum(2) * data.weights).sum(1)
        return [
            EvidenceTrial(candidate, evidence[i], responsibilities[i][:, is_kept[i]], bics[i], entropies[i])
            for i, candidate in enumerate(batch.candidates)
        ]


def uniform_evidence(data: Data) -> float:
    """That of rows spread evenly over a box, which a mixture would tile with cells. Each side costs ln(rows)."""
    (numbers,), weights = data.numbers, data.row_weights
    if data.schema.continuous < numbers.shape[1] or not data.varying.all():
        return -np.inf
    log_lengths = np.log(np.nanmax(numbers, 0) - np.nanmin(numbers, 0))
    return -weights @ ~np.isnan(numbers) @ log_lengths - 2 * len(log_lengths) * np.log(weights.sum())


def _as_one_cell(view: View) -> Normal | None:
    """The Gaussian of all the rows, which is the prior of each cell's mean."""
    if not view.data.schema.continuous:
        return None
    spec = view.candidate(1, padded_width=1, strength=_WHOLE_TABLE_STRENGTH).spec
    return fit(spec, view.data, Starts.lone(0, np.ones((view.data.rows, 1)))).mixture.gaussian_cells()


def _price(model: Model, rows: float, strength: np.ndarray, whole_table: Normal | None) -> np.ndarray:
    """`(fits,)` nats, for `(fits, 2)` strengths. Discrete columns and the weights pay as in BIC."""
    family, weights = model.schema.family, model.layers[0].weights
    mass = weights * rows
    is_used = mass > _LEAST_MASS
    cells = is_used.sum(1)
    discrete = sum(part.dimension - part.shared_dimension for part in family.parts if not part.is_gaussian)
    if whole_table is None:
        return cells * (discrete + 1) * np.log(rows) / 2

    normals, parent = (family.entry_of(GAUSSIAN, layer.cells) for layer in model.layers)
    of_cells = _covariance_price(_blocks(normals.covariance), _blocks(parent.covariance), mass, strength)
    of_cells += _mean_price(normals, mass, whole_table) + discrete * np.log1p(mass) / 2
    of_cells += xlogy(mass, weights) - gammaln(mass + 1)
    of_weights = gammaln(rows + cells) - gammaln(cells) - gammaln(cells + 1)  # less the cells' equivalent orders
    return np.where(is_used, of_cells, 0).sum(1) + of_weights + _parent_price(family.coupled, mass, strength)


def _blocks(covariance: np.ndarray) -> np.ndarray:
    """`(fits, cells, blocks, size, size)`: a full covariance is one block, and a diagonal one has one a column."""
    return covariance[:, :, None] if covariance.ndim == 4 else covariance[..., None, None]


def _log_det(blocks: np.ndarray) -> np.ndarray:
    return np.linalg.slogdet(blocks)[1].sum(-1)


def _covariance_price(cells: np.ndarray, parent: np.ndarray, mass: np.ndarray, strength: np.ndarray) -> np.ndarray:
    """`(fits, cells)`: ln(posterior / prior) at each covariance, for the inverse Wishart whose mean is its parents'."""
    block_count, size = cells.shape[2:4]
    full_strength, diagonal_strength = strength.T.reshape(2, -1, 1, 1, 1, 1)
    precisions = np.linalg.inv(cells)
    is_used = mass[..., None, None] > _LEAST_MASS
    # The diagonal parent is not kept, and cannot be read from a full one that no cell leans on.
    total_precisions = np.where(is_used, precisions.diagonal(0, -2, -1), 0).sum(1, keepdims=True)
    diagonal_parent = is_used.sum(1, keepdims=True) / total_precisions
    scatter = full_strength * parent + diagonal_strength * np.eye(size) * diagonal_parent[..., None]
    prior_rows = strength.sum(1, keepdims=True)
    dof = prior_rows + size + 1
    log_prior = dof * (_log_det(scatter) - _log_det(cells)) - (precisions * scatter).sum((2, 3, 4))
    log_posterior = size * ((dof + mass) * np.log(mass + prior_rows) - mass * np.log(2) - mass - prior_rows)
    log_gammas = multigammaln((dof + mass) / 2, size) - multigammaln(dof / 2, size)
    return block_count * (log_posterior / 2 - log_gammas) - log_prior / 2


def _mean_price(cells: Normal, mass: np.ndarray, whole_table: Normal) -> np.ndarray:
    """`(fits, cells)`, with the whole table as the prior."""
    covariance, prior = _blocks(cells.covariance), _blocks(whole_table.covariance)
    offset = (cells.mean - whole_table.mean).reshape(*covariance.shape[:-1], 1)
    distance = (offset * (np.linalg.inv(prior) @ offset)).sum((2, 3, 4))
    return (_log_det(covariance + mass[..., None, None, None] * prior) - _log_det(covariance) + distance) / 2


def _parent_price(size: int, mass: np.ndarray, strength: np.ndarray) -> np.ndarray:
    """`(fits,)`, of the full parent's correlations. They are learned from as many rows as its children pass on."""
    full_strength, prior_rows = strength[:, :1], strength.sum(1, keepdims=True)
    rows = (mass * full_strength / (mass + prior_rows) * full_strength / prior_rows).sum(1)
    return size * (size - 1) / 4 * (np.log1p(rows / 2) + rows / (rows + 2))
