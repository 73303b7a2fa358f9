"""Densities that the training rows might equally have given, so that imputations carry the parameters' uncertainty.

A network goes on with EM under the random row weights of a Bayesian bootstrap, and once under the rows' own weights.
A *replicate* is the network, moved by as much as one of those refits differs from that last one. So the replicates
centre on the network, whatever prior, link or search it came from.
"""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from mdlbench.arrays import shares, trees
from mdlbench.arrays.backends import NUMPY
from mdlbench.data.data import Data
from mdlbench.engine.continuing import refit_flat
from mdlbench.model.density import Density, networks_of
from mdlbench.model.mixture import Mixture

_REPLICATES = 40
_FEWEST_REPLICATES = 2
_MOST_PARAMETERS = 2**20  # of all replicates together
_PICKS = 8  # from the networks of a stack

_MOST_ROWS = 1024  # of a refit
_STAND_INS = 256  # draws of the network that join its rows as a weak prior. Together they are worth a row a cell
_UNSETTLED = 0.05  # the share of its way that a refit may have left to go
_MOST_ITERATIONS = 30


def _iterations(rows: Data) -> int:
    """EM's rate is the share of the information that is missing.

    That is at least the largest share of gaps in a column. Where the other columns decide which values are missing, it
    is more: about as if a second column had as many gaps.
    """
    gaps = np.average(rows.schema.is_missing(rows.numbers[0]), 0, rows.row_weights).max()
    rate = np.clip(1 - (1 - gaps) ** 2, _UNSETTLED, _UNSETTLED ** (1 / _MOST_ITERATIONS))
    return round(math.log(_UNSETTLED, rate))


def _picks(density: Density, random: np.random.Generator) -> Iterator[tuple[Mixture, int]]:
    """Networks of a stack, each with the number of times that it was picked, in proportion to its share."""
    networks = list(networks_of(density))
    edges = np.cumsum([network.weights.sum() for network in networks])
    marks = (np.arange(_PICKS) + random.random()) / _PICKS * edges[-1]
    for index, times in zip(*np.unique(edges.searchsorted(marks), return_counts=True), strict=True):
        yield networks[index]._replace(weights=shares(networks[index].weights), firsts=None), int(times)


def _bootstrap_weights(weights: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    """`(1 + count, rows)`: the weights themselves, and random ones with just that mean."""
    factors = random.exponential(size=(count, len(weights)))
    return weights * np.vstack([np.ones(len(weights)), factors / factors.mean(0)])


def _replicates_of(network: Mixture, count: int, rows: Data, share: float, random: np.random.Generator) -> Mixture:
    """Each goes this share of the way that a refit does."""
    schema = network.schema
    stand_ins = network.sample(random.multinomial(_STAND_INS, network.weights[0]), random, tails=False)
    weights = _bootstrap_weights(rows.row_weights, count, random)
    weights = np.pad(weights, ((0, 0), (0, _STAND_INS)), constant_values=network.width / _STAND_INS)
    numbers = np.vstack([schema.warp(rows.numbers[0]), stand_ins])
    table = replace(rows, schema=schema, numbers=numbers[None], weights=weights, scaling=network.scaling)
    refits = refit_flat(network, table, _iterations(rows))

    fitted = trees.take((network.weights, network.cells), np.zeros(count, int))
    (start_weights, start), (end_weights, end) = (trees.take(refits, part) for part in (np.s_[:1], np.s_[1:]))
    with np.errstate(all="ignore"):
        growth = np.where(start_weights * end_weights > 0, end_weights / start_weights, 1)
    moved = shares(network.weights * growth**share), NUMPY.run(schema.family.moved_alike, (), fitted[1], start, end, share)
    is_sound = np.all([np.isfinite(leaf).reshape(count, -1).all(1) for leaf in trees.leaves(moved)], 0)
    weights, cells = trees.select(is_sound, moved, fitted)
    return network._replace(weights=weights, cells=cells)


def replicate(density: Density, rows: Data, evidence: float, random: np.random.Generator) -> tuple[Mixture, ...]:
    """A batch for each network that is picked. The unwarped rows are a sample of so many independent ones."""
    if evidence == np.inf:
        return ()
    rows = rows.at_most(_MOST_ROWS, random)
    effective_rows = rows.weights.sum() ** 2 / (rows.weights**2).sum()
    rows = rows.reweighted(rows.weights * effective_rows / rows.weights.sum())
    # Refits to a sample spread more widely than refits to all rows would.
    share = min(math.sqrt(effective_rows / evidence), 1)

    picks = list(_picks(density, random))
    parameters = max(network.width * network.schema.family.dimension for network, _ in picks)
    total = np.clip(_MOST_PARAMETERS // max(parameters, 1), _FEWEST_REPLICATES, _REPLICATES)
    counts = (max(total * times // _PICKS, _FEWEST_REPLICATES) for _, times in picks)
    pairs = zip(picks, counts, strict=True)
    return tuple(_replicates_of(network, count, rows, share, random) for (network, _), count in pairs)
