"""Starting partitions of several kinds. Like the random numbers, they are made in NumPy before a fit."""

from collections.abc import Sequence

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.stats import rankdata

from mdlbench.arrays import shares
from mdlbench.arrays.backends import NUMPY
from mdlbench.data.data import Data
from mdlbench.engine.kmeans import kmeans, lumpiness, seeding_trials
from mdlbench.geometry.assignment import best_only

# Ward's method sees a sample: so many rows, or this share of them if that is fewer.
_WARD_ROWS = 600
_WARD_SHARE = 0.8
_MOST_COMPONENTS = 64
_POWERS = {"damped": 0.5, "white": 1}
_MOST_MOVED = 0.3  # the share of the rows that a small change may move


class Partitions:
    """Makes hard partitions of one table's rows. The kind "ward" is Ward's method, and the others are k-means on:

    - "plain": the scaled units;
    - "standard": columns of unit variance;
    - "damped": their principal components, each divided by the root of its standard deviation;
    - "white": those components at unit variance, which finds groups that differ across a long common axis;
    - "lumpy": one of the lumpiest columns;
    - "stretched": a random stretch of the white or the standard columns.
    """

    def __init__(self, data: Data, random: np.random.Generator) -> None:
        self.random = random
        self.weights = data.weights[:1]
        (points,) = data.schema.family.embed(data.scaling.apply(data.numbers.mT))
        row_shares = self.weights[0] / self.weights[0].sum()
        observed = ~np.isnan(points) * row_shares
        means = np.nansum(points * observed, 1) / np.maximum(observed.sum(1), np.finfo(float).tiny)
        plain = np.where(np.isnan(points), 0, points - means[:, None])

        deviations = np.sqrt((plain**2 * observed).sum(1, keepdims=True))
        deviations[data.schema.continuous :] = 1  # a rare category would be blown up
        # Each is (features, rows).
        self.plain = plain
        self.standard = plain / np.where(deviations > 0, deviations, 1)

    def _components(self, power: float) -> np.ndarray:
        """The principal components of the standard columns, each divided by this power of its standard deviation."""
        scaled = self.standard * np.sqrt(shares(self.weights))
        if len(scaled) > scaled.shape[1]:
            axes, lengths, _ = np.linalg.svd(scaled, full_matrices=False)
        else:
            axes, variances, _ = np.linalg.svd(scaled @ scaled.T, hermitian=True)
            lengths = np.sqrt(variances)
        kept = max(np.count_nonzero(lengths[:_MOST_COMPONENTS] > 1e-6 * lengths[0]), 1)
        return axes[:, :kept].T @ self.standard / np.maximum(lengths[:kept, None], 1e-150) ** power

    def _space(self, kind: str) -> np.ndarray:
        if kind in _POWERS:
            return self._components(_POWERS[kind])
        return self.standard if kind == "standard" else self.plain

    def of_kinds(self, kinds: Sequence[str], counts: Sequence[int]) -> np.ndarray:
        """`(starts, most cells, rows)` memberships: a partition of each of these kinds, into so many cells."""
        return NUMPY.run(self._of_kinds, (), np.array(kinds), np.array(counts))

    def by_ranks(self, count: int) -> np.ndarray:
        """`(cells, rows)` memberships from k-means on the columns' ranks, which sees tight groups beside a wide one."""
        draws = self.random.spawn(1)[0].random((1, count, seeding_trials(count)))
        ranks = rankdata(self.plain, axis=1)[None] / self.weights.size
        return NUMPY.run(kmeans, (), draws, ranks, self.weights, np.array([count]))[0] > 0

    def near(self, responsibilities: np.ndarray, count: int) -> np.ndarray:
        """`(count, cells, rows)` memberships: those of `(rows, cells)` responsibilities, and small changes to them."""
        rows, cells = responsibilities.shape
        ranked = np.argsort(-responsibilities, axis=1, kind="stable")
        best, second_best = ranked[:, 0], ranked[:, 1]
        labels = [best]
        for turn in range(count - 1):
            if turn % 2:
                moves = self.random.random(rows) < self.random.uniform(0, _MOST_MOVED)
                labels.append(np.where(moves, second_best, best))
            else:
                labels.append(self._merged_and_split(best, second_best, cells))
        return np.array(labels)[:, None] == np.arange(cells)[:, None]

    def _merged_and_split(self, best: np.ndarray, second_best: np.ndarray, cells: int) -> np.ndarray:
        """One cell's rows go to their second-best cells, and it takes half of another's."""
        points = self.standard
        freed = self.random.integers(cells)
        labels = np.where(best == freed, second_best, best)
        halved = np.flatnonzero(labels == self.random.choice(labels))
        direction = points[:, self.random.choice(halved, 2)] @ [1, -1]
        along = direction @ points[:, halved]
        labels[halved[along > along.mean()]] = freed
        return labels

    def _of_kinds(self, kinds: np.ndarray, counts: np.ndarray) -> np.ndarray:
        room, rows = int(counts.max()), self.weights.size
        members = np.empty((len(kinds), room, rows))
        for kind in dict.fromkeys(kinds.tolist()):
            its_counts = counts[kinds == kind]
            if kind == "ward" and rows > 1:
                members[kinds == kind] = self._ward(its_counts, room)
            else:
                draws = self.random.random((len(its_counts), room, seeding_trials(room)))
                points = self._points("plain" if kind == "ward" else kind, len(its_counts))
                members[kinds == kind] = kmeans(draws, points, self.weights, its_counts) > 0
        return members

    def _points(self, kind: str, starts: int) -> np.ndarray:
        """`(starts or 1, features, rows)`."""
        if kind == "lumpy":
            lumpiest = np.argsort(-lumpiness(self.plain[None], self.weights)[0], kind="stable")
            return self.plain[np.resize(lumpiest, starts), None]
        if kind == "stretched":
            points = self._space(self.random.choice(["standard", "white"]))
            return points * np.exp(self.random.standard_normal((starts, len(points), 1)))
        return self._space(kind)[None]

    def _ward(self, counts: np.ndarray, room: int) -> np.ndarray:
        """Every row joins the nearest of the centres that Ward's method finds in a sample."""
        points, rows = self.standard, self.weights.size
        size = min(max(min(_WARD_ROWS, int(_WARD_SHARE * rows)), 2 * room), rows)
        sample = points[:, self.random.permutation(rows)[:size]].T
        tree = linkage(sample, "ward")
        members = np.array([fcluster(tree, count, "maxclust") - 1 == np.arange(room)[:, None] for count in counts])
        centres = members @ sample / members.sum(2, keepdims=True)
        nearness = 2 * centres @ points - (centres**2).sum(2, keepdims=True)
        return best_only(np.where(np.isnan(nearness), -np.inf, nearness))
