"""From every stored format of a model to the next, so that no other code knows of an old one. See docs/formats.md.

`import mdlbench` loads this module, so that any old pickle finds its classes. It therefore imports nothing heavy.
"""

import sys
from collections.abc import Mapping
from functools import partial
from importlib import import_module
from types import ModuleType, SimpleNamespace
from typing import Any

MODEL_FORMAT = 4
_Header = dict[str, Any]


def _from_format_1(header: _Header, arrays: Mapping) -> _Header:
    """Format 2 gave each column a warp."""
    return {"backend": "auto", **header, "columns": [[*column, None] for column in header["columns"]]}


def _from_format_2(header: _Header, arrays: Mapping) -> _Header:
    """Format 3 gave each column bounds and a mark of zeros, let a stack have several schemas, and listed the arrays."""
    columns = [[*column, None, None] for column in header["columns"]]
    schema = {"columns": columns, "covariance_type": header["covariance_type"], "factors": 0}
    return {"arrays": list(arrays), **header, **schema, "views": [schema] if "stack.weights" in arrays else []}


def _from_format_3(header: _Header, arrays: Mapping) -> _Header:
    """Format 4 says how the table was read, and what its columns can hold. Before, durations had their file's unit."""
    return {**header, "read_options": {}, "durations_in_seconds": False, "domains": None}


_STEPS = {1: _from_format_1, 2: _from_format_2, 3: _from_format_3}


def upgrade_model(header: _Header, arrays: Mapping) -> _Header:
    """Return the header as the current format has it. No format has changed the meaning of an array."""
    for old_format in range(header["format"], MODEL_FORMAT):
        header = {**_STEPS[old_format](header, arrays), "format": old_format + 1}
    return header


def _cell_arrays(prefix: str, weights: Any, cells: Any, kinds: list[str]) -> dict[str, Any]:
    arrays = {"weights": weights}
    for kind, part in zip(kinds, cells if len(kinds) > 1 else [cells], strict=True):
        arrays |= {"mean": part.mean, "covariance": part.covariance} if kind == "gaussian" else {kind: part}
    return {f"{prefix}.{name}": array for name, array in arrays.items()}


def _arrays_of_objects(state: dict[str, Any]) -> tuple[_Header, dict[str, Any]]:
    """A pickle of format 1 holds objects. Take them out of its state, and return what a file would have held."""
    mixture = state.pop("_mixture")
    columns = mixture.layout.columns
    present = {column.kind for column in columns}
    kinds = [kind for kind in ("gaussian", "bernoulli", "categorical", "poisson") if kind in present]
    if "best_estimator_" in state:  # an AutoN, whose network has been opened already
        header, arrays = state["best_estimator_"].__getstate__()["_model"]
        arrays |= _cell_arrays("stack", mixture.weights, mixture.cells, kinds)
        arrays |= {"stack.centre": mixture.units.centre, "stack.scale": mixture.units.scale}
        arrays |= {} if mixture.dof is None else {"stack.dof": mixture.dof}
    else:
        layers = state.pop("_layers")
        header = {"depth": len(layers), "converged": state["converged_"]}
        arrays = {"centre": mixture.units.centre, "scale": mixture.units.scale}
        arrays |= {"cost_history": state["cost_history_"], "collapsed_cells": state["collapsed_cells_"]}
        for number, (layer, shown) in enumerate(zip(layers, state["layers_"], strict=True), 1):
            arrays |= _cell_arrays(f"layer{number}", layer.weights, layer.cells, kinds)
            arrays |= {} if shown.links is None else {f"layer{number}.links": shown.links}
    described = [[column.name, column.kind, column.levels] for column in columns]
    return header | {"format": 1, "columns": described, "covariance_type": mixture.layout.covariance_type}, arrays


def upgrade_pickle(state: dict[str, Any]) -> dict[str, Any]:
    """Return a pickled estimator's state as the current format has it. Its `_model` is left for `upgrade_model`."""
    state = dict(state)
    if "_mixture" in state:
        state["_model"] = _arrays_of_objects(state)
    if "_model" in state and state["_model"][0]["format"] < 4:
        state["durations_in_seconds_"] = False
    if "selection_" in state:  # a ClusterN, which had no tree before format 4
        state = {"linkage_": None, "column_importance_": None} | state
    return state


# The classes that released pickles name, and where each is now. None is for one whose attributes alone are needed.
_MOVED_CLASSES: dict[str, dict[str, str | None]] = {
    "estimators.clustering.estimator": {"ClusterN": "estimators.clusters.ClusterN"},
    "estimators.encoding": {
        "CellParameters": "model.description.CellParameters",
        "Layout": None,
        "Units": "data.scaling.Scaling",
    },
    "estimators.mixture": {"Mixture": None},
    "estimators.model": {"FittedLayer": "model.description.FittedLayer"},
    "geometry.gaussian": {"Normal": "families.gaussian.normal.Normal"},
    "network.problem": {"Layer": "model.model.Layer"},
    "tables.bounds": {"Bounds": "families.base.bounds.Bounds"},
    "tables.kinds": {"Column": "families.base.column.Column"},
    "tables.schema": {"CellParameters": "model.description.CellParameters"},
    "tables.warps": {"Warp": "families.base.warp.Warp"},
}


def _find_moved(classes: dict[str, str | None], name: str) -> type:
    if name not in classes:
        raise AttributeError(name)
    if (home := classes[name]) is None:
        return SimpleNamespace
    module, _, new_name = home.rpartition(".")
    return getattr(import_module(f"mdlbench.{module}"), new_name)


def register_moved_classes() -> None:
    """Stand in for the modules that are gone."""
    for name, classes in _MOVED_CLASSES.items():
        module = sys.modules.setdefault(f"mdlbench.{name}", ModuleType(f"mdlbench.{name}"))
        vars(module)["__getattr__"] = partial(_find_moved, classes)
