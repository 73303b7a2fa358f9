"""A fitted network together with the columns of its table."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mdlbench.arrays import trees
from mdlbench.arrays.backends import NUMPY
from mdlbench.arrays.protocol import Backend
from mdlbench.estimators.views import View, Views
from mdlbench.network import numbering
from mdlbench.network.fitted import FittedNetwork
from mdlbench.tables.kinds import Moments
from mdlbench.tables.schema import CellParameters, Schema
from mdlbench.tables.warps import PARAMETERS_A_WARP


class FittedLayer(NamedTuple):
    weights: np.ndarray
    cells: CellParameters
    links: np.ndarray | None
    """`(cells, cells above)`, each row summing to 1. None in the top layer."""


def _frozen(array: Any) -> Any:
    return None if array is None else np.lib.stride_tricks.as_strided(array, writeable=False)


class Model(NamedTuple):
    """All that an estimator has learned."""

    schema: Schema
    network: FittedNetwork  # a batch of one
    stack: Views = ()  # the density, unless that is the network's first layer

    @property
    def views(self) -> Views:
        return self.stack or (View(self.schema, self.network.density),)

    @property
    def parameters(self) -> int:
        """How many are free in layer 1 and the warps."""
        return self.network.parameters + PARAMETERS_A_WARP * len(self.schema.warps)

    def by_size(self) -> "Model":
        return self._replace(network=numbering.by_size(self.network))

    def log_likelihoods(self, numbers: np.ndarray, backend: Backend = NUMPY) -> np.ndarray:
        """Of one encoded table's rows under layer 1, in the data's units."""
        return self.network.density.log_density(numbers, backend)[0] + self.schema.log_jacobian(numbers[0])

    def moments(self, depth: int) -> list[Moments]:
        cells, scaling = trees.take((self.network.layers[depth].cells, self.network.scaling), 0)
        return self.schema.moments(cells, *scaling)

    def loadings(self) -> np.ndarray | None:
        """Layer 1's `(cells, factors, columns)`, in the data's units."""
        if not self.schema.factors:
            return None
        (cells, *_), (centre, scale) = trees.take((self.network.layers[0].cells, self.network.scaling), 0)
        own = np.s_[: self.schema.continuous]
        return _frozen(
            cells.loadings * (scale[own] * self.schema.stretch(centre[own] + scale[own] * cells.mean))[:, None]
        )

    def layers(self) -> list[FittedLayer]:
        """Read-only, since changing them would not change the model."""
        layers = []
        for depth, links in enumerate((*trees.take(self.network.links, 0), None)):
            means, covariances, probabilities = self.schema.describe(self.moments(depth), depth == 0)
            tables = {
                name: pd.DataFrame(_frozen(own.to_numpy()), None, own.columns, copy=False)
                for name, own in probabilities.items()
            }
            cells = CellParameters(_frozen(means), _frozen(covariances), tables)
            layers.append(FittedLayer(_frozen(self.network.layers[depth].weights[0]), cells, _frozen(links)))
        return layers
