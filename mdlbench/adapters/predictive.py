"""What a program's draws say about rows: densities, clusters and derived quantities."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import jax
import numpy as np

from mdlbench.adapters.program import Program, Values
from mdlbench.adapters.standardized import BLOCK_ROWS, in_equal_blocks
from mdlbench.arrays.backends import load_jax

# Partitions are compared pair by pair, so those of this many draws at most.
_COMPARED_DRAWS = 64


def _scores(program: Program, rows: jax.Array, given: Values, draws: Values) -> jax.Array:
    return jax.lax.map(partial(program.row_scores, rows, given), draws)


def _log_density(program: Program, rows: jax.Array, given: Values, draws: Values) -> jax.Array:
    scores = _scores(program, rows, given, draws)
    return jax.nn.logsumexp(scores, axis=0) - np.log(len(scores))


def _labels(program: Program, rows: jax.Array, given: Values, draw: Values) -> jax.Array:
    return jax.vmap(partial(program.row_terms, given, draw))(rows).argmax(1)


def _derived(program: Program, rows: jax.Array, given: Values, draws: Values) -> Values:
    def of_draw(draw: Values) -> Values:
        sites, lone = (program.trace(table, given, draw) for table in (rows, rows[:1]))
        found = {name: site["value"] for name, site in sites.items() if site["type"] == "deterministic"}
        return {name: own for name, own in found.items() if np.shape(own) == np.shape(lone[name]["value"])}

    return jax.lax.map(of_draw, draws)


class Predictive(NamedTuple):
    program: Program
    given: Values
    draws: Values  # each (runs, draws, ...), where a run is a chain or a restart

    @property
    def shape(self) -> tuple[int, ...]:
        return next(iter(self.draws.values())).shape[:2]

    @property
    def pooled(self) -> Values:
        return {name: own.reshape(math.prod(self.shape), *own.shape[2:]) for name, own in self.draws.items()}

    def _in_blocks(self, function: Callable, rows: np.ndarray, draws: Values) -> np.ndarray:
        run = partial(load_jax().run, function, (self.program,), heavy=True)
        return in_equal_blocks(lambda block: run(block, self.given, draws), rows)

    def scores(self, rows: np.ndarray) -> np.ndarray:
        """`(runs, draws, rows)` log-densities."""
        return self._in_blocks(_scores, rows, self.pooled).reshape(*self.shape, -1)

    def log_density(self, rows: np.ndarray) -> np.ndarray:
        return self._in_blocks(_log_density, rows, self.pooled)

    def labels(self, rows: np.ndarray, draw: Values) -> np.ndarray:
        return self._in_blocks(_labels, rows, draw)

    def with_derived(self, rows: np.ndarray) -> Values:
        """The draws, and the deterministic sites but for those that have a value for each row."""
        derived = load_jax().run(_derived, (self.program,), rows, self.given, self.pooled)
        return self.draws | {name: own.reshape(*self.shape, *own.shape[1:]) for name, own in derived.items()}

    def mean_of_first_run(self) -> Values:
        """Within one guide, labels do not switch. A discrete site keeps its first value."""
        first = {name: own[0] for name, own in self.draws.items()}
        return {name: np.array(own.mean(0) if own.dtype.kind == "f" else own[0]) for name, own in first.items()}

    def most_typical(self, rows: np.ndarray) -> Values:
        """The draw that agrees best with the others on which rows go together. The likeliest one overfits."""
        places = np.unique(np.linspace(0, math.prod(self.shape) - 1, _COMPARED_DRAWS, dtype=int))
        draws = [{name: np.array(own[place]) for name, own in self.pooled.items()} for place in places]
        partitions = np.array([self.labels(rows[:: math.ceil(len(rows) / BLOCK_ROWS)], draw) for draw in draws])
        together = partitions[:, None] == partitions[..., None]
        cost = 1 - 2 * together.mean(0)
        return draws[np.argmin([cost[own].sum() for own in together])]
