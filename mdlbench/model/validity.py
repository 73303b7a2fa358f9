"""Whether arrays from a file, or from another process, make a model."""

from itertools import pairwise

import numpy as np

from mdlbench.arrays import trees
from mdlbench.data.schema import Schema
from mdlbench.families import GAUSSIAN
from mdlbench.families.base.bounds import Bounds
from mdlbench.families.base.column import Column
from mdlbench.families.base.family import are_shares
from mdlbench.families.base.geometry import Cells
from mdlbench.families.base.warp import Warp
from mdlbench.model.mixture import Mixture
from mdlbench.model.model import Model


def require(holds: bool | np.bool_, fault: str) -> None:
    if not holds:
        raise ValueError(fault)


def _has_valid_map(column: Column) -> bool:
    warp = column.warp or Warp(0, 1, 1)
    bounds = column.bounds or Bounds(None, None, 1, 1)
    low = -np.inf if bounds.low is None else bounds.low
    high = np.inf if bounds.high is None else bounds.high
    lengths = np.array([warp.width, warp.stretch, bounds.softness, bounds.margin])
    is_finite = np.isfinite([warp.origin, *lengths]).all()
    return column.kind == GAUSSIAN and bool(is_finite and lengths.min() > 0) and warp.low < warp.high and low < high


def _check_cells(schema: Schema, weights: np.ndarray, cells: Cells, is_first_layer: bool) -> None:
    if fault := schema.family.fault(cells, len(weights), is_first_layer):
        raise ValueError(fault)


def check_mixture(mixture: Mixture, model_schema: Schema) -> None:
    schema, (centre, scale) = mixture.schema, mixture.scaling
    require(schema.with_warps({}).columns == model_schema.with_warps({}).columns, "the columns disagree")
    require(all(place < schema.continuous <= mark for place, mark in schema.spikes.items()), "the columns disagree")
    require(centre.shape == scale.shape == (len(schema.columns),) and (scale > 0).all(), "the units are wrong")
    require(all(map(_has_valid_map, schema.mapped_columns.values())), "a warp or a bound is impossible")
    _check_cells(schema, mixture.weights, mixture.cells, is_first_layer=True)
    if mixture.firsts is not None:
        are_marked = mixture.firsts.shape == mixture.weights.shape and mixture.firsts[0]
        require(are_marked, "the stack's networks are not marked")


def check_model(model: Model) -> None:
    """Raise a ValueError that names the fault, unless this lone model is a density with arrays of the right shapes."""
    model = trees.take(model, 0)
    all_weights = [layer.weights for layer in model.layers]
    all_weights.append(np.concatenate([mixture.weights for mixture in model.density]))
    require(all(weights.ndim == 1 and are_shares(weights) for weights in all_weights), "weights do not sum to 1")
    for links, (children, parents) in zip(model.links, pairwise(model.layers), strict=True):
        has_shape = links.shape == (len(children.weights), len(parents.weights))
        require(has_shape and are_shares(links), "links do not sum to 1")
    for mixture in (model.mixture, *model.density):
        check_mixture(mixture, model.schema)
    if model.domains:
        require(len(model.domains.columns) == len(model.schema.shown), "the columns disagree")
        require(
            all(len(each.levels) == len(each.quantiles) for each in model.domains.columns), "a domain is impossible"
        )
    for layer in model.layers:
        if learned := layer.learned:
            has_shapes = all(len(leaf) == len(layer.weights) for leaf in trees.leaves(learned))
            require(has_shapes and (learned.strength > 0).all(), "a learned prior is impossible")
    for layer in model.layers[1:]:
        _check_cells(model.schema, layer.weights, layer.cells, is_first_layer=False)
