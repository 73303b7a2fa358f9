"""Starts of several kinds. Like the random numbers they are made before a fit, in NumPy, for either back end."""

from collections.abc import Sequence

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.stats import rankdata

from mdlbench.arrays import numpy_backend
from mdlbench.geometry.gaussian import Gaussian
from mdlbench.geometry.product import ProductObserver
from mdlbench.network.assignment import best_only
from mdlbench.network.blocks import Tables, in_fitted_units
from mdlbench.network.kmeans import kmeans, seeding_trials
from mdlbench.network.start import lumpiness

_WARD_ROWS, _WARD_SHARE = 600, 0.8
_MOST_AXES, _MOST_MOVED = 64, 0.3


class Starts:
    """Partitions of one table's rows. "ward" is Ward's method on a sample, and the others are k-means on:

    "plain", the fitted units; "standard", columns of unit variance; "damped", their principal components scaled by
    the root of their spread; "white", those of unit variance, which finds groups that differ across a long common
    axis; "lumpy", one of the lumpiest columns; "stretched", a random stretch of the white or the standard columns.
    """

    def __init__(self, observer: ProductObserver, tables: Tables, random: np.random.Generator) -> None:
        self.random, self.weights = random, tables.weights[:1]
        points, shares = observer.embed(in_fitted_units(tables.numbers.mT, tables.scaling))[0], self.weights[0]
        seen = ~np.isnan(points) * shares / shares.sum()
        means = np.nansum(points * seen, 1) / np.maximum(seen.sum(1), np.finfo(float).tiny)
        plain = np.where(np.isnan(points), 0, points - means[:, None])
        spread, head = np.sqrt((plain**2 * seen).sum(1, keepdims=True)), observer.family.parts[0]
        spread[head.width if isinstance(head, Gaussian) else 0 :] = 1  # a rare category would be blown up
        standard = plain / np.where(spread > 0, spread, 1)
        axes, lengths, _ = np.linalg.svd(standard * np.sqrt(shares / shares.sum()), full_matrices=False)
        kept = max(np.count_nonzero(lengths[:_MOST_AXES] > 1e-6 * lengths[0]), 1)
        components, lengths = axes[:, :kept].T @ standard, np.maximum(lengths[:kept, None], 1e-150)
        self.spaces = {"plain": plain, "standard": standard}
        self.spaces |= {"damped": components / np.sqrt(lengths), "white": components / lengths}

    def _points(self, kind: str, count: int) -> np.ndarray:
        """`(count or 1, features, rows)`."""
        if kind == "lumpy":
            order = np.argsort(-lumpiness(self.spaces["plain"][None], self.weights)[0], kind="stable")
            return self.spaces["plain"][np.resize(order, count), None]
        if kind == "stretched":
            points = self.spaces[self.random.choice(["standard", "white"])]
            return points * np.exp(self.random.standard_normal((count, len(points), 1)))
        return self.spaces[kind][None]

    def _ward(self, counts: np.ndarray, room: int) -> np.ndarray:
        points, rows = self.spaces["standard"], self.weights.shape[1]
        size = min(max(min(_WARD_ROWS, int(_WARD_SHARE * rows)), 2 * room), rows)
        some = points[:, self.random.permutation(rows)[:size]].T
        tree = linkage(some, "ward")
        members = np.array([fcluster(tree, count, "maxclust") - 1 == np.arange(room)[:, None] for count in counts])
        centres = members @ some / members.sum(2, keepdims=True)
        nearness = 2 * centres @ points - (centres**2).sum(2, keepdims=True)
        return best_only(np.where(np.isnan(nearness), -np.inf, nearness))

    def _links(self, kinds: np.ndarray, counts: np.ndarray) -> np.ndarray:
        room, once = int(counts.max()), np.ones_like(self.weights)
        links = np.empty((len(kinds), room, once.size))
        for kind in dict.fromkeys(kinds.tolist()):
            own = counts[kinds == kind]
            if kind == "ward" and once.size > 1:
                links[kinds == kind] = self._ward(own, room)
            else:
                draws = self.random.random((len(own), room, seeding_trials(room)))
                points = self._points("plain" if kind == "ward" else kind, len(own))
                links[kinds == kind] = kmeans(draws, points, self.weights, own) > 0
        return links

    def links(self, kinds: Sequence[str], counts: Sequence[int]) -> np.ndarray:
        """`(starts, most cells, rows)` hard links: a start of each of these kinds, with so many cells."""
        return numpy_backend.run(self._links, (), np.array(kinds), np.array(counts))

    def by_ranks(self, count: int) -> np.ndarray:
        """`(cells, rows)` hard links from k-means on the columns' ranks, which sees tight groups beside a wide one."""
        draws = self.random.spawn(1)[0].random((1, count, seeding_trials(count)))
        ranks = rankdata(self.spaces["plain"], axis=1)[None] / self.weights.size
        return numpy_backend.run(kmeans, (), draws, ranks, self.weights, np.array([count]))[0] > 0

    def near(self, posterior: np.ndarray, count: int) -> np.ndarray:
        """`(count, cells, rows)` hard links: those of a `(rows, cells)` posterior, then small changes to them.

        By turns, some rows go to their second-best cell; or one cell's rows all do, and it takes half of another's.
        """
        (rows, cells), points = posterior.shape, self.spaces["standard"]
        ranked = np.argsort(-posterior, axis=1, kind="stable")
        labels, second = np.tile(ranked[:, 0], (count, 1)), ranked[:, 1]
        for turn, own in enumerate(labels[1:]):
            if turn % 2:
                own[:] = np.where(self.random.random(rows) < self.random.uniform(0, _MOST_MOVED), second, own)
                continue
            freed = self.random.integers(cells)
            own[:] = np.where(own == freed, second, own)
            halved = np.flatnonzero(own == self.random.choice(own))
            along = (points[:, self.random.choice(halved, 2)] @ [1, -1]) @ points[:, halved]
            own[halved[along > along.mean()]] = freed
        return labels[:, None] == np.arange(cells)[:, None]
