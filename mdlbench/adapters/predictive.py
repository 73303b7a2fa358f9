"""What a program's draws say about rows: densities, clusters and derived quantities."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from mdlbench.adapters import diagnostics
from mdlbench.adapters.program import Program, Site, Values
from mdlbench.adapters.row_latents import integrated_terms
from mdlbench.adapters.standardized import BLOCK_ROWS, in_equal_blocks
from mdlbench.arrays.backends import load_jax


def _terms(program: Program, groups: int, rows: jax.Array, given: Values, draw: Values, key: jax.Array) -> jax.Array:
    """Independent estimates of the log of each row's joint density with each cluster: `(groups, clusters, rows)`.

    Without continuous latents for each row there is one group, which is exact.
    """
    if program.row_axes:
        return jax.vmap(partial(integrated_terms, program, groups, given, draw, key), out_axes=2)(rows)
    return jax.vmap(partial(program.row_terms, given, draw), out_axes=1)(rows)[None]


def _estimates(program: Program, groups: int, rows: jax.Array, given: Values, draws: Values) -> jax.Array:
    """`(draws, groups, rows)` log-densities."""
    keys = jax.random.split(jax.random.key(0), len(next(iter(draws.values()))))
    return jax.lax.map(lambda each: jax.nn.logsumexp(_terms(program, groups, rows, given, *each), 1), (draws, keys))


def _log_mean(log_densities: jax.Array, axis: int) -> jax.Array:
    return jax.nn.logsumexp(log_densities, axis) - np.log(log_densities.shape[axis])


def _scores(program: Program, groups: int, rows: jax.Array, given: Values, draws: Values) -> jax.Array:
    return _log_mean(_estimates(program, groups, rows, given, draws), 1)


def _log_density(program: Program, groups: int, rows: jax.Array, given: Values, draws: Values) -> jax.Array:
    """Each row's log-density, and below it the standard error that comes from importance sampling."""
    estimates = _estimates(program, groups, rows, given, draws)
    log_density = _log_mean(_log_mean(estimates, 1), 0)
    if not program.row_axes:
        return jnp.stack([log_density, jnp.zeros_like(log_density)])
    variances = jnp.exp(estimates - log_density).var(1, ddof=1) / groups
    return jnp.stack([log_density, jnp.sqrt(variances.sum(0)) / len(estimates)])


def _labels(program: Program, groups: int, rows: jax.Array, given: Values, draw: Values) -> jax.Array:
    return jax.nn.logsumexp(_terms(program, groups, rows, given, draw, jax.random.key(0)), 0).argmax(0)


def _derived(program: Program, rows: jax.Array, given: Values, draws: Values) -> Values:
    """A site that depends on the rows' own continuous latents, which are not kept, comes out as NaN."""
    unknown = dict.fromkeys(program.row_axes, _unknown_value)

    def of_draw(draw: Values) -> Values:
        sites, lone = (program.trace(table, given, draw | unknown) for table in (rows, rows[:1]))
        found = {name: site["value"] for name, site in sites.items() if site["type"] == "deterministic"}
        return {name: own for name, own in found.items() if np.shape(own) == np.shape(lone[name]["value"])}

    return jax.lax.map(of_draw, draws)


def _unknown_value(site: Site) -> jax.Array:
    return jnp.full(site["fn"].shape(site["kwargs"]["sample_shape"]), jnp.nan)


class Predictive(NamedTuple):
    program: Program
    given: Values
    draws: Values  # each (runs, draws, ...), where a run is a chain or a restart
    groups: int  # of particles, for each draw, if rows have continuous latents

    @property
    def shape(self) -> tuple[int, ...]:
        return next(iter(self.draws.values())).shape[:2]

    @property
    def pooled(self) -> Values:
        return {name: own.reshape(math.prod(self.shape), *own.shape[2:]) for name, own in self.draws.items()}

    def _in_blocks(self, function: Callable, rows: np.ndarray, draws: Values) -> np.ndarray:
        run = partial(load_jax().run, function, (self.program, self.groups), heavy=True)
        return in_equal_blocks(lambda block: run(block, self.given, draws), rows)

    def scores(self, rows: np.ndarray) -> np.ndarray:
        """`(runs, draws, rows)` log-densities."""
        return self._in_blocks(_scores, rows, self.pooled).reshape(*self.shape, -1)

    def log_density(self, rows: np.ndarray) -> np.ndarray:
        return self._in_blocks(_log_density, rows, self.pooled)[0]

    def standard_errors(self, rows: np.ndarray) -> np.ndarray:
        return self._in_blocks(_log_density, rows, self.pooled)[1]

    def labels(self, rows: np.ndarray, draw: Values) -> np.ndarray:
        return self._in_blocks(_labels, rows, draw)

    def with_derived(self, rows: np.ndarray) -> Values:
        """The draws, and the deterministic sites but for those that have a value for each row."""
        derived = load_jax().run(_derived, (self.program,), rows, self.given, self.pooled)
        derived = {name: own for name, own in derived.items() if not (own.size and np.isnan(own).all())}
        return self.draws | {name: own.reshape(*self.shape, *own.shape[1:]) for name, own in derived.items()}

    def mean_of_first_run(self) -> Values:
        """Within one guide, labels do not switch. A discrete site keeps its first value."""
        first = {name: own[0] for name, own in self.draws.items()}
        return {name: np.array(own.mean(0) if own.dtype.kind == "f" else own[0]) for name, own in first.items()}

    def most_typical(self, rows: np.ndarray) -> Values:
        """The draw that agrees best with the others on which rows go together."""
        places = diagnostics.spaced_places(math.prod(self.shape))
        draws = [{name: np.array(own[place]) for name, own in self.pooled.items()} for place in places]
        partitions = np.array([self.labels(rows[:: math.ceil(len(rows) / BLOCK_ROWS)], draw) for draw in draws])
        return draws[diagnostics.most_typical(partitions)]
