"""A reference that is learned part by part, as each is first asked for, so that a fit does not pay for it."""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mdlbench.arrays import shares, trees
from mdlbench.data.copies import as_evidence
from mdlbench.data.data import Data
from mdlbench.engine.plain import fit_plain, has_better_bic, plain_spec
from mdlbench.model.density import Density
from mdlbench.model.drift import Bins, Census
from mdlbench.model.mixture import Mixture
from mdlbench.model.model import Model
from mdlbench.model.outliers import Calibration, Margins, Panel
from mdlbench.model.reference import Reference
from mdlbench.search.density.views import DENSITY_SPREAD
from mdlbench.search.reference.panel import calibrate, fit_panel
from mdlbench.search.reference.refits import under_other_weights
from mdlbench.search.reference.replicates import replicate
from mdlbench.search.rows import wild_rows, without_ties

# The size of the sample.
_MOST_ROWS = 2**14
_MOST_NUMBERS = 2**21
_FEWEST_ROWS = 1024

_WILDNESS = 50  # a value that is so wild was mistyped, and nothing is fitted to its row
_MOST_FITTED_ROWS = 4096
_FOLDS = 5


def _sample_size(columns: int) -> int:
    return min(max(_MOST_NUMBERS // columns, _FEWEST_ROWS), _MOST_ROWS)


class TrainingSample(NamedTuple):
    rows: Data  # unwarped
    multiple: float  # how many training rows there were for each of these. Infinite if the parameters are exact

    @classmethod
    def of(cls, data: Data, seed: int, all_rows: float | None = None) -> "TrainingSample":
        """A copy of some of the rows, which may themselves stand for so many."""
        some = data.at_most(_sample_size(len(data.schema.columns)), np.random.default_rng([seed, 0]))
        copied = some.with_rows(some.numbers[0].astype(float), some.row_weights.copy())
        return cls(copied, (all_rows or data.rows) / some.rows)

    @classmethod
    def drawn_from(cls, model: Model) -> "TrainingSample":
        """For a model whose parameters were given, and which has no warps."""
        values, _ = model.sample(_sample_size(len(model.schema.columns)), np.random.default_rng(0))
        return cls(Data.of(model.schema, values[None]), np.inf)


class PendingReference:
    """It has the attributes of a `Reference`. Its sample of rows stays in memory, and is never stored.

    `density` is the model's, or a part of it. Clusters are those of this `layer`.
    """

    def __init__(
        self, model: Model, sample: Callable[[], TrainingSample], seed: int, layer: int = 1, density: Density = ()
    ) -> None:
        self._model, self._get_sample, self._seed, self._layer = model, sample, seed, layer
        self._density = density or model.density

    def _random(self, part: int) -> np.random.Generator:
        """Each part has its own, so that it does not matter which is asked for first."""
        return np.random.default_rng([self._seed, part])

    @cached_property
    def _sample(self) -> TrainingSample:
        return self._get_sample()

    @cached_property
    def _evidence(self) -> Data:
        """The sample, with copies of a row counted as the evidence that they are."""
        return as_evidence(self._sample.rows)

    @cached_property
    def _tame(self) -> Data:
        return self._evidence.take(~wild_rows(self._evidence, _WILDNESS))

    def _untied(self, rows: Data) -> Data:
        return without_ties(rows, DENSITY_SPREAD, self._random(1))

    @cached_property
    def margins(self) -> Margins:
        rows = self._sample.rows
        return Margins.of(rows.schema, rows.scaling, rows.numbers[0], rows.row_weights)

    @cached_property
    def _judges(self) -> tuple[Panel, Calibration]:
        random = self._random(2)
        some = self._tame.at_most(_MOST_FITTED_ROWS, random)
        batches = fit_panel(self._model, some, self._untied(some), random)
        return calibrate(self._model.mixture, batches, self.margins, self._sample.rows)

    @property
    def panel(self) -> Panel:
        return self._judges[0]

    @property
    def calibration(self) -> Calibration:
        return self._judges[1]

    @cached_property
    def bins(self) -> Bins:
        return Bins.of(self._sample.rows, self._tame)

    @cached_property
    def census(self) -> Census:
        rows = self._evidence
        return self._model.census(rows.schema.to_values(rows.numbers[0]), rows.row_weights, self.bins, self._layer)

    @cached_property
    def held_out_shares(self) -> np.ndarray:
        random, model = self._random(4), self._model
        rows = self._tame.at_most(_MOST_FITTED_ROWS, random)
        is_held_out = random.permutation(rows.rows) % _FOLDS == np.arange(_FOLDS)[:, None]
        folds = under_other_weights(model.mixture, rows, rows.weights * ~is_held_out, 1, 1.0, random)
        counts = np.zeros(model.widths[self._layer - 1])
        for fold in np.flatnonzero(is_held_out.any(1)):
            own = rows.take(is_held_out[fold])
            (of_cells,) = trees.for_fits(folds, np.s_[fold : fold + 1]).responsibilities(model.schema.warp(own.numbers))
            counts += np.bincount(model.carried_up(of_cells, self._layer).argmax(1), own.row_weights, len(counts))
        return shares(counts)

    def _simplest_density(self, rows: Data, random: np.random.Generator) -> Density:
        """Where clusters consist of several cells, their plain mixture takes the model's place if that is better."""
        model = self._model
        if self._layer == 1:
            return self._density
        rows = rows.at_most(_MOST_FITTED_ROWS, random).with_covariance_type(model.schema.covariance_type)
        rows = rows.warped(model.schema.warps)
        memberships = model.carried_up(model.mixture.responsibilities(rows.numbers)[0], self._layer)
        plain = fit_plain(plain_spec(memberships.shape[1]), rows, memberships)
        return plain.density if plain and has_better_bic(plain, model, rows) else self._density

    @cached_property
    def replicates(self) -> tuple[Mixture, ...]:
        evidence = self._tame.weights.sum() * self._sample.multiple
        rows, random = self._untied(self._tame), self._random(3)
        return replicate(self._simplest_density(rows, random), rows, evidence, random)

    def whole(self) -> Reference:
        return Reference(
            self.margins, self.panel, self.calibration, self.bins, self.census, self.held_out_shares, self.replicates
        )
