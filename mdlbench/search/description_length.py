"""Scoring candidates by the paper's description length of the rows and the network."""

from dataclasses import dataclass

import numpy as np

from mdlbench.data.data import Data
from mdlbench.model.model import Model
from mdlbench.search.search import Candidate, FitBatch, Trial, View


@dataclass(frozen=True, eq=False)
class DescribedTrial(Trial):
    """Its score is minus the description length, in nats."""

    seed: int
    model: Model


class DescriptionLength:
    fits_each = 1

    def most_in_batch(self, candidate: Candidate) -> int:
        return 1

    def rows_to_fit(self, view: View, candidates: int) -> Data:
        return view.data

    def judge(self, batch: FitBatch, model: Model) -> list[DescribedTrial]:
        (candidate,), (seed,), data = batch.candidates, batch.starts.seeds, batch.data
        log_likelihood = model.mixture.log_density(data.numbers)[0] @ data.row_weights
        length = model.model_length(data.weights.sum())[0] - log_likelihood
        return [DescribedTrial(candidate, -length if model.outcome.sound[0] else np.nan, int(seed), model)]
