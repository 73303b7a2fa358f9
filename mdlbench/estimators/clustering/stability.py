"""How often each cluster comes back when the rows are resampled."""

import numpy as np

from mdlbench.estimators.clustering.consensus import Consensus, votes
from mdlbench.estimators.clustering.pool import KINDS, Pool, best_first

RESAMPLES, _REFITS, _KEPT = 20, 3, 2
SAME_CLUSTER = 0.75  # the Jaccard index from which Hennig (2007) counts a cluster as recovered


def stability(pool: Pool, consensus: Consensus, clusters: np.ndarray) -> np.ndarray:
    """For `(rows, clusters)` indicators. In each resample, two members are refitted and a third starts afresh."""
    if (count := clusters.shape[1]) == 1:
        return np.ones(1)
    total = pool.weights.sum()
    draws = max(round(total), len(pool.weights))
    weights = pool.random.multinomial(draws, pool.weights / total, RESAMPLES) * (total / draws)
    picked = [
        consensus.members[i] for i in pool.random.choice(len(consensus.votes), RESAMPLES * _REFITS, p=consensus.votes)
    ]
    starts = [member.links if i % _REFITS else KINDS[i % len(KINDS)] for i, member in enumerate(picked)]
    refits = pool.fit([member.design for member in picked], starts, weights.repeat(_REFITS, 0))
    found, kept = np.zeros(count), min(_KEPT, len(consensus.members))
    for i, own in enumerate(weights):
        if members := best_first(list(filter(None, refits[i * _REFITS : (i + 1) * _REFITS])))[:kept]:
            again = Consensus(members, votes(members, total), own).cut(count)
            both = clusters.T * pool.weights @ again
            either = (pool.weights @ clusters)[:, None] + pool.weights @ again - both
            found += (both >= SAME_CLUSTER * either).any(1)
    return found / RESAMPLES
