"""A lone model as a JSON header and plain arrays, for its `.npz` file and its pickle. See docs/formats.md."""

import json
from collections.abc import Collection, Mapping
from dataclasses import astuple
from itertools import starmap
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mdlbench import __version__
from mdlbench.arrays import trees
from mdlbench.atomic import replacing
from mdlbench.data.domains import Domain, Domains
from mdlbench.data.scaling import Scaling
from mdlbench.data.schema import Schema
from mdlbench.errors import InputError
from mdlbench.families.base.bounds import Bounds
from mdlbench.families.base.column import Column, plain
from mdlbench.families.base.conjugate import Belief
from mdlbench.families.base.family import Family
from mdlbench.families.base.product import Product
from mdlbench.families.base.warp import Warp
from mdlbench.migrations import MODEL_FORMAT, upgrade_model
from mdlbench.model.mixture import Mixture
from mdlbench.model.model import Continuation, Layer, Learned, Model, Outcome, Predictive

Header = dict[str, Any]
Arrays = dict[str, np.ndarray]


def to_json(value: Any) -> Any:
    """Tag an argument, so that tuples, arrays and mappings with integer keys come back as they were."""
    if isinstance(value, Mapping):
        return {"mapping": [[to_json(key), to_json(item)] for key, item in value.items()]}
    if isinstance(value, np.ndarray | pd.Index | pd.Series | pd.DataFrame):
        return {"array": np.asarray(value).tolist()}
    if isinstance(value, Collection) and not isinstance(value, str):
        items = list(map(to_json, value))
        return {"tuple": items} if isinstance(value, tuple) else items
    if isinstance(value, np.random.RandomState):
        return None
    return plain(value)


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
    """Name each array `prefix.name`, and leave out those that are None."""
    return {f"{prefix}.{name}": array for name, array in arrays.items() if array is not None}


def under(prefix: str, arrays: Arrays) -> Arrays:
    """Undo `prefixed`."""
    return {name.partition(".")[2]: array for name, array in arrays.items() if name.startswith(f"{prefix}.")}


def _column_header(column: Column) -> list:
    warp = column.warp and [float(number) for number in column.warp if np.isfinite(number)]
    return [column.name, column.kind, column.levels, warp, column.bounds and list(column.bounds), column.marks]


def _column(
    name: str | int, kind: str, levels: list, warp: list | None, bounds: list | None, marks: int | None
) -> Column:
    return Column(name, kind, tuple(levels), Warp(*warp) if warp else None, Bounds(*bounds) if bounds else None, marks)


def schema_header(schema: Schema) -> Header:
    columns = list(map(_column_header, schema.columns))
    return {"columns": columns, "covariance_type": schema.covariance_type, "factors": schema.factors}


def _schema(header: Header) -> Schema:
    return Schema(tuple(starmap(_column, header["columns"])), header["covariance_type"], header["factors"])


def _domain(
    dtype: str, low: float | None, high: float | None, step: float | None, levels: list, quantiles: list
) -> Domain:
    return Domain(dtype, low, high, step, tuple(levels), tuple(quantiles))


def _stack_name(index: int) -> str:
    return f"stack{index + 1}" if index else "stack"


def mixture_arrays(mixture: Mixture, known_scaling: Scaling | None = None) -> dict[str, np.ndarray | None]:
    """Its scaling is left out if it is the known one."""
    is_known = known_scaling is not None and np.array_equal(mixture.scaling, known_scaling)
    scaling = {} if is_known else mixture.scaling._asdict()
    cells = mixture.schema.family.to_arrays(mixture.cells)
    return {"weights": mixture.weights, **cells, "firsts": mixture.firsts, **scaling}


def mixture_from(header: Header, arrays: Arrays, known_scaling: Scaling | None = None) -> Mixture:
    """Undo `schema_header` and `mixture_arrays`."""
    schema = _schema(header)
    scaling = known_scaling
    if scaling is None or "centre" in arrays:
        scaling = Scaling(arrays["centre"], arrays["scale"])
    return Mixture(schema, scaling, arrays["weights"], schema.family.from_arrays(arrays), arrays.get("firsts"))


def _continuation_arrays(family: Product, continuation: Continuation) -> Arrays:
    blurs = {f"blur.{part.name}": np.array(blur) for part, blur in zip(family.parts, continuation.blur, strict=True)}
    return blurs | {"unit": continuation.unit_variance, "varying": continuation.varying, "mass": continuation.mass}


