"""How odd a row is, as a p-value.

A good density is a poor judge of its own rows. It gives a clump of odd rows a tight cell, and its warps pull far values
in. So two other judges are stored, and both see the columns unwarped:

- a *panel* of small mixtures, each fitted to so few rows that it has no cell to spare for odd ones;
- the *margins*, which know how far out the values of each column of numbers go.

A row's score is the verdict of the harsher judge, and its p-value is the share of training rows that score as high.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from mdlbench.arrays import ratio, trees
from mdlbench.arrays.backends import NUMPY
from mdlbench.data.scaling import Scaling
from mdlbench.data.schema import Schema
from mdlbench.families import BERNOULLI, ORDINAL
from mdlbench.families.base.column import Column
from mdlbench.geometry.assignment import log_sum_exp
from mdlbench.model.mixture import Mixture
from mdlbench.model.survival import Survival

MEMBERS = 64  # one for each bit of a row's hash
_KNEE = 6  # in scaled units: beyond it, the margins see a value on a logarithmic scale
_USUAL_TAIL = 0.7 / _KNEE  # the scale of a Gaussian column's tail, as they see it
_MARGINS_SAY = 0.25  # their share of the false alarms, against 1 for the panel
_NUMBERS_AT_A_TIME = 2**21
_MOST_ROWS = 4096


def _rows_at_a_time(table: np.ndarray) -> int:
    return min(_NUMBERS_AT_A_TIME // table.shape[1] + 1, _MOST_ROWS)


def _scaled(scaling: Scaling, numbers: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):
        return scaling.apply(numbers.T[None])[0].T


def row_hashes(scaling: Scaling, numbers: np.ndarray) -> np.ndarray:
    """`(rows,)`. They see seven digits of the scaled values, so that a change of units seldom changes them."""
    rounded = np.nan_to_num(np.arcsinh(_scaled(scaling, numbers)), nan=np.e).astype(np.float32) + np.float32(0)
    multipliers = pd.util.hash_array(np.arange(1, numbers.shape[1] + 1, dtype=np.uint64)) | np.uint64(1)
    return pd.util.hash_array((rounded.view(np.uint32) * multipliers).sum(1))


def are_judges(hashes: np.ndarray) -> np.ndarray:
    """`(members, rows)`: which members judge each row. Only the others may learn from it.

    So no row can vouch for itself, and training rows are judged just as fresh ones are, although none is stored.
    """
    return (hashes >> np.arange(MEMBERS, dtype=np.uint64)[:, None]) & np.uint64(1) > 0


def likeliest_fill(mixture: Mixture, unwarped: np.ndarray) -> np.ndarray:
    """Fill each gap as the row's likeliest cell would. A mean over all cells could fall between two groups."""
    incomplete = np.flatnonzero(np.isnan(unwarped).any(1))
    if not len(incomplete):
        return unwarped
    filled, numbers = unwarped.astype(float), mixture.schema.warp(unwarped[incomplete])
    (cells,) = mixture.likeliest(numbers[None])
    for cell in np.unique(cells):
        (guesses,) = mixture.take_cells(np.s_[cell : cell + 1]).fill(numbers[None, cells == cell])
        rows = incomplete[cells == cell]
        filled[rows] = np.where(np.isnan(filled[rows]), mixture.schema.unwarp(guesses), filled[rows])
    return filled


def _log_densities(batch: Mixture, numbers: np.ndarray) -> np.ndarray:
    """`(members, rows)`. All their cells are scored side by side, so that the rows are laid out once."""
    weights, cells = trees.apply(lambda leaf: leaf.reshape(1, -1, *leaf.shape[2:]), (batch.weights, batch.cells))
    (scores,) = batch._replace(weights=weights, cells=cells).log_joint(numbers[None])
    return NUMPY.run(log_sum_exp, (), np.ascontiguousarray(scores.T).reshape(*batch.weights.shape, -1))


