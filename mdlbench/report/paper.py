"""The paper's Figures 5 and 6, with its published values beside ours."""

from collections.abc import Iterator
from importlib.resources import files
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from mdlbench.bench import store
from mdlbench.plots import style
from mdlbench.report.evidence import Evidence
from mdlbench.report.names import DISPLAY_NAMES
from mdlbench.report.page import Section
from mdlbench.report.statistics import TASK, Outcomes, compare, half_width
from mdlbench.report.tables import readable

_BARS = ["dp", "hard1", "hardn", "soft1", "softn"]


def published(figure: str) -> pd.DataFrame:
    """The figures' values are read from the vector graphics of Sun, Wang, Kalousis and Marchand-Maillet (2015)."""
    with (files("mdlbench.report") / "published" / f"{figure}.csv").open(encoding="utf-8") as file:
        return pd.read_csv(file)


def _ratios(evidence: Evidence) -> pd.DataFrame:
    """Return a row for each bar. The GMM's row holds its error, and each other row the ratio to that."""
    values, rows = published("figure5").set_index(TASK), []
    chosen = evidence.summary[evidence.summary["model_name"].isin(["gmm_paper", *_BARS])]
    for (dataset, n_train), task in chosen[chosen["dataset_name"] != "digit1"].groupby(TASK):
        gmm = task[(task["model_name"] == "gmm_paper") & task["test_nll"].notna()][:1]
        if gmm.empty:
            continue
        theirs = values.reindex([(task["dataset_name"].iloc[0], n_train)]).iloc[0].rename({"gmm_test_nll": "gmm_paper"})
        errors = Outcomes.of(task, store.read_results(evidence.out, task[["setting"]]), "test_nll", 1)
        bars = [{**gmm.iloc[0], "splits": gmm["repeats"].iloc[0], "ratio": gmm["test_nll"].iloc[0]}]
        for bar in bars + compare(task, errors, gmm["setting"].iloc[0]):
            ours = [bar.get(name, np.nan) for name in ("ratio", "ratio_low", "ratio_high")]
            rows.append(
                [
                    dataset,
                    n_train,
                    bar["entry"],
                    bar["model_name"],
                    bar["splits"],
                    *ours,
                    theirs[bar["model_name"]],
                ]
            )
    return pd.DataFrame(rows, columns=[*TASK, "model", "model_name", "splits", "ours", "low", "high", "published"])


def _draw_bars(ax: Axes, task: pd.DataFrame, evidence: Evidence) -> None:
    gmm, bars = task.iloc[0], task.iloc[1:]
    dataset = evidence.summary.groupby("dataset")["dataset_display_name"].first()[gmm["dataset"]]
    places = np.arange(len(bars))
    ax.bar(places, bars["ours"] - 1, bottom=1, color=[evidence.looks[entry]["color"] for entry in bars["model"]])
    ax.vlines(places, bars["low"], bars["high"], color="black", linewidth=1, label="95% interval of our bar")
    ax.use_sticky_edges = False
    ax.plot(
        places + 0.24,
        bars["published"],
        "D",
        color="white",
        markeredgecolor="black",
        markersize=4,
        label="published",
    )
    ax.axhline(1, color=style.colour("gmm_paper"), linewidth=1, label=evidence.names[gmm["model"]])
    ax.set_xticks(places, [style.plain(evidence.names[entry], 30) for entry in bars["model"]], rotation=45, ha="right")
    ax.set_ylabel("testing error / the GMM's")
    theirs = f" (published {gmm['published']:.2f})" if pd.notna(gmm["published"]) else ""
    ax.set_title(
        f"{style.plain(dataset, 24)}, {gmm['n_train']} rows\nGMM {gmm['ours']:.2f} nats{theirs}",
        fontsize=8.5,
    )


def figure5(evidence: Evidence) -> Iterator[Section]:
    ratios = _ratios(evidence)
    if ratios.empty:
        return
    ratios["gap"] = ratios["ours"] - ratios["published"]
    # Each dataset is a column, with its smaller training size above.
    tasks = [task for _, task in ratios.groupby(TASK)]
    figure, axes = style.panels(len(tasks), 2.6, 2.7, 5)
    for ax, task in zip(axes, tasks[::2] + tasks[1::2] if len(tasks) == 10 else tasks, strict=True):
        _draw_bars(ax, task, evidence)
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    text = (
        "Testing error as a ratio to that of the paper's GMM, on common splits, with paired 95% intervals. "
        "In the table, the rows of gmm_paper "
        "hold its error in nats. The paper's Dirichlet process is another program, so its bar need not match."
    )
    section = Section("Figure 5", text, [style.save(figure, evidence.out, "figure5")])
    values = ratios.drop(columns="model_name")
    shown = readable(values.assign(model=values["model"].map(evidence.labels)))
    yield evidence.with_table(section, "figure5", values, shown)


def _curves(summary: pd.DataFrame) -> pd.DataFrame:
    """The paper divides MDL by the rows, and BIC by twice the rows."""
    rows = summary[(summary["dataset_name"] == "digit1") & (summary["layers"] != "")]
    rows = rows.assign(n1=[int(layers.split(":")[0]) for layers in rows["layers"]])
    gmm, net = (
        rows[rows["model_name"] == name].drop_duplicates("n1").set_index("n1") for name in ("gmm_paper", "softn")
    )
    ours: dict[str, pd.Series] = {}
    for name, (fits, column, scale) in {
        "gmm_train": (gmm, "train_nll", 1),
        "gmm_test": (gmm, "test_nll", 1),
        "bic": (gmm, "bic", 2 * gmm["n_train"]),
        "softn_train": (net, "train_nll", 1),
        "softn_test": (net, "test_nll", 1),
        "mdl": (net, "mdl", net["n_train"]),
    }.items():
        margin = pd.Series(half_width(fits[f"{column}_se"], fits["repeats"] - fits["failed"]), fits.index)
        ours |= {name: fits[column] / scale, f"{name}_margin": margin / scale}
    return pd.DataFrame(ours).sort_index().join(published("figure6").set_index("n1").add_suffix("_published"))


def figure6(evidence: Evidence) -> Iterator[Section]:
    curves = _curves(evidence.summary)
    if curves.empty:
        return
    figure, axes = style.panels(3, 3.7, 3.2)
    layout = {
        "training error": ("gmm_train", "softn_train"),
        "testing error": ("gmm_test", "softn_test"),
        "BIC of the GMM, MDL of SoftN": ("bic", "mdl"),
    }
    for ax, (title, columns) in zip(axes, layout.items(), strict=True):
        for model, column in zip(("gmm_paper", "softn"), columns, strict=True):
            look: dict[str, Any] = {"color": style.colour(model), "marker": style.marker(model), "markersize": 4}
            name = DISPLAY_NAMES[model]
            ax.errorbar(curves.index, curves[column], curves[f"{column}_margin"], label=name, elinewidth=0.8, **look)
            ax.plot(
                curves[f"{column}_published"],
                linestyle=":",
                markerfacecolor="white",
                label=f"{name}, published",
                **look,
            )
        ax.set(title=title, xlabel="cells in layer 1", ylabel="nats a row")
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=4)
    section = Section(
        "Figure 6",
        "The ones of MNIST, with diagonal covariances. Bars and margins are 95% intervals over the splits.",
        [style.save(figure, evidence.out, "figure6")],
    )
    yield evidence.with_table(
        section,
        "figure6",
        curves[sorted(curves, key=lambda name: (name.endswith("_margin"), name))].reset_index(),
    )
