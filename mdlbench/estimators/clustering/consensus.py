"""From the best fits of a pool to clusters: how often rows share a cell, as a graph, and the clearest cut of it."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.linalg import polar, qr

from mdlbench.estimators.clustering.pool import Member

MEMBERS = 16
_NEAR = 0.1  # nats a row: a member this far below the best has 1/e of its vote
_LEAST_EIGENVALUE, _TURNS = 1e-9, 10
_LEAK_FLOOR, _STRADDLE_PRICE, _BALANCE_WORTH, _BALANCE_FLOOR = 0.02, 1.5, 0.6, 0.01
_DOUBTFUL_STRADDLE, _FURTHER_COUNTS = 0.15, 2


class Consensus:
    """The graph is `A Aᵀ` for the members' scaled links A, so its spectrum is that of the small `Aᵀ A`."""

    def __init__(self, members: Sequence[Member], weights: np.ndarray) -> None:
        self.members, self.weights = members, weights
        evidence = np.array([member.evidence for member in members])
        votes = np.exp((evidence - evidence.max()) / (_NEAR * weights.sum()))
        self.votes = votes / votes.sum()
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
        places = self.places[:, :count]
        places = places / np.maximum(np.linalg.norm(places, axis=1, keepdims=True), _LEAST_EIGENVALUE)
        axes = places[qr(places.T * (self.weights > 0), pivoting=True, mode="r")[1][:count]]
        for _ in range(_TURNS):
            clusters = (places @ polar(axes)[0].T).argmax(1)[:, None] == np.arange(len(axes))
            axes = clusters.T * self.weights @ places
        return clusters

    def _straddle(self, clusters: np.ndarray) -> float:
        """The largest share of any one cell that lies in a second cluster, averaged over the members."""
        masses = (member.links.T * self.weights @ clusters for member in self.members)
        return self.votes @ [(np.sort(mass)[:, -2] / mass.sum(1).clip(_LEAST_EIGENVALUE)).max() for mass in masses]

    def criteria(self, count: int) -> dict[str, float]:
        leak, next_leak = np.append(self.leaks, np.ones(count + 1))[count - 1 : count + 1]
        gap = np.log((next_leak + _LEAK_FLOOR) / (leak + _LEAK_FLOOR))
        if count == 1 or count > len(self.leaks):
            return {}
        clusters = self.cut(count)
        straddle, balance = self._straddle(clusters), (self.weights @ clusters).min() * count / self.weights.sum()
        clarity = gap - _STRADDLE_PRICE * straddle + _BALANCE_WORTH * np.log(balance + _BALANCE_FLOOR)
        return {"gap": gap, "straddle": straddle, "balance": balance, "clarity": clarity}


def select(consensus: Consensus, members: Sequence[Member], given: int | None, uniform: float) -> pd.DataFrame:
    """A row for each count. `members` are the whole pool, best first; `uniform` is the evidence for no clusters."""
    cells = members[0].links.shape[1]
    counts = [given] if given else range(1, min(cells + _FURTHER_COUNTS, len(consensus.weights)) + 1)
    best = {member.design.cells: member for member in reversed(members)}
    table = pd.DataFrame(
        [
            {"n_clusters": count, **consensus.criteria(count)}
            | ({"evidence": best[count].evidence, "entropy": best[count].entropy} if count in best else {})
            for count in counts
        ],
        columns=["n_clusters", "clarity", "gap", "straddle", "balance", "evidence", "entropy"],
    ).astype({"clarity": float})
    chosen = given or 1
    if not given and (allowed := table[table["n_clusters"] <= cells].dropna(subset="clarity")).size:
        clearest = allowed.loc[allowed["clarity"].idxmax()]
        overlapping = max(members, key=lambda member: member.evidence - member.entropy).links.shape[1] == 1
        doubtful = clearest["straddle"] > _DOUBTFUL_STRADDLE or uniform > members[0].evidence
        chosen = 1 if overlapping and doubtful else clearest["n_clusters"]
    return table.assign(chosen=table["n_clusters"] == chosen)
