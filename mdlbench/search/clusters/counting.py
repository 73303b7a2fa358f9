"""How many clusters: the criteria of each count, and the choice."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from mdlbench.search.clusters.consensus import Consensus, consensus_of
from mdlbench.search.clusters.pool import Pool
from mdlbench.search.evidence import EvidenceTrial, uniform_evidence

CLEAR = 0.4  # below this clarity, discrete rows are divided into latent classes instead
_FURTHER_COUNTS = 2  # that are shown beyond those that may be chosen
_DOUBTFUL_STRADDLE = 0.15
_TOUCHING_ENTROPY = 0.02  # nats a row
_LEAST_EVIDENCE_SHARE = 0.04  # that a latent class must add, of what all classes add


class Choice(NamedTuple):
    count: int  # type: ignore[assignment]
    consensus: Consensus  # whose cut at that count gives the clusters
    criteria: pd.DataFrame  # a row for each count


def choose_count(pool: Pool, given: int | None) -> Choice:
    members = pool.members
    consensus = consensus_of(members, pool.weights, given)
    criteria = _criteria(consensus, members, given)
    count = given or _clearest(criteria, members[0].filled_cells)
    if pool.is_discrete:
        if criteria["clarity"][count] < CLEAR:
            count = given or _latent_class_count(criteria)
            consensus = Consensus([pool.best_with(count)], np.ones(1), pool.weights)
    elif not given and _may_be_one_lump(criteria.loc[count], pool):
        count = 1
    return Choice(count, consensus, criteria.assign(chosen=criteria.index == count).reset_index())


def _criteria(consensus: Consensus, members: Sequence[EvidenceTrial], given: int | None) -> pd.DataFrame:
    """Indexed by count: those of the consensus's cut, and the best of the members that have so many cells."""
    most = max(min(members[0].filled_cells + _FURTHER_COUNTS, len(consensus.weights)), given or 1)
    counts = pd.RangeIndex(given or 1, most + 1, name="n_clusters")
    cuts = pd.DataFrame(
        map(consensus.criteria, counts), counts, ["clarity", "gap", "leak", "balance", "straddle"], float
    )
    fits = pd.DataFrame(
        [(member.cells, member.score, member.bic, member.bic + 2 * member.entropy) for member in members],
        columns=["cells", "evidence", "bic", "icl"],
    )
    return cuts.join(fits.groupby("cells").agg({"evidence": "max", "bic": "min", "icl": "min"}))


def _clearest(criteria: pd.DataFrame, most: int) -> int:
    """A cluster holds a cell or more, so the best member's cells are the `most` that there can be."""
    clarity = criteria["clarity"].loc[:most].dropna()
    return int(clarity.idxmax()) if len(clarity) else 1


def _may_be_one_lump(cut: pd.Series, pool: Pool) -> bool:
    """Whether the cells may only tile one lump, as diagonal cells do a slanted one, and any cells a box."""
    members = pool.members
    best = members[0]
    is_diagonal = pool.shares_covariances and best.candidate.spec.strength == pool.shared_diagonal
    if is_diagonal and best.entropy > _TOUCHING_ENTROPY * pool.weights.sum():
        slanted = (member for member in members if member.candidate.spec.strength == pool.shared_full)
        if next(slanted, best).filled_cells == 1:
            return True
    # Once overlap is charged for, as in ICL, is one cell the best?
    do_cells_overlap = max(members, key=lambda member: member.score - member.entropy).filled_cells == 1
    return do_cells_overlap and (cut["straddle"] > _DOUBTFUL_STRADDLE or uniform_evidence(pool.data) > best.score)


def _latent_class_count(criteria: pd.DataFrame) -> int:
    """Return the largest count whose last class raised the evidence by a good share of its total rise.

    The evidence alone would keep adding classes along a continuum of opinion.
    """
    evidence = criteria["evidence"].dropna().cummax()
    gains = evidence.diff() / evidence.index.diff()
    least_gain = min(_LEAST_EVIDENCE_SHARE * (evidence.max() - evidence.min()), gains.max() / 2)
    return int(max(gains.index[gains > least_gain], default=1))
