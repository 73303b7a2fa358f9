"""Fitted models as one `.npz` file of plain arrays and a JSON header. See docs/formats.md."""

import json
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import astuple
from pathlib import Path
from typing import Any

import jax
import numpy as np
import pandas as pd

from mdlbench import __version__
from mdlbench.atomic import replacing
from mdlbench.errors import InputError
from mdlbench.estimators.auto import AutoN
from mdlbench.estimators.base import MixtureEstimator
from mdlbench.estimators.encoding import Layout, Units
from mdlbench.estimators.mixture import Mixture
from mdlbench.estimators.networks import HardN, Network, SoftN
from mdlbench.families import Column
from mdlbench.geometry.family import Cells
from mdlbench.geometry.gaussian import Normal
from mdlbench.network.problem import Layer

FORMAT = 1
_CLASSES = {kind.__name__: kind for kind in (SoftN, HardN, AutoN)}
Arrays = dict[str, Any]


def _to_json(value: Any) -> Any:
    """An argument, tagged so that tuples, arrays and mappings with integer keys come back as they were."""
    if isinstance(value, Mapping):
        return {"mapping": [[_to_json(key), _to_json(item)] for key, item in value.items()]}
    if isinstance(value, np.ndarray | pd.Series | pd.DataFrame):
        return {"array": np.asarray(value).tolist()}
    if isinstance(value, tuple | list):
        items = list(map(_to_json, value))
        return {"tuple": items} if isinstance(value, tuple) else items
    if isinstance(value, np.random.RandomState):
        return None
    return value.item() if isinstance(value, np.generic) else value


def _from_json(value: Any) -> Any:
    match value:
        case {"mapping": pairs}:
            return {key: _from_json(item) for key, item in pairs}
        case {"array": items}:
            return np.array(items)
        case {"tuple": items}:
            return tuple(map(_from_json, items))
    return value


def _cell_arrays(layout: Layout, prefix: str, weights: np.ndarray, cells: Cells) -> Arrays:
    parts = layout.parts(cells)
    named = {**parts.pop("gaussian")._asdict(), **parts} if layout.gaussians else parts
    return {f"{prefix}.{name}": array for name, array in {"weights": weights, **named}.items()}


def _read_cells(layout: Layout, prefix: str, arrays: Arrays) -> Layer:
    def part(kind: str) -> Any:
        if kind == "gaussian":
            return Normal(arrays[f"{prefix}.mean"], arrays[f"{prefix}.covariance"])
        return arrays[f"{prefix}.{kind}"]

    parts, weights = tuple(map(part, layout.groups)), arrays[f"{prefix}.weights"]
    if any(len(leaf) != len(weights) or not np.isfinite(leaf).all() for leaf in jax.tree.leaves((weights, parts))):
        raise ValueError(f"the arrays of {prefix} do not agree")
    return Layer(weights, parts if len(parts) > 1 else parts[0])


def _describe(model: MixtureEstimator) -> dict[str, Any]:
    name = next(name for name, kind in _CLASSES.items() if isinstance(model, kind))
    arguments = {key: _to_json(getattr(model, key)) for key in _CLASSES[name]().get_params()}
    return {"class": name, "arguments": arguments}


def _create(description: dict[str, Any], header: dict[str, Any]) -> Any:
    model = _CLASSES[description["class"]](
        **{key: _from_json(value) for key, value in description["arguments"].items()}
    )
    model.n_features_in_ = len(header["columns"])
    if header["named"]:
        model.feature_names_in_ = np.array([name for name, _, _ in header["columns"]], object)
    return model


def save(model: MixtureEstimator, path: str | Path) -> None:
    network = getattr(model, "best_estimator_", model)
    assert isinstance(network, Network)
    layout = network._mixture.layout
    header = {
        "format": FORMAT,
        "mdlbench": __version__,
        "network": _describe(network),
        "columns": [astuple(column) for column in layout.columns],
        "covariance_type": layout.covariance_type,
        "named": hasattr(model, "feature_names_in_"),
        "depth": len(network.layers_),
        "converged": network.converged_,
    }
    arrays = network._mixture.units._asdict()
    arrays |= {"cost_history": network.cost_history_, "collapsed_cells": network.collapsed_cells_}
    for depth, (layer, shown) in enumerate(zip(network._layers, network.layers_, strict=True), 1):
        arrays |= _cell_arrays(layout, f"layer{depth}", layer.weights, layer.cells)
        if shown.links is not None:
            arrays[f"layer{depth}.links"] = shown.links
    if isinstance(model, AutoN):
        header["search"] = _describe(model)
        arrays |= _cell_arrays(layout, "stack", model._mixture.weights, model._mixture.cells)
        arrays |= {f"cv_results.{name}": column for name, column in model.cv_results_.items()}
        if model._mixture.dof is not None:
            arrays["stack.dof"] = model._mixture.dof
    try:
        text = json.dumps(header)
    except TypeError as error:
        raise InputError(f"Only text, numbers and booleans can be saved as names and categories: {error}") from error
    with replacing(path) as temporary, temporary.open("wb") as file:
        np.savez_compressed(file, header=np.array(text), allow_pickle=False, **arrays)


def _restore(header: dict[str, Any], arrays: Arrays) -> MixtureEstimator:
    columns = tuple(Column(name, kind, tuple(levels)) for name, kind, levels in header["columns"])
    layout, units = Layout(columns, header["covariance_type"]), Units(arrays["centre"], arrays["scale"])
    names = [f"layer{depth + 1}" for depth in range(header["depth"])]
    network = _create(header["network"], header)
    layers = [_read_cells(layout, name, arrays) for name in names]
    network._adopt(layout, units, layers, [arrays[f"{name}.links"].T for name in names[:-1]])
    network.cost_history_, network.collapsed_cells_ = arrays["cost_history"], arrays["collapsed_cells"]
    network.n_iter_, network.converged_ = len(network.cost_history_), header["converged"]
    if "search" not in header:
        return network
    model, stack = _create(header["search"], header), _read_cells(layout, "stack", arrays)
    results = {name.partition(".")[2]: array for name, array in arrays.items() if name.startswith("cv_results.")}
    model._adopt(network, Mixture(layout, units, stack.weights, stack.cells, arrays.get("stack.dof")), results)
    return model


def load(path: str | Path) -> Any:
    """Read a SoftN, HardN or AutoN that `save` wrote. No code in the file is ever run."""
    with open(path, "rb") as file:
        try:
            arrays = dict(np.lib.npyio.NpzFile(file, allow_pickle=False))
            header = json.loads(str(arrays["header"]))
            if header["format"] <= FORMAT:
                return _restore(header, arrays)
        except (
            zipfile.BadZipFile,
            zlib.error,
            ValueError,
            LookupError,
            TypeError,
            EOFError,
            OSError,
            RuntimeError,
        ) as error:
            raise InputError(f"{path} is damaged, or is not an mdlbench model ({error}).") from error
    raise InputError(
        f"{path} has format {header['format']}, newer than the {FORMAT} that this release knows. Upgrade mdlbench."
    )
