"""The order of a network's cells, which the seed would otherwise decide."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment

from mdlbench.arrays import trees
from mdlbench.network.fitted import FittedNetwork

_SIZE_DIGITS, _PLACE_DIGITS = 9, 6  # values that agree to so many are a tie, or rounding would break it


def _renumbered(network: FittedNetwork, orders: Sequence[np.ndarray]) -> FittedNetwork:
    """Each layer's `(fits, cells)` order lists the old numbers of its cells."""
    fits = np.arange(len(network.sound))[:, None]
    layers = tuple(trees.take(layer, (fits, order)) for layer, order in zip(network.layers, orders, strict=True))
    links = tuple(
        own[fits[..., None], orders[depth][..., None], orders[depth + 1][:, None]]
        for depth, own in enumerate(network.links)
    )
    return network._replace(layers=layers, links=links, collapsed=network.collapsed[fits, orders[0]])


def _carried_up(network: FittedNetwork, shares: np.ndarray) -> list[np.ndarray]:
    """`(fits, any, cells)` shares of layer 1, and then those of each layer above, through the links."""
    found = [shares]
    for links in network.links:
        found.append(found[-1] @ links)
    return found


def by_size(network: FittedNetwork) -> FittedNetwork:
    """In every layer, the cell with the most rows first. Cells of one size go by their first column, and so on."""
    orders = []
    for layer, sizes in zip(network.layers, _carried_up(network, network.layers[0].weights[:, None]), strict=True):
        places = np.moveaxis(network.observer.locate(layer.cells), -1, 0)
        orders.append(np.lexsort([*places[::-1].round(_PLACE_DIGITS), -sizes[:, 0].round(_SIZE_DIGITS)]))
    return _renumbered(network, orders)


def matched(network: FittedNetwork, own: np.ndarray, before: FittedNetwork, theirs: np.ndarray) -> FittedNetwork:
    """Numbered so that most rows keep their cells. `own` and `theirs` are each network's `(1, rows, cells)` links."""
    pairs = zip(_carried_up(before, theirs), _carried_up(network, own), strict=True)
    return _renumbered(
        network, [linear_sum_assignment(old[0].T @ new[0], maximize=True)[1][None] for old, new in pairs]
    )
