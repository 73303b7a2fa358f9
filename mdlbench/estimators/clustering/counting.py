"""How many clusters: the criteria of each count, and the choice."""

from collections.abc import Sequence

import pandas as pd

from mdlbench.estimators.clustering.consensus import Consensus
from mdlbench.estimators.clustering.evidence import uniform_evidence
from mdlbench.estimators.clustering.pool import Member, Pool

_FURTHER_COUNTS = 2  # shown beyond those that may be chosen
_DOUBTFUL_STRADDLE, _TOUCHING = 0.15, 0.02  # the second is an entropy, in nats a row
CLEAR = 0.4  # below this clarity, discrete rows are divided into latent classes
_LEAST_GAIN = 0.04  # of a latent class, as a share of the evidence that all classes gain


def criteria(consensus: Consensus, members: Sequence[Member], given: int | None) -> pd.DataFrame:
    """Indexed by count: the consensus's cut, and the best of the pool's fits that have so many cells."""
    most = max(min(members[0].links.shape[1] + _FURTHER_COUNTS, len(consensus.weights)), given or 1)
    counts = pd.RangeIndex(given or 1, most + 1, name="n_clusters")
    names = ["clarity", "gap", "leak", "balance", "straddle"]
    cuts = pd.DataFrame(map(consensus.criteria, counts), counts, names, float)
    fits = pd.DataFrame(
        [(each.design.cells, each.evidence, each.bic, each.bic + 2 * each.entropy) for each in members],
        columns=["cells", "evidence", "bic", "icl"],
    )
    return cuts.join(fits.groupby("cells").agg({"evidence": "max", "bic": "min", "icl": "min"}))


def clearest(table: pd.DataFrame, members: Sequence[Member]) -> int:
    """A cluster holds a cell or more, so the best fit's cells bound the count."""
    clarity = table["clarity"].loc[: members[0].links.shape[1]].dropna()
    return int(clarity.idxmax()) if len(clarity) else 1


def is_doubtful(cut: pd.Series, pool: Pool) -> bool:
    """Whether the cells may only tile one lump, as diagonal cells do a slanted one, and any cells a box."""
    members, best = pool.members, pool.members[0]
    if pool.sharing and best.design.strength == pool.sharing[0] and best.entropy > _TOUCHING * pool.weights.sum():
        slanted = (member for member in members if member.design.strength == pool.sharing[1])
        if next(slanted, best).links.shape[1] == 1:
            return True
    overlapping = max(members, key=lambda member: member.evidence - member.entropy).links.shape[1] == 1
    return overlapping and (cut["straddle"] > _DOUBTFUL_STRADDLE or uniform_evidence(pool.views[0]) > best.evidence)


def latent_classes(table: pd.DataFrame) -> int:
    """The last count that gains much. The evidence alone would keep adding classes along a continuum of opinion."""
    evidence = table["evidence"].dropna().cummax()
    gains = evidence.diff() / evidence.index.diff()
    worthwhile = gains > min(_LEAST_GAIN * (evidence.max() - evidence.min()), gains.max() / 2)
    return int(max(gains.index[worthwhile], default=1))
