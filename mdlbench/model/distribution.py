"""A model's density as a NumPyro distribution. Each family supplies the NumPyro form of its own cells."""

from collections.abc import Callable, Iterator, Sequence
from numbers import Real
from typing import Any, cast

import jax
import jax.numpy as jnp
import numpy as np
from numpyro.distributions import Distribution, constraints
from numpyro.distributions.distribution import validation_enabled

from mdlbench.arrays import trees
from mdlbench.data.schema import Schema
from mdlbench.errors import InputError
from mdlbench.families.base.column import Column
from mdlbench.model.density import Density


def _level_values(column: Column) -> np.ndarray:
    """What stands for each level in a row: the level itself, or its code if any is text."""
    are_numbers = all(isinstance(level, Real) for level in column.levels)
    return np.array(column.levels if are_numbers else range(len(column.levels)), float)


def _level_table(columns: Sequence[Column]) -> np.ndarray:
    """`(columns, most levels)`, padded with NaN."""
    table = np.full((len(columns), max(len(column.levels) for column in columns)), np.nan)
    for row, column in zip(table, columns, strict=True):
        row[: len(column.levels)] = _level_values(column)
    return table


def _part_log_prob(cells: Distribution, columns: Sequence[Column], numbers: jax.Array) -> jax.Array:
    """From `(..., columns)` numbers of one family to `(..., cells)` log-densities."""
    numbers = numbers[..., None, :]
    if not columns[0].levels:
        return jnp.where(cells.support(numbers), cells.log_prob(numbers), -jnp.inf)
    matches = numbers[..., None] == _level_table(columns)
    return jnp.where(matches.any(-1).all(-1), cells.log_prob(matches.argmax(-1)), -jnp.inf)


def _part_sample(chosen: Distribution, columns: Sequence[Column], key: jax.Array) -> jax.Array:
    drawn = chosen.sample(key)
    if columns[0].levels:
        drawn = jnp.asarray(_level_table(columns))[np.arange(len(columns)), drawn]
    return drawn.astype(float)


def _by_place(schema: Schema, function: Callable[[Column, Any], Any], rows: jax.Array) -> jax.Array:
    """Apply a method of `Column` to those of the `(..., columns)` rows' columns that have bounds or a warp."""
    for place, column in schema.mapped_columns.items():
        rows = rows.at[..., place].set(function(column, rows[..., place]))
    return rows


class RowDistribution(Distribution):
    """Over complete rows, with their columns in the table's order. Text categories are their codes from 0."""

    # Each has an entry for each mixture of the density. Those of the last two have one for each part of its family.
    pytree_data_fields = ("log_weights", "parameters")
    pytree_aux_fields = ("schemas", "builders")

    def __init__(self, density: Density) -> None:
        if density[0].schema.spikes:
            raise InputError("A zero-inflated column has both a mass and a density, which NumPyro cannot express.")
        mixtures = [trees.take(mixture.take_cells(mixture.weights[0] > 0), 0) for mixture in density]
        forms = [mixture.schema.family.numpyro_forms(mixture.cells, *mixture.scaling) for mixture in mixtures]
        self.schemas = tuple(mixture.schema for mixture in mixtures)
        self.log_weights = [np.log(mixture.weights) for mixture in mixtures]
        self.builders = tuple(tuple(form.build for form in parts) for parts in forms)
        self.parameters = [[form.parameters for form in parts] for parts in forms]
        super().__init__(event_shape=(len(self.schemas[0].columns),), validate_args=False)

    @constraints.dependent_property(event_dim=1)
    def support(self) -> constraints.Constraint:
        columns = self.schemas[0].columns
        is_discrete = self.schemas[0].continuous < len(columns)
        if is_discrete or any(column.bounds for column in columns):
            return constraints.dependent(is_discrete=is_discrete, event_dim=1)
        return constraints.real_vector

    def _parts(self, mixture: int, cells: Any = np.s_[:]) -> Iterator[tuple[Distribution, slice]]:
        """Give the distribution of these cells for each part of one mixture's family, with that part's places."""
        places = self.schemas[mixture].family.columns
        for build, parameters, part_places in zip(
            self.builders[mixture], self.parameters[mixture], places, strict=True
        ):
            with validation_enabled(False):
                distribution = build(*(jnp.asarray(parameter)[cells] for parameter in parameters))
            yield distribution, part_places

    def _log_joint(self, mixture: int, rows: jax.Array) -> jax.Array:
        """`(..., cells)` of one mixture."""
        schema = self.schemas[mixture]
        numbers = _by_place(schema, Column.forward, rows[..., np.array(schema.order)])
        log_joint = self.log_weights[mixture]
        for place, column in schema.mapped_columns.items():
            log_joint = log_joint + column.log_slope(cast(Any, numbers[..., place, None]))
        for cells, places in self._parts(mixture):
            log_joint = log_joint + _part_log_prob(cells, schema.by_place[places], numbers[..., places])
        return log_joint

    def log_prob(self, value: Any, intermediates: None = None) -> jax.Array:
        rows: Any = jnp.asarray(value, float)
        if rows.shape[-1:] != self.event_shape:
            raise InputError(f"A row has {self.event_shape[0]} columns; got an array of shape {rows.shape}.")
        log_joint = jnp.concat([self._log_joint(mixture, rows) for mixture in range(len(self.schemas))], axis=-1)
        columns = enumerate(self.schemas[0].columns)
        is_outside = sum(column.bounds.outside(rows[..., position]) for position, column in columns if column.bounds)
        return jnp.where(is_outside, -jnp.inf, jax.nn.logsumexp(log_joint, axis=-1))

    def sample(self, key: Any, sample_shape: tuple[int, ...] = ()) -> jax.Array:
        """Every mixture draws every row, and a row keeps the draw of the mixture that holds its cell."""
        choice_key, *part_keys = jax.random.split(key, 1 + len(self.builders[0]))
        cells = jax.random.categorical(choice_key, jnp.concat(self.log_weights), shape=sample_shape)
        rows = jnp.zeros(self.shape(sample_shape))
        for mixture, schema in enumerate(self.schemas):
            width = len(self.log_weights[mixture])
            parts = zip(self._parts(mixture, cells.clip(0, width - 1)), part_keys, strict=True)
            numbers = [_part_sample(chosen, schema.by_place[places], part_key) for (chosen, places), part_key in parts]
            drawn = _by_place(schema, Column.back, jnp.concat(numbers, axis=-1))[..., schema.places]
            rows = jnp.where(cells[..., None] >= 0, drawn, rows)
            cells = cells - width
        return rows
