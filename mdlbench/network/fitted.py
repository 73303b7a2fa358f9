"""The one record of a fit, which estimators, searches, saving and plots all hold."""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from mdlbench.arrays import numpy_backend
from mdlbench.geometry.family import Family
from mdlbench.geometry.observer import Blur
from mdlbench.geometry.prior import novelty
from mdlbench.geometry.product import ProductObserver
from mdlbench.network.blocks import Scaling
from mdlbench.network.density import Density
from mdlbench.network.problem import Layer

SAME_OPTIMUM = 2e-3  # nats a row


def free_parameters(family: Family, cells: int) -> int:
    """Of a mixture of so many cells."""
    return cells * (family.dimension - family.shared_dimension + 1) - 1 + family.shared_dimension


class Footing(NamedTuple):
    """What a fit needs, besides its layers, to go on with more rows."""

    blur: Blur
    unit: np.ndarray  # see `Settings`
    varying: np.ndarray  # see `Tables`
    mass: np.ndarray  # (fits,) the weight of the rows that it stands for


class FittedNetwork(NamedTuple):
    """Float64 NumPy arrays in the fitted units, each with a leading axis of fits. A lone fit is a batch of one."""

    observer: ProductObserver
    scaling: Scaling
    layers: tuple[Layer, ...]
    links: tuple[np.ndarray, ...]  # (fits, children, parents), above each layer but the top
    history: np.ndarray  # the cost at each iteration, as far as the plan has room
    iterations: np.ndarray
    converged: np.ndarray
    collapsed: np.ndarray  # (fits, cells) of layer 1
    sound: np.ndarray  # False where the arithmetic broke down
    start_costs: np.ndarray | None = None  # (fits, restarts) where each ended, before any last run
    footing: Footing | None = None

    @property
    def density(self) -> Density:
        return Density(self.observer, self.scaling, *self.layers[0][:2], self.layers[0].dof)

    @property
    def recurrences(self) -> int:
        """How many of the first fit's starts ended at its best optimum."""
        costs = np.zeros(1) if self.start_costs is None else self.start_costs[0]
        return int(np.sum(costs <= np.nanmin(costs) + SAME_OPTIMUM))

    def model_length(self, rows: float) -> np.ndarray:
        """What MDL adds to the negative log-likelihood: the cells' novelty, and `(dim S / 2) Σ n_l ln n_{l−1}`."""
        family, widths = self.observer.family, [layer.weights.shape[1] for layer in self.layers]
        length = family.dimension / 2 * sum(width * math.log(below) for below, width in pairwise([rows, *widths]))
        length -= family.shared_dimension / 2 * (widths[0] - 1) * math.log(rows)
        length += (self.layers[0].dof is not None) / 2 * math.log(rows)
        for children, parents in pairwise(self.layers):
            length += numpy_backend.run(novelty, (family,), children.cells, parents.cells, parents.weights).sum(1)
        return np.broadcast_to(length, len(self.sound))

    @property
    def parameters(self) -> int:
        """How many are free in layer 1."""
        first = self.layers[0]
        return free_parameters(self.observer.family, first.weights.shape[1]) + (first.dof is not None)
