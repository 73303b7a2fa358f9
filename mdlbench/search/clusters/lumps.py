"""Whether the rows may be one lump, which any mixture would still divide into cells."""

from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy.spatial import ConvexHull, QhullError

from mdlbench.data.data import Data
from mdlbench.search.clusters.columns import p_of_one_peak
from mdlbench.search.clusters.rule import Rule
from mdlbench.search.clusters.tree import Tree
from mdlbench.search.clusters.voters import Poll, jointly_warped, views_of
from mdlbench.search.clusters.votes import Ballot
from mdlbench.search.evidence import EvidenceTrial
from mdlbench.search.search import View

_PEAK_LEVEL = 0.01  # the share of lumps in which some column seems to have two peaks
_ONE_CELL_VOTERS = ("student", "spherical")
_HULL_COLUMNS = (2, 3)  # in more, most rows are vertices


def uniform_evidence(data: Data) -> float:
    """That of rows spread evenly over a box, or over their convex hull. Each side or vertex costs ln(rows)."""
    (numbers,), weights = data.numbers, data.row_weights
    if data.schema.continuous < numbers.shape[1] or not data.varying.all():
        return -np.inf
    log_rows, lengths = np.log(weights.sum()), np.nanmax(numbers, 0) - np.nanmin(numbers, 0)
    of_box = -weights @ ~np.isnan(numbers) @ np.log(lengths) - 2 * len(lengths) * log_rows
    if len(lengths) not in _HULL_COLUMNS:
        return of_box
    try:
        hull = ConvexHull((numbers - numbers.min(0)) / lengths)
    except (QhullError, ValueError):  # too few rows, or gaps
        return of_box
    log_volume = np.log(hull.volume) + np.log(lengths).sum()
    return max(of_box, -weights.sum() * log_volume - len(hull.vertices) * log_rows)


class Lumps:
    """The laws of one lump that the voters' mixtures have to beat: one cell, plain or warped; and a uniform law."""

    def __init__(self, poll: Poll, warp: bool) -> None:
        self._poll, self._warp = poll, warp
        self._uniform = uniform_evidence(poll.data)
        measured = poll.data.numbers[0].T[: poll.data.schema.continuous]
        self._has_peaks = any(len(measured) * p_of_one_peak(column) < _PEAK_LEVEL for column in measured)

    @cached_property
    def _one_cell_fits(self) -> list[EvidenceTrial]:
        data, one_cell = self._poll.data, np.ones((self._poll.data.rows, 1))
        tables = [data, jointly_warped(data, one_cell)] if self._warp and data.schema.continuous else [data]
        views = [view for table in tables for view in views_of(table, _ONE_CELL_VOTERS)]
        if data.schema.continuous > 2:  # few rows cannot pay for all correlations, but can for one common factor
            views += [View(replace(table, schema=table.schema.with_factors(1)), views[0].spec) for table in tables]
        candidates = [view.candidate(1, 1) for view in views]
        return list(filter(None, self._poll.search.fit_and_score(candidates, [one_cell] * len(candidates))))

    def explain(self, tree: Tree, ballots: list[Ballot], weights: np.ndarray, rule: Rule) -> bool:
        """Whether rows with these weights, whose ballots gave this tree, are one lump."""
        if tree.cells == 1 or ballots[0].trial.filled_cells == 1:
            return True
        if self._has_peaks:
            return False
        of_mixture = max(trial.score_under(weights) for trial, _ in ballots)
        if self._uniform >= of_mixture:
            return True
        # On few rows the evidence favours one cell even over real groups, so a clear division is given some credit.
        credit = rule.modularity_worth * (tree.modularity - rule.lump_modularity)
        return any(fit.score_under(weights) >= of_mixture + credit for fit in self._one_cell_fits)
