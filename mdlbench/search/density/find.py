"""AutoN's steps, from a checked table to a density and the *readable* network, which is the one that users see.

1. Prepare the rows (`../rows.py`), and cross-validate networks of rising width on them (`ladder.py`).
2. If small distant groups turn up (`distant.py`), do that again without them, and give each a cell of its own.
3. Try warped columns, a middle layer and factors.
4. Fit the candidate of the shortest description to the end (`readable.py`).
5. Stack the trials. A long table tries wider ones first (`long.py`).
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from mdlbench import progress
from mdlbench.data.data import Data
from mdlbench.data.warps import can_warp
from mdlbench.engine.spec import Restarts
from mdlbench.model.density import Density, merged
from mdlbench.search.density.distant import distant_groups
from mdlbench.search.density.ladder import Ladder
from mdlbench.search.density.long import stack_long_table
from mdlbench.search.density.options import DensityOptions
from mdlbench.search.density.readable import choose_readable, on_all_rows, shortest_first
from mdlbench.search.density.shapes import most_cells, networks, rising_widths, widths_beside, with_middle_layers
from mdlbench.search.density.views import plain_view
from mdlbench.search.description_length import DescribedTrial, DescriptionLength
from mdlbench.search.held_out import HeldOutTrial
from mdlbench.search.rows import counted_rows
from mdlbench.search.search import Rung, Search, Trial, best_first, require_trials
from mdlbench.search.stacking import Stack

_WILDNESS = 50  # a value that is so wild was mistyped. Real heavy tails seldom reach it
_READABLE_SHARE = 0.02  # of the stack, beside what its candidate earns
_RESTARTS = 4  # of each candidate, where there are no folds


class FoundDensity(NamedTuple):
    readable: DescribedTrial
    stack: Density
    results: dict[str, np.ndarray]  # a column for each measure of the trials
    rows: Data  # that count as evidence
    has_distant_groups: bool = False  # whether some networks of the stack serve a few far rows alone


def find_by_held_out_error(data: Data, options: DensityOptions, random: np.random.Generator) -> FoundDensity:
    data = counted_rows(data, _WILDNESS)
    usual = plain = plain_view(data, options, random)
    ladder = Ladder(plain, options, random)
    distant = distant_groups(shortest_first(ladder.trials)[0].best_fit, plain.data)
    if distant:
        usual = plain.take(np.delete(np.arange(data.rows), np.concatenate(distant)))
        ladder = Ladder(usual, options, random)

    warped = ladder.add_warps(can_warp(data.numbers[0, :, : data.schema.continuous]))
    ladder.add_near_shortest()
    with progress.step("finishing the best"):
        readable = choose_readable(ladder.trials, options.spec, random)
    best = _trial_of(readable, ladder.trials)
    if ladder.sample.data.rows < data.rows:
        has_room = readable.cells + len(distant) <= (options.max_cells or data.rows)
        with progress.step("fitting it to all rows"):
            readable = on_all_rows(readable, plain.data, distant if has_room else [])
    alone = readable.model.predictive.keeping_tails(options.has_tails)
    if not options.stacks:
        results = _held_out_results(ladder.trials, [float(trial is best) for trial in ladder.trials])
        return FoundDensity(readable, (alone,), results, data)

    stack = None
    if ladder.sample.data.rows < usual.data.rows:
        with progress.step("stacking wider networks"):
            stack = stack_long_table(usual, warped.data.schema.warps, best_first(ladder.trials)[0], options, random)
    if stack is None:
        ladder.add_starts(warped)
        ladder.add_factors()
        stack = Stack.of_own_fits(ladder.trials)

    one_cell = replace(options, max_cells=1)
    stacks = [
        stack,
        *(Stack.of_own_fits(Ladder(plain.take(rows), one_cell, random).trials) for rows in distant),
    ]
    masses = np.array([usual.data.weights.sum(), *(data.row_weights[rows].sum() for rows in distant)])
    pairs = zip(stacks, (1 - _READABLE_SHARE) * masses / masses.sum(), strict=True)
    mixtures = [mixture.with_share(share) for each, share in pairs for mixture in each.mixtures]
    alone = alone._replace(firsts=np.arange(alone.width)[None] == 0).with_share(_READABLE_SHARE)
    shares = dict(zip(stack.trials, (1 - _READABLE_SHARE) * stack.shares, strict=True))
    shares[best] = shares.get(best, 0) + _READABLE_SHARE
    results = _held_out_results(list(shares), list(shares.values()))
    return FoundDensity(readable, merged([*mixtures, alone]), results, data, bool(distant))


def find_by_description_length(data: Data, options: DensityOptions, random: np.random.Generator) -> FoundDensity:
    """Widen a network while its description shortens, and then try the widths beside it and a middle layer."""
    data = counted_rows(data, _WILDNESS)
    careful = replace(options.spec, restarts=Restarts(_RESTARTS, probes_columns=True))
    view = replace(plain_view(data, options, random), spec=careful)
    search = Search(DescriptionLength(), random)
    most = most_cells(data.rows, options.max_cells)

    def best_width() -> int:
        return best_first(search.trials)[0].cells

    def is_worth_trying(last: Rung, rung: Rung) -> bool:
        return best_width() == last[-1].cells

    search.widen((networks(view, shapes, options.links) for shapes in rising_widths(most)), is_worth_trying)
    require_trials(search, options.spec.dtype)
    search.run(networks(view, widths_beside(best_width(), most), options.links))
    search.run(networks(view, with_middle_layers(best_width()), options.links))

    best = best_first(search.trials)[0]
    lengths = [-trial.score for trial in search.trials]
    results = _results(search.trials, mdl=lengths, share=[float(trial is best) for trial in search.trials])
    alone = best.model.predictive.keeping_tails(options.has_tails)
    return FoundDensity(best, (alone,), results, data)


def _trial_of(readable: DescribedTrial, trials: Sequence[HeldOutTrial]) -> HeldOutTrial:
    """The trial that is most like the readable network, which may have lost an empty cell."""
    spec = readable.candidate.spec

    def differences(trial: Trial) -> tuple:
        other = trial.candidate.spec
        is_other_kind = (other.link, len(other.layers)) != (spec.link, len(spec.layers))
        return (
            is_other_kind,
            abs(trial.cells - readable.cells),
            other.layers != spec.layers,
            trial.view is not readable.view,
        )

    return min(trials, key=differences)


def _results(trials: Sequence[Trial], **measures: ArrayLike) -> dict[str, np.ndarray]:
    specs = [trial.candidate.spec for trial in trials]
    columns = {
        "cells": [spec.layers[0] for spec in specs],
        "parents": [spec.layers[1] for spec in specs],
        "link": [spec.link for spec in specs],
        **measures,
    }
    return {name: np.array(column) for name, column in columns.items()}


def _held_out_results(trials: Sequence[HeldOutTrial], shares: ArrayLike) -> dict[str, np.ndarray]:
    return _results(
        trials,
        warped=[trial.view.is_warped for trial in trials],
        fitted_tails=[trial.candidate.spec.tails for trial in trials],
        factors=[trial.view.data.schema.factors for trial in trials],
        mdl=[trial.lengths[-1] for trial in trials],
        mean_test_score=[trial.score for trial in trials],
        share=shares,
    )
