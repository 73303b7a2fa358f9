"""Columns with too many categories for their rows. Each cell would pay for them all, and learn nothing from them.

The search leaves such a column out. In the model, every cell then has the whole table's shares of it.
"""

from dataclasses import replace

import numpy as np

from mdlbench.arrays import shares, trees
from mdlbench.data.data import Data
from mdlbench.families.categorical import Categorical
from mdlbench.model.model import Model

_FEWEST_LEVELS = 20
_ROWS_A_LEVEL = 10


def without_sparse_columns(data: Data) -> Data:
    """The same table if it has none, or nothing else."""
    schema = data.schema
    most_levels = max(data.weights.sum() / _ROWS_A_LEVEL, _FEWEST_LEVELS)
    is_kept = np.array([each.kind != Categorical.name or len(each.levels) <= most_levels for each in schema.by_place])
    if is_kept.all() or not is_kept.any():
        return data
    columns = tuple(column for column, place in zip(schema.columns, schema.places, strict=True) if is_kept[place])
    return Data.of(replace(schema, columns=columns), data.numbers[..., is_kept], data.row_weights)


def with_all_columns(model: Model, data: Data) -> Model:
    """Give a model of `without_sparse_columns(data)` the columns that it lacks."""
    schema, known = data.schema.with_warps(model.schema.warps), model.schema
    is_known = np.array([column in known.columns for column in schema.by_place])
    places = np.arange(len(is_known))[schema.family.columns_of(Categorical.name)]
    is_known_entry = is_known[places].repeat(schema.family.part(Categorical.name).levels)

    def table_shares(place: int) -> np.ndarray:
        codes = data.numbers[0, :, place]
        observed, levels = ~np.isnan(codes), len(schema.by_place[place].levels)
        return shares(np.bincount(codes[observed].astype(int), data.row_weights[observed], levels) + 0.5)

    table_cell = np.concatenate(list(map(table_shares, places)))
    layers = []
    for layer in model.layers:
        parts = {part.name: cells for part, cells in zip(known.family.parts, layer.cells, strict=True)}
        probabilities = np.tile(table_cell, (*layer.weights.shape, 1))
        probabilities[..., is_known_entry] = parts.get(Categorical.name, 0)
        parts[Categorical.name] = probabilities
        layers.append(layer._replace(cells=tuple(parts[part.name] for part in schema.family.parts)))
    scaling = trees.apply(np.copy, data.scaling)
    scaling.centre[:, is_known], scaling.scale[:, is_known] = model.scaling
    return model._replace(schema=schema, scaling=scaling, layers=tuple(layers), continuation=None)
