"""A fitted density in the data's units, queried block by block."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mdlbench.estimators.encoding import Layout, Units
from mdlbench.geometry.family import Cells
from mdlbench.network.blocks import SMALLEST_BLOCK, block_size
from mdlbench.network.queries import ask, cancellation, draw

# The square of a fitted value must stay finite, even after it is multiplied by a tight cell's precision.
FARTHEST = 1e130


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

    def _ask(self, query: str, numbers: np.ndarray) -> Iterator[np.ndarray]:
        """The answer for each block, rows first. Only blocks with a NaN pay for marginalising."""
        plain = self.layout.family(False, self._precise)
        size = block_size(plain, len(self.weights), 1 if len(numbers) <= 16 * SMALLEST_BLOCK else 2**20)
        for first in range(0, len(numbers), size):
            part = numbers[first : first + size]
            missing = query == "filled" or bool(np.isnan(part).any())
            family = self.layout.family(True) if missing else plain
            step = min(size, block_size(family, len(self.weights), 1)) if missing else size
            for start in range(0, len(part), step):
                some = part[start : start + step]
                block = np.zeros((family.width, step))
                with np.errstate(over="ignore"):
                    block[:, : len(some)] = ((some - self.units.centre) / self.units.scale).T
                block.clip(-FARTHEST, FARTHEST, out=block)
                yield ask(family, query, block, self.weights, self.cells, self.dof).T[: len(some)]

    def log_density(self, numbers: np.ndarray) -> np.ndarray:
        fitted, log_scale = np.concatenate(list(self._ask("log_density", numbers))), np.log(self.units.scale)
        missing = np.isnan(numbers)
        gaps = missing.any(1)
        fitted[~gaps] -= log_scale.sum()
        fitted[gaps] = np.where(missing[gaps].all(1), 0, fitted[gaps] - ~missing[gaps] @ log_scale)
        return fitted

    def posterior(self, numbers: np.ndarray) -> np.ndarray:
        return np.concatenate(list(self._ask("posterior", numbers)))

    def likeliest_cell(self, numbers: np.ndarray) -> np.ndarray:
        return np.concatenate([block.argmax(1) for block in self._ask("posterior", numbers)])

    def fill(self, numbers: np.ndarray) -> np.ndarray:
        filled, gaps = numbers.astype(float), np.isnan(numbers).any(1)
        if gaps.any():
            guesses = self.units.centre + self.units.scale * np.concatenate(
                list(self._ask("filled", filled[gaps]))
            )
            filled[gaps] = np.where(np.isnan(filled[gaps]), guesses, filled[gaps])
        return filled

    def sample(self, count: int, random: np.random.RandomState) -> tuple[np.ndarray, np.ndarray]:
        """Rows in fitting order, grouped by the cell that each came from, and those cells."""
        chosen = np.repeat(np.arange(len(self.weights)), random.multinomial(count, self.weights))
        blocks = np.pad(chosen, (0, -count % SMALLEST_BLOCK)).reshape(-1, SMALLEST_BLOCK)
        family = self.layout.family()
        drawn = [
            draw(family, random.randint(2**63, dtype=np.int64), block, self.cells, self.dof)
            for block in blocks
        ]
        return self.units.centre + self.units.scale * np.concatenate(drawn)[:count], chosen
