"""What an iteration carries along, and what it needs to know of the rows. Every array begins with an axis of fits."""

from collections.abc import Callable
from functools import reduce
from typing import NamedTuple

import numpy as np

from mdlbench.arrays import Array, namespace, trees
from mdlbench.arrays.backends import backend_of
from mdlbench.arrays.protocol import Result
from mdlbench.data.blocks import Block, Blocks, block_size, numbers_a_row
from mdlbench.engine.plan import Plan, Settings
from mdlbench.families.base.family import Blur, Sums
from mdlbench.model.model import Layer

_ROWS_TO_REPAY_SUMS = 2048


class Statistics(NamedTuple):
    """All that the M-step needs to know of some rows. Those of two sets of rows add up."""

    cost: Array  # (fits,) the rows' weighted negative log-likelihood
    mass: Array  # (fits, cells) the sum of each cell's weighted responsibilities
    sums: Sums  # each family's sufficient statistics


class State(NamedTuple):
    settings: Settings
    blur: Blur
    layers: tuple[Layer, ...]
    cost: Array  # (fits,) for each unit of row weight, at the last E-step
    iterations: Array  # (fits,)
    converged: Array  # (fits,)
    history: Array  # (fits, `Plan.history`)


def in_use(plan: Plan, settings: Settings, depth: int) -> Array:
    """`(fits, cells)`: 1 for each cell of a layer that belongs to the network, and 0 for the spare room."""
    numbers = namespace(settings.cells).arange(plan.widths[depth])
    return (numbers < settings.cells[:, depth, None]).astype(plan.dtype)


def sum_over_rows(plan: Plan, blocks: Blocks, function: Callable[[Block], Result]) -> Result:
    """Add up the results of a function over all rows, a cacheful at a time."""
    cells = plan.widths[0]

    def over(block: Block) -> Result:
        backend = backend_of(block.weights)
        most_missing = None if block.rows.missing is None else block.rows.missing.shape[1]
        # Every piece adds to each cell's sums, so it should hold several rows for each cell.
        fewest = min(9 * cells, _ROWS_TO_REPAY_SUMS)
        size = block_size(backend, numbers_a_row(plan.family, cells, most_missing), fewest)
        return backend.fold(function, trees.total, block, size)

    return reduce(trees.total, map(over, blocks))


def repeat_fits(tree: trees.Tree, fits: int, times: int) -> trees.Tree:
    """Repeat each fit's arrays several times in a row. Those that all fits share stay shared."""
    return tree if times == 1 else trees.for_fits(tree, np.arange(fits).repeat(times))
