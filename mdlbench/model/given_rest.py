"""The distribution of one column, given the rest of each row. Values are those of `Schema.read`.

The column is blanked, so the rest of a row alone decides the cells' responsibilities. A column of numbers is then a
mixture of the cells' laws, and a column of categories has the mean of the cells' probabilities.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize.elementwise import find_root
from scipy.special import log_softmax, logsumexp

from mdlbench.arrays import trees
from mdlbench.arrays.backends import NUMPY
from mdlbench.families import FAMILIES, ORDINAL
from mdlbench.families.base.laws import CountLaw, Law, LogTails
from mdlbench.model.conditioning import NEGLIGIBLE, NUMBERS_AT_A_TIME, GaussianConditionals, log_joint
from mdlbench.model.density import Density, in_pieces
from mdlbench.model.mixture import Mixture

# A stack has thousands of cells, and most matter little to any one row. A cell is left out if its responsibility is
# less than this share of the tail's probability.
_PRECISION = 1e-5
_USUAL_TAIL = 1e-2  # a row whose tail proves thinner is worked out again, with all cells
_NUMBERS_A_TERM = 12  # that the arithmetic holds for one row under one cell
_MOST_ROWS = 2**14


def _two_sided(tails: LogTails) -> np.ndarray:
    return np.minimum(np.log(2) + np.minimum(*tails), 0)


class _Terms(NamedTuple):
    """The pairs of a row and a cell of one mixture that matter. Each array has an entry for each pair."""

    rows: np.ndarray
    responsibilities: np.ndarray
    law: Law


class NumbersGivenRest(NamedTuple):
    """For each mixture of the density, `(cells, rows)` arrays."""

    log_responsibilities: tuple[np.ndarray, ...]
    laws: tuple[Law, ...]

    @property
    def rows(self) -> int:
        return self.log_responsibilities[0].shape[1]

    def log_mean(self, logarithms: Sequence[np.ndarray]) -> np.ndarray:
        """`(rows,)`: the logarithm of the mean over the cells of some quantity, from its logarithms."""
        return logsumexp(np.vstack(self.log_responsibilities) + np.vstack(logarithms), 0)

    def _terms(self, least: float) -> Iterator[_Terms]:
        for log_responsibilities, law in zip(self.log_responsibilities, self.laws, strict=True):
            cells, rows = pairs = np.nonzero(log_responsibilities > np.log(least))
            yield _Terms(rows, np.exp(log_responsibilities[cells, rows]), trees.take(law, pairs))

    def log_density(self, values: np.ndarray) -> np.ndarray:
        return self.log_mean([law.log_density(values) for law in self.laws])

    def log_tail_probability(self, values: np.ndarray) -> np.ndarray:
        """Twice the lesser tail."""
        tails = np.zeros((2, self.rows))
        for rows, shares, law in self._terms(_PRECISION * _USUAL_TAIL):
            tails += [np.bincount(rows, shares * np.exp(side), self.rows) for side in law.log_tails(values[rows])]
        is_thin = tails.min(0) < _USUAL_TAIL
        thin = trees.take(self, np.s_[:, is_thin])
        of_cells = zip(*(law.log_tails(values[is_thin]) for law in thin.laws), strict=True)
        log_tails = np.log(np.maximum(tails, _USUAL_TAIL))
        log_tails[:, is_thin] = [thin.log_mean(side) for side in of_cells]
        return _two_sided(LogTails(*log_tails))

    def mean(self) -> np.ndarray:
        terms = self._terms(NEGLIGIBLE)
        return np.sum([np.bincount(rows, shares * law.mean(), self.rows) for rows, shares, law in terms], 0)

    def quantile(self, level: float) -> np.ndarray:
        """The least value with this probability at or below it. It lies within the span of the cells' own."""
        beyond = min(level, 1 - level) / 2
        all_terms = list(self._terms(beyond * _PRECISION))
        low, high = np.full(self.rows, np.inf), np.full(self.rows, -np.inf)
        for rows, _, law in all_terms:
            lows, highs = law.span(beyond)
            np.minimum.at(low, rows, lows)
            np.maximum.at(high, rows, highs)

        def excess(values: np.ndarray, asked: np.ndarray) -> np.ndarray:
            """Of the probability up to each value over the level, for the rows that are asked about."""
            of_rows, total = np.full(self.rows, np.nan), np.zeros(self.rows)
            of_rows[asked] = values
            for terms in all_terms:
                rows, shares, law = trees.take(terms, ~np.isnan(of_rows[terms.rows]))
                total += np.bincount(rows, shares * law.cdf(of_rows[rows]), self.rows)
            return total[asked] - level

        if isinstance(self.laws[0], CountLaw):
            return _least_count(excess, low - 1, high)
        return _least_number(excess, low, high, beyond * _PRECISION / 10, has_spike=self.laws[0].zero is not None)


Excess = Callable[[np.ndarray, np.ndarray], np.ndarray]


