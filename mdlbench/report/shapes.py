"""Testing error and description length over the shapes of a network."""

from collections.abc import Iterator

import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle

from mdlbench.plots import style
from mdlbench.report.evidence import Evidence
from mdlbench.report.names import with_display_names
from mdlbench.report.page import Section
from mdlbench.report.statistics import TASK


def _draw(ax: Axes, grid: pd.DataFrame, chosen: pd.Series, label: str, sign: int = 1) -> None:
    sns.heatmap(grid, annot=True, fmt=".3f", cmap="cividis" + "_r" * (sign > 0), cbar_kws={"label": label}, ax=ax)
    for row, width in enumerate(chosen):
        corner = (grid.columns.get_loc(width) + 0.04, row + 0.04)
        ax.add_patch(Rectangle(corner, 0.92, 0.92, fill=False, edgecolor="#D55E00", linewidth=2.5))
    ax.set(xlabel="cells in layer 1", ylabel="layers above")
    ax.tick_params(axis="y", rotation=0)


def shapes(evidence: Evidence) -> Iterator[Section]:
    rows = evidence.summary[evidence.summary["layers"] != ""].dropna(subset=["mdl", "shown_mean"])
    parts = [layers.partition(":") for layers in rows["layers"]]
    rows = rows.assign(width=[int(part[0]) for part in parts], above=[part[2] or "(flat)" for part in parts])
    printed = with_display_names(rows, rows["label"])["display_name"]  # without the shape
    groups = list(rows.assign(mdl=rows["mdl"] / rows["n_train"], printed=printed).groupby([*TASK, "printed"]))
    if not groups:
        return
    figure, axes = style.panels(2 * len(groups), 5, 3.2, 2)
    for left, right, ((_, n_train, model), group) in zip(axes[::2], axes[1::2], groups, strict=True):
        error, length = (group.pivot(index="above", columns="width", values=name) for name in ("shown_mean", "mdl"))
        _draw(left, error, length.idxmin(axis=1), style.plain(evidence.shown.title), evidence.shown.sign)
        _draw(right, length, length.idxmin(axis=1), "description length (nats a row)")
        for ax in (left, right):
            ax.set_title(
                style.plain(f"{model} on {group['dataset_display_name'].iloc[0]}, {n_train} training rows", 45)
            )
    text = (
        "A frame marks the width of layer 1 that MDL chooses under each upper shape. Upper layers only add to the "
        "description length, so compare it along rows, never down columns."
    )
    yield Section("Shapes", text, [style.save(figure, evidence.out, "shapes")])
