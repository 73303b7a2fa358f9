"""Densities that the training rows might equally have given, so that imputations carry the parameters' uncertainty.

A *replicate* is a network as it would be under the random row weights of a Bayesian bootstrap. Where values are
missing EM is slow, so the network is first left to settle.
"""

import math
from collections.abc import Iterator

import numpy as np

from mdlbench.arrays import shares
from mdlbench.data.data import Data
from mdlbench.model.density import Density, networks_of
from mdlbench.model.mixture import Mixture
from mdlbench.search.reference.refits import settled, under_other_weights

_REPLICATES = 40
_FEWEST_REPLICATES = 2
_MOST_PARAMETERS = 2**20  # of all replicates together
_PICKS = 8  # from the networks of a stack

_MOST_ROWS = 1024  # of a bootstrap refit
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


def _bootstrap_weights(rows: Data, count: int, leverage: float, random: np.random.Generator) -> np.ndarray:
    """`(count, rows)`.

    A fit follows its own rows, so a bootstrap understates its error. The weights vary more to make up for that, by the
    factor of a regression's HC3 standard errors.
    """
    shape = (1 - min(leverage, _MOST_LEVERAGE)) ** 2
    return rows.weights * random.gamma(shape, 1 / shape, (count, rows.rows))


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
            network = settled(network, rows, iterations, lost, random)
        # Each cell predicts a column by a mean, a spread and a slope on each other one, from the rows that have it.
        coefficients = network.width * (2 + max(network.schema.family.coupled - 1, 0))
        leverage = lost * coefficients / max((1 - gaps) * few_rows.weights.sum(), 1)
        weights = _bootstrap_weights(few_rows, count, leverage, random)
        return under_other_weights(network, few_rows, weights, iterations, share, random)

    picks = list(_picks(density, random))
    parameters = max(network.width * network.schema.family.dimension for network, _ in picks)
    total = min(_MOST_PARAMETERS // max(parameters, 1), _REPLICATES)
    return tuple(replicates_of(network, max(total * times // _PICKS, _FEWEST_REPLICATES)) for network, times in picks)
