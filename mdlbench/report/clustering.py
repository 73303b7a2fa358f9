"""Clusterings of whole tables against their known classes: means, times, and one model's wins and losses."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import seaborn as sns

from mdlbench.bench import store
from mdlbench.plots import style
from mdlbench.report.evidence import with_table
from mdlbench.report.names import with_display_names
from mdlbench.report.page import Section
from mdlbench.report.quantities import Quantity
from mdlbench.report.statistics import DIAGNOSTICS, diagnose
from mdlbench.report.tables import duration, marked, number, readable

_TIE = 0.02
_TASK = ["tables", "count"]


def _by_table(out: Path, settings: pd.DataFrame, measures: list[str]) -> pd.DataFrame:
    """A row for each setting. A fit that failed has an index of 0, as chance does."""
    results = store.read_results(out, settings[["setting"]]).reindex(
        columns=["setting", "status", "ari", "occupied", "agreement", "fit_seconds", *DIAGNOSTICS, *measures]
    )
    results = results.assign(ari=results["ari"].fillna(0), failed=results["status"] != "ok")
    means = results.groupby("setting").agg(
        ari=("ari", "mean"),
        clusters=("occupied", "mean"),
        agreement=("agreement", "mean"),
        seconds=("fit_seconds", "mean"),
        failed=("failed", "sum"),
        failed_share=("failed", "mean"),
    )
    means["unmixed"] = diagnose(results)["unmixed"]
    means = means.join(results.groupby("setting")[measures].mean())
    folders = [Path(config["dataset_config"].get("table", "")).parent.name or "other" for config in settings["config"]]
    named = settings.assign(tables=folders, count=settings["layers"].map(lambda shape: "given" if shape else "unknown"))
    return named.join(means, on="setting")[[*_TASK, "dataset", "model", *means.columns]]


def _means(scores: pd.DataFrame, reference: str, shown: Quantity, measures: list[str]) -> pd.DataFrame:
    """Return each model's means over the tables, and the reference's wins, ties and losses against it."""
    # A failed repeat ranks last, so a model that mostly fails on a table loses there, whatever its other repeats give.
    scores = scores.assign(loss=(shown.sign * scores[shown.name]).mask(scores["failed_share"] > 0.5, np.inf))
    table_keys = [*_TASK, "dataset"]
    by_table = scores[scores["model"] == reference].set_index(table_keys)["loss"]
    reference_loss = scores[table_keys].join(by_table, on=table_keys)["loss"]
    lead = (scores["loss"] - reference_loss).mask(scores["loss"] == reference_loss, 0)  # two infinite losses tie
    outcomes = scores.assign(wins=lead > _TIE, ties=lead.abs() <= _TIE, losses=lead < -_TIE)
    means = outcomes.groupby([*_TASK, "model"], as_index=False).agg(
        ari=("ari", "mean"),
        agreement=("agreement", "mean"),
        seconds=("seconds", "median"),
        **{name: (name, "sum") for name in ("wins", "ties", "losses", "failed", "unmixed")},
        **{name: (name, "mean") for name in measures},
        loss=("loss", "mean"),
    )
    order = "ari" if shown.name == "ari" else "loss"  # the index of a failed fit is 0, and so has counted already
    means = means.sort_values([*_TASK, order], ascending=[True, False, order == "loss"], ignore_index=True)
    return means.drop(columns="loss")


def _plot(out: Path, scores: pd.DataFrame, means: pd.DataFrame, shown: Quantity, settings: pd.DataFrame) -> Path:
    models = settings.groupby("model").first()
    printed = models["display_name"].map(style.plain)
    colours = style.colours(models["model_name"].to_dict())
    longest, lines = style.extent(printed)
    tasks = means.groupby(_TASK, sort=False)
    figure, axes = style.panels(
        len(tasks), 3.2 + 0.07 * longest, 0.9 + 0.27 * lines * tasks.size().max(), across=means["count"].nunique()
    )
    for ax, ((tables, count), task_means) in zip(axes, tasks, strict=True):
        task_scores = scores[(scores["tables"] == tables) & (scores["count"] == count)]
        names = list(task_means["model"])
        values = task_means[shown.name]
        ax.barh(range(len(task_means)), values, 0.7, color=[colours[name] for name in names], alpha=0.45)
        sns.stripplot(task_scores, x=shown.name, y="model", order=names, color="0.2", size=2.5, jitter=False, ax=ax)
        ticks = [f"{name}  {number(mean, 2)}" for name, mean in zip(printed[names], values, strict=True)]
        ax.set_yticks(range(len(task_means)), ticks)
        ax.set(xlim=(-0.1, 1.02) if shown.name == "ari" else None, xlabel=style.plain(shown.title), ylabel="")
        ax.set_title(f"{style.plain(tables)} ({task_scores['dataset'].nunique()}), count {count}")
    return style.save(figure, out, "clustering")


def sections(out: Path, settings: pd.DataFrame, reference: str | None, shown: Quantity) -> Iterator[Section]:
    measures = [name for name in dict.fromkeys([*store.added_measures(out), shown.name]) if name != "ari"]
    scores = _by_table(out, settings, measures)
    settings = with_display_names(settings, settings["label"])
    labels = settings.groupby("model")["label"].first()
    if reference is None or reference not in set(scores["model"]):
        reference = str(scores["model"].iloc[0])
    means = _means(scores, reference, shown, measures)
    text = (
        f"The mean {shown.title} (bars; a dot is a table), the adjusted Rand index between two seeds, and the median "
        f"time of a fit. Wins, ties (within {_TIE}) and losses are those of {labels[reference]} against the row's "
        "model. A fit that failed has an index of 0."
    )
    table = means.assign(
        model=marked(means["model"].map(labels), means["unmixed"]), seconds=means["seconds"].map(duration)
    )
    table = readable(table.drop(columns="unmixed").rename(columns={"seconds": "time"}))
    yield with_table(
        Section("Clustering", text, [_plot(out, scores, means, shown, settings)]),
        out,
        "clustering",
        means,
        table,
        settings,
    )
    cells = scores[shown.name].map(lambda value: number(value, 2)) + scores["clusters"].map(" ({:.3g})".format)
    wide = scores.assign(cell=marked(cells, scores["unmixed"]), model=scores["model"].map(labels)).pivot_table(
        "cell", [*_TASK, "dataset"], "model", "first", fill_value=""
    )
    text = f"Each table's {shown.title}, and in brackets the mean number of clusters found."
    yield with_table(
        Section("Each table", text),
        out,
        "clustering_tables",
        scores.drop(columns="failed_share"),
        wide.reset_index(),
        settings,
    )
