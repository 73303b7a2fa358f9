"""A fitted density in the data's units, queried block by block."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mdlbench.estimators.encoding import Layout, Units
from mdlbench.geometry.family import Cells
from mdlbench.network.blocks import SMALLEST_BLOCK, block_size
from mdlbench.network.queries import ask, cancellation, draw

# The square of a fitted value must stay finite, even after it is multiplied by a tight cell's precision.
FARTHEST = 1e130
_LONG_BLOCK = 2048


def cancels(magnification: np.ndarray, dtype: np.dtype | type = np.float64) -> np.ndarray:
    """Whether the fast arithmetic would lose digits that matter, or has already ended in NaN."""
    tolerated = 1e-9 if dtype == np.float64 else 1e-3
    return ~(magnification * np.finfo(dtype).eps < tolerated)


@dataclass
class Mixture:
    layout: Layout
    units: Units
    weights: np.ndarray
    cells: Cells  # in the fitted units
    dof: np.ndarray | None = None  # of each cell's Student-t tails

    @cached_property
    def _precise(self) -> bool:
        return bool(cancels(cancellation(self.layout.family(), self.cells)))

    def _blocks(self, query: str, numbers: np.ndarray, missing: bool) -> Iterator[np.ndarray]:
        family = self.layout.family(missing, self._precise and not missing)
        # Two block sizes, so that scoring any number of rows takes at most two compilations.
        size = block_size(family, len(self.weights), 1 if len(numbers) <= 16 * SMALLEST_BLOCK else _LONG_BLOCK)
        for first in range(0, len(numbers), size):
            part, block = numbers[first : first + size].T, np.zeros((family.width, size))
            with np.errstate(over="ignore"):
                block[:, : part.shape[1]] = (part - self.units.centre[:, None]) / self.units.scale[:, None]
            block.clip(-FARTHEST, FARTHEST, out=block)
            yield ask(family, query, block, self.weights, self.cells, self.dof).T[: part.shape[1]]

    def _ask(self, query: str, numbers: np.ndarray, reduce: Callable = np.asarray) -> np.ndarray:
        """The answers, rows first, each block reduced as it comes. Only rows with a NaN pay for marginalising."""
        gaps = np.isnan(numbers).any(1)
        groups = ((numbers[~gaps], False), (numbers[gaps], True)) if gaps.any() else ((numbers, False),)
        answers = np.concatenate([reduce(block) for group in groups for block in self._blocks(query, *group)])
        return answers[np.argsort(np.argsort(gaps, kind="stable"))] if gaps.any() else answers

    def log_density(self, numbers: np.ndarray) -> np.ndarray:
        fitted, log_scale = self._ask("log_density", numbers), np.log(self.units.scale)
        missing = np.isnan(numbers)
        gaps = missing.any(1)
        fitted[~gaps] -= log_scale.sum()
        fitted[gaps] = np.where(missing[gaps].all(1), 0, fitted[gaps] - ~missing[gaps] @ log_scale)
        return fitted

    def posterior(self, numbers: np.ndarray) -> np.ndarray:
        return self._ask("posterior", numbers)

    def likeliest_cell(self, numbers: np.ndarray) -> np.ndarray:
        return self._ask("posterior", numbers, lambda block: block.argmax(1))

    def fill(self, numbers: np.ndarray) -> np.ndarray:
        filled, gaps = numbers.astype(float), np.isnan(numbers).any(1)
        if gaps.any():
            guesses = self.units.centre + self.units.scale * self._ask("filled", filled[gaps])
            filled[gaps] = np.where(np.isnan(filled[gaps]), guesses, filled[gaps])
        return filled

    def sample(self, count: int, random: np.random.RandomState) -> tuple[np.ndarray, np.ndarray]:
        """Rows in fitting order, grouped by the cell that each came from, and those cells."""
        chosen = np.repeat(np.arange(len(self.weights)), random.multinomial(count, self.weights))
        blocks = np.pad(chosen, (0, -count % SMALLEST_BLOCK)).reshape(-1, SMALLEST_BLOCK)
        family = self.layout.family()
        drawn = [draw(family, random.randint(2**63, dtype=np.int64), block, self.cells, self.dof) for block in blocks]
        return self.units.centre + self.units.scale * np.concatenate(drawn)[:count], chosen
