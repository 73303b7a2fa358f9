"""Scoring candidates by the evidence of the conjugate link, and keeping what each says about every row."""

import sys
from dataclasses import dataclass

import numpy as np
from scipy.special import entr

from mdlbench.arrays import trees
from mdlbench.data.data import Data
from mdlbench.model.mixture import Mixture
from mdlbench.model.model import Model, free_parameters
from mdlbench.search.search import Candidate, FitBatch, Trial, View

_LEAST_ROWS = 0.5  # of a cell that counts as filled
_NEGLIGIBLE = 1e-12  # a smaller responsibility becomes 0, or products of them would be slow subnormal numbers


@dataclass(frozen=True, eq=False)
class EvidenceTrial(Trial):
    """Its score is the log-evidence, in nats."""

    responsibilities: np.ndarray  # (rows, filled cells)
    log_densities: np.ndarray  # (rows,)
    mixture: Mixture
    strengths: tuple[np.ndarray, ...]  # as in `Candidate`

    @property
    def filled_cells(self) -> int:
        return self.responsibilities.shape[1]

    def score_under(self, weights: np.ndarray) -> float:
        """The score if the rows had these weights, with the parameters as they are."""
        return self.score + (weights - self.view.data.row_weights) @ self.log_densities

    @property
    def bic(self) -> float:
        data = self.view.data
        parameters = free_parameters(data.schema.family, self.cells)
        return parameters * np.log(data.weights.sum()) - 2 * data.row_weights @ self.log_densities

    @property
    def icl(self) -> float:
        return self.bic + 2 * self.view.data.row_weights @ entr(self.responsibilities).sum(1)


class Evidence:
    fits_each = 1

    def most_in_batch(self, candidate: Candidate) -> int:
        return sys.maxsize

    def rows_to_fit(self, view: View, candidates: int) -> Data:
        return view.data

    def judge(self, batch: FitBatch, model: Model) -> list[EvidenceTrial]:
        data, mixture = batch.data, model.mixture
        responsibilities, log_densities = mixture.responsibilities_and_log_density(data.numbers)
        evidence = log_densities @ data.row_weights - model.model_length(data.weights.sum())
        evidence[~model.outcome.sound] = np.nan

        responsibilities = np.where(responsibilities < _NEGLIGIBLE, 0, responsibilities).astype(np.float32)
        is_filled = responsibilities.sum(1) > _LEAST_ROWS
        return [
            EvidenceTrial(
                candidate,
                score=evidence[i],
                responsibilities=np.ascontiguousarray(responsibilities[i][:, is_filled[i]]),
                log_densities=log_densities[i],
                mixture=trees.for_fits(mixture, np.s_[i : i + 1]),
                strengths=trees.take(model.strengths, np.s_[i : i + 1]),
            )
            for i, candidate in enumerate(batch.candidates)
        ]
