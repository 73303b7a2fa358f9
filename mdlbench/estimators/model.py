"""A fitted network together with the columns of its table."""

from typing import NamedTuple

import numpy as np

from mdlbench.geometry import trees
from mdlbench.network.density import Density
from mdlbench.network.fitted import FittedNetwork
from mdlbench.tables.kinds import Moments
from mdlbench.tables.schema import CellParameters, Schema


class FittedLayer(NamedTuple):
    weights: np.ndarray
    cells: CellParameters
    links: np.ndarray | None
    """`(cells, cells above)`, each row summing to 1. None in the top layer."""


class Model(NamedTuple):
    """All that an estimator has learned."""

    schema: Schema
    network: FittedNetwork  # a batch of one
    stack: Density | None = None  # the density, unless that is the network's first layer

    @property
    def density(self) -> Density:
        return self.stack or self.network.density

    def moments(self, depth: int) -> list[Moments]:
        cells, scaling = trees.take((self.network.layers[depth].cells, self.network.scaling), 0)
        return self.schema.moments(cells, *scaling)

    def layers(self) -> list[FittedLayer]:
        pairs = enumerate(zip(self.network.layers, (*trees.take(self.network.links, 0), None), strict=True))
        return [FittedLayer(own.weights[0], self.schema.describe(self.moments(i)), links) for i, (own, links) in pairs]
