"""A lone model's cells in the data's units, as estimators show them and plots draw them."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mdlbench.arrays import trees
from mdlbench.data.schema import Schema
from mdlbench.families import FAMILIES, GAUSSIAN
from mdlbench.families.base.family import Family, Moments
from mdlbench.families.gaussian.normal import stretched
from mdlbench.model.model import Model


class CellParameters(NamedTuple):
    """A layer's cells in the data's units."""

    means: np.ndarray
    """`(cells, columns)`: a mean, a rate, a mean level, the share of a Bernoulli column's second value, or NaN."""
    covariances: np.ndarray | None
    """Of the Gaussian columns, shaped as in scikit-learn's `GaussianMixture`."""
    probabilities: dict[str | int, pd.DataFrame]
    """For each Bernoulli, categorical or ordinal column, a table of cells by values."""


class FittedLayer(NamedTuple):
    weights: np.ndarray
    cells: CellParameters
    links: np.ndarray | None
    """`(cells, cells above)`, each row summing to 1. None in the top layer."""


def _read_only(value: Any) -> Any:
    """Changing what is shown would not change the model, so it is refused."""
    return np.lib.stride_tricks.as_strided(value, writeable=False) if isinstance(value, np.ndarray) else value


def _moments_of_numbers(model: Model, depth: int) -> tuple[Moments, ...]:
    cells, scaling = trees.take((model.layers[depth].cells, model.scaling), 0)
    return model.schema.family.moments(cells, *scaling)


def layer_moments(model: Model, depth: int) -> list[Moments]:
    """For each part of the family. A column with bounds or a warp has its median, and its spread to first order."""
    schema = model.schema

    def unmapped(part: Family, moments: Moments) -> Moments:
        if not (part.is_gaussian and schema.mapped_columns):
            return moments
        return Moments(schema.to_values(moments.means), stretched(moments.covariances, schema.stretch(moments.means)))

    return list(map(unmapped, schema.family.parts, _moments_of_numbers(model, depth)))


def _shown_covariances(schema: Schema, moments: list[Moments], depth: int) -> np.ndarray | None:
    if not schema.continuous:
        return None
    covariances = schema.family.entry_of(GAUSSIAN, moments).covariances
    if schema.covariance_type == "spherical":
        return covariances[:, 0]
    if schema.is_tied and depth == 0:
        return covariances.mean(0)  # the cells' differ only where a warp stretches them
    return covariances


def _cell_parameters(model: Model, depth: int) -> CellParameters:
    schema, moments = model.schema, layer_moments(model, depth)
    entry_means = np.hstack([part.means for part in moments])
    entry_positions = np.array([position for position, _ in schema.entries()])
    means = np.full((len(entry_means), len(schema.columns)), np.nan)
    probabilities = {}
    for position, column in zip(schema.order, schema.by_place, strict=True):
        family, column_entries = FAMILIES[column.kind], entry_means[:, entry_positions == position]
        means[:, position] = family.column_mean(column, column_entries)
        if (table := family.probabilities(column_entries)) is not None:
            probabilities[column.name] = pd.DataFrame(_read_only(table), columns=list(column.levels), copy=False)
    for place, domain in model.gaussian_domains().items():
        means[:, schema.order[place]] = domain.clipped(means[:, schema.order[place]])
    covariances = _shown_covariances(schema, moments, depth)
    return CellParameters(_read_only(means[:, : len(schema.shown)]), _read_only(covariances), probabilities)


def describe_layers(model: Model) -> list[FittedLayer]:
    links = (*trees.take(model.links, 0), None)
    return [
        FittedLayer(_read_only(layer.weights[0]), _cell_parameters(model, depth), _read_only(links[depth]))
        for depth, layer in enumerate(model.layers)
    ]


def column_parameters(model: Model) -> dict[str, np.ndarray]:
    """What each cell of layer 1 has for a column besides its mean, under titles such as "visits dispersion"."""
    family = model.schema.family
    parameters: dict[str, np.ndarray] = {}
    for part, places, cells in zip(family.parts, family.columns, trees.take(model.layers[0].cells, 0), strict=True):
        for name, values in part.column_parameters(cells).items():
            titles = (f"{column.name} {name}" for column in model.schema.by_place[places])
            parameters |= dict(zip(titles, values.T, strict=True))
    return parameters


def learned_strengths(model: Model) -> pd.DataFrame | None:
    """The strengths of the conjugate link, with a row for the priors of each layer."""
    strengths = [layer.learned.strength[0, 0] for layer in model.layers if layer.learned]
    if not strengths:
        return None
    family, columns = model.schema.family, model.schema.by_place
    parts = zip(family.parts, family.columns, strict=True)
    names = [name for part, places in parts for name in part.block_names(columns[places])]
    return pd.DataFrame(strengths, pd.RangeIndex(1, len(strengths) + 1, name="layer"), names)


def family_attributes(model: Model) -> dict[str, Any]:
    """Every family's own attributes, such as `dof_`. They are None where this model has no such thing."""
    attributes = dict.fromkeys(name for family in FAMILIES.values() for name in family.attribute_names)
    schema = model.schema
    cells, (_, scale) = trees.take((model.layers[0].cells, model.scaling), 0)
    parts = zip(schema.family.parts, schema.family.columns, cells, _moments_of_numbers(model, 0), strict=True)
    for part, columns, part_cells, moments in parts:
        is_mapped = part.is_gaussian and schema.mapped_columns
        units = scale[columns] * (schema.stretch(moments.means) if is_mapped else np.ones((model.widths[0], 1)))
        attributes |= part.attributes(part_cells, units)
    return {name: _read_only(value) for name, value in attributes.items()}
