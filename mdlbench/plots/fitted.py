"""A fitted model on Matplotlib axes."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.lines import Line2D
from matplotlib.patches import Ellipse
from scipy import stats

from mdlbench.estimators.base import MixtureEstimator
from mdlbench.estimators.clusters import ClusterN
from mdlbench.estimators.inputs import TableLike
from mdlbench.model.description import layer_moments
from mdlbench.model.model import Model
from mdlbench.plots.picture import Outline, Picture, entry_names, take_picture
from mdlbench.plots.style import CELL_COLOURS, cell_colour, cluster_name, plain

_UPPER_LINES = ["--", ":", "-."]
_MARKERS = "o^sD"  # one for each round of the colours
_MOST_PROFILE_ROWS, _MOST_KEYS, _LARGEST_DOT = 40, 24, 900


def _line(depth: int, cell: int | None = None) -> dict[str, Any]:
    if depth:
        return {"color": "0.3", "linestyle": _UPPER_LINES[(depth - 1) % len(_UPPER_LINES)], "linewidth": 1.1}
    return {"color": "0.3" if cell is None else cell_colour(cell), "linestyle": "-", "linewidth": 1.5}


def draw_cells(ax: Axes, outline: Outline, depth: int) -> None:
    """An ellipse at two standard deviations for each cell that has weight; for one column, its density."""
    for cell in np.flatnonzero((outline.weights > 0) & np.isfinite(outline.covariances).all((1, 2))).tolist():
        mean, covariance, line = outline.means[cell], outline.covariances[cell], _line(depth, cell)
        variances, axes = np.linalg.eigh(covariance)
        lengths = np.sqrt(variances.clip(0))
        if len(mean) == 1:
            grid = mean + lengths * np.linspace(-3.5, 3.5, 141)
            ax.plot(grid, outline.weights[cell] * stats.norm.pdf(grid, mean, lengths), **line)
        else:
            angle = np.degrees(np.arctan2(axes[1, 0], axes[0, 0]))
            ax.add_patch(Ellipse(mean, *(4 * lengths), angle=angle, fill=False, **line))
    ax.autoscale_view()


def _look(cluster: int) -> dict[str, Any]:
    if cluster < 0:
        return {"color": "black", "marker": "X"}
    return {"color": cell_colour(cluster), "marker": _MARKERS[cluster // len(CELL_COLOURS) % len(_MARKERS)]}


def draw_picture(picture: Picture, ax: Axes, names_clusters: bool = False) -> Axes:
    points, clusters = picture.points, sorted(set(picture.clusters.tolist()), key=lambda each: (each < 0, each))
    members = [points[picture.clusters == cluster] for cluster in clusters]
    if len(picture.axes) == 1 and clusters:
        colours = [to_rgba(_look(cluster)["color"], 0.4 if picture.layers else 1) for cluster in clusters]
        ax.hist(
            [own[:, 0] for own in members], min(40, 5 + len(points) // 4), density=True, stacked=True, color=colours
        )
    else:
        for cluster, own in zip(clusters, members, strict=True):
            size = 30 if cluster < 0 else np.clip(4000 / len(points), 3, 14)
            # Answers to a survey coincide by the hundred, so a dot grows with its rows.
            spots, rows = np.unique(own, axis=0, return_counts=True)
            ax.scatter(spots[:, 0], spots[:, 1], np.minimum(size * rows, _LARGEST_DOT), lw=0, **_look(cluster))
    for depth, outline in enumerate(picture.layers):
        draw_cells(ax, outline, depth)
    ax.set(xlabel=plain(picture.axes[0], 60), ylabel=plain(picture.axes[1], 50) if len(picture.axes) > 1 else "density")
    keys = [Line2D([], [], label=f"layer {depth + 1}", **_line(depth)) for depth in range(len(picture.layers))]
    keys = keys if len(keys) > 1 else []
    if names_clusters and len(clusters) <= _MOST_KEYS:
        named = [Line2D([], [], linestyle="", label=cluster_name(cluster), **_look(cluster)) for cluster in clusters]
        ax.legend(handles=named + keys, loc="upper left", bbox_to_anchor=(1, 1))
    elif keys:
        ax.legend(handles=keys, loc="best")
    return ax


def plot_network(model: MixtureEstimator, X: TableLike, ax: Axes | None = None) -> Axes:
    """Draw the rows by cluster, with every layer's cells; or, for ClusterN, with its outliers, pinned to the frame.

    Parameters
    ----------
    model : SoftN, HardN, AutoN or ClusterN
        A fitted estimator.
    X : array-like or DataFrame of shape (n_rows, n_columns)
        Over two columns are seen along their principal components; for ClusterN, the axes that part its clusters best.
    ax : Axes, optional
        By default, the current one.

    Returns
    -------
    Axes

    Examples
    --------
    >>> from mdlbench import SoftN, plots
    >>> X = np.random.default_rng(0).normal(size=(90, 2))
    >>> len(plots.plot_network(SoftN((2, 1)).fit(X), X).patches)
    3
    """
    return draw_picture(take_picture(model, X), ax or plt.gca(), names_clusters=True)


def plot_layers(model: MixtureEstimator, ax: Axes | None = None) -> Axes:
    """Draw the layers as rows of cells, sized by weight, and the links between them.

    Parameters
    ----------
    model : SoftN, HardN, AutoN or ClusterN
        A fitted estimator.
    ax : Axes, optional
        By default, the current one.

    Returns
    -------
    Axes

    Examples
    --------
    >>> from mdlbench import SoftN, plots
    >>> X = np.random.default_rng(0).normal(size=(90, 2))
    >>> len(plots.plot_layers(SoftN((2, 1)).fit(X)).lines)
    2
    """
    ax, layers = ax or plt.gca(), model.layers_
    above = np.empty(0)
    for depth in reversed(range(len(layers))):
        weights, _, links = layers[depth]
        # Cells lie in the order of their parents, so that the strongest links do not cross.
        order = np.arange(len(weights)) if links is None else np.argsort(above[links.argmax(1)], kind="stable")
        places = (np.argsort(order) + 0.5) / len(weights)
        if links is not None:
            for child, parent in np.argwhere(links > 0.01):
                ends = [places[child], above[parent]], [depth, depth + 1]
                ax.plot(*ends, color="0.4", linewidth=0.3 + 1.5 * links[child, parent], zorder=1)
        colours = ["0.85" if depth else cell_colour(cell) for cell in range(len(weights))]
        ax.scatter(places, np.full(len(weights), depth), 130 + 500 * weights, colours, edgecolors="0.3", zorder=2)
        for cell, place in enumerate(places):
            dark = not depth and sum(sns.color_palette([colours[cell]])[0]) < 1.35
            ax.text(
                place,
                depth,
                str(cell),
                ha="center",
                va="center",
                fontsize=7.5,
                color="white" if dark else "black",
            )
        above = places
    ax.set(xlim=(0, 1), ylim=(-0.5, len(layers) - 0.5), xticks=[])
    ax.set_yticks(range(len(layers)), [f"layer {depth + 1}" for depth in range(len(layers))])
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    return ax


def _profiles(model: Model, depth: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Cells by entries, in the table's order: the means (a category's is its probability), and the variances."""
    schema, moments, used = model.schema, layer_moments(model, depth), model.layers[depth].weights[0] > 0
    variances = [own.diagonal(0, 1, 2) if own.ndim == 3 else own for _, own in moments]
    names = entry_names(schema, [column.name for column in schema.shown])
    order = np.argsort([i for i, _ in schema.entries()], kind="stable")
    means, spreads = (
        pd.DataFrame(np.hstack(parts), columns=names) for parts in ([own for own, _ in moments], variances)
    )
    return means.iloc[used, order], spreads.iloc[used, order]


