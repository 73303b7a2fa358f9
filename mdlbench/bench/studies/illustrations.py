"""The paper's Figures 1 to 4 and the two of its authors' talk, each computed with the library."""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure
from omegaconf import DictConfig

from mdlbench import plots
from mdlbench.bench import store
from mdlbench.datasets.synthetic import blobs
from mdlbench.estimators.networks import SoftN
from mdlbench.families.bernoulli import Bernoulli
from mdlbench.families.gaussian.diagonal import DiagonalGaussian
from mdlbench.families.gaussian.normal import Normal
from mdlbench.geometry.prior import gain, log_prior
from mdlbench.plots import style
from mdlbench.plots.fitted import draw_picture
from mdlbench.plots.picture import take_picture

_BLUE, _ORANGE, _GREEN = style.colour("softn"), style.colour("hardn"), style.colour("dp")
_LINE = DiagonalGaussian(width=1)
# As (mean, s.d.).
_REFERENCES = np.array([[-2.0, 0.6], [0.2, 1.5], [2.2, 0.8]])


def _network(layers: tuple[int, ...], rows: pd.DataFrame, seed: int) -> SoftN:
    return SoftN(layers, blur=1e-3, standardize=False, init="kmeans", n_init=8, random_state=seed).fit(rows)


def _blob_rows(seed: int) -> pd.DataFrame:
    return pd.DataFrame(blobs(900, seed).values, columns=["x", "y"])


def _scales(seed: int) -> Figure:
    """Figure 1. The same rows are three groups or nine blobs; the network 9:3:1 holds both views at once."""
    rows, (figure, axes) = _blob_rows(seed), style.panels(4, 3.3, 3.3, 4)
    axes[0].scatter(rows["x"], rows["y"], s=3, color="0.3", linewidths=0)
    axes[0].set(title="the rows", xlabel="x", ylabel="y")
    for ax, title, layers in zip(axes[1:], ("3 cells", "9 cells", "9:3:1"), ((3,), (9,), (9, 3, 1)), strict=True):
        draw_picture(take_picture(_network(layers, rows, seed), rows), ax).set_title(title)
    for ax in axes:
        ax.set(xlim=(-23, 23), ylim=(-21, 30), aspect="equal")
    sns.move_legend(axes[-1], "upper left")
    return figure


def _gain(seed: int) -> Figure:
    """Figure 2. A divergence is the gap between ψ* and its tangent. Any stop between two points shortens the way."""
    coin, (figure, (left, right)) = Bernoulli(width=1), style.panels(2, 4.2, 3.2)
    source, stop, target = np.array([[0.1], [0.3], [0.5]])
    grid = np.linspace(0.01, 0.7, 200)[:, None]
    left.plot(grid, coin.negative_entropy(grid), color="black", label="ψ*(η)")
    for point, colour, shift in ((target, _ORANGE, -0.004), (stop, _BLUE, 0.004)):
        theta = coin.natural(point)
        tangent = grid[:, 0] * theta - coin.log_partition(theta)
        left.plot(grid, tangent, color=colour, linestyle=":", linewidth=1)
        top, gap = coin.negative_entropy(source), coin.divergence(source, point)
        left.vlines(source + shift, top - gap, top, colour, label=f"D(0.1‖{point[0]:.1f}) = {gap:.3f}")
    top, gap = coin.negative_entropy(stop), coin.divergence(stop, target)
    left.vlines(stop, top - gap, top, _GREEN, label=f"D(0.3‖0.5) = {gap:.3f}")
    left.set(xlabel="η, a Bernoulli probability", ylabel="negative entropy (nats)", ylim=(-0.75, -0.05))
    left.legend()
    stops, best = np.linspace(0.06, 0.56, 200)[:, None], gain(coin, source, stop, target)
    right.plot(stops, gain(coin, source, stops, target), color=_BLUE)
    right.plot(stop, best, "o", color="black", label=f"a stop at 0.3 gains {best:.2f}")
    right.axhline(0, color="0.6", linewidth=0.8)
    right.set(xlabel="the stop between 0.1 and 0.5", ylabel="gain (nats)")
    right.legend(loc="lower center")
    return figure


