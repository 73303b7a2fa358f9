"""One network that holds a clustering: each cell of layer 1 has one parent, its cluster."""

from typing import NamedTuple

import numpy as np

from mdlbench.arrays import shares, trees
from mdlbench.arrays.backends import NUMPY
from mdlbench.estimators.clustering.pool import FEWEST_ROWS, Member, Pool
from mdlbench.estimators.model import Model
from mdlbench.estimators.networks import SoftN
from mdlbench.estimators.training import Training
from mdlbench.network.problem import Layer

_LEAST_SHARE = 0.2  # of a cell, for its part in a second cluster to become a cell
_DRIFT = 0.05  # the share of rows that may leave their clusters while the cells converge
_FEWEST_IN_CLUSTER, _REFILLS = 3, 3


class Joined(NamedTuple):
    network: SoftN  # unfitted: the arguments of the cells' fit
    cells: Model
    parents: np.ndarray  # (cells, clusters) indicators

    def posterior(self, numbers: np.ndarray) -> np.ndarray:
        return self.cells.network.density.ask("posterior", numbers)[0]

    def labels(self, numbers: np.ndarray) -> np.ndarray:
        return (self.posterior(numbers) @ self.parents).argmax(1)

    def refitted(self, training: Training) -> "Joined":
        return self._replace(cells=_fit(self.network, training, self.posterior(training.tables.numbers)))

    def model(self, order: np.ndarray) -> Model:
        """With these clusters, in this order, as layer 2. The cells are sorted by cluster, then by weight."""
        network, parents = self.cells.network, self.parents[:, order] * 1.0
        weights = network.layers[0].weights[0] * parents.any(1)
        kept = np.lexsort((-weights, parents.argmax(1), weights == 0))[: np.count_nonzero(weights)]
        first, parents = trees.take(network.layers[0], np.s_[:, kept]), parents[None, kept]
        first, family = first._replace(weights=shares(first.weights)), network.observer.family
        masses = parents.mT * first.weights[:, None]
        layers = first, Layer(masses.sum(2), NUMPY.run(family.pool, (), first.cells, shares(masses)))
        joined = network._replace(layers=layers, links=(parents,), collapsed=network.collapsed[:, kept])
        return Model(self.cells.schema, joined)


def _fit(network: SoftN, training: Training, links: np.ndarray) -> Model:
    start = np.ascontiguousarray(links.T)[None, None]
    return network._fitted(training, network._check_settings(), 0, start)


def join(template: SoftN, training: Training, best: Member, clusters: np.ndarray) -> Joined:
    """The best member's cells, split where they lie in several clusters, and run to convergence unless they drift."""
    numbers, (weights,) = training.tables[:2]
    mass = best.links.T * weights @ clusters
    kept = mass >= np.maximum(_LEAST_SHARE * mass.sum(1, keepdims=True), FEWEST_ROWS)
    kept[mass.argmax(0), np.arange(mass.shape[1])] = mass.any(0)
    cell, cluster = np.nonzero(kept)
    links, parents = best.links[:, cell] * clusters[:, cluster], np.eye(mass.shape[1], dtype=bool)[cluster]
    if np.array_equal(best.links.argmax(1), clusters.argmax(1)):  # the cells are the clusters, however they overlap
        links, parents = best.links, np.eye(best.links.shape[1], dtype=bool)
    arguments: dict = {"layers": (len(parents),), "tol": 1e-7}
    if training.schema.continuous:
        arguments = {"layers": (len(parents), 1), "link": "shape", "strength": best.design.strength, "tol": 1e-5}

    def after(iterations: int) -> Joined:
        network = SoftN(**template.get_params() | arguments | {"max_iter": iterations})
        return Joined(network, _fit(network, training, links), parents)

    def faithfulness(joined: Joined) -> float:
        """A lost cluster outweighs any drift."""
        labels = joined.labels(numbers)
        return len(np.unique(labels)) + np.average(clusters[np.arange(len(labels)), labels], weights=weights)

    early, late = after(1), after(template.max_iter)
    return late if faithfulness(late) > faithfulness(early) - _DRIFT else early


def filled(joined: Joined, template: SoftN, pool: Pool, best: Member, count: int) -> Joined:
    """With all of a count that is more than the rows call for, where the cut has left clusters of a row or two.

    Such a cluster takes half of the largest, across its longest axis, and the cells lean least on their parents.
    """
    view, points = pool.views[best.design.view], pool.starts[0].spaces["standard"].T
    numbers, design = view.tables.numbers, best.design._replace(strength=pool.strengths(count)[0])
    for _ in range(_REFILLS):
        labels = joined.labels(numbers)
        lacking = np.bincount(labels, minlength=count) < min(_FEWEST_IN_CLUSTER, len(labels) / count / 2)
        if not lacking.any():
            break
        labels = joined._replace(parents=joined.parents & ~lacking[: joined.parents.shape[1]]).labels(numbers)
        for empty in np.flatnonzero(lacking):
            halved = np.flatnonzero(labels == np.bincount(labels).argmax())
            centred = points[halved] - points[halved].mean(0)
            along = centred @ np.linalg.svd(centred, full_matrices=False)[2][0]
            labels[halved[along > np.median(along)]] = empty
        clusters = labels[:, None] == np.arange(count)
        joined = join(template, view, best._replace(design=design, links=clusters * 1.0), clusters)
    return joined
