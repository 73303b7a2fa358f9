"""ClusterN's tree on Matplotlib axes."""

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from scipy.cluster.hierarchy import dendrogram

from mdlbench.errors import InputError
from mdlbench.estimators.clusters import ClusterN
from mdlbench.plots.style import cell_colour

_MOST_LABELS = 30
_LEAF_SPACING = 10  # of SciPy's dendrogram


def plot_tree(model: ClusterN, ax: Axes | None = None) -> Axes:
    """Draw the tree over the cells, with each cluster in its colour and a dashed line at the cut.

    Parameters
    ----------
    model : ClusterN
        A fitted one.
    ax : Axes, optional
        By default, the current one.

    Returns
    -------
    Axes

    Examples
    --------
    >>> from mdlbench import ClusterN, plots
    >>> X = np.random.default_rng(0).normal(size=(60, 2)) + np.repeat([[0], [9]], [40, 20], axis=0)
    >>> sorted(label.get_text() for label in plots.plot_tree(ClusterN(random_state=0).fit(X)).get_xticklabels())
    ['0', '1']
    """
    linkage = getattr(model, "linkage_", None)
    if linkage is None:
        raise InputError("Only a fitted ClusterN has a tree. One that was stored without it must be fitted again.")
    ax, count = ax or plt.gca(), model.n_clusters_
    clusters = model.model_.links[0][0].argmax(1)
    colours = [cell_colour(cluster) for cluster in clusters]
    for join, left in enumerate(linkage[:, 0].astype(int)):
        colours.append(colours[left] if join < len(clusters) - count else "0.35")

    leaves = [0]
    if len(linkage):
        leaves = dendrogram(linkage, link_color_func=colours.__getitem__, no_labels=True, ax=ax)["leaves"]
        heights = np.concatenate([[0], linkage[:, 2], [1.1 * linkage[-1, 2]]])
        ax.axhline(heights[len(clusters) - count :][:2].mean(), color="0.35", linestyle="--", linewidth=0.8)
        ax.set_ylim(-0.04 * heights[-1], heights[-1])
    places = _LEAF_SPACING * (np.argsort(leaves) + 0.5)
    areas = 300 * model.weights_ / model.weights_.max() / np.sqrt(len(clusters))
    ax.scatter(places, 0 * places, areas, colours[: len(clusters)], zorder=3, linewidths=0)
    named = range(min(count, _MOST_LABELS))
    ax.set_xticks([places[clusters == cluster].mean() for cluster in named], map(str, named))
    ax.set(xlabel="cluster (a dot is a cell, sized by its rows)", ylabel="separation")
    return ax