def _layers(seed: int) -> Figure:
    """Figure 3. The network fitted in Figure 1, as layers of cells and their links. The rows lie below layer 1."""
    figure, (ax,) = style.panels(1, 6, 3)
    plots.plot_layers(_network((9, 3, 1), _blob_rows(seed), seed), ax)
    return figure


def _line(seed: int) -> Figure:
    """Figure 4. On ten nearly collinear rows, three flat cells zig-zag; a parent pulls them towards the line.
    These rows were picked to show the pull. On most such rows it is slight.
    """
    along = np.array([0.44, 1.07, 1.24, 1.44, 1.93, 2.89, 5.77, 5.98, 6.46, 6.89])
    across = np.array([-0.09, -0.0, 0.23, 0.05, 0.11, -0.02, 0.2, -0.28, 0.41, 0.05])
    rows, (figure, axes) = pd.DataFrame({"x": along, "y": across}), style.panels(2, 4.6, 2.6)
    for ax, title, layers in zip(axes, ("flat, 3 cells", "the network 3:1"), ((3,), (3, 1)), strict=True):
        ax.axhline(0, color="0.8", linewidth=0.8, zorder=0)
        draw_picture(take_picture(_network(layers, rows, seed), rows), ax).set(
            title=title, xlim=(-2, 9.2), ylim=(-1, 1.3)
        )
    return figure


def _normals(points: np.ndarray) -> Normal:
    return Normal(points[..., :1], points[..., 1:] ** 2)


def _half_plane() -> np.ndarray:
    return np.stack(np.meshgrid(np.linspace(-4.5, 4.5, 240), np.linspace(0.03, 4, 160)), -1)


def _contours(seed: int) -> Figure:
    """From the talk. Curves of equal divergence from three Gaussians: wide ones have wide neighbourhoods."""
    grid, (figure, axes) = _half_plane(), style.panels(2, 4.2, 3.2)
    directions = {"D(η‖reference)": _LINE.divergence, "D(reference‖η)": lambda a, b: _LINE.divergence(b, a)}
    for ax, (title, divergence) in zip(axes, directions.items(), strict=True):
        for reference, colour in zip(_REFERENCES, (_BLUE, _ORANGE, _GREEN), strict=True):
            values = divergence(_normals(grid), _normals(reference))
            ax.contour(grid[..., 0], grid[..., 1], values, [0.03, 0.1, 0.3], colors=colour, linewidths=1)
            ax.plot(*reference, "o", color=colour, markersize=3)
        ax.set(title=f"{title} = 0.03, 0.1 and 0.3 nats", xlabel="mean μ", ylabel="standard deviation σ")
    return figure


def _prior(seed: int) -> Figure:
    """From the talk. The prior that three equally weighted Gaussians induce over all Gaussians."""
    grid, (figure, (ax,)) = _half_plane(), style.panels(1, 5.5, 3.4)
    values = log_prior(_LINE, _normals(grid), _normals(_REFERENCES[None]), np.full((1, 3), 1 / 3))
    figure.colorbar(ax.contourf(grid[..., 0], grid[..., 1], np.exp(values), 14, cmap="cividis"), label="prior density")
    ax.plot(*_REFERENCES.T, "o", color="white", markeredgecolor="black")
    ax.set(xlabel="mean μ", ylabel="standard deviation σ")
    return figure


_FIGURES = {
    "figure1": ("Two scales", _scales),
    "figure2": ("Divergence and gain", _gain),
    "figure3": ("Layers and links", _layers),
    "figure4": ("Regularisation", _line),
    "divergence_contours": ("Equal divergence", _contours),
    "induced_prior": ("The induced prior", _prior),
}


def run(config: DictConfig, out: Path) -> None:
    with style.theme(), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for name, (_, draw) in _FIGURES.items():
            style.save(draw(config.seed), out, name)
    captions = [{"name": name, "title": title, "text": draw.__doc__} for name, (title, draw) in _FIGURES.items()]
    store.write_frame(pd.DataFrame(captions), out / "studies" / "illustrations.parquet", seed=config.seed)
