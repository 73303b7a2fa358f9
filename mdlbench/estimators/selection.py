"""AutoN's rules: which networks to try, how to weigh them, and which shape to show."""

from collections.abc import Sequence
from itertools import product

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import cdist

from mdlbench.estimators.candidates import Candidate, Trial
from mdlbench.estimators.distant import whitened
from mdlbench.tables.schema import Schema

FEW_ROWS, _MANY_COLUMNS = 150, 32
_COARSE = (1, 2, 3, 4, 6, 9, 14)
_SLIGHT, _SLIGHTEST, _NOISE_PULLS = 0.3, 0.01, (2.0, 8.0)
_MOST_DIAGONAL_PULL = 8
_CLEAR_GROUPS = 0.55


def widths(rows: int, most: int | None, every: bool = False) -> list[int]:
    """Few rows cannot tell near widths apart, so they get a coarse list, unless `every`."""
    most = min(most or 64, max(rows // 2, 1))
    listed = _COARSE if rows < FEW_ROWS and not every else [*range(1, 11), 12, 16]
    return [
        width for width in (*listed, 24, 32, 48, 64, 96, 128) if width <= most and (width <= 16 or width <= rows // 16)
    ]


def _pulled_columns(schema: Schema) -> float:
    """The unit of the shape link's strengths. A variance alone needs few rows, however many columns there are."""
    return float(schema.observer.coupled or min(schema.continuous, _MOST_DIAGONAL_PULL))


def strengths(link: str, d: float, place: int) -> list[tuple[float, float]]:
    """For the width at this place in the list. For "shape": rows borrowed from the full and the diagonal parent."""
    if link != "shape":
        return [(strength, 0.0) for strength in (0.3, 1.0, 3.0)]
    if place == 0:  # a single cell's full parent is itself
        return [(0.0, _SLIGHT), (0.0, d / 2), (0.0, 8 * d)]
    # Neighbouring widths take turns at two halves of the grid, which stacks almost as well as the whole.
    if place % 2:
        return [(d / 2 + 1, _SLIGHT), (0.0, 2 * d), (16 * d, 2 * d)]
    return [(0.0, d / 3 + 0.5), (2 * d + 2, _SLIGHT), (2 * d + 2, 2 * d)]


def candidates(links: Sequence[str], schema: Schema, rows: int, most: int | None) -> list[Candidate]:
    if schema.observer.coupled > max(rows, _MANY_COLUMNS):
        most = min(most or 4, 4)  # more cells would cost most of the time, and hold too few rows to help
    return [
        Candidate(width, link, strength)
        for (place, width), link in product(enumerate(widths(rows, most)), links)
        for strength in strengths(link, _pulled_columns(schema), place)
    ]


def further_candidates(links: Sequence[str], schema: Schema, rows: int, most: int | None) -> list[Candidate]:
    """For a view beside the plain one: fewer widths, and a slighter least pull, so that tight relations survive."""
    if schema.factors:  # each cell's noise borrows from its parent's by a few rows
        coarse = (width for width in widths(rows, most) if width in _COARSE and width <= max(rows // schema.factors, 1))
        pairs = product(enumerate(coarse), links)
        return [
            Candidate(width, link, (_NOISE_PULLS[place % 2] if link == "shape" else 1.0, 0.0))
            for (place, width), link in pairs
        ]
    return [
        candidate._replace(
            strength=(candidate.strength[0], _SLIGHTEST if candidate.strength[1] == _SLIGHT else candidate.strength[1])
        )
        for candidate in candidates(links, schema, rows, most)
        if candidate.cells in _COARSE or candidate.cells >= 16
    ]


def long_candidates(links: Sequence[str], schema: Schema, cells: int) -> list[Candidate]:
    """Where a long table's search starts: a slight and a strong pull for each link."""
    d = _pulled_columns(schema)
    shaped, others = [(d / 2 + 1, _SLIGHTEST), (4 * d, _SLIGHT)], [(1.0, 0.0), (4.0, 0.0)]
    return [Candidate(cells, link, each) for link in links for each in (shaped if link == "shape" else others)]


def simplest_good(trials: Sequence[Trial], folds: int) -> Trial:
    """The best candidate of the narrowest width that is not clearly worse than the best width.

    Clearly worse is by more than a standard error and more than ln(rows) nats in all, both on average and
    in the median fold. A width is scored in each fold by its best candidate there. So bad starts do not sink it.
    """
    (weights,) = trials[0].setup.training.tables.weights
    fold, total, by_width = np.arange(len(weights)) % folds, weights.sum(), {}
    fold_weights = weights[:, None] * (fold[:, None] == np.arange(folds))
    for width in sorted({trial.candidate.cells for trial in trials}):
        scores = np.array([trial.held_out for trial in trials if trial.candidate.cells == width])
        by_width[width] = scores[np.argmax(scores @ fold_weights, 0)[fold], np.arange(len(weights))]
    best = max(by_width.values(), key=lambda scores: scores @ weights)

    def good(width: int) -> bool:
        losses = best - by_width[width]
        standard_error = np.sqrt((losses - losses @ weights / total) ** 2 @ weights)
        return min(losses @ weights, folds * np.median(losses @ fold_weights)) <= max(standard_error, np.log(total))

    width = next(filter(good, by_width))
    return max(
        (trial for trial in trials if trial.candidate.cells == width),
        key=lambda trial: trial.held_out @ weights,
    )


def _positions(schema: Schema, weights: np.ndarray, cells: tuple) -> np.ndarray:
    """The cells' means, in units of the spread within cells."""
    columns = [
        # In twice its root, a count or a share has noise of about 1.
        whitened(part.mean, weights, part)[0] if kind.continuous else 2 * np.sqrt(part)
        for kind, part in zip(schema.parts, cells, strict=True)
    ]
    return np.hstack(columns)[weights > 0]


def silhouette(distances: np.ndarray, labels: np.ndarray) -> float:
    """The mean silhouette of two or more groups. scikit-learn's would take a third of a small fit."""
    member = labels[:, None] == np.unique(labels)
    sums, sizes = distances @ member, member.sum(0)
    others = member @ sizes - 1
    own, nearest = sums[member] / np.maximum(others, 1), np.where(member, np.inf, sums / sizes).min(1)
    return float(np.mean((others > 0) * (nearest - own) / np.maximum(own, nearest)))


def group_count(schema: Schema, weights: np.ndarray, cells: tuple) -> int:
    """The width of layer 2: that of the clearest Ward grouping of the cells, or 1 if none is clear.

    Clear means a mean silhouette of at least 0.55, with at most half as many groups as cells.
    """
    points = _positions(schema, weights, cells)
    if len(np.unique(points, axis=0)) < 4:
        return 1
    tree, distances = linkage(points, "ward"), cdist(points, points)
    groupings = [fcluster(tree, count, "maxclust") for count in range(2, len(points) // 2 + 1)]
    clarity = {int(labels.max()): silhouette(distances, labels) for labels in groupings if labels.max() > 1}
    clarity[1] = _CLEAR_GROUPS
    return max(clarity, key=clarity.__getitem__)
