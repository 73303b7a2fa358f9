"""A fitted estimator's density as a NumPyro distribution."""

from numbers import Real
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import gammaln, xlogy
from numpyro.distributions import Distribution, constraints

from mdlbench.arrays import trees
from mdlbench.errors import InputError
from mdlbench.estimators.model import Model
from mdlbench.estimators.views import View
from mdlbench.geometry import tails
from mdlbench.geometry.gaussian import Normal
from mdlbench.tables.kinds import Column, Moments
from mdlbench.tables.schema import Schema


class _Measurements(NamedTuple):
    """Gaussian or Student-t cells over mapped columns. Each part's `log_prob` gives `(..., cells)`."""

    means: Any
    roots: Any  # of the scale matrices: (cells, columns, columns), or their diagonals
    whiteners: Any
    log_peaks: Any
    dof: Any

    @classmethod
    def of(cls, moments: Moments, dof: np.ndarray | None) -> "_Measurements":
        means, covariances = moments
        full = covariances.ndim == 3
        roots = np.linalg.cholesky(covariances) if full else np.sqrt(covariances)
        log_peaks = -np.log(np.sqrt(2 * np.pi) * (roots.diagonal(0, 1, 2) if full else roots)).sum(1)
        if dof is not None:  # here, in float64
            log_peaks = tails.log_density(log_peaks, 0 * dof, dof, np.array(means.shape[1]))
        return cls(means, roots, np.linalg.inv(roots) if full else 1 / roots, log_peaks, dof)

    def _apply(self, matrices: Any, vectors: jax.Array) -> jax.Array:
        return jnp.einsum("...ij,...j->...i", matrices, vectors) if self.roots.ndim == 3 else matrices * vectors

    def log_prob(self, values: jax.Array) -> jax.Array:
        distances = jnp.square(self._apply(self.whiteners, values[..., None, :] - self.means)).sum(-1)
        if self.dof is not None:
            distances = (self.dof + values.shape[-1]) * jnp.log1p(distances / self.dof)
        return self.log_peaks - distances / 2

    def sample(self, key: jax.Array, cells: jax.Array) -> jax.Array:
        normal, scales = jax.random.split(key)
        offsets = self._apply(self.roots[cells], jax.random.normal(normal, self.means[cells].shape))
        if self.dof is not None:
            offsets *= jnp.sqrt(self.dof[cells] / jax.random.chisquare(scales, self.dof[cells]))[..., None]
        return self.means[cells] + offsets


class _Counts(NamedTuple):
    rates: Any

    def log_prob(self, values: jax.Array) -> jax.Array:
        counts = values[..., None, :]
        masses = xlogy(counts, self.rates) - self.rates - gammaln(counts + 1)
        return jnp.where((counts >= 0) & (counts % 1 == 0), masses, -jnp.inf).sum(-1)

    def sample(self, key: jax.Array, cells: jax.Array) -> jax.Array:
        return jax.random.poisson(key, self.rates[cells])


class _Categories(NamedTuple):
    levels: Any  # (columns, most levels), padded with NaN
    chances: Any  # (cells, columns, most levels)

    @classmethod
    def of(cls, columns: list[Column], tables: list) -> "_Categories":
        most = max(len(column.levels) for column in columns)
        levels, chances = np.full((len(columns), most), np.nan), np.zeros((len(tables[0]), len(columns), most))
        for place, (own, table) in enumerate(zip((column.levels for column in columns), tables, strict=True)):
            levels[place, : len(own)] = own if all(isinstance(level, Real) for level in own) else range(len(own))
            chances[:, place, : len(own)] = table
        return cls(levels, chances)

    def log_prob(self, values: jax.Array) -> jax.Array:
        return jnp.log((self.chances * (values[..., None, :, None] == self.levels)).sum(-1)).sum(-1)

    def sample(self, key: jax.Array, cells: jax.Array) -> jax.Array:
        return self.levels[np.arange(len(self.levels)), jax.random.categorical(key, jnp.log(self.chances[cells]))]


