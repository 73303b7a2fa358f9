"""From the poll to the co-association of rows: how much two of them share a cell, on average over the ballots.

Think of a step from a row to one of its cells, and on to one of that cell's rows. The *flow* between two sets of rows
is how many rows would step from the one to the other. No array of rows by rows is ever made.
"""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import csc_array, csr_array
from scipy.special import softmax
from sklearn.neighbors import kneighbors_graph
from sklearn.utils.extmath import randomized_svd

from mdlbench.arrays.backends import NUMPY
from mdlbench.data.data import Data
from mdlbench.engine.kmeans import kmeans, seeding_trials
from mdlbench.search.clusters.rule import Rule
from mdlbench.search.clusters.sample import embedded_rows
from mdlbench.search.clusters.voters import NEGLIGIBLE_VOTE, nats_a_vote
from mdlbench.search.evidence import EvidenceTrial
from mdlbench.search.search import View

FEWEST_ROWS = 4  # of a part
_NEIGHBOURS = 10
_POSITIONS_SAY = 0.05
_TINY = 1e-9


class Ballot(NamedTuple):
    trial: EvidenceTrial
    vote: float  # those of all ballots sum to 1


def cast_ballots(
    trials: Sequence[EvidenceTrial], exact: Sequence[EvidenceTrial], weights: np.ndarray, rule: Rule
) -> list[Ballot]:
    """Each voter's best divisions of rows that have these weights, with the largest vote first."""
    scores = {trial: trial.score_under(weights) for trial in (*trials, *exact)}
    cast: Counter[View] = Counter()
    chosen = []
    for trial in sorted(trials, key=lambda trial: -scores[trial]):
        if trial.filled_cells > 1 and cast[trial.view] < rule.ballots:
            cast[trial.view] += 1
            chosen.append(trial)
    if not chosen:  # no fit could divide the rows
        return [Ballot(max(trials, key=scores.__getitem__), 1.0)]

    scale = nats_a_vote(chosen[0].view.data, rule)
    votes = softmax([scores[trial] / scale for trial in chosen])
    if exact:
        leads = np.array([scores[trial] - scores[chosen[0]] for trial in exact]) / scale
        votes = np.append(votes, rule.given_say * np.exp(min(leads.max(), 0)) * softmax(leads))
        chosen += exact
    kept = [i for i in np.argsort(-votes, kind="stable") if votes[i] > NEGLIGIBLE_VOTE * votes.max()]
    return [Ballot(chosen[i], votes[i] / votes[kept].sum()) for i in kept]


def neighbourhoods(data: Data) -> csr_array:
    """`(rows, rows)` responsibilities of a voter that is no mixture: each row has a cell, which its neighbours share.

    It keeps a thin curve whole where the mixtures would all break it at one chance gap.
    """
    count = min(_NEIGHBOURS, data.rows)
    return csr_array(kneighbors_graph(embedded_rows(data), count, include_self=True) / count)


def part_members(parts: np.ndarray, weights: np.ndarray) -> csc_array:
    """`(parts, rows)`: each row's weight, in its part."""
    return csc_array((weights.astype(np.float32), parts, np.arange(len(parts) + 1)))


def flows(responsibilities: np.ndarray | csr_array, members: csc_array) -> np.ndarray:
    """`(parts, parts)` through one voter's cells, given the `part_members`. A row of it sums to its part's weight."""
    shared = members @ responsibilities  # (parts, cells)
    shared = (shared if isinstance(shared, np.ndarray) else shared.toarray()).astype(float)
    return (shared / np.maximum(shared.sum(0), _TINY)) @ shared.T


def leading_view(ballots: Sequence[Ballot]) -> View:
    """That of the best evidence. Its warps are the network's."""
    return max((trial for trial, _ in ballots), key=lambda trial: trial.score).view


def agreed_parts(ballots: Sequence[Ballot], data: Data, count: int, random: np.random.Generator) -> np.ndarray:
    """`(rows, count or fewer)` indicators of parts that the ballots seldom divide: a spectral clustering."""
    weights = data.row_weights
    scaled = np.hstack(
        [
            trial.responsibilities * np.sqrt(vote / (weights @ trial.responsibilities)).astype(np.float32)
            for trial, vote in ballots
        ]
    )
    roots = np.sqrt(weights, dtype=np.float32)[:, None]
    _, _, axes = randomized_svd(
        roots * scaled, min(count, *scaled.shape), n_iter=3, random_state=random.integers(2**31)
    )
    points = axes @ scaled.T
    points = points / np.maximum(np.linalg.norm(points, axis=0), _TINY)
    # Where all ballots agree, the rows' positions decide how a cell is divided, and not rounding errors.
    positions = embedded_rows(data).T
    points = np.vstack([points, _POSITIONS_SAY * positions / max(np.linalg.norm(positions, axis=0).mean(), _TINY)])
    draws = random.random((1, count, seeding_trials(count)))
    (members,) = NUMPY.run(kmeans, (), draws, points[None], weights[None], np.array([count]))
    parts = np.sign(members.T)

    # A part of a row or two is one that the ballots disagree on. Its rows go where most of their flow does.
    is_kept = parts.sum(0) >= min(FEWEST_ROWS, data.rows / count / 2)
    parts, is_loose = parts[:, is_kept], parts[:, ~is_kept].any(1)
    to_parts = scaled[is_loose] @ (scaled.T * weights @ parts)
    parts[np.flatnonzero(is_loose), to_parts.argmax(1)] = 1
    return parts
