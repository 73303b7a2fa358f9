"""Scoring candidates by the description length of the rows and the network, which is what `mdl` gives."""

from dataclasses import dataclass

import numpy as np

from mdlbench.data.data import Data
from mdlbench.engine.fit import fit_batch_size
from mdlbench.model.model import Model
from mdlbench.search.search import Candidate, FitBatch, Trial, View


def description_lengths(batch: FitBatch, model: Model) -> np.ndarray:
    """`(fits,)` nats, for the rows that each fit saw. It is infinite where a fit broke down."""
    data = batch.data
    log_likelihoods = (model.mixture.log_density(data.numbers) * data.weights).sum(1)
    lengths = model.model_length(data.weights.sum(1).mean(), np.array([spec.layers for spec in batch.specs]))
    return np.where(model.outcome.sound, lengths - log_likelihoods, np.inf)


@dataclass(frozen=True, eq=False)
class DescribedTrial(Trial):
    """Its score is minus the description length, in nats."""

    seed: int
    model: Model


class DescriptionLength:
    fits_each = 1

    def most_in_batch(self, candidate: Candidate) -> int:
        data = candidate.view.data
        return fit_batch_size(candidate.spec, data.schema, data.rows)

    def rows_to_fit(self, view: View, candidates: int) -> Data:
        return view.data

    def judge(self, batch: FitBatch, model: Model) -> list[DescribedTrial]:
        lengths, seeds = description_lengths(batch, model), batch.starts.seeds
        return [
            DescribedTrial(candidate, -lengths[i], int(seeds[i]), model.lone(i, candidate.spec.layers))
            for i, candidate in enumerate(batch.candidates)
        ]
