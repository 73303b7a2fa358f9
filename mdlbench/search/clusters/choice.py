"""The choice of the clusters, given the poll and the cells; and how it varies when both rows and fits are resampled."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist

from mdlbench.search.clusters.lumps import Lumps
from mdlbench.search.clusters.rule import Rule
from mdlbench.search.clusters.tree import as_linkage, average_linkage, clusters_of_cells, widest_cut
from mdlbench.search.clusters.voters import Poll
from mdlbench.search.clusters.votes import Ballot, cast_ballots, flows, part_members
from mdlbench.search.evidence import EvidenceTrial

RESAMPLES = 40
SAME_CLUSTER = 0.75  # the Jaccard index from which Hennig (2007) counts a cluster as recovered
_FURTHER_COUNTS = 2  # that are shown beyond those that were ever chosen
_FAINT_LIFT = 1e-9


class Choice(NamedTuple):
    linkage: np.ndarray
    count: int  # type: ignore[assignment]  # that the rule finds, whatever was asked for

    def clusters(self, count: int | None = None) -> np.ndarray:
        """`(cells,)` the number of each one's cluster, at this count as far as there are cells, or else at its own."""
        nodes = clusters_of_cells(self.linkage, min(count or self.count, len(self.linkage) + 1))
        return np.unique(nodes, return_inverse=True)[1]


@dataclass(frozen=True)
class Chooser:
    poll: Poll
    lumps: Lumps
    neighbourhoods: csr_array
    cells: np.ndarray  # (rows,) the cell of each row of the poll. Every cell has one
    centres: np.ndarray  # (cells, features) in scaled units
    rule: Rule

    def _flows(self, ballots: Sequence[Ballot], weights: np.ndarray) -> np.ndarray:
        members = part_members(self.cells, weights)
        between = self.rule.neighbours_say * flows(self.neighbourhoods, members)
        for trial, vote in ballots:
            between += vote * flows(trial.responsibilities, members)
        # Among clusters that no voter ever joins, the nearest are joined first.
        sizes, nearness = between.sum(1), 1 / (1 + cdist(self.centres, self.centres, "sqeuclidean"))
        return between + _FAINT_LIFT * nearness * np.outer(sizes, sizes) / sizes.sum()

    def choose(self, trials: Sequence[EvidenceTrial], exact: Sequence[EvidenceTrial], weights: np.ndarray) -> Choice:
        ballots = cast_ballots(trials, exact, weights, self.rule)
        columns = self.poll.data.schema.continuous
        tree = average_linkage(self._flows(ballots, weights), self.rule.floor_in(columns))
        is_undone = widest_cut(tree, self.rule.clear_jump_in(columns))
        if self.lumps.explain(tree, ballots, weights, self.rule):
            is_undone[:] = False
        return Choice(as_linkage(tree, is_undone), int(is_undone.sum()) + 1)

    def on_all_rows(self) -> Choice:
        return self.choose(self.poll.trials, self.poll.exact, self.poll.data.row_weights)

    def on_a_resample(self, random: np.random.Generator) -> Choice:
        """Rows are weighted as in the Bayesian bootstrap, and fits drawn with replacement, as if from other starts."""
        poll = self.poll

        def drawn(trials: Sequence[EvidenceTrial]) -> list[EvidenceTrial]:
            return [trials[i] for i in random.integers(len(trials), size=len(trials))] if trials else []

        weights = random.gamma(poll.data.row_weights) + np.finfo(np.float32).eps
        return self.choose(drawn(poll.trials), drawn(poll.exact), weights * poll.data.weights.sum() / weights.sum())


def stability(
    clusters: np.ndarray, resampled: Sequence[Choice], given: int | None, cell_weights: np.ndarray
) -> np.ndarray:
    """For each cluster of the cells, the share of the resamples that find it again.

    Each is cut at its own count, or at the given one if that is lower. So a division that the rows do not call for is
    never found again.
    """
    members = np.eye(clusters.max() + 1)[clusters].T * cell_weights
    recovered = np.zeros(len(members))
    for choice in resampled:
        its_clusters = choice.clusters(min(choice.count, given or choice.count))
        again = np.eye(its_clusters.max() + 1)[its_clusters]
        in_both = members @ again
        in_either = members.sum(1, keepdims=True) + cell_weights @ again - in_both
        if (len(members) == 1) == (again.shape[1] == 1):  # a large cluster is not the whole table
            recovered += (in_both >= SAME_CLUSTER * in_either).any(1)
    return recovered / len(resampled)


def selection_table(choice: Choice, count: int, resampled: Sequence[Choice], poll: Poll) -> pd.DataFrame:
    """A row for each count, of which this one was taken. docs/clustern.md describes the columns."""
    counts = pd.Series([each.count for each in resampled])
    most = min(max(count, counts.max()) + _FURTHER_COUNTS, len(choice.linkage) + 1)
    table = pd.DataFrame(index=pd.RangeIndex(1, most + 1, name="n_clusters"))
    table["support"] = counts.value_counts(normalize=True).reindex(table.index, fill_value=0.0)
    gaps = np.diff(choice.linkage[:, 2])[::-1]
    table["gap"] = pd.Series(gaps, 2 + np.arange(len(gaps)))
    fits = pd.DataFrame(
        [(fit.cells, fit.score, fit.bic, fit.icl) for fit in (*poll.trials, *poll.exact) if fit.cells <= most],
        columns=["cells", "evidence", "bic", "icl"],
        dtype=float,
    )
    table = table.join(fits.groupby(fits["cells"].astype(int)).agg({"evidence": "max", "bic": "min", "icl": "min"}))
    return table.assign(chosen=table.index == count).reset_index()
