"""Whether new rows are like the training rows, from a *census* of each: counts in a few bins for every column.

Each column is asked some yes-or-no questions: is the value missing, is it this category, is it above this cut?
Fisher's exact test compares the two tables' answers, and Bonferroni's correction allows for the number of questions.
So the p-values hold for files of any length, and for columns of any shape.
"""

from typing import NamedTuple

import numpy as np
from scipy.stats import hypergeom

from mdlbench.arrays import shares
from mdlbench.data.data import Data
from mdlbench.data.schema import Schema
from mdlbench.families import ORDINAL
from mdlbench.families.base.column import Column

_LEVELS = (0.01, 0.1, 0.25, 0.5, 0.75, 0.9, 0.99)  # of the quantiles, on each side of which lies a cut
# A quantile is rounded to the power of ten below this many scaled units. Its cuts lie that far from it, so that no
# error of rounding moves tied values across them.
_BESIDE = 1e-3
_LEAST_SPREAD = 1e-9  # in scaled units
_FALSE_ALARMS = 0.01  # at most this share of the files that have not moved is said to have
QUANTILES = len(_LEVELS)


class Bins(NamedTuple):
    """Of the table's own columns, by position. A column of categories has a bin for each, and ignores these."""

    quantiles: np.ndarray  # (columns, levels)
    beside: np.ndarray  # (columns,) how far from each of them lie its two cuts
    centre: np.ndarray  # (columns,) the training rows' mean
    spread: np.ndarray  # (columns,) and their standard deviation

    @classmethod
    def of(cls, data: Data, tame: Data) -> "Bins":
        """`tame` lacks the rows whose wild values would decide the spread."""
        schema, found = data.schema, []
        for place in schema.places[: len(schema.shown)]:
            origin, unit = data.scaling.centre[0, place], data.scaling.scale[0, place]
            values, weights = _observed(data, place)
            quantiles = np.quantile(values, _LEVELS, weights=weights, method="inverted_cdf")
            values, weights = _observed(tame, place)
            scaled = (values - origin) / unit
            mean = np.average(scaled, weights=weights)
            deviation = np.sqrt(np.average((scaled - mean) ** 2, weights=weights))
            spread = unit * (deviation if deviation > _LEAST_SPREAD else 1)
            step = 10 ** np.floor(np.log10(_BESIDE * unit))
            found.append((np.round(quantiles / step) * step, step, origin + unit * mean, spread))
        return cls(*map(np.array, zip(*found, strict=True)))

    def cuts(self, position: int) -> np.ndarray:
        """Those below the quantiles, and then those above them."""
        quantiles, beside = self.quantiles[position], self.beside[position]
        return np.concatenate([quantiles - beside, quantiles + beside])

    def codes(self, position: int, values: np.ndarray) -> np.ndarray:
        """The bin of each number."""
        return np.sort(self.cuts(position)).searchsorted(values)


def _observed(data: Data, place: int) -> tuple[np.ndarray, np.ndarray]:
    """A column's values and their weights; or one 0, if the sample holds none."""
    values = data.schema.column_values(data.numbers[0], place)
    is_observed = ~np.isnan(values)
    return (values[is_observed], data.row_weights[is_observed]) if is_observed.any() else (np.zeros(1), np.ones(1))


class Census(NamedTuple):
    """Weighted sums over some rows. `trees.total` adds those of several sets of rows."""

    counts: tuple[np.ndarray, ...]  # for each column: of its gaps, and then of each bin
    clusters: np.ndarray  # (clusters,)
    deviations: np.ndarray  # (columns,) from the training mean, in the training rows' standard deviations
    squares: np.ndarray  # () of the weights

    @classmethod
    def of(
        cls, schema: Schema, bins: Bins, numbers: np.ndarray, weights: np.ndarray, labels: np.ndarray, clusters: int
    ) -> "Census":
        """For unwarped numbers, and each row's cluster."""
        counts, deviations = [], []
        for position, column in enumerate(schema.shown):
            values = schema.column_values(numbers, schema.places[position])
            codes = np.where(np.isnan(values), -1, values if column.levels else bins.codes(position, values))
            counts.append(np.bincount(codes.astype(int) + 1, weights, 1 + bin_count(column)))
            deviations.append(np.nan_to_num((values - bins.centre[position]) / bins.spread[position]) @ weights)
        return cls(
            tuple(counts), np.bincount(labels, weights, clusters), np.array(deviations), np.array(weights @ weights)
        )

    def as_rows(self, counts: np.ndarray) -> np.ndarray:
        """Weights as the number of equally weighted rows that would be as precise (Kish)."""
        return counts * self.clusters.sum() / self.squares


