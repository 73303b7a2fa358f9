"""What a fitted network would be like under other weights of its rows, without its search or its prior at hand.

It goes on with plain EM under those weights, and once under the rows' own. It is then moved by as much as each refit
differs from that last one. So the results centre on the network, whatever prior, link or search it came from.
"""

from dataclasses import replace

import numpy as np

from mdlbench.arrays import shares, trees
from mdlbench.arrays.backends import NUMPY
from mdlbench.data.data import Data
from mdlbench.engine.continuing import refit_flat
from mdlbench.model.mixture import Mixture

_STAND_INS = 256  # draws of the network that join its rows as a weak prior
_PRIOR_ROWS = 0.25  # what they are worth for each cell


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


def under_other_weights(
    network: Mixture, rows: Data, weights: np.ndarray, iterations: int, share: float, random: np.random.Generator
) -> Mixture:
    """A fit for each of the `(fits, rows)` weights of these unwarped rows. It goes this share of the way."""
    refits = _refits(network, rows.reweighted(np.vstack([rows.weights, weights])), iterations, random)
    return _moved_alike(network, trees.for_fits(refits, np.s_[:1]), trees.for_fits(refits, np.s_[1:]), share)


def settled(network: Mixture, rows: Data, iterations: int, share: float, random: np.random.Generator) -> Mixture:
    """The network, moved by this share of the way to its own refit."""
    return _moved_alike(network, network, _refits(network, rows, iterations, random), share)
