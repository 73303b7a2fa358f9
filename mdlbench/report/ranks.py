"""Mean ranks across datasets, with the critical-difference diagram."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from scipy import stats

from mdlbench.plots import style
from mdlbench.report.evidence import Evidence, with_table
from mdlbench.report.page import Section
from mdlbench.report.statistics import critical_difference, dataset_ranks
from mdlbench.report.tables import readable


def cliques(means: np.ndarray, critical: float) -> list[tuple[int, int]]:
    """The first and last place of each longest run of sorted mean ranks that the test cannot tell apart."""
    ends = np.searchsorted(means, means + critical, "right") - 1
    return [(first, int(last)) for first, last in enumerate(ends) if last > max(first, *ends[:first], 0)]


def _draw(ax: Axes, means: pd.Series, names: dict[str, str], critical: float, title: str) -> None:
    runs, count = cliques(means.to_numpy(), critical), len(means)
    top, half = 1 + 0.5 * len(runs), (count + 1) // 2
    for place, (entry, rank) in enumerate(means.items()):
        left = place < half
        level, edge = top + (place if left else count - 1 - place), 1 if left else count
        ax.plot([rank, rank, edge], [0, level, level], color=style.colour(names[str(entry)]), clip_on=False)
        side: dict[str, Any] = {"xytext": (-4 if left else 4, 0), "ha": "right" if left else "left", "va": "center"}
        ax.annotate(f"{style.plain(entry)} ({rank:.2f})", (edge, level), textcoords="offset points", **side)
    for level, (first, last) in enumerate(runs, 1):
        ax.plot(means.iloc[[first, last]], [0.5 * level] * 2, color="0.15", linewidth=3.5, solid_capstyle="round")
    ax.set(xlim=(1, count), ylim=(top + half - 0.5, 0), yticks=[])
    ax.set_xlabel(f"mean rank in {style.plain(title)}\n(critical difference {critical:.2f})")
    ax.xaxis.set(ticks_position="top", label_position="top", major_locator=MaxNLocator(15, integer=True))
    ax.spines[["left", "bottom"]].set_visible(False)
    ax.spines["top"].set_visible(True)


def mean_ranks(evidence: Evidence) -> Iterator[Section]:
    summary = evidence.summary
    # A dataset that shares few entries with the others, as in a sweep over its shapes, would leave none to rank.
    shared = summary[summary.groupby("entry")["dataset"].transform("nunique") > 1]
    ranks = dataset_ranks(shared)
    if min(ranks.shape) < 2:
        return
    means = ranks.mean().sort_values()
    figure, (ax,) = style.panels(1, 7.5, 1.4 + 0.16 * len(means))
    shown = evidence.names()
    names = dict(zip(summary["entry"].map(shown), summary["model_name"], strict=True))
    _draw(ax, means.rename(index=shown), names, critical_difference(ranks), evidence.shown.title)
    text = (
        f"In {evidence.shown.title}, over {len(ranks)} datasets, for the models run on all of them. A dataset counts "
        "once, however many sizes and seeds it has. A bar joins those that Nemenyi's test cannot tell apart at 5%."
    )
    if len(means) > 2 and means.nunique() > 1:
        text += (
            f" Friedman's test that all are equal gives p = {stats.friedmanchisquare(*ranks.to_numpy().T).pvalue:.2g}."
        )
    values = means.rename("mean_rank").rename_axis("model").reset_index()
    yield with_table(
        Section("Mean ranks", text, [style.save(figure, evidence.out, "ranks")]),
        evidence.out,
        "ranks",
        values.join(evidence.unmixed, on="model").assign(measure=evidence.shown.name),
        readable(values.assign(model=values["model"].map(shown))),
    )