class Panel(NamedTuple):
    batches: tuple[Mixture, ...]  # whose fits are the members
    typical: np.ndarray  # (members,) each one's median surprise on the rows that it judges. NaN if it has no say

    def surprises(self, numbers: np.ndarray, filled: np.ndarray) -> np.ndarray:
        """`(members, rows)`: minus the log-density of each filled row. NaN where the member is not its judge."""
        if not self.batches:
            return np.empty((0, len(numbers)))
        surprises = -np.vstack([_log_densities(batch, filled) for batch in self.batches])
        return np.where(are_judges(row_hashes(self.batches[0].scaling, numbers)), surprises, np.nan)

    def scores(self, surprises: np.ndarray) -> np.ndarray:
        """`(rows,)`: the mean of what the judges find beyond the typical, on a logarithmic scale."""
        excess = surprises - self.typical[:, None]
        return np.arcsinh(ratio(np.nansum(excess, 0), (~np.isnan(excess)).sum(0), np.nan))


class Margins(NamedTuple):
    scaling: Scaling  # (1, columns)
    survivals: Survival  # whose arrays begin (2 × columns of numbers): all upper sides, and then all lower ones

    @classmethod
    def of(cls, schema: Schema, scaling: Scaling, numbers: np.ndarray, weights: np.ndarray) -> "Margins":
        sides = _sides(schema, scaling, numbers)
        # The last entry only keeps the arrays' shapes where there is no column of numbers.
        each = [
            trees.take(Survival.of(side, weights, _USUAL_TAIL), None)
            for side in (*sides, np.full(len(weights), np.nan))
        ]
        return cls(scaling, trees.take(trees.join(each), np.s_[:-1]))

    def log_p(self, schema: Schema, numbers: np.ndarray) -> np.ndarray:
        """`(rows,)`: that of the row's farthest value, times the number of sides on which it could have been."""
        least, sides = np.zeros(len(numbers)), max(len(self.survivals.scale), 1)
        # Below this a value is so common that it leaves its row's p-value at 1.
        common = self.survivals.knots.max(1, where=sides * self.survivals.shares >= 1, initial=-np.inf)
        size = _NUMBERS_AT_A_TIME // 8 // numbers.shape[1] + 1
        for first in range(0, len(numbers), size):
            for index, side in enumerate(_sides(schema, self.scaling, numbers[first : first + size])):
                rare = np.flatnonzero(side >= common[index])
                log_p = trees.take(self.survivals, index).log_p(side[rare])
                least[first + rare] = np.minimum(least[first + rare], log_p)
        return np.minimum(least + np.log(sides), 0)


def has_margins(column: Column) -> bool:
    """Unordered categories have none, even if they are coded as numbers."""
    return column.holds_numbers and (not column.levels or column.kind in (BERNOULLI, ORDINAL))


def _sides(schema: Schema, scaling: Scaling, numbers: np.ndarray) -> np.ndarray:
    """`(2 × columns of numbers, rows)`: how high, and how low, each value is. A power law gets an exponential tail."""
    scaled = _scaled(scaling, numbers).T
    for place, column in enumerate(schema.by_place):
        if column.levels and has_margins(column):  # whose numbers are the levels' codes
            from_first = np.subtract(column.levels, column.levels[0])
            scaled[place] = np.interp(scaled[place], range(len(from_first)), from_first)
    heights = np.arcsinh(scaled[list(map(has_margins, schema.by_place))] / _KNEE)
    return np.vstack([heights, -heights])


def harsher_verdict(of_panel: np.ndarray, of_margins: np.ndarray) -> np.ndarray:
    """A score, from the two judges' log p-values."""
    return -np.minimum(of_panel, of_margins - np.log(_MARGINS_SAY))


class Calibration(NamedTuple):
    """How the training rows scored."""

    of_panel: Survival
    of_verdict: Survival


def log_pvalues(
    mixture: Mixture, panel: Panel, margins: Margins, calibration: Calibration, values: np.ndarray
) -> np.ndarray:
    """`(rows,)` for the values of `Schema.read`. The model's own `mixture` fills gaps, so that all rows compare."""
    schema = mixture.schema.with_warps({})
    size = _rows_at_a_time(values)

    def of_piece(first: int) -> np.ndarray:
        numbers = schema.to_numbers(values[first : first + size])
        scores = panel.scores(panel.surprises(numbers, likeliest_fill(mixture, numbers)))
        verdicts = harsher_verdict(calibration.of_panel.log_p(scores), margins.log_p(schema, numbers))
        return np.where(np.isnan(numbers).all(1), 0, calibration.of_verdict.log_p(verdicts))

    return np.concatenate(list(NUMPY.each(of_piece, range(0, len(values), size))))
