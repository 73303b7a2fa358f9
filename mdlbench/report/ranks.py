"""Mean ranks across datasets, with the critical-difference diagram."""

from collections.abc import Iterator, Mapping

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from scikit_posthocs import critical_difference_diagram, posthoc_nemenyi_friedman
from scipy import stats

from mdlbench.plots import style
from mdlbench.report.evidence import Evidence
from mdlbench.report.page import Section
from mdlbench.report.statistics import LEVEL, critical_difference, dataset_ranks
from mdlbench.report.tables import marked, readable

_INK = "0.15"


def draw_diagram(ranks: pd.DataFrame, labels: Mapping[str, str], colours: dict[str, str], measure: str) -> Figure:
    """Draw each entry at its mean rank. A bar joins the entries that Nemenyi's test cannot tell apart.

    `ranks` has a row for each dataset and a column for each entry. `labels` and `colours` are by entry.
    """
    means = ranks.mean()
    captions = {entry: f" {style.plain(labels[entry])} ({mean:.2f}) " for entry, mean in means.items()}
    longest, lines = style.extent(captions.values())
    width = max(7.5, 3.5 + 0.14 * longest)  # in inches, so that captions leave the axis room
    figure, (ax,) = style.panels(1, width, 1.4 + 0.16 * lines * len(means))
    margin = 0.03 * len(means)  # in ranks, between the outermost lines and their captions
    artists = critical_difference_diagram(
        means,
        posthoc_nemenyi_friedman(ranks),
        alpha=1 - LEVEL,
        ax=ax,
        color_palette=colours,
        label_fmt_left="{label}",
        label_fmt_right="{label}",
        # Without markers, a bar between equal mean ranks would not show.
        crossbar_props={"color": _INK, "linewidth": 3, "marker": "o", "markersize": 4},
        text_h_margin=margin,
    )
    # The library writes the entries in the colours of their lines, some of which are too pale for text.
    for text in artists["labels"]:
        text.set(text=captions[text.get_text()], color=_INK)
    ax.set_xlabel(f"mean rank in {style.plain(measure)}\n(critical difference {critical_difference(ranks):.2f})")
    ax.xaxis.set(label_position="top", major_locator=MaxNLocator(15, integer=True))
    ax.set_xlim(1 - margin, len(means) + margin)
    ax.spines["top"].set(visible=True, bounds=(1, len(means)))
    return figure


def mean_ranks(evidence: Evidence) -> Iterator[Section]:
    summary = evidence.summary
    # A dataset that shares few entries with the others, as in a sweep over its shapes, would leave none to rank.
    shared = summary[summary.groupby("entry")["dataset"].transform("nunique") > 1]
    ranks = dataset_ranks(shared)
    if min(ranks.shape) < 2:
        return
    means = ranks.mean().sort_values()
    labels = marked(evidence.labels, evidence.unmixed)
    colours = {entry: look["color"] for entry, look in evidence.looks.items()}
    figure = draw_diagram(ranks, evidence.names, colours, evidence.shown.title)
    text = (
        f"In {evidence.shown.title}, over {len(ranks)} datasets, for the models run on all of them. A dataset counts "
        "once, however many sizes and seeds it has. A bar joins those that Nemenyi's test cannot tell apart at 5%."
    )
    if len(means) > 2 and means.nunique() > 1:
        friedman = stats.friedmanchisquare(*ranks.to_numpy().T)
        text += f" Friedman's test that all are equal gives p = {friedman.pvalue:.2g}."
    values = means.rename("mean_rank").rename_axis("model").reset_index()
    yield evidence.with_table(
        Section("Mean ranks", text, [style.save(figure, evidence.out, "ranks")]),
        "ranks",
        values.join(evidence.unmixed, on="model").assign(measure=evidence.shown.name),
        readable(values.assign(model=values["model"].map(labels))),
    )
