"""From the best members of a pool to clusters, by spectral clustering of their co-association.

The co-association of two rows is how much they share a cell, averaged over the members that vote. A *leak* is 1 less an
eigenvalue of that graph: 0 for a group of rows that shares no cell with the others.
"""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from scipy.linalg import polar, qr
from scipy.special import softmax

from mdlbench.search.evidence import EvidenceTrial

# Three panels vote: the best members, the best unwarped ones, and the best that have just the count asked for.
_BEST = 16
_BEST_UNWARPED = 12
_BEST_EXACT = 6
_UNWARPED_SAY = 0.5  # against 1 for the best of all
_EXACT_SAY = 0.4
_NEAR = 0.1  # nats a row: a member this far below the best of its panel has 1/e of its vote
_NEAR_EXACT = 0.15  # the same, for the say of the last panel
_MORE_STRADDLE = 0.1  # that the last panel may bring

_LEAST_EIGENVALUE = 1e-9
_TURNS = 10

# The terms of a cut's clarity. See `Consensus.criteria`.
_LEAK_FLOOR = 0.06
_LEAK_PRICE = 0.6
_BALANCE_WORTH = 0.55
_BALANCE_FLOOR = 0.01
# Along a chain of cells the next leak is small too, so among small leaks a finer eigengap counts as well.
_FINE_FLOOR = 0.0003
_FINE_CAP = 0.05
_FINE_WORTH = 0.12
_SLIGHT_EIGENGAP = 0.3  # with less, the cut is one of several that are as good, and changes with the seed
_EIGENGAP_FLOOR = 0.01


def votes_of(members: Sequence[EvidenceTrial], rows: float) -> np.ndarray:
    return softmax([member.score / (_NEAR * rows) for member in members])


def _voters(members: Sequence[EvidenceTrial], rows: float, count: int | None) -> tuple[list[EvidenceTrial], np.ndarray]:
    """Return those members, which come best first, that have a vote; and their votes.

    A warp wins on evidence by mending tails, whatever it does to the groups, so unwarped fits always keep a say.
    Fits with just `count` cells have one too: they settle which of several well-separated groups belong together.
    """
    unwarped = [member for member in members if not member.view.is_warped]
    exact = [member for member in members if member.cells == count]
    panels = [(members[:_BEST], 1.0)]
    if unwarped:
        panels.append((unwarped[:_BEST_UNWARPED], _UNWARPED_SAY))
    if exact:
        panels.append(
            (exact[:_BEST_EXACT], _EXACT_SAY * np.exp((exact[0].score - members[0].score) / (_NEAR_EXACT * rows)))
        )
    votes: defaultdict[EvidenceTrial, float] = defaultdict(float)
    for panel, say in panels:
        for member, vote in zip(panel, votes_of(panel, rows), strict=True):
            votes[member] += say * vote
    voters = [member for member in members if member in votes]
    return voters, np.array([votes[member] for member in voters])


class Consensus:
    """The graph is `A Aᵀ` for the members' scaled responsibilities A, so its spectrum is that of the small `Aᵀ A`."""

    def __init__(self, members: Sequence[EvidenceTrial], votes: np.ndarray, weights: np.ndarray) -> None:
        self.members, self.weights = members, weights
        self.votes = votes / votes.sum()
        scaled = np.hstack(
            [
                member.responsibilities
                * np.sqrt(vote / np.maximum(weights @ member.responsibilities, _LEAST_EIGENVALUE))
                for member, vote in zip(members, self.votes, strict=True)
            ]
        )
        values, vectors = np.linalg.eigh(scaled.T * weights @ scaled)
        kept = np.flatnonzero(values > _LEAST_EIGENVALUE)[::-1]
        self.leaks = 1 - values[kept].clip(max=1)  # rising
        self.embedding = scaled @ (vectors[:, kept] / np.sqrt(values[kept]))  # (rows, leaks)

    def cut(self, count: int) -> np.ndarray:
        """`(rows, count)` indicators. A cluster's rows point one way in the embedding, and axes turn to meet them."""
        if len(self.members) == 1 and self.members[0].filled_cells == count:
            return self.members[0].responsibilities.argmax(1)[:, None] == np.arange(count)
        points = self.embedding[:, :count]
        points = points / np.maximum(np.linalg.norm(points, axis=1, keepdims=True), _LEAST_EIGENVALUE)
        _, most_different_rows = qr(points.T * (self.weights > 0), pivoting=True, mode="r")
        axes = points[most_different_rows[:count]]
        for _ in range(_TURNS):
            rotation, _ = polar(axes)
            clusters = (points @ rotation.T).argmax(1)[:, None] == np.arange(len(axes))
            axes = clusters.T * self.weights @ points
        return clusters

    def straddle(self, clusters: np.ndarray) -> float:
        """The largest share of any one cell that lies in a second cluster, averaged over the members."""

        def of_member(member: EvidenceTrial) -> float:
            mass = member.responsibilities.T * self.weights @ clusters  # (cells, clusters)
            second_largest = np.sort(mass)[:, -2:-1].sum(1)
            return (second_largest / mass.sum(1).clip(_LEAST_EIGENVALUE)).max()

        return self.votes @ list(map(of_member, self.members))

    def criteria(self, count: int) -> dict[str, float]:
        """A cut is clear if the leaks jump after it, its own are small, and its smallest cluster is not tiny."""
        if count == 1 or count > len(self.leaks):
            return {}
        clusters = self.cut(count)
        last_and_next = np.append(self.leaks, 1)[count - 1 : count + 1]
        fine = np.log(last_and_next.clip(max=_FINE_CAP) + _FINE_FLOOR)
        (eigengap,) = np.diff(np.log(last_and_next + _LEAK_FLOOR) + _FINE_WORTH * fine)
        leak = self.leaks[:count].sum()
        balance = (self.weights @ clusters).min() * count / self.weights.sum()
        clarity = eigengap - _LEAK_PRICE * leak + _BALANCE_WORTH * np.log(balance + _BALANCE_FLOOR)
        clarity += _SLIGHT_EIGENGAP * np.log(
            min((eigengap + _EIGENGAP_FLOOR) / (_SLIGHT_EIGENGAP + _EIGENGAP_FLOOR), 1)
        )
        straddle = self.straddle(clusters)
        return {"clarity": clarity, "gap": eigengap, "leak": leak, "balance": balance, "straddle": straddle}


def consensus_of(members: Sequence[EvidenceTrial], weights: np.ndarray, count: int | None) -> Consensus:
    """Fits with just `count` cells are heard unless they would cut through the others' cells, as on a spiral."""
    free = Consensus(*_voters(members, weights.sum(), None), weights)
    if count is None or count == 1:
        return free
    guided = Consensus(*_voters(members, weights.sum(), count), weights)
    is_heard = free.straddle(guided.cut(count)) <= free.straddle(free.cut(count)) + _MORE_STRADDLE
    return guided if is_heard else free
