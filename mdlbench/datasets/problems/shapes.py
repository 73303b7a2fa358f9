"""The shapes of generated groups. A group is a *skeleton* of equally likely points, blurred by noise of its own."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist
from scipy.stats import qmc

_POINTS_A_CURVE = 200
_POINTS_A_PATCH = 256
_POINTS_A_LUMP = 6


class Layout(NamedTuple):
    skeletons: np.ndarray  # (groups, points, columns)
    roots: np.ndarray  # (groups, columns, columns) of the noise's covariances, up to one factor
    # (groups, points, columns) further offsets of the points, which shrink and grow with the noise
    lumps: np.ndarray | float = 0.0


def _rotation(columns: int, random: np.random.Generator) -> np.ndarray:
    return np.linalg.qr(random.standard_normal((columns, columns))).Q


def _centres(groups: int, columns: int, random: np.random.Generator) -> np.ndarray:
    """Each is the most remote of a few draws, or one close pair would hold all the overlap.

    In half of the tables the groups then move apart in families, so that some are far while others overlap.
    """
    centres = random.uniform(-1, 1, (1, columns))
    while len(centres) < groups:
        draws = random.uniform(-1, 1, (8, columns))
        centres = np.vstack([centres, draws[cdist(draws, centres).min(1).argmax()]])
    if groups < 3 or random.random() < 0.5:
        return centres
    heads = centres[: random.integers(2, 2 + np.sqrt(groups - 2))]
    return centres + random.uniform(0.5, 2) * heads[cdist(centres, heads).argmin(1)]


def _round_noise(groups: int, columns: int) -> np.ndarray:
    return np.tile(np.eye(columns), (groups, 1, 1))


def _round(groups: int, columns: int, random: np.random.Generator) -> Layout:
    return Layout(_centres(groups, columns, random)[:, None], _round_noise(groups, columns))


def _stretched(groups: int, columns: int, random: np.random.Generator) -> Layout:
    """Each group has a size, axes and lengths of its own."""
    lengths = np.exp(random.uniform(-0.8, 0.8, (groups, 1, columns)) + random.uniform(-0.5, 0.5, (groups, 1, 1)))
    axes = np.array([_rotation(columns, random) for _ in range(groups)])
    return Layout(_centres(groups, columns, random)[:, None], axes * lengths)


def _parallel(groups: int, columns: int, random: np.random.Generator) -> Layout:
    """As in measurements of animals: a few factors move all columns, within the groups and also between them."""
    lengths = np.arange(1, columns + 1) ** -random.uniform(0.5, 1.5)
    axes = _rotation(columns, random)
    centres = _centres(groups, columns, random) * lengths ** random.uniform(0.5, 1.5) @ axes.T
    own = np.eye(columns) + 0.3 * random.standard_normal((groups, columns, columns)) / np.sqrt(columns)
    sizes = np.exp(random.uniform(-0.3, 0.3, (groups, 1, 1)))
    return Layout(centres[:, None], sizes * (axes * lengths) @ own)


def _lumpy(groups: int, columns: int, random: np.random.Generator) -> Layout:
    """Parallel groups that no Gaussian fits: each is a few lumps that run into one another."""
    centres, roots, _ = _parallel(groups, columns, random)
    offsets = random.standard_normal((groups, _POINTS_A_LUMP, columns)) * min(1, 1.8 / np.sqrt(columns))
    return Layout(centres, roots, offsets @ roots.mT)


def _in_space(plane: np.ndarray, columns: int, random: np.random.Generator) -> Layout:
    """Turn `(groups, points, 2)` skeletons into a random plane of the columns."""
    skeletons = plane[..., :columns] @ _rotation(columns, random)[:2]
    sizes = np.exp(random.uniform(-0.2, 0.2, (len(plane), 1, 1)))
    return Layout(skeletons, sizes * _round_noise(len(plane), columns))


def _board(squares: int) -> np.ndarray:
    """`(squares, 1, 2)` centres, a unit apart."""
    return np.stack(np.divmod(np.arange(squares), np.ceil(np.sqrt(squares))), -1)[:, None]


def _flat(groups: int, columns: int, random: np.random.Generator) -> Layout:
    """Evenly filled rectangles, side by side."""
    sides = random.uniform(0.6, 0.9, (groups, 1, 2))
    patch = qmc.Halton(2, seed=random).random(_POINTS_A_PATCH) - 0.5
    return _in_space((_board(groups) + sides * patch) * [1, random.uniform(1, 2)], columns, random)


def _polar(radii: np.ndarray, angles: np.ndarray) -> np.ndarray:
    return np.stack(np.broadcast_arrays(radii * np.cos(angles), radii * np.sin(angles)), -1)


def _moons(groups: int, columns: int, random: np.random.Generator) -> Layout:
    """A chain of half circles that hook into one another."""
    plane = _polar(np.ones((groups, 1)), np.linspace(0, np.pi, _POINTS_A_CURVE))
    plane[1::2, :, 1] = random.uniform(0.3, 0.6) - plane[1::2, :, 1]
    plane[..., 0] += 1.35 * np.arange(groups)[:, None]
    return _in_space(plane, columns, random)


def _rings(groups: int, columns: int, random: np.random.Generator) -> Layout:
    """About one centre. The innermost may be so small that it is a blob."""
    radii = random.uniform(0, 1) + np.arange(groups)[:, None]
    return _in_space(_polar(radii, np.linspace(0, 2 * np.pi, _POINTS_A_CURVE, endpoint=False)), columns, random)


def _spirals(groups: int, columns: int, random: np.random.Generator) -> Layout:
    turns = np.sqrt(np.linspace(0.25**2, random.uniform(0.9, 1.8) ** 2, _POINTS_A_CURVE))  # at even steps along an arm
    angles = 2 * np.pi * (turns + np.arange(groups)[:, None] / groups)
    return _in_space(_polar(turns, angles), columns, random)


def _scene(groups: int, columns: int, random: np.random.Generator) -> Layout:
    """On each square of a board lies a dot, a disc, or a stroke that is anything from straight to nearly a ring."""
    along = np.linspace(-0.5, 0.5, _POINTS_A_CURVE)
    sunflower = _polar(np.sqrt(along + 0.5), np.pi * (3 - np.sqrt(5)) * np.arange(_POINTS_A_CURVE))
    figures = []
    for kind in random.choice(["dot", "disc", "stroke"], groups, p=[0.25, 0.25, 0.5]):
        figure = _polar(np.ones(1), random.uniform(0.1, 6) * along) if kind == "stroke" else sunflower
        figure = figure - figure.mean(0)
        radius = 0 if kind == "dot" else random.uniform(0.3, 0.48)
        figures.append(radius / np.linalg.norm(figure, axis=1).max() * figure @ _rotation(2, random))
    return _in_space(_board(groups) + np.array(figures), columns, random)


BLOBS = ("round", "stretched", "parallel", "lumpy")
SHAPES: dict[str, Callable[[int, int, np.random.Generator], Layout]] = {
    "round": _round,
    "stretched": _stretched,
    "parallel": _parallel,
    "lumpy": _lumpy,
    "flat": _flat,
    "moons": _moons,
    "rings": _rings,
    "spirals": _spirals,
    "scene": _scene,
}
