"""One network that holds a clustering: each cell of layer 1 has one parent, which is its cluster."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mdlbench.arrays import shares, trees
from mdlbench.arrays.backends import NUMPY
from mdlbench.data.data import Data
from mdlbench.engine.fit import fit_one
from mdlbench.engine.spec import Spec, Strength
from mdlbench.model.model import Layer, Model
from mdlbench.search.clusters.pool import Pool
from mdlbench.search.evidence import FEWEST_CELL_ROWS

_LEAST_SHARE = 0.2  # of a cell, for its part in a second cluster to become a cell of its own
_MOST_DRIFT = 0.05  # the share of the rows that may leave their clusters while the cells converge
_MAX_ITER = 500
_FEWEST_IN_CLUSTER = 3
_REFILLS = 3


class Joined(NamedTuple):
    spec: Spec  # of the cells' fit
    cells: Model
    parents: np.ndarray  # (cells, clusters) indicators

    def labels(self, numbers: np.ndarray) -> np.ndarray:
        """Each row's likeliest cluster, for `(1, rows, columns)` numbers."""
        return (self.cells.mixture.responsibilities(numbers)[0] @ self.parents).argmax(1)

    def refitted(self, data: Data) -> "Joined":
        (responsibilities,) = self.cells.mixture.responsibilities(data.numbers)
        return self._replace(cells=fit_one(self.spec, data, 0, responsibilities))

    def model(self, order: np.ndarray) -> Model:
        """Make these clusters, in this order, layer 2. The cells are sorted by cluster, and then by weight."""
        model, parents = self.cells, self.parents[:, order].astype(float)
        weights = model.layers[0].weights[0] * parents.any(1)
        kept = np.lexsort((-weights, parents.argmax(1), weights == 0))[: np.count_nonzero(weights)]
        first = trees.take(model.layers[0], np.s_[:, kept])
        first = first._replace(weights=shares(first.weights))
        links = parents[None, kept]
        masses = links.mT * first.weights[:, None]
        second = Layer(masses.sum(2), NUMPY.run(model.schema.family.pool, (), first.cells, shares(masses)))
        model = model._replace(layers=(first, second), links=(links,))
        return model.with_outcome(collapsed=model.outcome.collapsed[:, kept])


def _split_cells(responsibilities: np.ndarray, clusters: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, ...]:
    """Split the cells that lie in several clusters. Return the new responsibilities, and `Joined.parents`."""
    are_the_clusters = np.array_equal(responsibilities.argmax(1), clusters.argmax(1))
    if are_the_clusters:  # so they stay whole, however much they overlap
        return responsibilities, np.eye(responsibilities.shape[1], dtype=bool)
    mass = responsibilities.T * weights @ clusters  # (cells, clusters)
    is_kept = mass >= np.maximum(_LEAST_SHARE * mass.sum(1, keepdims=True), FEWEST_CELL_ROWS)
    is_kept[mass.argmax(0), np.arange(mass.shape[1])] = mass.any(0)  # every cluster keeps its largest part
    cell, cluster = np.nonzero(is_kept)
    return responsibilities[:, cell] * clusters[:, cluster], np.eye(mass.shape[1], dtype=bool)[cluster]


def join(data: Data, responsibilities: np.ndarray, strength: Strength, clusters: np.ndarray, backend: str) -> Joined:
    """Fit cells that each lie in one of the `(rows, clusters)` indicators. They converge, unless rows drift."""
    start, parents = _split_cells(responsibilities, clusters, data.row_weights)
    if data.schema.continuous:
        spec = Spec((len(parents), 1), link="shape", strength=strength, tol=1e-5, backend=backend)
    else:
        spec = Spec((len(parents),), tol=1e-7, backend=backend)

    def after(iterations: int) -> Joined:
        limited = replace(spec, max_iter=iterations)
        return Joined(limited, fit_one(limited, data, 0, start), parents)

    def faithfulness(joined: Joined) -> float:
        """The clusters that keep any row, plus the share of rows that stay: a lost cluster outweighs any drift."""
        labels = joined.labels(data.numbers)
        return len(np.unique(labels)) + np.average(clusters[np.arange(data.rows), labels], weights=data.row_weights)

    early, converged = after(1), after(_MAX_ITER)
    return converged if faithfulness(converged) > faithfulness(early) - _MOST_DRIFT else early


def with_all_clusters(joined: Joined, data: Data, pool: Pool, count: int) -> Joined:
    """Fill a count that is more than the rows call for, where the cut has left clusters of a row or two.

    Such a cluster takes half of the largest, across its longest axis. The cells then lean least on their parents.
    """
    points = pool.search.partitions(pool.views[0]).spaces["standard"].T
    for _ in range(_REFILLS):
        sizes = np.bincount(joined.labels(data.numbers), minlength=count)
        is_lacking = sizes < min(_FEWEST_IN_CLUSTER, data.rows / count / 2)
        if not is_lacking.any():
            break
        labels = joined._replace(parents=joined.parents & ~is_lacking[: joined.parents.shape[1]]).labels(data.numbers)
        for lacking in np.flatnonzero(is_lacking):
            largest = np.flatnonzero(labels == np.bincount(labels).argmax())
            centred = points[largest] - points[largest].mean(0)
            longest_axis = np.linalg.svd(centred, full_matrices=False).Vh[0]
            along = centred @ longest_axis
            labels[largest[along > np.median(along)]] = lacking
        clusters = labels[:, None] == np.arange(count)
        joined = join(data, clusters.astype(float), pool.strengths(count)[0], clusters, joined.spec.backend)
    return joined
