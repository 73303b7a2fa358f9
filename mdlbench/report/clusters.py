"""What the report on a fit says of ClusterN's clusters: their sizes, stability and profiles, and why so many."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from mdlbench.estimators.clusters import ClusterN
from mdlbench.plots import style
from mdlbench.plots.tree import plot_tree
from mdlbench.report.page import Section
from mdlbench.report.spreadsheets import write_csv
from mdlbench.report.tables import in_short, number, short_number
from mdlbench.report.tally import Tally
from mdlbench.search.clusters.choice import RESAMPLES

_VERDICTS = ((0.85, "stable"), (0.6, "doubtful"), (0, "unstable"))
_PANELS, _PROFILE_ROWS = 12, 200
_NEIGHBOURING_COUNTS = 3


def _support(model: ClusterN) -> float:
    return model.selection_.loc[model.selection_["chosen"], "support"].item()


def headline(model: ClusterN, tally: Tally) -> str:
    rows, outliers = tally.rows, tally.groups["outliers"].sum()
    verb = "form" if model.n_clusters == "auto" else "were divided, as asked, into"
    text = f"The {rows:,} rows {verb} {model.n_clusters_} clusters. "
    if model.n_clusters_ == 1 and model.n_clusters == "auto":
        text = f"The {rows:,} rows form no separate groups: they are one cluster. "
    if outliers:
        text += f"{outliers:,} {'is an outlier' if outliers == 1 else 'are outliers'}, left out of the estimates. "
    if model.n_clusters == "auto":
        text += f"{_support(model):.0%} of resamples find the same number of clusters. "
    return text


def _with_intervals(estimates: pd.DataFrame) -> list[str]:
    def text(quantity: str, *values: float) -> str:
        middle, low, high = (short_number(value) if quantity == "mean" else f"{value:.0%}" for value in values)
        return "" if np.isnan(values[0]) else f"{middle} [{low}, {high}]"

    return [text(*row) for row in estimates[["quantity", "estimate", "low", "high"]].itertuples(index=False)]


def _sizes(model: ClusterN, tally: Tally, estimates: pd.DataFrame) -> Section:
    members = tally.by("cluster", model.n_clusters_)
    # A count that the user gave is not in question.
    of_count = _support(model) if model.n_clusters == "auto" else 1.0
    verdicts = [next(word for least, word in _VERDICTS if min(share, of_count) >= least) for share in model.stability_]
    table = pd.DataFrame(
        {
            "cluster": members.index,
            "rows": members["rows"].map("{:,.0f}".format),
            "share [95%]": _with_intervals(estimates[estimates["quantity"] == "size"]),
            "certainty": (members["probability"] / members["rows"]).map("{:.0%}".format),
            "stability": [f"{share:.0%}" for share in model.stability_],
            "verdict": verdicts,
        }
    )
    text = (
        "A cluster's rows are those most likely in it, while its share counts every row by its probability. Certainty "
        f"is that probability, averaged over its rows. Stability is the share of {RESAMPLES} resamples of the table in "
        "which the cluster was found again. A cluster is stable only if the number of clusters is too, unless you gave "
        "it. Act on stable clusters only."
    )
    return Section("Sizes", text, table=in_short(table))


def _draw_profiles(out: Path, profiles: pd.DataFrame) -> Path:
    """The entries whose clusters differ most, against the width of their intervals."""
    entries = profiles.assign(width=profiles["high"] - profiles["low"]).groupby("entry", sort=False)
    in_widths = profiles["estimate"] / entries["width"].transform("mean")
    telling = in_widths.groupby(profiles["entry"], sort=False).std().fillna(0).nlargest(_PANELS).index
    shown, count = profiles[profiles["entry"].isin(telling)].groupby("entry", sort=False), profiles["cluster"].max() + 1
    figure, axes = style.panels(len(shown), 2.6, 0.85 + 0.2 * count, across=4)
    for ax, (entry, own) in zip(axes, shown, strict=True):
        colours = list(map(style.cell_colour, own["cluster"]))
        ax.hlines(own["cluster"], own["low"], own["high"], colours, linewidth=2)
        ax.scatter(own["estimate"], own["cluster"], 18, colours, zorder=2)
        ax.set(yticks=range(count), ylim=(count - 0.5, -0.5), title=style.plain(entry, 32))
        ax.locator_params("x", nbins=4)
    figure.supylabel("cluster", fontsize="medium")
    return style.save(figure, out, "profiles")


def _profiles(out: Path, estimates: pd.DataFrame) -> Section:
    profiles = estimates[estimates["quantity"] != "size"]
    pairs = zip(profiles["column"], profiles["level"], strict=True)
    names = [str(column) if level is None else f"{column} = {str(level).removesuffix('.0')}" for column, level in pairs]
    profiles = profiles.assign(entry=names, text=_with_intervals(profiles))
    clusters = profiles.groupby("cluster")["text"]
    table = pd.DataFrame({style.cluster_name(cluster): own.to_numpy() for cluster, own in clusters})
    table.insert(0, "column", names[: len(table)])
    text = (
        "Each cluster's mean of each column, or share of each category, with its 95% bootstrap interval. The intervals "
        "take the number of clusters as given. The figure shows the columns that tell the clusters apart best."
    )
    return Section("Profiles", text, [_draw_profiles(out, profiles)], table[:_PROFILE_ROWS])


def _counts(out: Path, model: ClusterN) -> Section:
    selection = model.selection_
    is_near = (selection["n_clusters"] - model.n_clusters_).abs() <= _NEIGHBOURING_COUNTS
    selection = selection[is_near | (selection["support"] > 0)]
    table = pd.DataFrame(
        {
            "clusters": selection["n_clusters"].astype(str),
            "support": selection["support"].map("{:.0%}".format),
            "gap": [number(value, 2) for value in selection["gap"]],
            "choice": np.where(selection["chosen"], "← chosen" if model.n_clusters == "auto" else "← asked for", ""),
        }
    )
    text = (
        "The tree joins first the cells whose rows are most often grouped together. It is cut where it has the widest "
        "gap, and again within any cluster that has a wide gap of its own, unless the rows are one lump. Support is "
        f"the share of {RESAMPLES} resamples in which that rule finds each number of clusters."
    )
    figure, (ax,) = style.panels(1, 7.5, 3.2)
    plot_tree(model, ax)
    return Section("How many clusters", text, [style.save(figure, out, "tree")], table)


def sections(
    out: Path, model: ClusterN, table: pd.DataFrame, tally: Tally, weights: np.ndarray | None
) -> Iterator[Section]:
    estimates = model.bootstrap(table, weights)
    write_csv(estimates.assign(stability=model.stability_[estimates["cluster"]]), out / "clusters.csv")
    write_csv(model.selection_, out / "selection.csv")
    yield _sizes(model, tally, estimates)
    yield _profiles(out, estimates)
    yield _counts(out, model)