def _continuation(family: Product, arrays: Arrays) -> Continuation | None:
    if not arrays:
        return None
    blur = tuple(part.blur_from_array(arrays[f"blur.{part.name}"]) for part in family.parts)
    return Continuation(blur, arrays["unit"], arrays["varying"], arrays["mass"])


def _learned_arrays(family: Product, learned: Learned) -> Arrays:
    arrays = {"strength": learned.strength, "price": learned.price}
    for part, belief in zip(family.parts, learned.prior, strict=True):
        arrays |= prefixed(f"prior_{part.name}", {str(i): leaf for i, leaf in enumerate(trees.leaves(belief))})
    if learned.predictive:
        weights, cells = learned.predictive
        arrays |= prefixed("rows", family.to_arrays(learned.rows))
        arrays |= prefixed("predictive", {"weights": weights, **family.to_arrays(cells)})
    return arrays


def _learned(family: Product, arrays: Arrays) -> Learned | None:
    if "strength" not in arrays:
        return None

    def prior_of(part: Family) -> Belief:
        leaves = under(f"prior_{part.name}", arrays)
        return part.belief_from([leaves[str(i)] for i in range(len(leaves))])

    learned = Learned(arrays["strength"], tuple(map(prior_of, family.parts)), arrays["price"])
    if predictive := under("predictive", arrays):
        rows = family.from_arrays(under("rows", arrays))
        return learned._replace(rows=rows, predictive=Predictive(predictive["weights"], family.from_arrays(predictive)))
    return learned


def to_arrays(model: Model) -> tuple[Header, Arrays]:
    model = trees.take(model, 0)
    family, outcome = model.schema.family, model.outcome
    header = {
        "format": MODEL_FORMAT,
        "mdlbench": __version__,
        **schema_header(model.schema),
        "depth": len(model.layers),
        "converged": bool(outcome.converged),
        "domains": model.domains and [astuple(domain) for domain in model.domains.columns],
        "views": [schema_header(mixture.schema) for mixture in model.stack],
    }
    arrays = {
        **model.scaling._asdict(),
        "cost_history": outcome.history[: outcome.iterations],
        "collapsed_cells": np.flatnonzero(outcome.collapsed),
    }
    if outcome.start_costs is not None:
        arrays["start_costs"] = outcome.start_costs
    if model.continuation:
        arrays |= prefixed("footing", _continuation_arrays(family, model.continuation))
    for number, (layer, links) in enumerate(zip(model.layers, (*model.links, None), strict=True), 1):
        of_layer = {"weights": layer.weights, **family.to_arrays(layer.cells), "links": links}
        if layer.learned:
            of_layer |= _learned_arrays(family, layer.learned)
        arrays |= prefixed(f"layer{number}", of_layer)
    for index, mixture in enumerate(model.stack):
        arrays |= prefixed(_stack_name(index), mixture_arrays(mixture, model.scaling))
    return header, arrays


def from_arrays(header: Header, arrays: Arrays) -> Model:
    """Open this format or any earlier one."""
    header = upgrade_model(header, arrays)
    schema = _schema(header)
    scaling = Scaling(arrays["centre"], arrays["scale"])
    depth = min(header["depth"], len(arrays))  # a damaged header must not make a long loop
    by_layer = [under(f"layer{number}", arrays) for number in range(1, depth + 1)]
    layers = tuple(
        Layer(layer["weights"], schema.family.from_arrays(layer), learned=_learned(schema.family, layer))
        for layer in by_layer
    )
    links = tuple(layer["links"] for layer in by_layer[:-1])
    outcome = Outcome(
        history=arrays["cost_history"],
        iterations=np.array(len(arrays["cost_history"])),
        converged=np.array(header["converged"]),
        collapsed=np.isin(np.arange(len(layers[0].weights)), arrays["collapsed_cells"]),
        sound=np.array(True),
        start_costs=arrays.get("start_costs"),
    )
    continuation = _continuation(schema.family, under("footing", arrays))
    stack = tuple(mixture_from(view, under(_stack_name(i), arrays), scaling) for i, view in enumerate(header["views"]))
    domains = header["domains"] and Domains(tuple(starmap(_domain, header["domains"])))
    return trees.take(Model(schema, scaling, layers, links, outcome, continuation, stack, domains), None)


def write_archive(path: str | Path, header: Header, arrays: Arrays) -> None:
    try:
        text = json.dumps({**header, "arrays": list(arrays)})
    except TypeError as error:
        raise InputError(f"Only text, numbers and booleans can be saved as names and categories: {error}") from error
    with replacing(path) as temporary, temporary.open("wb") as file:
        np.savez_compressed(file, header=np.array(text), allow_pickle=False, **arrays)
