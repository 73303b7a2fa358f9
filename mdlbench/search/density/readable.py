"""The one network that AutoN shows: the candidate of the shortest description, fitted to the end on all rows."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mdlbench.arrays import trees
from mdlbench.data.data import Data
from mdlbench.engine.fit import fit, require_sound
from mdlbench.engine.spec import Restarts, Spec, Starts
from mdlbench.model.mixture import Mixture
from mdlbench.search.description_length import DescribedTrial, DescriptionLength
from mdlbench.search.held_out import HeldOutTrial
from mdlbench.search.search import Candidate, Search, require_trials

_FINALISTS = 4
_SURE_LINK = 0.9
_DIGITS = 4  # of a length. Fits often end at one optimum, and rounding must not choose among them
_TOL = 1e-3  # nats a row,
_TOTAL_TOL = 0.25  # or so many nats in all if that is more


class Ranked(NamedTuple):
    trial: HeldOutTrial
    best_fit: Mixture


def shortest_first(trials: Sequence[HeldOutTrial]) -> list[Ranked]:
    """Lengths are compared fold by fold, and by their median, so that one bad start does not sink a shape."""
    lengths = np.array([trial.lengths for trial in trials])
    excess = (lengths - lengths.min(0)).round(_DIGITS)
    return [
        Ranked(trials[i], trees.for_fits(trials[i].fits, excess[i].argmin(keepdims=True)))
        for i in np.argsort(np.median(excess, 1), kind="stable")
    ]


def _filled(responsibilities: np.ndarray) -> np.ndarray:
    """Without the cells that no row belongs to."""
    kept = responsibilities[:, np.unique(responsibilities.argmax(1))]
    return kept / kept.sum(1, keepdims=True)


def _with_width(spec: Spec, cells: int) -> Spec:
    return replace(spec, layers=(cells, *(min(width, cells) for width in spec.layers[1:])))


def choose_readable(trials: Sequence[HeldOutTrial], shared: Spec, random: np.random.Generator) -> DescribedTrial:
    """Candidates stopped early, so the best few shapes go on to the end, all on the view of the best."""
    ranked = shortest_first(trials)
    if any(trial.candidate.spec.link != "conjugate" for trial in trials):
        # The other links have no evidence, and their description length rewards a cell that collapses.
        ranked = [max(ranked, key=lambda each: round(each.trial.score, _DIGITS))]
    view = ranked[0].trial.view
    shapes = list(dict.fromkeys(each.trial.candidate.spec.layers for each in ranked))[:_FINALISTS]
    # Each view made other starts, so a shape goes on from the best of each.
    by_origin = {(each.trial.view, each.trial.candidate.spec): each for each in reversed(ranked)}
    finalists = [each for each in by_origin.values() if each.trial.candidate.spec.layers in shapes]
    starts = [_filled(best_fit.responsibilities(trial.view.data.numbers)[0]) for trial, best_fit in finalists]

    tol = max(_TOL, _TOTAL_TOL / view.data.weights.sum().item())
    changes = {"max_iter": shared.max_iter, "dtype": shared.dtype, "restarts": Restarts(), "keeps_history": True}
    room = max(start.shape[1] for start in starts)
    candidates = []
    for (trial, _), start in zip(finalists, starts, strict=True):
        spec = _with_width(trial.candidate.spec, start.shape[1])
        padded = room, *(trial.candidate.spec.padded_layers or spec.layers)[1:]
        candidates.append(Candidate(view, replace(spec, padded_layers=padded, tol=tol, **changes)))  # type: ignore[arg-type]
    search = Search(DescriptionLength(), random)
    search.run(candidates, starts)
    require_trials(search, shared.dtype)
    finished = sorted(search.trials, key=lambda trial: -round(trial.score, _DIGITS))
    best = finished[0]
    # Clear groups are worth showing, unless the evidence is strongly against them.
    least_score = best.score - np.log(view.data.weights.sum())
    grouped = (trial for trial in finished if trial.score >= least_score and _has_clear_groups(trial))
    return next(grouped, best)


def _has_clear_groups(trial: DescribedTrial) -> bool:
    """Whether there is a middle layer, in which every cell has children, and every child is sure of its parent."""
    (links,) = trial.model.links[0]
    return links.shape[1] > 1 and min(links.max(0).min(), links.max(1).min()) >= _SURE_LINK


def on_all_rows(chosen: DescribedTrial, unwarped: Data, distant: list[np.ndarray]) -> DescribedTrial:
    """Go on from a network that saw only some of the rows, with one more cell for each distant group."""
    data = unwarped.warped(chosen.model.schema.warps)
    (responsibilities,) = chosen.model.mixture.responsibilities(data.numbers)
    for rows in distant:
        responsibilities[rows] = 0
        responsibilities = np.column_stack([responsibilities, np.bincount(rows, minlength=data.rows)])
    start = _filled(responsibilities)
    spec = replace(_with_width(chosen.candidate.spec, start.shape[1]), padded_layers=None)
    starts = Starts.lone(chosen.seed, start)._replace(strengths=chosen.model.strengths)
    return replace(chosen, candidate=Candidate(chosen.view, spec), model=require_sound(fit(spec, data, starts), spec))
