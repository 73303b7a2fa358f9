"""ClusterN's steps, from a checked table to a network of clusters.

1. Prepare the rows (`../rows.py`). The *wild* ones, which have an extreme value, are set aside, as are columns of
   very many categories (`sparse.py`). The other rows are *tame*.
2. Fit a pool of networks, each with its evidence (`pool.py`).
3. Cut their consensus at the clearest count (`consensus.py`, `counting.py`).
4. Join the best network's cells into those clusters (`joining.py`), and refit them without outliers (`outliers.py`).
5. See how often each cluster comes back in resamples (`stability.py`).

A row's *surprise* is minus its log-density. It is an outlier if that far exceeds the median, or *typical*, one of its
cluster.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from mdlbench.data.data import Data
from mdlbench.data.rounding import Spread
from mdlbench.engine.spec import Spec
from mdlbench.model.model import Model
from mdlbench.search.clusters.counting import choose_count
from mdlbench.search.clusters.joining import Joined, join, with_all_clusters
from mdlbench.search.clusters.outliers import noise_level, surprises, typical_surprises
from mdlbench.search.clusters.pool import Pool, pool_views
from mdlbench.search.clusters.sparse import with_all_columns, without_sparse_columns
from mdlbench.search.clusters.stability import stability
from mdlbench.search.rows import counted_rows, without_ties

# Clusters need a wider spread than a density does. Above all, a value that very many rows share, such as a spend of 0,
# would otherwise decide them alone.
_SPREAD = Spread(step_quantile=0.5, dominant_width=0.5)
_WILDNESS = 1
_MOST_FINAL_ROWS = 2**18
_FINAL_ITERATIONS = 30  # if the final fit has more rows than the pool had


class FoundClusters(NamedTuple):
    spec: Spec  # of the cells' fit
    model: Model  # whose layer 2 holds the clusters, largest first
    criteria: pd.DataFrame
    stability: np.ndarray
    typical: np.ndarray  # each cluster's median surprise
    noise_level: float
    rows: Data  # that count as evidence


class _Labelled(NamedTuple):
    labels: np.ndarray  # (rows,)
    typical: np.ndarray  # (clusters,) median surprises
    is_usual: np.ndarray  # (rows,) whether a row is no outlier


def find_clusters(
    data: Data, given: int | None, warp: bool, backend: str, random: np.random.Generator
) -> FoundClusters:
    """`given` is the count, if the user knows it. The pool runs on NumPy, and the final fits on this back end."""
    all_columns = counted_rows(data, _WILDNESS)
    counted = without_sparse_columns(all_columns)
    tame = without_ties(counted, _SPREAD, random)
    pool = Pool(pool_views(tame, warp, random), given or 1, random)
    pool.fill()
    count, consensus, criteria = choose_count(pool, given)

    best = consensus.members[0]
    sample, schema = best.view.data, best.view.data.schema
    assert best.candidate.spec.strength is not None
    joined = join(sample, best.responsibilities, best.candidate.spec.strength, consensus.cut(count), backend)
    if given:
        joined = with_all_clusters(joined, sample, pool, count)

    numbers = schema.warp(counted.numbers)
    level = noise_level(tame.rows, len(schema.columns))

    def label_all_rows(joined: Joined) -> _Labelled:
        labels, surprise = joined.labels(numbers), surprises(joined.cells.mixture, numbers)
        typical = typical_surprises(surprise, labels, counted.row_weights, joined.parents.shape[1])
        return _Labelled(labels, typical, surprise - typical[labels] <= level)

    # The final fit also sees the rows that the pool did not, but none that is an outlier.
    final = tame.take(label_all_rows(joined).is_usual).at_most(_MOST_FINAL_ROWS, random)
    if final.rows > sample.rows:
        joined = joined._replace(spec=replace(joined.spec, max_iter=min(joined.spec.max_iter, _FINAL_ITERATIONS)))
    joined = joined.refitted(sample.with_rows(schema.warp(final.numbers[0]), final.row_weights))

    labels, typical, is_usual = label_all_rows(joined)
    sizes = np.bincount(labels, counted.row_weights * is_usual)
    order = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
    stable = stability(pool, consensus, joined.labels(sample.numbers)[:, None] == order)
    model, typical = joined.model(order), typical[order]
    if counted is not all_columns:
        model = with_all_columns(model, all_columns)
        numbers = model.schema.warp(all_columns.numbers)
        labels = (model.mixture.responsibilities(numbers)[0] @ model.links[0][0]).argmax(1)
        typical = typical_surprises(surprises(model.mixture, numbers), labels, counted.row_weights, len(order))
    return FoundClusters(joined.spec, model, criteria, stable, typical, level, all_columns)