def _short(value: float) -> str:
    return f"{value:.0f}" if 100 <= abs(value) < 1e5 else f"{value:.{3 if abs(value) >= 1 else 2}g}"


def plot_profiles(model: MixtureEstimator, ax: Axes | None = None) -> Axes:
    """Draw each cell's mean of each column, coloured by how far it lies from the overall mean.

    For ClusterN, each cluster's. Of more than 40 columns and categories, those that differ most are shown.

    Parameters
    ----------
    model : SoftN, HardN, AutoN or ClusterN
        A fitted estimator.
    ax : Axes, optional
        By default, the current one.

    Returns
    -------
    Axes

    Examples
    --------
    >>> from mdlbench import SoftN, plots
    >>> X = np.random.default_rng(0).normal(size=(90, 2))
    >>> plots.plot_profiles(SoftN((2, 1)).fit(X)).get_xlabel()
    'cell'
    """
    depth = int(isinstance(model, ClusterN))
    (means, variances), ax = _profiles(model.model_, depth), ax or plt.gca()
    weights = model.layers_[depth].weights[means.index]
    deviations = means - weights @ means
    reach = np.hypot(np.sqrt(variances), deviations)
    distance = deviations / np.hypot.reduce(np.sqrt(weights)[:, None] * reach.to_numpy())
    shown = means.columns[means.columns.isin((weights @ distance**2).nlargest(_MOST_PROFILE_ROWS).index)]
    text = means[shown].T.map(_short)
    sns.heatmap(
        distance[shown].T,
        annot=text if len(means) <= 20 else False,
        fmt="",
        annot_kws={"fontsize": 7},
        cmap="vlag",
        vmin=-2,
        vmax=2,
        yticklabels=[plain(name, 60) for name in shown],
        cbar_kws={"label": "s.d. from the overall mean"},
        ax=ax,
    )
    ax.set(xlabel="cluster" if depth else "cell", ylabel="")
    ax.tick_params(axis="y", rotation=0)
    return ax
