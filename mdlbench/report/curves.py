"""Learning curves. Where there are many, a panel picks out a few and leaves the others grey."""

import math
from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, NullFormatter, NullLocator, StrMethodFormatter

from mdlbench.plots import style
from mdlbench.report.evidence import Evidence
from mdlbench.report.page import Section
from mdlbench.report.statistics import margins

_MOST_CURVES = 5


def _draw(ax: Axes, rows: pd.DataFrame, entries: np.ndarray, evidence: Evidence) -> None:
    curves = dict(list(rows.groupby("entry")))
    for entry in entries:
        curve = curves.pop(entry)
        ax.plot(
            curve["n_train"], curve["shown_mean"], label=style.plain(evidence.names[entry], 30), **evidence.looks[entry]
        )
    means = rows.loc[rows["entry"].isin(entries), "shown_mean"]
    lowest, highest, typical = means.min(), means.max(), means.median()
    if lowest > 0 and highest - lowest > 8 * (typical - lowest) and highest > 5 * lowest:
        ax.set_yscale("log")  # or a few collapsed fits flatten every other curve
        ax.yaxis.set(major_locator=LogLocator(subs=(1, 3)), major_formatter=StrMethodFormatter("{x:g}"))
        ax.yaxis.set_minor_formatter(NullFormatter())
    ax.margins(y=0.1)
    ax.set_ylim(ax.get_ylim())
    for entry in entries:
        curve, colour = rows[rows["entry"] == entry], evidence.looks[entry]["color"]
        ax.errorbar(curve["n_train"], curve["shown_mean"], margins(curve), fmt="none", color=colour, alpha=0.4)
    for other in curves.values():
        ax.plot(other["n_train"], other["shown_mean"], color="0.88", linewidth=0.7, zorder=0)
    ax.set(xscale="log", xlabel="training rows")
    ax.set_xticks(sizes := sorted(set(rows["n_train"])), sizes)
    ax.xaxis.set_minor_locator(NullLocator())
    ax.legend(loc="upper left", bbox_to_anchor=(1, 1))


def learning_curves(evidence: Evidence) -> Iterator[Section]:
    panels = []
    for _, rows in evidence.summary.dropna(subset="shown_mean").groupby("dataset"):
        if rows["n_train"].nunique() > 2:
            ranked = rows.groupby("n_train")["shown_loss"].rank().groupby(rows["entry"]).mean().sort_values().index
            groups = np.array_split(ranked.to_numpy(), math.ceil(len(ranked) / _MOST_CURVES))
            first = 1
            for entries in groups:
                places = f", ranks {first} to {first + len(entries) - 1}" if len(groups) > 1 else ""
                panels.append((style.plain(rows["dataset_display_name"].iloc[0] + places, 45), rows, entries))
                first += len(entries)
    if panels:
        figure, axes = style.panels(len(panels), 6, 3.6, 2)
        for ax, (title, rows, entries) in zip(axes, panels, strict=True):
            _draw(ax, rows, entries, evidence)
            ax.set(title=title, ylabel=style.plain(evidence.shown.title, 45))
        text = (
            f"Mean {evidence.shown.title} over the number of training rows, with 95% intervals. A panel names at most "
            f"{_MOST_CURVES} models, in the order of their mean rank, and has its curve scale."
        )
        yield Section("Learning curves", text, [style.save(figure, evidence.out, "learning_curves")])