def bin_count(column: Column) -> int:
    return len(column.levels) or 2 * QUANTILES + 1


class Change(NamedTuple):
    """How far one column, or the clusters' shares, have moved."""

    p_value: float
    shift: float
    question: str  # whose answers differ most surely
    before: float  # the share of training rows that answer yes
    after: float  # and that of the new rows


class _Answers(NamedTuple):
    """An entry for each question."""

    yes: np.ndarray
    asked: np.ndarray


def _surest_change(before: _Answers, after: _Answers, questions: list[str], shift: float) -> Change:
    (old_yes, old), (new_yes, new) = np.round(before), np.round(after)
    is_open = (old > 0) & (new > 0) & (old_yes + new_yes > 0) & (old_yes + new_yes < old + new)
    if not is_open.any():
        return Change(1.0, shift, "", np.nan, np.nan)
    law = hypergeom((old + new)[is_open], (old_yes + new_yes)[is_open], old[is_open])
    p_values = 2 * np.minimum(law.cdf(old_yes[is_open]), law.sf(old_yes[is_open] - 1))
    old_shares, new_shares = (each.yes[is_open] / each.asked[is_open] for each in (before, after))
    surest = np.lexsort((-np.abs(new_shares - old_shares), p_values))[0]
    question = questions[np.flatnonzero(is_open)[surest]]
    return Change(min(is_open.sum() * p_values[surest], 1.0), shift, question, old_shares[surest], new_shares[surest])


def _total_variation(before: np.ndarray, after: np.ndarray) -> float:
    return (
        float(np.abs(after / after.sum() - before / before.sum()).sum() / 2) if before.any() and after.any() else np.nan
    )


def _answers(counts: np.ndarray, is_ordered: bool) -> _Answers:
    """Whether a value is missing; and of those that are not, whether it lies above each cut, or in each bin."""
    gaps, bins = counts[0], counts[1:]
    yes = bins[::-1].cumsum()[::-1][1:] if is_ordered else bins
    return _Answers(np.append(gaps, yes), np.append(counts.sum(), np.full(len(yes), bins.sum())))


def _questions(column: Column, bins: Bins, position: int) -> list[str]:
    if column.kind == ORDINAL:
        return ["missing", *(f"above {level!r}" for level in column.levels[:-1])]
    if column.levels:
        return ["missing", *map(repr, column.levels)]
    quantiles = column.back(bins.quantiles[position])
    of_cuts = [f"{side} {quantile:.7g}" for side in ("at least", "above") for quantile in quantiles]
    return ["missing", *(of_cuts[cut] for cut in np.argsort(bins.cuts(position)))]


def column_changes(schema: Schema, bins: Bins, before: Census, after: Census) -> list[Change]:
    """For each of the table's own columns. The schema has no warps."""
    changes = []
    for position, column in enumerate(schema.shown):
        old, new = before.counts[position], after.counts[position]
        is_ordered = column.kind == ORDINAL or not column.levels
        shift = _total_variation(old[1:], new[1:])
        if is_ordered and new[1:].any():
            shift = after.deviations[position] / new[1:].sum()
        answers = _answers(before.as_rows(old), is_ordered), _answers(after.as_rows(new), is_ordered)
        changes.append(_surest_change(*answers, _questions(column, bins, position), shift))
    return changes


def cluster_change(before: Census, held_out_shares: np.ndarray, after: Census) -> Change:
    """A cell fits its own rows better than fresh ones, so a small cell wins fewer of those.

    Each cluster's share may therefore lie anywhere between that of the training rows and that of held-out ones.
    """
    old, new = (census.as_rows(census.clusters) for census in (before, after))
    expected = np.clip(shares(new), *np.sort([shares(old), held_out_shares], 0)) * old.sum()
    answers = _Answers(expected, np.full(len(old), old.sum())), _Answers(new, np.full(len(new), new.sum()))
    questions = [f"in cluster {cluster}" for cluster in range(len(old))]
    change = _surest_change(*answers, questions, _total_variation(old, new))
    return change._replace(before=shares(old)[questions.index(change.question)]) if change.question else change


def has_moved(p_values: np.ndarray) -> np.ndarray:
    """Flag the changes that are beyond chance, among all that were tested in one file."""
    return p_values < _FALSE_ALARMS / len(p_values)
