"""What the report on a fit says of ClusterN's clusters: what marks each, how sure they are, and why so many."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from mdlbench.estimators.clusters import ClusterN
from mdlbench.plots import style
from mdlbench.plots.tree import plot_tree
from mdlbench.report import portraits
from mdlbench.report.estimates import by_cluster, draw_estimates, entry_names, with_intervals
from mdlbench.report.page import Section
from mdlbench.report.spreadsheets import write_csv
from mdlbench.report.tables import in_short, number
from mdlbench.report.tally import Tally
from mdlbench.search.clusters.choice import RESAMPLES

_VERDICTS = ((0.85, "stable"), (0.6, "doubtful"), (0, "unstable"))
_PROFILE_ROWS = 200
_LEVELS_SHOWN = 6  # of one column
_NEIGHBOURING_COUNTS = 3
_SKEWED = 1.0  # the skewness beyond which a column is shown by its median


def _support(model: ClusterN) -> float:
    return model.selection_.loc[model.selection_["chosen"], "support"].item()


def _verdict(share: float) -> str:
    return next(word for least, word in _VERDICTS if share >= least)


def _sureness(model: ClusterN) -> str:
    support, others = _support(model), model.selection_[~model.selection_["chosen"]]
    if model.n_clusters != "auto":
        return f"Unaided, {support:.0%} of resamples find that number of clusters. "
    text = f"{support:.0%} of resamples find the same number of clusters"
    if _verdict(support) != "stable" and others["support"].any():
        rival = others.loc[others["support"].idxmax()]
        text += f", and {rival['support']:.0%} find {rival['n_clusters']}"
    return f"{text}, so that number is {_verdict(support)}. "


def headline(model: ClusterN, tally: Tally) -> str:
    rows, outliers = tally.rows, tally.groups["outliers"].sum()
    verb = "form" if model.n_clusters == "auto" else "were divided, as asked, into"
    text = f"The {rows:,} rows {verb} {model.n_clusters_} clusters. "
    if model.n_clusters_ == 1 and model.n_clusters == "auto":
        text = f"The {rows:,} rows form no separate groups: they are one cluster. "
    if outliers:
        text += f"{outliers:,} {'row is an outlier' if outliers == 1 else 'rows are outliers'}"
        text += ", left out of the estimates. "
    return text + _sureness(model)


def _sizes(model: ClusterN, tally: Tally, estimates: pd.DataFrame) -> Section:
    members = tally.by("cluster", model.n_clusters_)
    # A count that the user gave is not in question.
    of_count = _support(model) if model.n_clusters == "auto" else 1.0
    verdicts = [_verdict(min(share, of_count)) for share in model.stability_]
    table = pd.DataFrame(
        {
            "cluster": members.index,
            "rows": members["rows"].map("{:,.0f}".format),
            "share [95%]": with_intervals(estimates[estimates["quantity"] == "size"]),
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


def _shown_entries(model: ClusterN, estimates: pd.DataFrame) -> pd.DataFrame:
    """Columns by falling importance. A median stands for its mean, and the most telling levels for all."""
    profiles = estimates[estimates["quantity"] != "size"]
    is_median = profiles["quantity"] == "median"
    # If a column is mostly 0 in every cluster, only its means can differ.
    is_telling = is_median & ((profiles["estimate"] != 0) | (profiles["overall"] != 0))
    profiles = profiles[is_median == profiles["column"].isin(profiles.loc[is_telling, "column"])]
    profiles = profiles.assign(entry=entry_names(profiles), importance=profiles["column"].map(model.column_importance_))
    profiles = profiles.assign(strength=profiles["contrast"].abs().groupby(profiles["entry"]).transform("max"))
    profiles = profiles.assign(position=pd.factorize(profiles["column"])[0])
    profiles = profiles.sort_values(
        ["importance", "position", "strength"], ascending=[False, True, False], kind="stable"
    )
    return profiles.groupby(["cluster", "position"]).head(_LEVELS_SHOWN)


def _profiles(out: Path, model: ClusterN, estimates: pd.DataFrame) -> Section:
    profiles = _shown_entries(model, estimates)
    table, firsts = by_cluster(profiles), profiles.drop_duplicates("entry")
    is_first_of_column = ~firsts["position"].duplicated().to_numpy()
    table.insert(1, "importance", np.where(is_first_of_column, firsts["importance"].map("{:.0%}".format), ""))
    text = (
        "The columns, from the most important down. Importance is the share of the doubt about a row's cluster that "
        "the column alone removes. Each has its mean, its median if it is skewed, or the shares of its most telling "
        "categories, with a 95% interval that takes the number of clusters as given. clusters.csv has all of them. In "
        "the figure, the dashed line is the value for all rows."
    )
    figure = draw_estimates(out, "profiles", profiles.groupby(["cluster", "position"]).head(1))
    return Section("What tells the clusters apart", text, [figure], table[:_PROFILE_ROWS])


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


class ClusterParts(NamedTuple):
    cautions: list[str]
    sentences: list[str]
    profiles: Section
    sizes: Section
    counts: Section


def _skewed_columns(model: ClusterN, usual: pd.DataFrame) -> list:
    numbers = [name for name in model.families_ if name not in model.probabilities_]
    skewness = usual.set_axis(list(model.families_), axis=1)[numbers].astype(float).skew()
    return list(skewness.index[skewness.abs() > _SKEWED])


def parts(out: Path, model: ClusterN, table: pd.DataFrame, tally: Tally, weights: np.ndarray | None) -> ClusterParts:
    row_weights = np.ones(len(table)) if weights is None else weights
    counts = model.is_usual(table) & (row_weights > 0)
    estimates = model.bootstrap(table, weights, medians=_skewed_columns(model, table[counts]))
    write_csv(estimates.assign(stability=model.stability_[estimates["cluster"]]), out / "clusters.csv")
    write_csv(model.selection_, out / "selection.csv")
    estimates = portraits.with_contrasts(estimates, model, table[counts])
    return ClusterParts(
        list(portraits.cautions(model, table[counts], row_weights[counts])),
        list(portraits.sentences(model, estimates)),
        _profiles(out, model, estimates),
        _sizes(model, tally, estimates),
        _counts(out, model),
    )
