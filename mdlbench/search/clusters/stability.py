"""How often each cluster comes back when the rows are resampled."""

import numpy as np

from mdlbench.search.clusters.consensus import Consensus, votes_of
from mdlbench.search.clusters.pool import START_KINDS, Pool
from mdlbench.search.search import best_first

RESAMPLES = 20
SAME_CLUSTER = 0.75  # the Jaccard index from which Hennig (2007) counts a cluster as recovered
# In each resample, so many members are refitted, and the best of them vote. So few voters err on the low side.
_REFITS = 3
_VOTERS = 2


def stability(pool: Pool, consensus: Consensus, clusters: np.ndarray) -> np.ndarray:
    """For `(rows, clusters)` indicators. In each resample one refit starts afresh, and the others warm."""
    count = clusters.shape[1]
    if count == 1:
        return np.ones(1)
    random, total = pool.search.random, pool.weights.sum()
    draws = max(round(total), len(pool.weights))
    resamples = random.multinomial(draws, pool.weights / total, RESAMPLES) * (total / draws)
    picked = [consensus.members[i] for i in random.choice(len(consensus.votes), RESAMPLES * _REFITS, p=consensus.votes)]
    starts = [
        member.responsibilities if i % _REFITS else START_KINDS[i % len(START_KINDS)] for i, member in enumerate(picked)
    ]
    refits = pool.search.fit_and_score([member.candidate for member in picked], starts, resamples.repeat(_REFITS, 0))

    recovered = np.zeros(count)
    for i, weights in enumerate(resamples):
        sound = filter(None, refits[i * _REFITS : (i + 1) * _REFITS])
        voters = best_first(sound)[: min(_VOTERS, len(consensus.members))]
        if voters:
            again = Consensus(voters, votes_of(voters, total), weights).cut(count)
            in_both = clusters.T * pool.weights @ again
            in_either = (pool.weights @ clusters)[:, None] + pool.weights @ again - in_both
            recovered += (in_both >= SAME_CLUSTER * in_either).any(1)
    return recovered / RESAMPLES
