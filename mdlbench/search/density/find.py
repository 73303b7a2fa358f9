"""AutoN's steps, from a checked table to a density and the *readable* network, which is the one that users see.

1. Cross-validate plain networks of rising width (`short.py`), and refit the simplest good one (`readable.py`).
2. If small distant groups turn up (`distant.py`), do that again without them, and give each a cell of its own.
3. Try further views of the table (`views.py`), and stack the trials (`short.py`, or `long.py` for a long table).
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from tqdm import tqdm

from mdlbench.data.data import Data
from mdlbench.engine.spec import Spec
from mdlbench.model.density import Density, merged
from mdlbench.model.model import Model
from mdlbench.search.density.distant import distant_groups
from mdlbench.search.density.grid import widths_for
from mdlbench.search.density.long import stack_long_table
from mdlbench.search.density.options import FOLDS, DensityOptions
from mdlbench.search.density.readable import (
    PAPERS_LINK,
    PAPERS_STRENGTH,
    Readable,
    fit_readable,
    group_count,
    readable_spec,
    refit_on_all_rows,
    simplest_good,
)
from mdlbench.search.density.short import cross_validate, stack_short_table
from mdlbench.search.density.views import guided_warps, plain_view
from mdlbench.search.description_length import DescriptionLength
from mdlbench.search.held_out import HeldOutTrial, predictive_mixture
from mdlbench.search.search import Candidate, Rung, Search, Trial, View, best_first, require_trials
from mdlbench.search.stacking import Stack

_WIDTHS_WITHOUT_GAIN = 3  # after so many in a row, a search by description length stops


class FoundDensity(NamedTuple):
    readable: Readable
    stack: Density
    results: dict[str, np.ndarray]  # a column for each measure of the trials


def find_by_held_out_error(
    data: Data, options: DensityOptions, random: np.random.Generator, progress: tqdm
) -> FoundDensity:
    folds = min(FOLDS, data.rows)
    plain = plain_view(data, options, random)

    def choose(view: View, rows: Data) -> tuple[Search[HeldOutTrial], HeldOutTrial, Readable]:
        search = cross_validate(view, folds, options, random, progress)
        best = simplest_good(search.trials, folds)
        return search, best, refit_on_all_rows(best, rows, options.spec, random)

    search, best, readable = choose(plain, data)
    without_distant = plain
    distant = distant_groups(readable.model, data)
    if distant:
        others = np.delete(np.arange(data.rows), np.concatenate(distant))
        without_distant = plain.take(others)
        search, best, of_others = choose(without_distant, data.take(others))
        readable = _with_distant_groups(best, of_others.model, distant, data, options, random) or readable

    if not options.stacks:
        alone = predictive_mixture(readable.model, [readable.spec], data.weights.sum(1), options.predictive_tails)
        shares = np.array([trial is best for trial in search.trials], float)
        return FoundDensity(readable, (alone,), _held_out_results(search.trials, shares))

    stacks = [_stack(search, best, without_distant, data, options, progress)]
    for rows in distant:
        one_cell = cross_validate(plain.take(rows), folds, replace(options, max_cells=1), random, progress)
        stacks.append(Stack.of_own_fits(one_cell.trials))
    masses = np.array([without_distant.data.weights.sum(), *(data.row_weights[rows].sum() for rows in distant)])
    pairs = zip(stacks, masses / masses.sum(), strict=True)
    density = merged(mixture.with_share(share) for stack, share in pairs for mixture in stack.mixtures)
    return FoundDensity(readable, density, _held_out_results(stacks[0].trials, stacks[0].shares))


def _stack(
    search: Search[HeldOutTrial],
    best: HeldOutTrial,
    plain: View,
    undequantised: Data,
    options: DensityOptions,
    progress: tqdm,
) -> Stack:
    if best.view.data.rows < plain.data.rows:  # the folds held only a sample
        warps = guided_warps(search.trials, undequantised, 0) if options.tries_warps else {}
        if stack := stack_long_table(plain, warps, best.cells, options, search.random, progress):
            return stack
    return stack_short_table(search, undequantised, options)


def _with_distant_groups(
    best: Trial,
    of_others: Model,
    distant: list[np.ndarray],
    data: Data,
    options: DensityOptions,
    random: np.random.Generator,
) -> Readable | None:
    """Fit the other rows' network to all rows, with one more cell for each group. None if `max_cells` forbids it."""
    (labels,) = of_others.mixture.likeliest(data.numbers)
    for label, rows in enumerate(distant, best.cells):
        labels[rows] = label
    start = (labels[:, None] == np.unique(labels)).astype(options.spec.dtype)
    cells = start.shape[1]
    if options.max_cells and cells > options.max_cells:
        return None
    upper = of_others.widths[1]
    upper = min(upper + len(distant), cells - 1) if upper > 1 else 1
    spec = readable_spec(options.spec, data.rows, cells, best.candidate.spec.link, best.candidate.spec.strength, upper)
    return fit_readable(replace(spec.with_one_restart(), padded_layers=None), data, random, start)


def find_by_description_length(
    data: Data, options: DensityOptions, random: np.random.Generator, progress: tqdm
) -> FoundDensity:
    """Widen the paper's network, under one top cell, while its description length falls."""
    search = Search(DescriptionLength(), random, progress)
    view = View(data, options.spec)

    def spec_of(cells: int, parents: int = 1) -> Spec:
        return readable_spec(options.spec, data.rows, cells, PAPERS_LINK, PAPERS_STRENGTH, parents)

    def is_worth_trying(last: Rung, rung: Rung) -> bool:
        return best_first(search.trials)[0] in search.trials[-_WIDTHS_WITHOUT_GAIN:]

    widths = widths_for(data.rows, options.max_cells, fine=True)
    search.widen(([Candidate(view, spec_of(cells))] for cells in widths), is_worth_trying)
    require_trials(search, options.spec.dtype)
    best = best_first(search.trials)[0]
    readable = Readable(best.candidate.spec, best.seed, best.model)
    parents = group_count(best.model.mixture)
    if parents > 1:
        readable = fit_readable(spec_of(best.cells, parents), data, random)
    lengths = [-trial.score for trial in search.trials]
    shares = [float(trial is best) for trial in search.trials]
    return FoundDensity(readable, readable.model.density, _results(search.trials, mdl=lengths, share=shares))


def _results(trials: Sequence[Trial], **measures: ArrayLike) -> dict[str, np.ndarray]:
    specs = [trial.candidate.spec for trial in trials]
    columns = {
        "cells": [spec.layers[0] for spec in specs],
        "link": [spec.link for spec in specs],
        "strength": [spec.strength[0] for spec in specs],
        "diagonal_strength": [spec.strength[1] for spec in specs],
        **measures,
    }
    return {name: np.array(column) for name, column in columns.items()}


def _held_out_results(trials: Sequence[Trial], shares: np.ndarray) -> dict[str, np.ndarray]:
    return _results(
        trials,
        warped=[trial.view.is_warped for trial in trials],
        fitted_tails=[trial.candidate.spec.tails for trial in trials],
        factors=[trial.view.data.schema.factors for trial in trials],
        mean_test_score=[trial.score for trial in trials],
        share=shares,
    )
