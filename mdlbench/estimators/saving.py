"""A fitted model as a header and plain arrays, for its `.npz` file and its pickle. See docs/formats.md."""

import json
from collections.abc import Collection, Mapping
from itertools import starmap
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mdlbench import __version__
from mdlbench.arrays import trees
from mdlbench.atomic import replacing
from mdlbench.errors import InputError
from mdlbench.estimators.model import Model
from mdlbench.estimators.views import View
from mdlbench.geometry.gaussian_rows import NormalBlur
from mdlbench.network.density import Density
from mdlbench.network.fitted import FittedNetwork, Footing
from mdlbench.network.problem import Layer
from mdlbench.tables.bounds import Bounds
from mdlbench.tables.kinds import Column
from mdlbench.tables.schema import Schema
from mdlbench.tables.warps import Warp

FORMAT = 4
Header = dict[str, Any]
Arrays = dict[str, np.ndarray]


def to_json(value: Any) -> Any:
    """An argument, tagged so that tuples, arrays and mappings with integer keys come back as they were."""
    if isinstance(value, Mapping):
        return {"mapping": [[to_json(key), to_json(item)] for key, item in value.items()]}
    if isinstance(value, np.ndarray | pd.Index | pd.Series | pd.DataFrame):
        return {"array": np.asarray(value).tolist()}
    if isinstance(value, Collection) and not isinstance(value, str):
        items = list(map(to_json, value))
        return {"tuple": items} if isinstance(value, tuple) else items
    if isinstance(value, np.random.RandomState):
        return None
    return value.item() if isinstance(value, np.generic) else value


def from_json(value: Any) -> Any:
    match value:
        case {"mapping": pairs}:
            return {key: from_json(item) for key, item in pairs}
        case {"array": items}:
            return np.array(items)
        case {"tuple": items}:
            return tuple(map(from_json, items))
    return value


def prefixed(prefix: str, arrays: Mapping[str, np.ndarray | None]) -> Arrays:
    return {f"{prefix}.{name}": array for name, array in arrays.items() if array is not None}


def under(prefix: str, arrays: Arrays) -> Arrays:
    return {name.partition(".")[2]: array for name, array in arrays.items() if name.startswith(f"{prefix}.")}


def _column_header(column: Column) -> list:
    warp = column.warp and [float(number) for number in column.warp if np.isfinite(number)]
    return [column.name, column.kind, column.levels, warp, column.bounds, column.marks]


def _column(
    name: str | int,
    kind: str,
    levels: list,
    warp: list | None = None,
    bounds: list | None = None,
    marks: int | None = None,
) -> Column:
    return Column(name, kind, tuple(levels), Warp(*warp) if warp else None, Bounds(*bounds) if bounds else None, marks)


def _schema_header(schema: Schema) -> Header:
    columns = list(map(_column_header, schema.columns))
    return {"columns": columns, "covariance_type": schema.covariance_type, "factors": schema.factors}


def _schema(header: Header) -> Schema:
    return Schema(tuple(starmap(_column, header["columns"])), header["covariance_type"], header.get("factors", 0))


def _view_name(index: int) -> str:
    return f"stack{index + 1 if index else ''}"


def to_arrays(model: Model) -> tuple[Header, Arrays]:
    schema, network, stack = trees.take(model, 0)

    def mixture(weights: np.ndarray, cells: tuple, **more: np.ndarray | None) -> dict[str, np.ndarray | None]:
        parts = (kind.saved(part) for kind, part in zip(schema.parts, cells, strict=True))
        return {"weights": weights, **{name: array for part in parts for name, array in part.items()}, **more}

    header = {"format": FORMAT, "mdlbench": __version__, **_schema_header(schema), "depth": len(network.layers)}
    header |= {"converged": bool(network.converged), "views": [_schema_header(view.schema) for view in stack]}
    arrays = {"centre": network.scaling[0], "scale": network.scaling[1]}
    arrays |= {
        "cost_history": network.history[: network.iterations],
        "collapsed_cells": np.flatnonzero(network.collapsed),
    }
    if network.start_costs is not None:
        arrays["start_costs"] = network.start_costs
    if footing := network.footing:
        blurs = {f"blur.{kind.name}": np.array(own) for kind, own in zip(schema.parts, footing.blur, strict=True)}
        arrays |= prefixed("footing", blurs | {name: getattr(footing, name) for name in Footing._fields[1:]})
    for depth, (layer, links) in enumerate(zip(network.layers, (*network.links, None), strict=True), 1):
        arrays |= prefixed(f"layer{depth}", mixture(layer.weights, layer.cells, links=links, dof=layer.dof))
    for index, (_, (_, scaling, weights, cells, dof), firsts) in enumerate(stack):
        units = {} if np.array_equal(scaling, network.scaling) else {"centre": scaling[0], "scale": scaling[1]}
        arrays |= prefixed(_view_name(index), mixture(weights, cells, dof=dof, firsts=firsts, **units))
    return header, arrays


def _footing(schema: Schema, arrays: Arrays) -> Footing | None:
    if not arrays:
        return None
    blurs = ((kind, arrays[f"blur.{kind.name}"]) for kind in schema.parts)
    blur = tuple(NormalBlur(*own) if kind.continuous else own for kind, own in blurs)
    return Footing(blur, *(arrays[name] for name in Footing._fields[1:]))


def from_arrays(header: Header, arrays: Arrays) -> Model:
    schema, scaling = _schema(header), (arrays["centre"], arrays["scale"])

    def layer(prefix: str) -> Layer:
        own = under(prefix, arrays)
        return Layer(own["weights"], tuple(kind.restored(own) for kind in schema.parts), dof=own.get("dof"))

    def view(index: int, described: Header) -> View:
        own, (weights, cells, _, dof) = _schema(described), layer(_view_name(index))
        units = arrays | under(_view_name(index), arrays)
        density = Density(own.observer, (units["centre"], units["scale"]), weights, cells, dof)
        return View(own, density, units.get("firsts"))

    names, history = [f"layer{depth + 1}" for depth in range(min(header["depth"], len(arrays)))], arrays["cost_history"]
    layers, links = tuple(map(layer, names)), tuple(arrays[f"{name}.links"] for name in names[:-1])
    collapsed = np.isin(np.arange(len(layers[0].weights)), arrays["collapsed_cells"])
    ending = np.array(len(history)), np.array(header["converged"]), collapsed, np.array(True)
    more = arrays.get("start_costs"), _footing(schema, under("footing", arrays))
    network = FittedNetwork(schema.observer, scaling, layers, links, history, *ending, *more)
    views = header.get("views", [header] if under("stack", arrays) else [])
    return trees.take(Model(schema, network, tuple(starmap(view, enumerate(views)))), None)


def write(path: str | Path, header: Header, arrays: Arrays) -> None:
    try:
        text = json.dumps({**header, "arrays": list(arrays)})
    except TypeError as error:
        raise InputError(f"Only text, numbers and booleans can be saved as names and categories: {error}") from error
    with replacing(path) as temporary, temporary.open("wb") as file:
        np.savez_compressed(file, header=np.array(text), allow_pickle=False, **arrays)