def _parts(view: View) -> list[_Measurements | _Counts | _Categories]:
    schema, density, own = view.schema, trees.take(view.density, 0), np.s_[: view.schema.continuous]
    parts: list[_Measurements | _Counts | _Categories] = []
    for (kind, positions), cells in zip(schema.parts.items(), density.cells, strict=True):
        if kind.continuous and schema.factors:
            cells = Normal(
                cells.mean, cells.loadings.mT @ cells.loadings + cells.covariance[..., None] * np.eye(len(positions))
            )
        columns = [schema.columns[i] for i in positions]
        moments = kind.moments(cells, density.scaling[0][own], density.scaling[1][own])
        if kind.continuous:
            parts.append(_Measurements.of(moments, density.dof))
        elif columns[0].levels:
            edges = np.cumsum([len(kind.entries(each)) for each in columns[:-1]], dtype=int)
            parts.append(_Categories.of(columns, list(map(kind.probabilities, np.split(moments.means, edges, 1)))))
        else:
            parts.append(_Counts(moments.means))
    return parts


def _by_column(method: str, schema: Schema, rows: Any) -> Any:
    if not schema.bent:
        return 0 * rows if method == "log_slope" else rows
    return jnp.stack([getattr(column, method)(rows[..., i]) for i, column in enumerate(schema.columns)], -1)


class RowDistribution(Distribution):
    """Over complete rows, with their columns in the table's order. Text categories are their codes from 0."""

    pytree_data_fields = ("log_weights", "parts")
    pytree_aux_fields = ("schemas",)

    def __init__(self, model: Model) -> None:
        if model.schema.spikes:
            raise InputError("A zero-inflated column has both a mass and a density, which NumPyro cannot express.")
        views = [view.some(view.density.weights[0] > 0) for view in model.views]
        self.log_weights = [np.log(view.density.weights[0]) for view in views]
        self.parts, self.schemas = list(map(_parts, views)), tuple(view.schema for view in views)
        super().__init__(event_shape=(len(model.schema.columns),), validate_args=False)

    @constraints.dependent_property(event_dim=1)
    def support(self) -> constraints.Constraint:
        columns = self.schemas[0].columns
        is_discrete = self.schemas[0].continuous < len(columns)
        if is_discrete or any(column.bounds for column in columns):
            return constraints.dependent(is_discrete=is_discrete, event_dim=1)
        return constraints.real_vector

    def log_prob(self, value: Any, intermediates: None = None) -> jax.Array:
        rows: Any = jnp.asarray(value, float)
        if rows.shape[-1:] != self.event_shape:
            raise InputError(f"A row has {self.event_shape[0]} columns; got an array of shape {rows.shape}.")
        joint = []
        for schema, log_weights, parts in zip(self.schemas, self.log_weights, self.parts, strict=True):
            mapped = _by_column("forward", schema, rows)
            each = (
                part.log_prob(mapped[..., np.array(at)]) for part, at in zip(parts, schema.parts.values(), strict=True)
            )
            joint.append(sum(each, log_weights + _by_column("log_slope", schema, mapped).sum(-1, keepdims=True)))
        outside = sum(own.bounds.outside(rows[..., i]) for i, own in enumerate(schema.columns) if own.bounds)
        return jnp.where(outside, -jnp.inf, jax.nn.logsumexp(jnp.concat(joint, axis=-1), axis=-1))

    def sample(self, key: Any, sample_shape: tuple[int, ...] = ()) -> jax.Array:
        choosing, *keys = jax.random.split(key, 1 + len(self.parts[0]))
        cells = jax.random.categorical(choosing, jnp.concat(self.log_weights), shape=sample_shape)
        rows = jnp.zeros(self.shape(sample_shape))
        for schema, log_weights, parts in zip(
            self.schemas, self.log_weights, jax.tree.map(jnp.asarray, self.parts), strict=True
        ):
            own = [
                part.sample(key, cells.clip(0, len(log_weights) - 1)).astype(float)
                for part, key in zip(parts, keys, strict=True)
            ]
            drawn = _by_column("back", schema, jnp.concat(own, axis=-1)[..., np.argsort(schema.order)])
            rows, cells = jnp.where(cells[..., None] >= 0, drawn, rows), cells - len(log_weights)
        return rows
