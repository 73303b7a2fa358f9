"""From the best fits of a pool to clusters: how often rows share a cell, as a graph, and the clearest cut of it."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from scipy.linalg import polar, qr
from scipy.special import softmax

from mdlbench.estimators.clustering.pool import Member

_BEST, _BEST_PLAIN, _BEST_EXACT = 16, 12, 6
_PLAIN_SAY, _EXACT_SAY = 0.5, 0.4  # against 1 for the best of all
_NEAR, _NEAR_EXACT = 0.1, 0.15  # nats a row: a member this far below the best has 1/e of its vote
_LEAST_EIGENVALUE, _TURNS = 1e-9, 10
_LEAK_FLOOR, _LEAK_PRICE, _BALANCE_WORTH, _BALANCE_FLOOR = 0.06, 0.6, 0.55, 0.01
# Along a chain of cells the next leak is small too, so among small leaks a finer gap counts as well.
_FINE_FLOOR, _FINE_CAP, _FINE_WORTH = 0.0003, 0.05, 0.12
_SLIGHT_GAP, _GAP_FLOOR = 0.3, 0.01  # with less, the cut is one of several that are as good, and changes with the seed
_MORE_STRADDLE = 0.1


def votes(members: Sequence[Member], rows: float) -> np.ndarray:
    return softmax([member.evidence / (_NEAR * rows) for member in members])


def _panel(members: Sequence[Member], rows: float, count: int | None) -> tuple[list[Member], np.ndarray]:
    """Who of the pool, which is best first, has a vote, and how large.

    A warp wins on evidence by mending tails, whatever it does to the groups, so unwarped fits always keep a say.
    Fits with just `count` cells have one too: they settle which of several well-separated groups belong together.
    """
    benches = [(members[:_BEST], 1.0), ([each for each in members if not each.design.view][:_BEST_PLAIN], _PLAIN_SAY)]
    if exact := [each for each in members if each.design.cells == count][:_BEST_EXACT]:
        benches.append((exact, _EXACT_SAY * np.exp((exact[0].evidence - members[0].evidence) / (_NEAR_EXACT * rows))))
    says: defaultdict[int, float] = defaultdict(float)
    for bench, say in benches:
        for member, vote in zip(bench, votes(bench, rows) if bench else (), strict=True):
            says[id(member)] += say * vote
    chosen = [member for member in members if id(member) in says]
    return chosen, np.array([says[id(member)] for member in chosen])


class Consensus:
    """The graph is `A Aᵀ` for the members' scaled links A, so its spectrum is that of the small `Aᵀ A`."""

    def __init__(self, members: Sequence[Member], votes: np.ndarray, weights: np.ndarray) -> None:
        self.members, self.votes, self.weights = members, votes / votes.sum(), weights
        scaled = np.hstack(
            [
                member.links * np.sqrt(vote / np.maximum(weights @ member.links, _LEAST_EIGENVALUE))
                for member, vote in zip(members, self.votes, strict=True)
            ]
        )
        values, vectors = np.linalg.eigh(scaled.T * weights @ scaled)
        kept = np.flatnonzero(values > _LEAST_EIGENVALUE)[::-1]
        self.leaks, self.places = 1 - values[kept].clip(max=1), scaled @ (vectors[:, kept] / np.sqrt(values[kept]))

    def cut(self, count: int) -> np.ndarray:
        """`(rows, count)` indicators. Rows point along one axis for each cluster, which are turned to meet them."""
        if len(self.members) == 1 and (links := self.members[0].links).shape[1] == count:
            return links.argmax(1)[:, None] == np.arange(count)
        places = self.places[:, :count]
        places = places / np.maximum(np.linalg.norm(places, axis=1, keepdims=True), _LEAST_EIGENVALUE)
        axes = places[qr(places.T * (self.weights > 0), pivoting=True, mode="r")[1][:count]]
        for _ in range(_TURNS):
            clusters = (places @ polar(axes)[0].T).argmax(1)[:, None] == np.arange(len(axes))
            axes = clusters.T * self.weights @ places
        return clusters

    def straddle(self, clusters: np.ndarray) -> float:
        """The largest share of any one cell that lies in a second cluster, averaged over the members."""
        masses = (member.links.T * self.weights @ clusters for member in self.members)
        return self.votes @ [
            (np.sort(mass)[:, -2:-1].sum(1) / mass.sum(1).clip(_LEAST_EIGENVALUE)).max() for mass in masses
        ]

    def criteria(self, count: int) -> dict[str, float]:
        if count == 1 or count > len(self.leaks):
            return {}
        clusters, pair = self.cut(count), np.append(self.leaks, 1)[count - 1 : count + 1]
        (gap,) = np.diff(np.log(pair + _LEAK_FLOOR) + _FINE_WORTH * np.log(pair.clip(max=_FINE_CAP) + _FINE_FLOOR))
        leak, balance = self.leaks[:count].sum(), (self.weights @ clusters).min() * count / self.weights.sum()
        clarity = gap - _LEAK_PRICE * leak + _BALANCE_WORTH * np.log(balance + _BALANCE_FLOOR)
        clarity += _SLIGHT_GAP * np.log(min((gap + _GAP_FLOOR) / (_SLIGHT_GAP + _GAP_FLOOR), 1))
        return {"clarity": clarity, "gap": gap, "leak": leak, "balance": balance, "straddle": self.straddle(clusters)}


def consensus_of(members: Sequence[Member], weights: np.ndarray, count: int | None) -> Consensus:
    """Fits with just `count` cells are heard unless they would cut through the others' cells, as on a spiral."""
    free = Consensus(*_panel(members, weights.sum(), None), weights)
    if count is None or count == 1:
        return free
    guided = Consensus(*_panel(members, weights.sum(), count), weights)
    free_straddle, straddle = (free.straddle(each.cut(count)) for each in (free, guided))
    return guided if straddle <= free_straddle + _MORE_STRADDLE else free
