"""Drawing a table whose groups are known, with the labels that the Bayes classifier gives its rows."""

from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.spatial.distance import cdist
from scipy.special import gammainccinv, log_softmax, logsumexp, ndtr, softmax
from sklearn.metrics import adjusted_rand_score

from mdlbench.datasets.problems.shapes import SHAPES, Layout
from mdlbench.errors import check_choice, check_number

BACKGROUND = -1  # the label of a row that is in no group
_LOG_NOISES = (-8.0, 3.0)  # between which the noise that gives the overlap is sought
_LONE_NOISE = 0.02  # of a table with one group
_MOST_LEVELS = 6
_FARTHEST = 7  # standard deviations, beyond which heavy tails would overflow a skewed law

# Monotone maps, which turn a standard normal column into one of this law. A skew of 1 makes "gamma" exponential.
LAWS: dict[str, Callable[[np.ndarray, float], np.ndarray]] = {
    "lognormal": lambda values, skew: np.exp(skew * values),
    "gamma": lambda values, skew: gammainccinv(skew**-2, ndtr(-values)),
    "uniform": lambda values, skew: ndtr(values),
}


@dataclass(frozen=True)
class Problem:
    """What kind of table to draw. docs/recovery.md describes each field."""

    groups: int = 4
    rows: int = 600
    columns: int = 4
    overlap: float = 0.02
    imbalance: float = 2.0
    shape: str = "stretched"
    skew: float = 0.0
    law: str = "lognormal"
    tails: float = 0.0
    rounding: float = 0.0
    noise_columns: int = 0
    background: float = 0.0
    gaps: float = 0.0
    discrete: float = 0.0

    def __post_init__(self) -> None:
        check_choice("shape", self.shape, list(SHAPES))
        check_choice("law", self.law, list(LAWS))
        for name, least in {"groups": 1, "rows": self.groups, "columns": 1, "noise_columns": 0}.items():
            check_number(name, getattr(self, name), least, kind=Integral)
        for name, least in {"imbalance": 1, "skew": 0, "tails": 0, "rounding": 0}.items():
            check_number(name, getattr(self, name), least)
        for name, most in {"overlap": 0.5, "background": 0.9, "gaps": 0.9, "discrete": 1}.items():
            check_number(name, getattr(self, name), 0, most=most)


class Generated(NamedTuple):
    table: pd.DataFrame
    labels: np.ndarray
    bayes_labels: np.ndarray  # the likeliest group under the true law, given the row before it was rounded

    def rand_index(self, found: np.ndarray) -> float:
        """The adjusted Rand index of these labels, on the rows that are in a group."""
        is_scored = self.labels != BACKGROUND
        return adjusted_rand_score(self.labels[is_scored], found[is_scored])


