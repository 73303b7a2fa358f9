"""Cross-validating networks on a table, or on a sample of a long one: ever wider, on one view after another."""

import numpy as np

from mdlbench import progress
from mdlbench.engine.spec import Restarts
from mdlbench.search.density.options import FOLDS, DensityOptions
from mdlbench.search.density.readable import shortest_first
from mdlbench.search.density.shapes import most_cells, networks, rising_widths, widths_beside, with_middle_layers
from mdlbench.search.density.views import factor_views, warped_view
from mdlbench.search.held_out import HeldOut, HeldOutTrial
from mdlbench.search.rows import affordable_rows
from mdlbench.search.search import Rung, Search, View, best_first, require_trials
from mdlbench.search.stacking import shares_of

_FEWEST_ROWS = 256
_NUMBERS_AN_INCOMPLETE_ROW = 30  # for each entry of a full covariance
_ROWS_A_WHITENED_COLUMN = 8  # with fewer, whitening mostly magnifies noise
_FEWEST_ITERATIONS = 4
_FOLDS_OF_A_SAMPLE = 2  # fewer are tried on a long table's sample, since its stack is made of other fits
_SHARE_TO_GO_ON = 0.15  # of the stack, that a rank of factors needs


class Ladder:
    """It begins with the plain view, whose starts are whitened. Its other methods add to `trials`."""

    def __init__(self, plain: View, options: DensityOptions, random: np.random.Generator) -> None:
        sample = _sample(plain, random)
        rows, coupled = sample.data.rows, sample.data.schema.family.coupled
        # Fits stop early, and the sooner the fewer rows they have: further iterations mostly sharpen what is noise.
        iterations = int(np.clip(np.sqrt(rows / 2), _FEWEST_ITERATIONS, plain.spec.max_iter))
        self.sample = sample.with_spec(max_iter=iterations)
        self._whitened = self.sample.with_spec(restarts=Restarts(whitens=0 < _ROWS_A_WHITENED_COLUMN * coupled <= rows))
        self._options = options
        self._most_cells = most_cells(rows, options.max_cells)
        self._is_sample = rows < plain.data.rows
        tried = _FOLDS_OF_A_SAMPLE if self._is_sample else FOLDS
        self._search = Search(HeldOut.in_folds(rows, min(FOLDS, rows), options.has_tails, tried), random)
        self._climb(self._whitened)
        require_trials(self._search, plain.spec.dtype)

    @property
    def trials(self) -> list[HeldOutTrial]:
        return self._search.trials

    def _climb(self, view: View) -> None:
        def is_worth_trying(last: Rung, rung: Rung) -> bool:
            """Go on while one of the two widest networks so far is the view's best."""
            of_view = best_first(trial for trial in self.trials if trial.view is view)
            return bool(of_view) and of_view[0].cells >= last[-2:][0].cells

        links = self._options.links
        rungs = (networks(view, shapes, links) for shapes in rising_widths(self._most_cells))
        with progress.step("cross-validating"):
            self._search.widen(rungs, is_worth_trying)

    def add_warps(self, may_warp: np.ndarray) -> View:
        """Try warped columns, from plain starts, and return that view."""
        view = warped_view(self.sample, self.trials, may_warp & self._options.tries_warps)
        # Without warps the view differs by its starts alone, which serve a stack of these fits and no other.
        if view.is_warped or not self._is_sample:
            self._climb(view)
        return view

    def add_starts(self, warped: View) -> None:
        """Climb both views again for each further unit of effort."""
        for _ in range(1, int(self._options.effort)):
            self._climb(self._whitened)
            self._climb(warped)

    def add_near_shortest(self) -> None:
        """Around the network of the shortest description, try the widths that were skipped, and then a middle layer."""
        best = shortest_first(self.trials)[0].trial
        self._search.run(networks(best.view, widths_beside(best.cells, self._most_cells), self._options.links))
        best = shortest_first(self.trials)[0].trial
        self._search.run(networks(best.view, with_middle_layers(best.cells), self._options.links))

    def add_factors(self) -> None:
        """Raise the rank while the last one has a share of the stack."""
        leader = best_first(self.trials)[0].view.with_spec(restarts=Restarts())
        for by_rising_rank in factor_views(self.sample, leader, self._options):
            for view in by_rising_rank:
                self._climb(view)
                if shares_of(self.trials) @ [trial.view is view for trial in self.trials] < _SHARE_TO_GO_ON:
                    break


def _sample(plain: View, random: np.random.Generator) -> View:
    """Shuffled rows, which are fewer the more each costs."""
    schema = plain.data.schema
    is_incomplete = np.isnan(plain.data.numbers[0]).any(1)
    numbers_a_row = len(schema.columns) + _NUMBERS_AN_INCOMPLETE_ROW * schema.family.coupled**2 * is_incomplete.mean()
    rows = random.permutation(plain.data.rows)[: affordable_rows(numbers_a_row, _FEWEST_ROWS)]
    return plain.take(rows[np.argsort(is_incomplete[rows], kind="stable")])  # so that all folds lack values alike
