"""Whether arrays from a file, or from another process, make a model."""

import numpy as np

from mdlbench.arrays import trees
from mdlbench.estimators.model import Model
from mdlbench.estimators.views import View
from mdlbench.tables.bounds import Bounds
from mdlbench.tables.kinds import GAUSSIAN, Column, are_shares
from mdlbench.tables.schema import Schema
from mdlbench.tables.warps import Warp


def _is_map(column: Column) -> bool:
    warp, bounds = column.warp or Warp(0, 1, 1), column.bounds or Bounds(None, None, 1, 1)
    low, high = -np.inf if bounds.low is None else bounds.low, np.inf if bounds.high is None else bounds.high
    positive = np.array([*warp[1:3], *bounds[2:]])
    is_finite = np.isfinite([warp.origin, *positive]).all()
    return column.kind == GAUSSIAN and bool(is_finite and positive.min() > 0) and warp.low < warp.high and low < high


def _has_valid_cells(schema: Schema, weights: np.ndarray, cells: tuple) -> bool:
    return all(
        kind.valid(part, len(weights), [schema.columns[i] for i in positions], schema.covariance_type)
        for (kind, positions), part in zip(schema.parts.items(), cells, strict=True)
    )


def check_model(model: Model) -> None:
    """Raise unless this is a density, with arrays of the right shapes."""
    schema, network, stack = trees.take(model, 0)
    views, widths = (View(schema, network.density), *stack), [len(layer.weights) for layer in network.layers]
    shares = [layer.weights for layer in network.layers]
    shares += [np.concatenate([density.weights for _, density, _ in stack])] if stack else []
    rules = {
        "the columns disagree": lambda: (
            all(own.with_warps({}).columns == schema.with_warps({}).columns for own, _, _ in stack)
            and all(place < schema.continuous <= mark for place, mark in schema.spikes.items())
        ),
        "the units are wrong": lambda: all(
            centre.shape == scale.shape == (len(schema.columns),) and (scale > 0).all()
            for centre, scale in (density.scaling for _, density, _ in views)
        ),
        "a warp or a bound is impossible": lambda: all(
            _is_map(each) for own, _, _ in views for each in own.bent.values()
        ),
        "weights do not sum to 1": lambda: all(weights.ndim == 1 and are_shares(weights) for weights in shares),
        "links do not sum to 1": lambda: all(
            links.shape == tuple(widths[depth : depth + 2]) and are_shares(links)
            for depth, links in enumerate(network.links)
        ),
        "a covariance, a probability or a rate is impossible": lambda: (
            all(_has_valid_cells(schema, *layer[:2]) for layer in network.layers)
            and all(_has_valid_cells(own, density.weights, density.cells) for own, density, _ in stack)
        ),
        "the loadings are wrong": lambda: all(
            getattr(getattr(density.cells[0], "loadings", None), "shape", ())
            == ((len(density.weights), own.factors, own.continuous) if own.factors else ())
            for own, density, _ in views
        ),
        "the stack's networks are not marked": lambda: all(
            firsts is None or (firsts.shape == density.weights.shape and firsts[0]) for _, density, firsts in stack
        ),
        "the tails are impossible": lambda: all(
            density.dof is None or (density.dof > 0).sum() == len(density.weights) for _, density, _ in views
        ),
    }
    for fault, holds in rules.items():
        if not holds():
            raise ValueError(fault)
