"""The sections of the two studies on generated groups."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mdlbench.bench.studies.constants import IN_USE
from mdlbench.plots import style
from mdlbench.report.evidence import with_table
from mdlbench.report.page import Section
from mdlbench.report.tables import number

_NAMES = {
    "bayes": "Bayes classifier",
    "clustern": "ClusterN",
    "kmeans_silhouette": "k-means, silhouette",
    "hdbscan": "HDBSCAN",
    "mclust": "mclust",
}
_LOOKS: dict[str, dict[str, Any]] = {
    "bayes": {"color": "0.45", "linestyle": "--"},
    "clustern": {"color": style.colour("clustern"), "marker": "o", "linewidth": 2, "zorder": 3},
    "kmeans_silhouette": {"color": "#0072B2", "marker": "s"},
    "hdbscan": {"color": "#009E73", "marker": "^"},
    "mclust": {"color": "#E69F00", "marker": "D"},
}
_AXES = {
    "overlap": "overlap (Bayes error)",
    "imbalance": "largest group / smallest",
    "tails": "tails (1 / degrees of freedom)",
    "rounding": "rounding (step / spread)",
    "noise_columns": "columns of noise",
    "background": "share of background rows",
    "gaps": "share of missing values",
    "discrete": "share of categorical columns",
}


def recovery(out: Path, records: pd.DataFrame, description: dict) -> Iterator[Section]:
    means = records.groupby(["factor", "value", "model"], sort=False, as_index=False)[
        ["ari", "clusters", "seconds"]
    ].mean()
    factors = means.groupby("factor", sort=False)
    figure, axes = style.panels(len(factors) + 1, 3.1, 2.4, across=4)
    for ax, (factor, of_factor) in zip(axes, factors, strict=False):
        for model, curve in of_factor.groupby("model", sort=False):
            look = _LOOKS[str(model)]
            if factor == "shape":  # whose values have no order
                look = {"marker": "_", **look, "linestyle": ""}
            ax.plot(curve["value"], curve["ari"], label=_NAMES[str(model)], markersize=4, **look)
        ax.set(xlabel=_AXES.get(str(factor), factor), ylim=(-0.05, 1.05), ylabel="adjusted Rand index")
        ax.tick_params("x", rotation=60 * (factor == "shape"))
    axes[-1].legend(*axes[0].get_legend_handles_labels(), loc="center")
    axes[-1].set_axis_off()

    table = means.pivot_table("ari", "factor", "model", sort=False).rename(columns=_NAMES).rename_axis(columns=None)
    table.loc["mean"] = table.mean()
    text = (
        f"The adjusted Rand index with the count unknown, as the mean of {records['draw'].nunique()} generated tables "
        "at each value. The Bayes classifier knows the true law. The table has the mean over each factor's values."
    )
    section = Section("Recovery", text, [style.save(figure, out, "recovery")])
    yield with_table(section, out, "recovery", means, table.map(lambda value: number(value, 2)).reset_index())


def constants(out: Path, records: pd.DataFrame, description: dict) -> Iterator[Section]:
    """Paired by table, since the tables differ far more than the variants do."""
    records = records.assign(both=records[["unknown", "given"]].mean(axis=1))
    in_use = records[records["constant"] == IN_USE].set_index("problem")["both"]
    records = records.assign(change=records["both"] - records["problem"].map(in_use))
    variants = ["constant", "value"]
    table = records.pivot_table("unknown", variants, "kind", sort=False).rename_axis(columns=None)
    by_variant = records.groupby(variants, sort=False)
    table["given"] = records[records["kind"] != "lumps"].groupby(variants)["given"].mean()
    table["change"] = by_variant["change"].mean()
    table["standard error"] = by_variant["change"].std() / np.sqrt(len(in_use))
    text = (
        f"The mean adjusted Rand index on {len(in_use)} generated tables, with one constant changed at a time. The "
        "first columns have the count unknown. The change is that of the mean with the count unknown and given, over "
        "all tables."
    )
    shown = table.map(lambda value: number(value, 3)).reset_index()
    yield with_table(Section("Constants", text), out, "constants", table.reset_index(), shown)
