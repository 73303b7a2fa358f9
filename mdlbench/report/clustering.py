"""Clusterings of whole tables against their known classes: means, times, and one model's wins and losses."""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd
import seaborn as sns

from mdlbench.bench import store
from mdlbench.plots import style
from mdlbench.report.evidence import with_table
from mdlbench.report.page import Section
from mdlbench.report.statistics import diagnose
from mdlbench.report.tables import duration, marked, number, readable

_TIE = 0.02
_TASK = ["tables", "count"]


def _by_table(out: Path, settings: pd.DataFrame) -> pd.DataFrame:
    """A row for each setting. A fit that failed scores 0, as chance does."""
    results = store.read_results(out, settings[["setting"]]).reindex(
        columns=["setting", "status", "ari", "occupied", "agreement", "fit_seconds", "r_hat"]
    )
    results = results.assign(ari=results["ari"].fillna(0), failed=results["status"] != "ok")
    means = results.groupby("setting").agg(
        ari=("ari", "mean"),
        clusters=("occupied", "mean"),
        agreement=("agreement", "mean"),
        seconds=("fit_seconds", "mean"),
        failed=("failed", "sum"),
    )
    means["unmixed"] = diagnose(results)["unmixed"]
    folders = [Path(config["dataset_config"].get("table", "")).parent.name or "other" for config in settings["config"]]
    named = settings.assign(tables=folders, count=settings["layers"].map(lambda shape: "given" if shape else "unknown"))
    return named.join(means, on="setting")[[*_TASK, "dataset", "model", *means.columns]]


def _means(scores: pd.DataFrame, reference: str) -> pd.DataFrame:
    own = scores[scores["model"] == reference].set_index([*_TASK, "dataset"])["ari"].rename("own")
    lead = scores.join(own, on=[*_TASK, "dataset"]).eval("own - ari")
    duels = scores.assign(wins=lead > _TIE, ties=lead.abs() <= _TIE, losses=lead < -_TIE)
    means = duels.groupby([*_TASK, "model"], as_index=False).agg(
        ari=("ari", "mean"),
        agreement=("agreement", "mean"),
        seconds=("seconds", "median"),
        **{name: (name, "sum") for name in ("wins", "ties", "losses", "failed", "unmixed")},
    )
    return means.sort_values([*_TASK, "ari"], ascending=[True, False, False], ignore_index=True)


def _plot(out: Path, scores: pd.DataFrame, means: pd.DataFrame) -> Path:
    tasks = means.groupby(_TASK, sort=False)
    figure, axes = style.panels(len(tasks), 4.4, 0.9 + 0.27 * tasks.size().max(), across=means["count"].nunique())
    for ax, ((tables, count), own) in zip(axes, tasks, strict=True):
        each, names = scores[(scores["tables"] == tables) & (scores["count"] == count)], list(own["model"])
        ax.barh(range(len(own)), own["ari"], 0.7, color=[style.colour(name.split()[0]) for name in names], alpha=0.45)
        sns.stripplot(each, x="ari", y="model", order=names, color="0.2", size=2.5, jitter=False, ax=ax)
        labels = [f"{style.plain(name, 30)}  {ari:.2f}" for name, ari in zip(names, own["ari"], strict=True)]
        ax.set_yticks(range(len(own)), labels)
        ax.set(xlim=(-0.1, 1.02), xlabel="adjusted Rand index", ylabel="")
        ax.set_title(f"{style.plain(tables)} ({each['dataset'].nunique()}), count {count}")
    return style.save(figure, out, "clustering")


def sections(out: Path, settings: pd.DataFrame, reference: str | None) -> Iterator[Section]:
    scores = _by_table(out, settings)
    if reference is None or reference not in set(scores["model"]):
        reference = str(scores["model"].iloc[0])
    means = _means(scores, reference)
    text = (
        "The mean adjusted Rand index against the known classes (bars; a dot is a table), the same index between two "
        f"seeds, and the median time of a fit. Wins, ties (within {_TIE}) and losses are those of {reference} against "
        "the row's model. A fit that failed scores 0."
    )
    shown = means.assign(model=marked(means["model"], means["unmixed"]), seconds=means["seconds"].map(duration))
    shown = readable(shown.drop(columns="unmixed").rename(columns={"seconds": "time"}))
    yield with_table(Section("Clustering", text, [_plot(out, scores, means)]), out, "clustering", means, shown)
    cells = scores["ari"].map(lambda ari: number(ari, 2)) + scores["clusters"].map(" ({:.3g})".format)
    wide = scores.assign(cell=marked(cells, scores["unmixed"])).pivot_table(
        "cell", [*_TASK, "dataset"], "model", "first", fill_value=""
    )
    text = "Each table's index, and in brackets the mean number of clusters found."
    yield with_table(Section("Each table", text), out, "clustering_tables", scores, wide.reset_index())
