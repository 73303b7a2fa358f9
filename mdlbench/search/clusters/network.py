"""One network that holds a clustering: layer 1 has the tree's cells, and layer 2 its cut."""

from dataclasses import replace
from typing import Any

import numpy as np

from mdlbench.arrays import shares, trees
from mdlbench.arrays.backends import NUMPY
from mdlbench.data.data import Data
from mdlbench.data.schema import Schema
from mdlbench.data.warps import learn_warps
from mdlbench.engine.fit import fit_one
from mdlbench.engine.spec import Spec
from mdlbench.families.base.geometry import Cells
from mdlbench.families.gaussian.normal import Normal
from mdlbench.model.model import Layer, Model

_TABLE_ITERATIONS = 10  # of the one cell of the whole table, which learns how far to trust its correlations
_TABLE_BLUR = 0.01  # times the "auto" blur, which would loosen the tie between a column and its copy


def cells_spec(cells: int, iterations: int, backend: str = "numpy") -> Spec:
    return Spec((cells, 1), link="conjugate", strength=None, max_iter=iterations, backend=backend)


def fit_cells(data: Data, responsibilities: np.ndarray, iterations: int, backend: str, **changes: Any) -> Model:
    """A flat mixture, from `(rows, cells)` responsibilities. Its learned prior has done its work, and is not kept."""
    spec = replace(cells_spec(responsibilities.shape[1], iterations, backend), **changes)
    model = fit_one(spec, data, 0, responsibilities)
    return model._replace(layers=(model.layers[0]._replace(learned=None),), links=(), continuation=None)


def take_cells(model: Model, cells: np.ndarray) -> Model:
    """Of a flat mixture: these cells, in this order."""
    layer = trees.take(model.layers[0], np.s_[:, cells])
    model = model._replace(layers=(layer._replace(weights=shares(layer.weights)),))
    return model.with_outcome(collapsed=model.outcome.collapsed[:, cells])


def likeliest_clusters(model: Model, clusters: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    """`(rows,)` for `(1, rows, columns)` numbers, if the cells of layer 1 lie in these clusters."""
    return (model.mixture.responsibilities(numbers)[0] @ np.eye(clusters.max() + 1)[clusters]).argmax(1)


def with_clusters(model: Model, clusters: np.ndarray) -> Model:
    """Give a flat mixture a layer 2, in which each cell has this one parent."""
    (first,), links = model.layers, np.eye(clusters.max() + 1)[None, clusters]
    masses = links.mT * first.weights[:, None]
    second = Layer(masses.sum(2), NUMPY.run(model.schema.family.pool, (), first.cells, shares(masses)))
    return model._replace(layers=(first, second), links=(links,))


def _completed_normals(cells: Normal, table: Normal, is_known: np.ndarray) -> Normal:
    """The other columns follow the known ones as they do in the whole table, so a copy stays a copy."""
    mean, covariance = table.mean[0, 0], table.covariance[0, 0]
    if covariance.ndim == 1:
        return _completed_entries(cells, table, is_known)
    of_known = covariance[np.ix_(is_known, is_known)]
    regression = np.linalg.solve(of_known, covariance[is_known])
    return Normal(
        mean + (cells.mean - mean[is_known]) @ regression,
        covariance + regression.T @ (cells.covariance - of_known) @ regression,
    )


def _completed_entries(cells: Cells, table: Cells, is_known: np.ndarray) -> Cells:
    def completed(own: np.ndarray, of_table: np.ndarray) -> np.ndarray:
        entries = of_table.repeat(own.shape[1], 1)
        entries[..., is_known] = own
        return entries

    return trees.apply(completed, cells, table)


def _known_entries(schema: Schema, is_known: np.ndarray) -> list[np.ndarray]:
    """For each part of the family, the flags of its columns' entries."""
    places = schema.places[[position for position, _ in schema.entries()]]
    return [is_known[places[(part.start <= places) & (places < part.stop)]] for part in schema.family.columns]


def with_all_columns(model: Model, data: Data, is_known: np.ndarray, may_warp: np.ndarray) -> Model:
    """Give a flat mixture of the known columns the others too, so that they say nothing about its cells."""
    if is_known.all():
        return model
    known_places = np.flatnonzero(is_known).tolist()
    warps = {place: each for place, each in learn_warps(data).items() if may_warp[place]} if may_warp.any() else {}
    data = data.warped(warps | {known_places[place]: each for place, each in model.schema.warps.items()})
    scaling = trees.apply(np.copy, data.scaling)
    scaling.centre[:, is_known], scaling.scale[:, is_known] = model.scaling
    is_sharpened = data.varying[0] & (np.arange(len(is_known)) < data.schema.continuous)
    blurs = tuple(np.where(is_sharpened, _TABLE_BLUR, 1).tolist())
    one_cell = np.ones((data.rows, 1))
    table = fit_cells(replace(data, scaling=scaling), one_cell, _TABLE_ITERATIONS, "numpy", blur_multipliers=blurs)

    (layer,), family = model.layers, data.schema.family
    parts = []
    for part, of_table, flags in zip(
        family.parts, table.layers[0].cells, _known_entries(data.schema, is_known), strict=True
    ):
        own = model.schema.family.entry_of(part.name, layer.cells)
        if own is None:
            parts.append(trees.take(of_table, np.s_[:, np.zeros(model.widths[0], int)]))
        else:
            parts.append((_completed_normals if part.is_gaussian else _completed_entries)(own, of_table, flags))
    return model._replace(schema=data.schema, scaling=scaling, layers=(layer._replace(cells=tuple(parts)),))