def _least_count(excess: Excess, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """By bisection, between counts that are too low and counts that are high enough."""
    for _ in range(int(np.log2((high - low).max())) + 1):
        middle = np.ceil((low + high) / 2)
        is_enough = excess(middle, np.arange(len(middle))) >= 0
        low, high = np.where(is_enough, low, middle), np.where(is_enough, middle, high)
    return high + 0.0  # so that -0 is 0


def _least_number(excess: Excess, low: np.ndarray, high: np.ndarray, tolerance: float, has_spike: bool) -> np.ndarray:
    rows, quantiles = np.arange(len(low)), np.zeros(len(low))
    if has_spike:  # which is a jump, and has no root
        just_below = np.nextafter(quantiles, -1)
        rows = np.flatnonzero((excess(just_below, rows) >= 0) | (excess(quantiles, rows) < 0))
    found = find_root(excess, (low[rows], high[rows]), args=(rows,), tolerances={"fatol": tolerance})
    # A span is no bracket only if rounding has closed it.
    quantiles[rows] = np.where(np.isnan(found.x), (low[rows] + high[rows]) / 2, found.x)
    return quantiles


class LevelsGivenRest(NamedTuple):
    """Values are the codes of the levels."""

    probabilities: np.ndarray  # (rows, levels)
    is_ordered: bool

    def _log_total(self, is_counted: np.ndarray) -> np.ndarray:
        with np.errstate(divide="ignore"):
            return np.minimum(np.log(self.probabilities.sum(1, where=is_counted)), 0)

    def _codes(self) -> np.ndarray:
        return np.arange(self.probabilities.shape[1])

    def log_density(self, values: np.ndarray) -> np.ndarray:
        return self._log_total(self._codes() == values[:, None])

    def log_tail_probability(self, values: np.ndarray) -> np.ndarray:
        """Twice the lesser tail. Without an order, the probability of all levels that are no likelier."""
        codes, own = self._codes(), values[:, None]
        if self.is_ordered:
            return _two_sided(LogTails(self._log_total(codes <= own), self._log_total(codes >= own)))
        return self._log_total(self.probabilities <= self.probabilities.sum(1, keepdims=True, where=codes == own))

    def quantile(self, level: float) -> np.ndarray:
        return (self.probabilities[:, :-1].cumsum(1) < level).sum(1)


GivenRest = NumbersGivenRest | LevelsGivenRest


def _law(mixture: Mixture, values: np.ndarray, place: int) -> Law:
    """`(cells, rows)`, for rows that lack the column at this place."""
    schema = mixture.schema
    if place < schema.continuous:
        return GaussianConditionals.of(mixture, schema.to_numbers(values)).law(place)
    kind = schema.by_place[place].kind
    (cells,) = trees.take((schema.family.entry_of(kind, mixture.cells),), 0)
    law = schema.family.part(kind).count_law(cells)
    column = place - schema.family.columns_of(kind).start
    return trees.apply(lambda array: np.broadcast_to(array[:, column, None], (mixture.width, len(values))), law)


def _level_probabilities(mixture: Mixture, place: int) -> np.ndarray:
    """`(cells, levels)`."""
    schema = mixture.schema
    kind = schema.by_place[place].kind
    positions = [position for position, _ in schema.entries() if schema.columns[position].kind == kind]
    (entries,) = schema.family.entry_of(kind, mixture.cells)
    probabilities = FAMILIES[kind].probabilities(entries[:, np.equal(positions, schema.order[place])])
    assert probabilities is not None
    return probabilities


def ask_given_rest(
    density: Density, values: np.ndarray, place: int, question: Callable[[slice, GivenRest], np.ndarray]
) -> np.ndarray:
    """Ask about the column at this place, for a slice of the rows at a time, and join the answers."""
    density = tuple(in_pieces(density))
    schema, widths = density[0].schema, [mixture.width for mixture in density]
    column = schema.by_place[place]
    numbers_a_row = max(_NUMBERS_A_TERM * sum(widths), max(widths) * len(schema.columns), len(column.levels))
    size = min(NUMBERS_AT_A_TIME // numbers_a_row + 1, _MOST_ROWS)
    of_cells = np.vstack([_level_probabilities(mixture, place) for mixture in density]) if column.levels else None

    def answer(rows: slice) -> np.ndarray:
        rest = values[rows].astype(float)
        rest[:, [place, schema.spikes.get(place, place)]] = np.nan
        log_responsibilities = log_softmax(log_joint(density, rest), 0)
        if of_cells is not None:
            return question(rows, LevelsGivenRest(np.exp(log_responsibilities).T @ of_cells, column.kind == ORDINAL))
        by_mixture = tuple(np.split(log_responsibilities, np.cumsum(widths)[:-1]))
        return question(rows, NumbersGivenRest(by_mixture, tuple(_law(mixture, rest, place) for mixture in density)))

    return np.concatenate(
        list(NUMPY.each(answer, [np.s_[first : first + size] for first in range(0, len(values), size)]))
    )


def log_tail_probabilities(density: Density, values: np.ndarray) -> np.ndarray:
    """`(rows, the table's columns)`: that of each value, given the rest of its row. NaN where it is missing."""
    schema = density[0].schema

    def of_column(place: int) -> np.ndarray:
        own = schema.column_values(values, place).astype(float)
        if (is_missing := np.isnan(own)).all():
            return own
        known = np.nan_to_num(own)
        found = ask_given_rest(density, values, place, lambda rows, given: given.log_tail_probability(known[rows]))
        return np.where(is_missing, np.nan, found)

    return np.column_stack([of_column(place) for place in schema.places[: len(schema.shown)].tolist()])
