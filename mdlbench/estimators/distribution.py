"""A fitted estimator's density as a NumPyro distribution."""

from numbers import Real
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import gammaln, xlogy
from numpyro.distributions import Distribution, constraints
from scipy import special

from mdlbench.errors import InputError
from mdlbench.estimators.model import Model
from mdlbench.geometry import trees
from mdlbench.tables.kinds import Column, Moments


class _Measurements(NamedTuple):
    """Gaussian or Student-t cells over warped columns. Each part's `log_prob` gives `(..., cells)`."""

    means: Any
    roots: Any  # of the scale matrices: (cells, columns, columns), or their diagonals
    whiteners: Any
    log_peaks: Any
    dof: Any
    warps: Any  # (3, columns), with a stretch of 0 for no warp

    @classmethod
    def of(cls, moments: Moments, dof: np.ndarray | None, columns: list[Column]) -> "_Measurements":
        (means, covariances), d = moments, len(columns)
        full = covariances.ndim == 3
        roots = np.linalg.cholesky(covariances) if full else np.sqrt(covariances)
        log_peaks = -np.log(np.sqrt(2 * np.pi) * (roots.diagonal(0, 1, 2) if full else roots)).sum(1)
        if dof is not None:
            log_peaks += special.gammaln((dof + d) / 2) - special.gammaln(dof / 2) + d / 2 * np.log(2 / dof)
        warps = np.array([column.warp or (0, 1, 0) for column in columns], float).T
        return cls(means, roots, np.linalg.inv(roots) if full else 1 / roots, log_peaks, dof, warps)

    def _apply(self, matrices: Any, vectors: jax.Array) -> jax.Array:
        return jnp.einsum("...ij,...j->...i", matrices, vectors) if self.roots.ndim == 3 else matrices * vectors

    def log_prob(self, values: jax.Array) -> jax.Array:
        origin, width, stretch = self.warps
        reach, is_warped = (values - origin) / width, stretch > 0
        slopes = jnp.where(is_warped, stretch / width / jnp.hypot(1, reach), 1)
        offsets = jnp.where(is_warped, stretch * jnp.arcsinh(reach), values)[..., None, :] - self.means
        distances = jnp.square(self._apply(self.whiteners, offsets)).sum(-1)
        if self.dof is not None:
            distances = (self.dof + values.shape[-1]) * jnp.log1p(distances / self.dof)
        return self.log_peaks - distances / 2 + jnp.log(slopes).sum(-1, keepdims=True)

    def sample(self, key: jax.Array, cells: jax.Array) -> jax.Array:
        (normal, tails), (origin, width, stretch) = jax.random.split(key), self.warps
        offsets = self._apply(self.roots[cells], jax.random.normal(normal, self.means[cells].shape))
        if self.dof is not None:
            offsets *= jnp.sqrt(self.dof[cells] / jax.random.chisquare(tails, self.dof[cells]))[..., None]
        warped = self.means[cells] + offsets
        return jnp.where(
            stretch > 0, origin + width * jnp.sinh(warped / jnp.where(stretch > 0, stretch, np.inf)), warped
        )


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


class RowDistribution(Distribution):
    """Over complete rows, with their columns in the table's order. Text categories are their codes from 0."""

    pytree_data_fields = ("log_weights", "parts")
    pytree_aux_fields = ("positions", "is_continuous")

    def __init__(self, model: Model) -> None:
        schema, density = model.schema, trees.take(model.density, 0)
        used, own = density.weights > 0, np.s_[: schema.continuous]
        dof = None if density.dof is None else density.dof[used]
        self.log_weights = np.log(density.weights[used])
        self.parts: list[_Measurements | _Counts | _Categories] = []
        for (kind, positions), cells in zip(schema.parts.items(), trees.take(density.cells, used), strict=True):
            columns = [schema.columns[i] for i in positions]
            moments = kind.moments(cells, density.scaling[0][own], density.scaling[1][own])
            if kind.continuous:
                self.parts.append(_Measurements.of(moments, dof, columns))
            elif columns[0].levels:
                entries = np.split(
                    moments.means, np.cumsum([len(kind.entries(each)) for each in columns[:-1]], dtype=int), 1
                )
                self.parts.append(_Categories.of(columns, list(map(kind.probabilities, entries))))
            else:
                self.parts.append(_Counts(moments.means))
        self.positions = tuple(map(tuple, schema.parts.values()))
        self.is_continuous = schema.continuous == len(schema.columns)
        super().__init__(event_shape=(len(schema.columns),), validate_args=False)

    @constraints.dependent_property(event_dim=1)
    def support(self) -> constraints.Constraint:
        return constraints.real_vector if self.is_continuous else constraints.dependent(is_discrete=True, event_dim=1)

    def log_prob(self, value: Any, intermediates: None = None) -> jax.Array:
        rows = jnp.asarray(value, float)
        if rows.shape[-1:] != self.event_shape:
            raise InputError(f"A row has {self.event_shape[0]} columns; got an array of shape {rows.shape}.")
        each = (part.log_prob(rows[..., np.array(at)]) for part, at in zip(self.parts, self.positions, strict=True))
        return jax.nn.logsumexp(sum(each, self.log_weights), axis=-1)

    def sample(self, key: Any, sample_shape: tuple[int, ...] = ()) -> jax.Array:
        choosing, *keys = jax.random.split(key, 1 + len(self.parts))
        cells = jax.random.categorical(choosing, self.log_weights, shape=sample_shape)
        parts = jax.tree.map(jnp.asarray, self.parts)
        rows = jnp.concat(
            [part.sample(key, cells).astype(float) for part, key in zip(parts, keys, strict=True)], axis=-1
        )
        return rows[..., np.argsort(np.concatenate(self.positions))]
