"""One network fitted and scored on many splits at once, which is how the benchmark runs it."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from sklearn.base import clone

from mdlbench.estimators.checks import check_memory
from mdlbench.estimators.encoding import Units, choose_units
from mdlbench.estimators.mixture import cancels
from mdlbench.estimators.networks import HardN, Network, SoftN
from mdlbench.estimators.options import make_plan, make_settings
from mdlbench.geometry import trees
from mdlbench.geometry.family import Family
from mdlbench.network import queries
from mdlbench.network.assignment import assign, best_parent
from mdlbench.network.blocks import SMALLEST_BLOCK
from mdlbench.network.compiling import compiled
from mdlbench.network.fit import fit_batch
from mdlbench.network.problem import Layer, Rows

_LARGEST_BATCH, _MOST_LANES = 256, 32
_NUMBERS_A_BATCH, _NUMBERS_IN_LANES = 2**22, 2**18


class Scores(NamedTuple):
    """For each split of a batch."""

    error: np.ndarray  # the mean negative log-density, in the data's units
    cells: np.ndarray  # each row's likeliest cell


@compiled("family", heavy=lambda family, tables, *_: tables.shape[1] > SMALLEST_BLOCK)
def _score(family: Family, tables: Array, units: Units, first: Layer) -> tuple[Array, Array]:
    def score_one(split: tuple[Array, Units, Layer]) -> tuple[Array, Array]:
        table, (centre, scale), layer = split
        scores = queries.joint_scores(family, ((table - centre) / scale).T, layer.weights, layer.cells)
        return assign(scores, None)[1].mean() + jnp.log(scale).sum(), best_parent(scores).astype(jnp.int32)

    return jax.lax.map(score_one, (tables, units, first))


@compiled("family")
def _novelty(family: Family, layers: tuple[Layer, ...]) -> Array:
    return jax.vmap(lambda one: queries.cell_novelty(family, one))(layers)


class Batch:
    """Fits of one network's settings to equally large, complete, Gaussian tables.

    The size of the batch depends on the shapes alone. A shorter list of tables is padded to it, so that
    a split gets the same compiled code, and the same digits, however many others are run.
    """

    def __init__(self, network: Network, rows: int, test_rows: int, columns: int) -> None:
        self.network, self.rows, widths = network, rows, network._check_settings()
        self.layout = network._layout(np.empty((0, columns)), network.covariance_type)
        check_memory(self.layout, rows, sum(widths), network.dtype)
        self.plan = replace(make_plan(network, self.layout, missing=False), history=0)
        shared, per_cell = self.plan.family.row_footprint
        working = rows * (shared + widths[0] * per_cell) + 4 * sum(widths) * self.plan.family.dimension
        room = _NUMBERS_A_BATCH / max(working, (rows + test_rows) * columns)
        self.size = min(2 ** int(math.log2(max(room, 1))), _LARGEST_BATCH)
        self.lanes = min(2 ** int(math.log2(max(_NUMBERS_IN_LANES / working, 1))), _MOST_LANES)

    @staticmethod
    def accepts(model: Any) -> bool:
        return type(model) in (SoftN, HardN) and model.family == "gaussian" and isinstance(model.init, str)

    def _padded(self, stacked: np.ndarray) -> np.ndarray:
        spare = self.size - len(stacked)
        return np.concatenate([stacked, np.repeat(stacked[:1], spare, 0)]) if spare else stacked

    def fit(self, tables: np.ndarray, seeds: np.ndarray) -> None:
        """Fit `(splits, rows, columns)` tables, as `Network.fit` would with each seed as `random_state`."""
        self.count, tables, dtype = len(tables), self._padded(tables), np.dtype(self.network.dtype)
        self.units, unit = choose_units(self.layout, tables, None, self.network.standardize)
        values = (tables.mT - self.units.centre[..., None]) / self.units.scale[..., None]
        rows = Rows(np.ascontiguousarray(values[:, None], dtype), np.ones((self.size, 1, self.rows), dtype))
        settings = jax.tree.map(
            lambda leaf: np.repeat(leaf[None], self.size, 0), make_settings(self.network, 0, unit[0])
        )
        settings = settings._replace(seed=self._padded(seeds), unit=unit.astype(dtype))
        settings.max_iter[self.count :] = 0
        self.result = fit_batch(self.plan, rows, settings, self.lanes)
        self._layers = jax.tree.map(lambda leaf: leaf.astype(float), self.result.state.layers)

    @property
    def unsound(self) -> np.ndarray:
        """Which splits need the precise arithmetic, and so a fit of their own."""
        lost = cancels(self.result.cancellation, np.dtype(self.network.dtype)) | ~np.isfinite(self.result.state.cost)
        return lost[: self.count]

    def score(self, tables: np.ndarray) -> Scores:
        error, cells = _score(self.plan.family, self._padded(tables), self.units, self._layers[0])
        return Scores(error[: self.count], cells[: self.count])

    def model_lengths(self) -> tuple[np.ndarray, float]:
        """What `mdl` adds to the training rows' negative log-likelihood, and what `bic` adds to twice it."""
        family, widths = self.plan.family, self.plan.widths
        length = _novelty(family, self._layers)[: self.count] + queries.precision_cost(family, widths, self.rows)
        return length, queries.bic_penalty(family, widths[0], self.rows)

    def member(self, index: int) -> Network:
        """One split's fitted layers, as an estimator."""
        network = clone(self.network)
        network.n_features_in_ = len(self.layout.columns)
        network._adopt(self.layout, *trees.take((self.units, self._layers, self.result.links), index))
        return network
