"""Upper layers over distributions that stay fixed, such as the components of another library's mixture."""

from collections.abc import Sequence
from itertools import pairwise
from numbers import Integral
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import logsumexp, softmax

from mdlbench.arrays import trees
from mdlbench.errors import InputError, check_number
from mdlbench.geometry.centroids import converged_move, expectation_side, natural_side
from mdlbench.geometry.measures import divergence, family_of
from mdlbench.geometry.members import Members, gaussians  # noqa: F401 (the example uses it)

_MOST_ITERATIONS = 500
_TOLERANCE = 1e-10


class UpperLayer(NamedTuple):
    weights: np.ndarray  # the share of the given weights that reaches each member
    members: Members
    links: np.ndarray  # (members below, members), each row summing to 1


def _seeded(children: Members, masses: np.ndarray, width: int, random: np.random.Generator) -> Members:
    """As k-means++ does, with the divergence for the squared distance."""
    chosen, odds = [], masses
    for _ in range(width):
        chosen.append(random.choice(len(odds), p=odds / odds.sum() if odds.any() else None))
        odds = masses * divergence(children, children[chosen]).min(1)
    return children[chosen]


def _link(stack: list[Members], masses: list[np.ndarray], soft: bool) -> tuple[float, list[np.ndarray]]:
    """The paper's cost, and the links above each layer but the top."""
    cost, links = 0.0, []
    for (children, parents), mass in zip(pairwise(stack), masses, strict=False):
        scores = -divergence(children, parents) - np.log(len(parents))
        cost -= mass @ (logsumexp(scores, axis=1) if soft else scores.max(1))
        links.append(softmax(scores, axis=1) if soft else np.eye(len(parents))[scores.argmax(1)])
    return cost, links


def _fit(stack: list[Members], masses: list[np.ndarray], soft: bool) -> tuple[float, list[Members], list[np.ndarray]]:
    family, (cost, links) = stack[0].family, _link(stack, masses, soft)
    for _ in range(_MOST_ITERATIONS):
        for depth in range(1, len(stack)):
            below, cells, *above = (trees.take(each.cells, None) for each in stack[depth - 1 : depth + 2])
            left = expectation_side(family, (links[depth - 1].T * masses[depth - 1])[None], below)
            rights = [natural_side(family, links[depth][None], parents) for parents in above]
            stack[depth] = Members(family, trees.take(family.bare(converged_move(family, cells, [left], rights)), 0))
        last, (cost, links) = cost, _link(stack, masses, soft)
        if last - cost <= _TOLERANCE * len(stack[0]):
            break
    return cost, stack, links


def fit_layers(
    members: Members,
    layers: int | Sequence[int],
    weights: ArrayLike | None = None,
    soft: bool = False,
    n_init: int = 10,
    random_state: int | None = None,
) -> list[UpperLayer]:
    """Fit smaller mixtures above the given distributions, all together, by the cost of a network.

    Parameters
    ----------
    members : Members
    layers : int or sequence of int
        How many members each upper layer has.
    weights : array-like of shape (len(members),), optional
        Those of the mixture. They are scaled to a mean of 1, since each upper member counts once.
    soft : bool, default=False
        Link as SoftN does, not as HardN. Parents of overlapping members then tend to coincide.
    n_init : int, default=10
        Restarts, of which the cheapest is kept.
    random_state : int, optional

    Returns
    -------
    list of (weights, members, links)
        Each layer as a mixture, with the `(members below, members)` links to it.

    Examples
    --------
    >>> four = gaussians([[0.0], [1.0], [10.0], [11.0]], [[1.0]] * 4)
    >>> (layer,) = fit_layers(four, 2, weights=[0.1, 0.1, 0.4, 0.4], random_state=0)
    >>> layer.weights, layer.members.means.ravel()
    (array([0.8, 0.2]), array([10.5,  0.5]))
    """
    family_of(members)
    widths, shares = [len(members), *np.ravel(layers).tolist()], members.checked_weights(weights)
    for name, count in (("n_init", n_init), *(("Each of layers", width) for width in widths[1:] or [None])):
        check_number(name, count, 1, kind=Integral)
    if widths != sorted(widths, reverse=True):
        raise InputError(f"No layer may be wider than the one below it; got {widths[1:]} above {widths[0]} members.")
    masses, random = [shares / shares.mean(), *map(np.ones, widths[1:])], np.random.default_rng(random_state)

    def start() -> list[Members]:
        stack = [members]
        for mass, width in zip(masses, widths[1:], strict=False):
            stack.append(_seeded(stack[-1], mass, width, random))
        return stack

    _, stack, links = min((_fit(start(), masses, soft) for _ in range(n_init)), key=lambda fit: fit[0])
    found, shares = [], shares / shares.sum()
    for parents, upward in zip(stack[1:], links, strict=True):
        shares = shares @ upward
        found.append(UpperLayer(shares, parents, upward))
    return found