class _Groups:
    """The rows of the groups, drawn once for every size of the noise. Larger noise also evens out discrete columns."""

    def __init__(self, problem: Problem, random: np.random.Generator) -> None:
        groups, discrete = problem.groups, round(problem.discrete * problem.columns)
        self.measured = problem.columns - discrete
        self.dof = 1 / problem.tails if problem.tails else None
        shares = np.geomspace(1, 1 / problem.imbalance, groups)
        ends = np.round(problem.rows * shares.cumsum() / shares.sum()).astype(int)
        sizes = np.diff(ends, prepend=0)
        self.log_shares = np.log(shares / shares.sum())
        self.labels = random.permutation(np.arange(groups).repeat(sizes))

        self.layout: Layout = SHAPES[problem.shape](groups, max(self.measured, 1), random)
        self.points = random.integers(self._skeletons(1.0).shape[1], size=problem.rows)
        draws = random.standard_normal((problem.rows, self.layout.roots.shape[1]))
        if self.dof:
            draws /= np.sqrt(random.chisquare(self.dof, (problem.rows, 1)) / self.dof)
        self.offsets = np.empty_like(draws)
        for group, root in enumerate(self.layout.roots):
            self.offsets[self.labels == group] = draws[self.labels == group] @ root.T

        levels = random.integers(2, _MOST_LEVELS + 1, discrete)
        self.preferences = [0.4 * random.standard_normal((groups, count)) for count in levels]
        self.whims = [random.gumbel(size=(problem.rows, count)) for count in levels]

    def _skeletons(self, noise: float) -> np.ndarray:
        return self.layout.skeletons + noise * self.layout.lumps

    def _log_probabilities(self, noise: float) -> list[np.ndarray]:
        """`(groups, levels)` for each discrete column."""
        return [log_softmax(each / max(noise, 0.1), 1) for each in self.preferences]

    def rows(self, noise: float) -> np.ndarray:
        """The measured columns, and then the codes of the discrete ones."""
        values = self._skeletons(noise)[self.labels, self.points] + noise * self.offsets
        pairs = zip(self._log_probabilities(noise), self.whims, strict=True)
        codes = [(log_probabilities[self.labels] + whims).argmax(1) for log_probabilities, whims in pairs]
        return np.column_stack([values[:, : self.measured], *codes])

    def _log_density(self, values: np.ndarray, seen: np.ndarray, skeleton: np.ndarray, root: np.ndarray) -> np.ndarray:
        """Of one group at the `seen` columns, up to a term that all groups share."""
        factor = np.linalg.cholesky(root[seen] @ root[seen].T)
        whitened = (np.linalg.solve(factor, each[:, seen].T).T for each in (values, skeleton))
        distances = cdist(*whitened, "sqeuclidean")
        costs = (self.dof + len(seen)) * np.log1p(distances / self.dof) if self.dof else distances
        return logsumexp(-costs / 2, 1) - np.log(factor.diagonal()).sum()

    def posterior(self, rows: np.ndarray, noise: float) -> np.ndarray:
        """`(rows, groups)`, with gaps marginalised."""
        scores = np.tile(self.log_shares, (len(rows), 1))
        patterns, pattern_of_row = np.unique(np.isnan(rows[:, : self.measured]), axis=0, return_inverse=True)
        for index, is_gap in enumerate(patterns):
            alike, seen = pattern_of_row == index, np.flatnonzero(~is_gap)
            for group, skeleton in enumerate(self._skeletons(noise) if len(seen) else ()):
                scores[alike, group] += self._log_density(rows[alike], seen, skeleton, noise * self.layout.roots[group])
        for codes, log_probabilities in zip(rows.T[self.measured :], self._log_probabilities(noise), strict=True):
            is_seen = ~np.isnan(codes)
            scores[is_seen] += log_probabilities.T[codes[is_seen].astype(int)]
        return softmax(scores, 1)

    def noise_for(self, overlap: float) -> float:
        """That at which the Bayes classifier expects to misplace this share of the rows, or the nearest."""

        def excess(log_noise: float) -> float:
            noise = np.exp(log_noise)
            return 1 - self.posterior(self.rows(noise), noise).max(1).mean() - overlap

        low, high = _LOG_NOISES
        if len(self.log_shares) == 1:
            return _LONE_NOISE
        if excess(low) >= 0 or excess(high) <= 0:
            return np.exp(low if excess(low) >= 0 else high)
        return np.exp(brentq(excess, low, high, xtol=0.01))


def _as_recorded(values: np.ndarray, problem: Problem, random: np.random.Generator) -> np.ndarray:
    """Skew one measured column, give it a unit of its own, and round it."""
    values = (values - np.nanmean(values)) / np.nanstd(values)
    skew, unit = problem.skew * random.uniform(0.3, 1.7), 10.0 ** random.integers(-1, 3)
    if skew:
        values = LAWS[problem.law](values.clip(-_FARTHEST, _FARTHEST), skew)
    if problem.rounding:
        step = problem.rounding * np.subtract(*np.nanquantile(values, [0.84, 0.16])) / 2
        values = step * np.round(values / step)
    return unit * values


def generate(problem: Problem, random_state: int | list[int] | np.random.Generator | None = None) -> Generated:
    """Draw one table. The same seed gives the same table."""
    random = np.random.default_rng(random_state)
    groups = _Groups(problem, random)
    noise = groups.noise_for(problem.overlap)
    rows, labels = groups.rows(noise), groups.labels.copy()

    strays = np.flatnonzero(random.random(problem.rows) < problem.background)
    low, high = np.quantile(rows, [0.002, 0.998], axis=0)
    anywhere = random.uniform(low - (high - low) / 20, high + (high - low) / 20, (len(strays), problem.columns))
    anywhere[:, groups.measured :] = random.permuted(rows, axis=0)[strays, groups.measured :]
    rows[strays], labels[strays] = anywhere, BACKGROUND
    rows[random.random(rows.shape) < problem.gaps] = np.nan
    bayes_labels = groups.posterior(rows, noise).argmax(1)

    useless = random.standard_normal((problem.noise_columns, problem.rows))
    useless[random.random(useless.shape) < problem.gaps] = np.nan
    measured = [*rows.T[: groups.measured], *useless]
    table = {f"x{i}": _as_recorded(values, problem, random) for i, values in enumerate(measured)}
    for i, codes in enumerate(rows.T[groups.measured :]):
        table[f"c{i}"] = pd.Categorical.from_codes(np.nan_to_num(codes, nan=-1).astype(int), list("abcdef"))
    return Generated(pd.DataFrame(table), labels, bayes_labels)
