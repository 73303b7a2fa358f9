"""The one network that AutoN shows: the simplest good candidate, with a middle layer if its cells form clear groups."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import cdist

from mdlbench.arrays import trees
from mdlbench.data.data import Data
from mdlbench.engine.fit import fit_one
from mdlbench.engine.spec import Restarts, Spec, Strength
from mdlbench.families.base.family import Family
from mdlbench.families.base.geometry import Cells
from mdlbench.model.mixture import Mixture
from mdlbench.model.model import Model
from mdlbench.search.density.distant import whitened
from mdlbench.search.density.grid import MOST_CAREFUL_CELLS, padded_width_for
from mdlbench.search.density.views import MANY_ROWS
from mdlbench.search.held_out import HeldOutTrial
from mdlbench.search.search import best_first

PAPERS_LINK = "kl"
PAPERS_STRENGTH = (1.0, 0.0)
_RESTARTS = 4
# Neither the description length nor the held-out error can choose an upper width, so a mean silhouette does.
_CLEAR_SILHOUETTE = 0.55


class Readable(NamedTuple):
    spec: Spec
    seed: int
    model: Model


def simplest_good(trials: Sequence[HeldOutTrial], folds: int) -> HeldOutTrial:
    """Return the best trial of the narrowest width that is not clearly worse than the best width.

    Clearly worse is by more than a standard error and more than ln(rows) nats in all, both on average and in the median
    fold. A width is scored in each fold by its best candidate there, so that bad starts do not sink it.
    """
    weights = trials[0].row_weights
    rows, total = np.arange(len(weights)), weights.sum()
    fold_weights = weights[:, None] * (rows[:, None] % folds == np.arange(folds))  # (rows, folds)
    scores_by_width = {}
    for cells in sorted({trial.cells for trial in trials}):
        scores = np.array([trial.row_scores for trial in trials if trial.cells == cells])
        best_in_fold = np.argmax(scores @ fold_weights, 0)
        scores_by_width[cells] = scores[best_in_fold[rows % folds], rows]
    best_scores = max(scores_by_width.values(), key=lambda scores: scores @ weights)

    def is_good(cells: int) -> bool:
        losses = best_scores - scores_by_width[cells]
        standard_error = np.sqrt((losses - losses @ weights / total) ** 2 @ weights)
        loss = min(losses @ weights, folds * np.median(losses @ fold_weights))
        return loss <= max(standard_error, np.log(total))

    cells = next(filter(is_good, scores_by_width))
    return best_first(trial for trial in trials if trial.cells == cells)[0]


def readable_spec(shared: Spec, rows: int, cells: int, link: str, strength: Strength, groups: int = 1) -> Spec:
    """The spec of a careful fit to all rows, with this many `groups` in a middle layer if that is more than one."""
    padded_width = padded_width_for(cells)
    spec = replace(
        shared,
        layers=(cells, 1),
        padded_layers=(padded_width, 1),
        link=link,
        strength=strength,
        restarts=Restarts(_RESTARTS, probes_columns=True),
        tol=1e-3 if rows < MANY_ROWS else 1e-4,
    )
    if groups == 1:
        return spec
    if link == "shape":  # which does not see the means
        spec = replace(spec, link=PAPERS_LINK, strength=PAPERS_STRENGTH)
    return replace(spec, layers=(cells, groups, 1), padded_layers=(padded_width, max(padded_width // 2, groups), 1))


def fit_readable(spec: Spec, data: Data, random: np.random.Generator, start: np.ndarray | None = None) -> Readable:
    seed = int(random.integers(2**31))
    return Readable(spec, seed, fit_one(spec, data, seed, start))


def refit_on_all_rows(best: HeldOutTrial, data: Data, shared: Spec, random: np.random.Generator) -> Readable:
    """The cells of the trial's best fold decide the width of the middle layer."""
    folds = len(best.fits.weights)
    best_fold = int(np.argmax([best.row_scores[fold::folds].mean() for fold in range(folds)]))
    groups = group_count(trees.for_fits(best.fits, np.s_[best_fold : best_fold + 1]))
    spec = readable_spec(shared, data.rows, best.cells, best.candidate.spec.link, best.candidate.spec.strength, groups)
    is_careful = data.rows >= MANY_ROWS and best.cells <= MOST_CAREFUL_CELLS
    return fit_readable(spec if is_careful else spec.with_one_restart(), data, random)


def _positions(mixture: Mixture) -> np.ndarray:
    """The `(cells in use, features)` means of a lone mixture, in units of the spread within cells."""
    weights, cells = trees.take((mixture.weights, mixture.cells), 0)

    def of_part(family: Family, part: Cells) -> np.ndarray:
        if family.is_gaussian:
            return whitened(part.mean, weights, part)[0]
        return 2 * np.sqrt(family.expectation(part))  # in which a count or a share has noise of about 1

    return np.hstack(list(map(of_part, mixture.schema.family.parts, cells)))[weights > 0]


def silhouette(distances: np.ndarray, labels: np.ndarray) -> float:
    """The mean silhouette of two or more groups. scikit-learn's would take a third of a small fit's time."""
    is_member = labels[:, None] == np.unique(labels)
    sums, sizes = distances @ is_member, is_member.sum(0)
    companions = is_member @ sizes - 1
    within = sums[is_member] / np.maximum(companions, 1)
    nearest_other = np.where(is_member, np.inf, sums / sizes).min(1)
    return float(np.mean((companions > 0) * (nearest_other - within) / np.maximum(within, nearest_other)))


def group_count(mixture: Mixture) -> int:
    """The count of the clearest Ward grouping of the cells, into at most half as many groups; 1 if none is clear."""
    points = _positions(mixture)
    if len(np.unique(points, axis=0)) < 4:
        return 1
    tree, distances = linkage(points, "ward"), cdist(points, points)
    groupings = [fcluster(tree, count, "maxclust") for count in range(2, len(points) // 2 + 1)]
    clarity = {int(labels.max()): silhouette(distances, labels) for labels in groupings if labels.max() > 1}
    clarity[1] = _CLEAR_SILHOUETTE
    return max(clarity, key=clarity.__getitem__)
