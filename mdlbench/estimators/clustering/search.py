"""ClusterN's steps, from a checked table to a network of clusters."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from mdlbench.estimators.clustering import counting, outliers, rows
from mdlbench.estimators.clustering.consensus import Consensus, consensus_of
from mdlbench.estimators.clustering.joining import filled, join
from mdlbench.estimators.clustering.pool import Pool
from mdlbench.estimators.clustering.stability import stability
from mdlbench.estimators.model import Model
from mdlbench.estimators.networks import SoftN
from mdlbench.estimators.training import Training, sampled

_LAST_ROWS, _LAST_ITERATIONS = 2**18, 30


class Clustering(NamedTuple):
    network: SoftN  # unfitted: the arguments of the cells' fit
    model: Model
    selection: pd.DataFrame
    stability: np.ndarray
    typical: np.ndarray  # each cluster's median surprise
    noise_level: float


def _choose(pool: Pool, given: int | None) -> tuple[Consensus, pd.DataFrame, int]:
    members = pool.fill()
    consensus = consensus_of(members, pool.weights, given)
    table = counting.criteria(consensus, members, given)
    count = given or counting.clearest(table, members)
    if pool.discrete and table["clarity"][count] < counting.CLEAR:
        count = given or counting.latent_classes(table)
        consensus = Consensus([pool.best_with(count)], np.ones(1), pool.weights)
    elif not (given or pool.discrete) and counting.is_doubtful(table.loc[count], pool):
        count = 1
    return consensus, table.assign(chosen=table.index == count).reset_index(), count


def find_clusters(
    template: SoftN, training: Training, given: int | None, warp: bool, random: np.random.Generator
) -> Clustering:
    schema, (numbers,), (weights,) = training.schema, *training.tables[:2]
    tame = ~rows.wild_rows(schema, numbers)
    spread = rows.unrounded(schema, numbers, random, tame)
    views = rows.views(schema, spread[tame], weights[tame], warp, random)
    pool = Pool(views, given or 1, random)
    consensus, selection, count = _choose(pool, given)
    view = views[(best := consensus.members[0]).design.view]
    joined = join(template, view, best, consensus.cut(count))
    joined = filled(joined, template, pool, best, count) if given else joined

    # The last fit sees the rows that the pool did not, but none that is an outlier.
    numbers, level = view.schema.warped(numbers)[None], outliers.noise_level(tame.sum(), len(schema.columns))

    def strangeness() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        labels, surprise = joined.labels(numbers), outliers.surprises(joined.cells.network.density, numbers)
        typical = outliers.typical_surprises(surprise, labels, weights * tame, joined.parents.shape[1])
        return labels, typical, surprise - typical[labels] <= level

    usual = tame & strangeness()[2]
    last, last_weights = sampled(view.schema.warped(spread[usual]), weights[usual], _LAST_ROWS, random)
    if len(last) > view.rows:
        joined.network.set_params(max_iter=min(joined.network.max_iter, _LAST_ITERATIONS))
    joined = joined.refitted(view._replace(tables=view.tables._replace(numbers=last[None], weights=last_weights[None])))
    labels, typical, usual = strangeness()
    sizes = np.bincount(labels, weights * usual)
    order = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
    stable = stability(pool, consensus, joined.labels(view.tables.numbers)[:, None] == order)
    return Clustering(joined.network, joined.model(order), selection, stable, typical[order], level)
