"""The tree over the cells, and its cut.

The *lift* of two clusters is how much likelier their rows are to share a cell than two random rows are. The tree joins
the pair of the highest lift first, which is average linkage. A *jump* is the fall in the logarithm of the lift from one
join to the next.

Nodes are numbered as in SciPy: the cells come first, and then a node for each join.
"""

from typing import NamedTuple

import numpy as np


class Tree(NamedTuple):
    children: np.ndarray  # (joins, 2) nodes
    lifts: np.ndarray  # (nodes,) a cell's with itself, and a join's between its children. Those of joins never rise
    shares: np.ndarray  # (nodes,) of the rows
    floor: float  # is added to each lift, since there is little to choose between those near 0

    @property
    def cells(self) -> int:
        return len(self.children) + 1

    @property
    def root(self) -> int:
        return len(self.shares) - 1

    def joins_under(self, node: int) -> np.ndarray:
        """Its own and all below it, from the top down."""
        joins, open_nodes = [], [node]
        while open_nodes:
            if (join := open_nodes.pop() - self.cells) >= 0:
                joins.append(join)
                open_nodes += self.children[join].tolist()
        return np.array(sorted(joins, reverse=True), int)

    def jumps_under(self, node: int) -> np.ndarray:
        """After cutting its rows into 2, 3, … clusters. Lifts are those within the node, as if it were the table."""
        joins = self.joins_under(node)
        if not len(joins):
            return np.zeros(0)
        below = self.children[joins]
        # No cut holds together better than the loosest cell, however much two small cells are alike.
        lifts = np.append(self.lifts[self.cells + joins], np.inf).clip(max=self.lifts[below[below < self.cells]].min())
        return np.diff(np.log(lifts * self.shares[node] + self.floor))

    @property
    def modularity(self) -> float:
        """Of the last join: the share of the flow that stays on its side, less what chance would keep there."""
        return 2 * self.shares[self.children[-1]].prod() * (1 - self.lifts[-1])


def average_linkage(flows: np.ndarray, floor: float) -> Tree:
    """From the `(cells, cells)` flows."""
    cells = len(flows)
    sizes = np.maximum(flows.sum(1) / flows.sum(), np.finfo(float).eps)
    lifts = flows / flows.sum() / np.outer(sizes, sizes)
    of_cells = lifts.diagonal().copy()
    np.fill_diagonal(lifts, -np.inf)
    nodes, shares = np.arange(cells), sizes.tolist()
    children, heights = np.zeros((cells - 1, 2), int), np.zeros(cells - 1)
    for join in range(cells - 1):
        kept, gone = sorted(divmod(lifts.argmax(), cells))  # or rounding would decide which is which
        children[join], heights[join] = nodes[[kept, gone]], lifts[kept, gone]
        size = sizes[kept] + sizes[gone]
        lifts[kept] = lifts[:, kept] = (sizes[kept] * lifts[kept] + sizes[gone] * lifts[gone]) / size
        lifts[gone] = lifts[:, gone] = -np.inf
        nodes[kept], sizes[kept] = cells + join, size
        shares.append(size)
    return Tree(children, np.append(of_cells, heights), np.array(shares), floor)


def widest_cut(tree: Tree, clear_jump: float) -> np.ndarray:
    """Flag the joins to undo: those above the widest jump; and so again within each cluster, if its jump is clear."""
    is_undone = np.zeros(len(tree.children), bool)
    clusters = [tree.root]
    while clusters:
        node = clusters.pop()
        jumps = tree.jumps_under(node)
        if len(jumps) and (node == tree.root or jumps.max() >= clear_jump):
            undone = tree.joins_under(node)[: jumps.argmax() + 1]
            is_undone[undone] = True
            clusters += np.setdiff1d(tree.children[undone], tree.cells + undone).tolist()
    return is_undone


def as_linkage(tree: Tree, is_undone: np.ndarray) -> np.ndarray:
    """SciPy's linkage matrix, in which the undone joins come last. A height is a fall in the logarithm of the lift.

    If a cluster holds a looser join than one that was undone, all undone joins are raised, so that the cut is level.
    """
    if tree.cells == 1:
        return np.zeros((0, 4))
    log_lifts = np.log(tree.lifts[tree.cells :] + tree.floor)
    heights = np.maximum.accumulate(log_lifts[0] - log_lifts)
    if is_undone.any() and not is_undone.all():
        heights[is_undone] += max(heights[~is_undone].max() - heights[is_undone].min(), 0)
    order = np.argsort(is_undone, kind="stable")
    # Equal heights would leave SciPy's fcluster with no level between them.
    heights = heights[order] + 1e-6 * np.arange(1, len(order) + 1)
    new_numbers = np.append(np.arange(tree.cells), tree.cells + np.argsort(order))
    children = new_numbers[tree.children[order]]
    counts = [1] * tree.cells
    for left, right in children:
        counts.append(counts[left] + counts[right])
    return np.column_stack([children, heights, counts[tree.cells :]])


def clusters_of_cells(linkage: np.ndarray, count: int) -> np.ndarray:
    """`(cells,)`: the node that holds each cell, once all but the last `count − 1` joins are made."""
    cells = len(linkage) + 1
    nodes = np.arange(2 * cells - 1)
    for join in reversed(range(cells - count)):
        nodes[linkage[join, :2].astype(int)] = nodes[cells + join]
    return nodes[:cells]


def descend(linkage: np.ndarray, responsibilities: np.ndarray, nodes: np.ndarray) -> np.ndarray:
    """`(rows,)` cells: each row goes down from its node, always to the likelier child. So all its cuts nest."""
    cells, children = len(linkage) + 1, linkage[:, :2].astype(int)
    probabilities = list(responsibilities.T)
    for left, right in children:
        probabilities.append(probabilities[left] + probabilities[right])
    for join, (left, right) in reversed(list(enumerate(children))):
        likelier = np.where(probabilities[left] >= probabilities[right], left, right)
        nodes = np.where(nodes == cells + join, likelier, nodes)
    return nodes
