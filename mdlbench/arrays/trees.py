"""Nested tuples of arrays, in which cells, statistics and states are kept."""

from collections.abc import Callable
from functools import partial, reduce
from operator import add, sub
from typing import Any, TypeVar

from mdlbench.arrays import Array, matmul, namespace

Tree = TypeVar("Tree")


def apply(function: Callable, tree: Any, *others: Any) -> Any:
    """Map over the arrays. Other entries are kept, and one that is None in any tree is None."""
    if not others:  # the commonest case, and worth its own lines for speed
        if isinstance(tree, tuple):
            return tuple.__new__(type(tree), [apply(function, entry) for entry in tree])
        return function(tree) if hasattr(tree, "ndim") else tree
    for other in others:
        if other is None:
            return None
    if isinstance(tree, tuple):
        entries = [apply(function, *group) for group in zip(tree, *others, strict=True)]
        return tuple.__new__(type(tree), entries)
    return function(tree, *others) if hasattr(tree, "ndim") else tree


def leaves(tree: Any) -> list[Array]:
    found: list[Array] = []
    apply(found.append, tree)
    return found


def last_length(tree: Any) -> int:
    """The length of the last axis, which all its arrays have in common."""
    return leaves(tree)[0].shape[-1]


def cast(tree: Tree, dtype: str | type) -> Tree:
    """Convert the real numbers to this precision, and leave the integers."""
    return apply(lambda leaf: leaf.astype(dtype, "C") if leaf.dtype.kind == "f" else leaf, tree)


def total(*trees: Tree) -> Tree:
    return reduce(partial(apply, add), trees)


def subtract(first: Tree, second: Tree) -> Tree:
    return apply(sub, first, second)


def _along(leading: Array, leaf: Array) -> Array:
    extra = leaf.ndim - leading.ndim
    return leading.reshape(leading.shape + (1,) * extra) if extra else leading


def scale(factors: Array, tree: Tree) -> Tree:
    """Multiply, with the factors running along the leading axes."""
    return apply(lambda leaf: _along(factors, leaf) * leaf, tree)


def select(condition: Array, chosen: Tree, otherwise: Tree) -> Tree:
    """`where`, with the condition running along the leading axes."""
    xp = namespace(condition)
    return apply(lambda a, b: a if a is b else xp.where(_along(condition, a), a, b), chosen, otherwise)


def mix(shares: Array, tree: Tree) -> Tree:
    """Weighted sums: `(..., sums, terms)` shares of arrays that begin `(..., terms)`."""
    axes = shares.ndim - 1

    def sums(leaf: Array) -> Array:
        return matmul(shares, leaf.reshape(*leaf.shape[:axes], -1)).reshape(*shares.shape[:-1], *leaf.shape[axes:])

    return apply(sums, tree)


def take(tree: Tree, index: Any) -> Tree:
    return apply(lambda leaf: leaf[index], tree)


def join(trees: list[Tree], axis: int = 0) -> Tree:
    return trees[0] if len(trees) == 1 else apply(lambda *leaves: namespace(*leaves).concat(leaves, axis=axis), *trees)


def for_fits(tree: Tree, index: Array | slice) -> Tree:
    """`take` along the axis of fits. An array of length 1 is shared by all, and stays so."""
    return apply(lambda leaf: leaf if len(leaf) == 1 else leaf[index], tree)
