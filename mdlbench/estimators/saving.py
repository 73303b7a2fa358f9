"""A fitted model as a header and plain arrays, for its `.npz` file and its pickle. See docs/formats.md."""

import json
from collections.abc import Mapping
from dataclasses import astuple
from itertools import starmap
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mdlbench import __version__
from mdlbench.atomic import replacing
from mdlbench.errors import InputError
from mdlbench.estimators.model import Model
from mdlbench.geometry import trees
from mdlbench.network.density import Density
from mdlbench.network.fitted import FittedNetwork
from mdlbench.network.problem import Layer
from mdlbench.tables.kinds import Column
from mdlbench.tables.schema import Schema
from mdlbench.tables.warps import Warp

FORMAT = 2
Header = dict[str, Any]
Arrays = dict[str, np.ndarray]


def to_json(value: Any) -> Any:
    """An argument, tagged so that tuples, arrays and mappings with integer keys come back as they were."""
    if isinstance(value, Mapping):
        return {"mapping": [[to_json(key), to_json(item)] for key, item in value.items()]}
    if isinstance(value, np.ndarray | pd.Series | pd.DataFrame):
        return {"array": np.asarray(value).tolist()}
    if isinstance(value, tuple | list):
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


def to_arrays(model: Model) -> tuple[Header, Arrays]:
    schema, network, stack = trees.take(model, 0)

    def mixture(weights: np.ndarray, cells: tuple, **more: np.ndarray | None) -> dict[str, np.ndarray | None]:
        parts = (kind.saved(part) for kind, part in zip(schema.parts, cells, strict=True))
        return {"weights": weights, **{name: array for part in parts for name, array in part.items()}, **more}

    header = {"format": FORMAT, "mdlbench": __version__, "columns": [astuple(column) for column in schema.columns]}
    header |= {
        "covariance_type": schema.covariance_type,
        "depth": len(network.layers),
        "converged": bool(network.converged),
    }
    arrays = {"centre": network.scaling[0], "scale": network.scaling[1]}
    arrays |= {
        "cost_history": network.history[: network.iterations],
        "collapsed_cells": np.flatnonzero(network.collapsed),
    }
    if network.start_costs is not None:
        arrays["start_costs"] = network.start_costs
    for depth, (layer, links) in enumerate(zip(network.layers, (*network.links, None), strict=True), 1):
        arrays |= prefixed(f"layer{depth}", mixture(layer.weights, layer.cells, links=links))
    if stack is not None:
        arrays |= prefixed("stack", mixture(stack.weights, stack.cells, dof=stack.dof))
    return header, arrays


def _column(name: str | int, kind: str, levels: list, warp: list[float] | None = None) -> Column:
    return Column(name, kind, tuple(levels), Warp(*warp) if warp else None)


def from_arrays(header: Header, arrays: Arrays) -> Model:
    columns = tuple(starmap(_column, header["columns"]))
    schema, scaling = Schema(columns, header["covariance_type"]), (arrays["centre"], arrays["scale"])

    def layer(prefix: str) -> Layer:
        own = under(prefix, arrays)
        return Layer(own["weights"], tuple(kind.restored(own) for kind in schema.parts))

    names, history = [f"layer{depth + 1}" for depth in range(min(header["depth"], len(arrays)))], arrays["cost_history"]
    layers, links = tuple(map(layer, names)), tuple(arrays[f"{name}.links"] for name in names[:-1])
    collapsed = np.isin(np.arange(len(layers[0].weights)), arrays["collapsed_cells"])
    ending = np.array(len(history)), np.array(header["converged"]), collapsed, np.array(True)
    network = FittedNetwork(schema.observer, scaling, layers, links, history, *ending, arrays.get("start_costs"))
    stack = None
    if under("stack", arrays):
        stack = Density(schema.observer, scaling, *layer("stack")[:2], arrays.get("stack.dof"))
    return trees.take(Model(schema, network, stack), None)


def write(path: str | Path, header: Header, arrays: Arrays) -> None:
    try:
        text = json.dumps({**header, "arrays": list(arrays)})
    except TypeError as error:
        raise InputError(f"Only text, numbers and booleans can be saved as names and categories: {error}") from error
    with replacing(path) as temporary, temporary.open("wb") as file:
        np.savez_compressed(file, header=np.array(text), allow_pickle=False, **arrays)
