"""ClusterN's steps, from a checked table to a network of clusters. Its constants are in `rule.py`.

1. Set aside what would mislead: copies, wild rows, and columns of noise (`sample.py`, `columns.py`).
2. Poll mixtures of several kinds (`voters.py`). Each fit votes, by its evidence, on which rows belong together
   (`votes.py`).
3. Make cells of the parts that the votes agree on (`cells.py`), and join them into a tree (`tree.py`).
4. Cut the tree at its widest jump, unless the rows are one lump (`lumps.py`). Repeat that on resamples (`choice.py`).
5. Make the cut layer 2 of a network of all the columns (`network.py`).
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from mdlbench import progress
from mdlbench.data.data import Data
from mdlbench.model.model import Model
from mdlbench.search.clusters.cells import agreed_cells
from mdlbench.search.clusters.choice import RESAMPLES, Chooser, selection_table, stability
from mdlbench.search.clusters.columns import column_importance
from mdlbench.search.clusters.lumps import Lumps
from mdlbench.search.clusters.network import likeliest_clusters, take_cells, with_all_columns, with_clusters
from mdlbench.search.clusters.outliers import noise_level, surprises, typical_surprises
from mdlbench.search.clusters.rule import Rule
from mdlbench.search.clusters.sample import SPREAD, Prepared, prepare
from mdlbench.search.clusters.voters import Poll
from mdlbench.search.clusters.votes import cast_ballots, leading_view, neighbourhoods
from mdlbench.search.rows import without_ties

_MOST_ROWS = 2**14  # from which the left-out columns, the importances and the typical surprises are learned
_WIDEST_FULL = 256  # Gaussian columns, with those of noise, for which the network may have full covariances


class ClusterOptions(NamedTuple):
    """The first four are ClusterN's arguments."""

    given: int | None = None
    covariance_type: str = "auto"
    warp: bool = True
    backend: str = "numpy"
    rule: Rule = Rule()


class Polled(NamedTuple):
    """The slow half of the work."""

    prepared: Prepared
    poll: Poll
    lumps: Lumps


class FoundClusters(NamedTuple):
    model: Model  # whose layer 2 holds the clusters, largest first
    linkage: np.ndarray
    selection: pd.DataFrame
    stability: np.ndarray
    importance: np.ndarray  # (columns,) by place
    typical: np.ndarray  # each cluster's median surprise
    noise_level: float
    rows: Data  # that count as evidence


def take_poll(data: Data, options: ClusterOptions, random: np.random.Generator) -> Polled:
    with progress.step("preparing the rows"):
        prepared = prepare(data, options.covariance_type, options.rule, random)
    poll = Poll(prepared.sample, options.given, options.warp, options.rule, random)
    return Polled(prepared, poll, Lumps(poll, options.warp))


def cells_and_chooser(
    data: Data, polled: Polled, options: ClusterOptions, random: np.random.Generator
) -> tuple[Model, Chooser]:
    """Return a flat mixture of the telling columns, and what chooses clusters of its cells."""
    (sample, rows, *_), poll, lumps = polled
    is_too_wide = options.covariance_type == "auto" and data.schema.continuous > _WIDEST_FULL
    rows = rows.with_covariance_type("diag" if is_too_wide else sample.schema.covariance_type)
    ballots = cast_ballots(poll.trials, poll.exact, sample.row_weights, options.rule)
    model, cells = agreed_cells(ballots, rows, options.given, options.rule, options.backend, random)
    (centres,) = model.schema.family.locate(model.layers[0].cells)
    return model, Chooser(poll, lumps, neighbourhoods(leading_view(ballots).data), cells, centres, options.rule)


def find_clusters(data: Data, options: ClusterOptions, random: np.random.Generator) -> FoundClusters:
    polled = take_poll(data, options, random)
    with progress.step("making cells"):
        model, chooser = cells_and_chooser(data, polled, options, random)
    with progress.step("cutting the tree"):
        choice = chooser.on_all_rows()
        resampled = [chooser.on_a_resample(random) for _ in range(RESAMPLES)]
    clusters = choice.clusters(options.given)

    _, _, is_telling, is_noise, counted = polled.prepared
    some = counted.at_most(_MOST_ROWS, random).with_covariance_type(model.schema.covariance_type)
    model = with_all_columns(model, without_ties(some, SPREAD, random), is_telling, is_noise & options.warp)

    # Clusters are numbered by the rows that they get, and the cells by their clusters and then by weight.
    labels = likeliest_clusters(model, clusters, model.schema.warp(counted.numbers))
    sizes = np.bincount(labels, counted.row_weights, clusters.max() + 1)
    new_numbers = np.argsort(np.argsort(-sizes, kind="stable"))
    clusters, (cell_weights,) = new_numbers[clusters], model.layers[0].weights
    order = np.lexsort((-cell_weights, clusters))
    linkage = choice.linkage.copy()
    linkage[:, :2] = np.append(np.argsort(order), len(order) + np.arange(len(linkage)))[linkage[:, :2].astype(int)]

    numbers = model.schema.warp(some.numbers)
    labels = likeliest_clusters(model, clusters, numbers)
    return FoundClusters(
        model=with_clusters(take_cells(model, order), clusters[order]),
        linkage=linkage,
        selection=selection_table(choice, len(sizes), resampled, polled.poll),
        stability=stability(clusters, resampled, options.given, cell_weights),
        importance=column_importance(some.numbers[0], labels, some.row_weights),
        typical=typical_surprises(surprises(model.mixture, numbers), labels, some.row_weights, len(sizes)),
        noise_level=noise_level(counted.rows, len(data.schema.columns)),
        rows=counted,
    )
