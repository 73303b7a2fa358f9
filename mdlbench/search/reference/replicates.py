"""Densities that the training rows might equally have given, so that imputations carry the parameters' uncertainty.

A network goes on with EM under the random row weights of a Bayesian bootstrap, and once under the rows' own weights.
A *replicate* is the network, moved by as much as one of those refits differs from that last one. So the replicates
centre on the network, whatever prior, link or search it came from. Where values are missing, the network first moves
towards its own refit to a larger sample, since EM is slow there.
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

_MOST_ROWS = 1024  # of a bootstrap refit
_STAND_INS = 256  # draws of the network that join its rows as a weak prior
_PRIOR_ROWS = 0.25  # what they are worth for each cell
_UNSETTLED = 0.01  # the share of its way that a refit may have left to go
_MOST_ITERATIONS = 50
_MOST_LEVERAGE = 0.5


def _missing_information(gaps: float) -> float:
    """The share of it, for the parameter that has lost most. It is also the rate at which EM converges.

    It is at least `gaps`, the largest share of them in a column. Where other columns decide which values are missing,
    it is more: about as if a second column had as many gaps.
    """
    return 1 - (1 - gaps) ** 2


def _iterations(rate: float) -> int:
    return round(math.log(_UNSETTLED, np.clip(rate, _UNSETTLED, _UNSETTLED ** (1 / _MOST_ITERATIONS))))


def _picks(density: Density, random: np.random.Generator) -> Iterator[tuple[Mixture, int]]:
    """Networks of a stack, each with the number of times that it was picked, in proportion to its share."""
    networks = list(networks_of(density))
    edges = np.cumsum([network.weights.sum() for network in networks])
    marks = (np.arange(_PICKS) + random.random()) / _PICKS * edges[-1]
    for index, times in zip(*np.unique(edges.searchsorted(marks), return_counts=True), strict=True):
        yield networks[index]._replace(weights=shares(networks[index].weights), firsts=None), int(times)


def _refits(network: Mixture, rows: Data, iterations: int, random: np.random.Generator) -> Mixture:
    """One for each row of the weights."""
    stand_ins = network.sample(random.multinomial(_STAND_INS, network.weights[0]), random, tails=False)
    numbers = np.vstack([network.schema.warp(rows.numbers[0]), stand_ins])
    weights = np.pad(rows.weights, ((0, 0), (0, _STAND_INS)), constant_values=_PRIOR_ROWS * network.width / _STAND_INS)
    table = replace(rows, schema=network.schema, numbers=numbers[None], weights=weights, scaling=network.scaling)
    return refit_flat(network, table, iterations)


def _moved_alike(network: Mixture, start: Mixture, ends: Mixture, share: float) -> Mixture:
    """The network, moved by this share of the way from `start` to each of the `ends`. Where that fails, it stays."""
    count = len(ends.weights)
    weights, cells = trees.take((network.weights, network.cells), np.zeros(count, int))
    with np.errstate(all="ignore"):
        growth = np.where(start.weights * ends.weights > 0, ends.weights / start.weights, 1)
    moved_cells = NUMPY.run(network.schema.family.moved_alike, (), cells, start.cells, ends.cells, share)
    moved = shares(weights * growth**share), moved_cells
    is_sound = np.all([np.isfinite(leaf).reshape(count, -1).all(1) for leaf in trees.leaves(moved)], 0)
    weights, cells = trees.select(is_sound, moved, (weights, cells))
    return network._replace(weights=weights, cells=cells)


def _bootstrapped(rows: Data, count: int, leverage: float, random: np.random.Generator) -> Data:
    """With the rows' own weights, and then so many sets of random ones.

    A fit follows its own rows, so a bootstrap understates its error. The weights vary more to make up for that, by the
    factor of a regression's HC3 standard errors.
    """
    factors = random.gamma((1 - min(leverage, _MOST_LEVERAGE)) ** 2, size=(count, rows.rows))
    return rows.reweighted(rows.weights * np.vstack([np.ones(rows.rows), factors]))


def _as_independent(rows: Data) -> Data:
    """With weights that sum to the number of equally weighted rows that would be as precise (Kish)."""
    return rows.reweighted(rows.weights * rows.weights.sum() / (rows.weights**2).sum())


def replicate(density: Density, rows: Data, evidence: float, random: np.random.Generator) -> tuple[Mixture, ...]:
    """A batch for each network that is picked. The unwarped rows are a sample of so many independent ones."""
    if evidence == np.inf:
        return ()
    gaps = np.average(rows.schema.is_missing(rows.numbers[0]), 0, rows.row_weights).max()
    lost = _missing_information(gaps)
    iterations = _iterations(lost)
    rows, few_rows = _as_independent(rows), _as_independent(rows.at_most(_MOST_ROWS, random))
    # Refits to few rows spread more widely than refits to all would. Settling on a sample adds an error of its own.
    variance = max(1 / evidence, lost**2 / rows.weights.sum())
    share = min(math.sqrt(variance * few_rows.weights.sum()), 1)

    def replicates_of(network: Mixture, count: int) -> Mixture:
        if lost:
            # Where much is missing, a search's brief fits stop short, and its prior pulls far more than it should.
            network = _moved_alike(network, network, _refits(network, rows, iterations, random), lost)
        # Each cell predicts a column by a mean, a spread and a slope on each other one, from the rows that have it.
        coefficients = network.width * (2 + max(network.schema.family.coupled - 1, 0))
        leverage = lost * coefficients / max((1 - gaps) * few_rows.weights.sum(), 1)
        refits = _refits(network, _bootstrapped(few_rows, count, leverage, random), iterations, random)
        return _moved_alike(network, trees.for_fits(refits, np.s_[:1]), trees.for_fits(refits, np.s_[1:]), share)

    picks = list(_picks(density, random))
    parameters = max(network.width * network.schema.family.dimension for network, _ in picks)
    total = min(_MOST_PARAMETERS // max(parameters, 1), _REPLICATES)
    return tuple(replicates_of(network, max(total * times // _PICKS, _FEWEST_REPLICATES)) for network, times in picks)
