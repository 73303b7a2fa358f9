"""The order of a model's cells, which the seed would otherwise decide."""

from collections.abc import Sequence
from itertools import accumulate, pairwise

import numpy as np
from scipy.optimize import linear_sum_assignment

from mdlbench.arrays import trees
from mdlbench.model.model import Model

# Sizes and means that agree to so many digits are a tie, or rounding would break it.
_SIZE_DIGITS = 9
_MEAN_DIGITS = 6


def _renumbered(model: Model, orders: Sequence[np.ndarray]) -> Model:
    """Each layer's `(fits, cells)` order lists the old numbers of its cells."""
    fits = np.arange(len(model.outcome.sound))[:, None]
    layers = tuple(trees.take(layer, (fits, order)) for layer, order in zip(model.layers, orders, strict=True))
    links = tuple(
        layer_links[fits[..., None], children[..., None], parents[:, None]]
        for layer_links, (children, parents) in zip(model.links, pairwise(orders), strict=True)
    )
    return model._replace(layers=layers, links=links).with_outcome(collapsed=model.outcome.collapsed[fits, orders[0]])


def _carried_up(model: Model, shares: np.ndarray) -> list[np.ndarray]:
    """Give `(fits, any, cells)` shares of layer 1, and then those of each layer above, through the links."""
    return list(accumulate(model.links, np.matmul, initial=shares))


def numbered_by_size(model: Model) -> Model:
    """In every layer, the largest cell comes first. Cells of one size go by their first column, and so on."""
    orders = []
    for layer, sizes in zip(model.layers, _carried_up(model, model.layers[0].weights[:, None]), strict=True):
        means = np.moveaxis(model.schema.family.locate(layer.cells), -1, 0)
        orders.append(np.lexsort([*means[::-1].round(_MEAN_DIGITS), -sizes[:, 0].round(_SIZE_DIGITS)]))
    return _renumbered(model, orders)


def numbered_like(
    model: Model, responsibilities: np.ndarray, before: Model, responsibilities_before: np.ndarray
) -> Model:
    """Number a lone model so that most rows keep the cells that they had. Responsibilities are `(rows, cells)`."""
    old_layers = _carried_up(before, responsibilities_before[None])
    new_layers = _carried_up(model, responsibilities[None])
    orders = []
    for (old,), (new,) in zip(old_layers, new_layers, strict=True):
        _, order = linear_sum_assignment(old.T @ new, maximize=True)
        orders.append(order[None])
    return _renumbered(model, orders)
