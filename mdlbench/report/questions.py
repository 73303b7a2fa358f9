"""Sections on how well the estimators answer questions: held-out measures, known anomalies, and pooled intervals."""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd
import seaborn as sns

from mdlbench.plots import style
from mdlbench.report.evidence import Evidence, means_over_datasets, with_table
from mdlbench.report.page import Section

_MEASURES = {
    "interval_coverage": "coverage",
    "conditional_error": "own error",
    "boosting_error": "boosting",
    "false_alarms": "flagged",
    "culprit_named": "named",
    "drift_alarm": "false drift",
    "drift_found": "drift found",
}


def held_out(evidence: Evidence) -> Iterator[Section]:
    table = evidence.measured(_MEASURES, required="false_alarms", keys=["dataset"])
    if table.empty:
        return
    means = means_over_datasets(table, _MEASURES)
    text = (
        "On held-out rows: the coverage of 90% conditional intervals; the error of conditional means, in standard "
        "deviations, beside that of gradient boosting; the share of rows flagged at 0.01; the share of mistyped "
        "columns that are named; and how often drift is reported without a change, and after a change of units."
    )
    table = pd.concat([table.sort_values("model", kind="stable"), means])
    yield evidence.with_table(Section("Questions", text), "questions", table)


def outliers(out: Path, records: pd.DataFrame, description: dict) -> Iterator[Section]:
    areas = records.pivot_table("auc", "table", "detector", sort=False)
    areas = pd.concat([areas, areas.mean().to_frame("mean").T])
    figure, (ax,) = style.panels(1, 7.5, 1.2 + 0.32 * len(areas))
    points = areas.rename(index=style.plain).reset_index(names="table").melt("table", value_name="AUC")
    sns.scatterplot(points, x="AUC", y="table", hue="detector", style="detector", palette="colorblind", s=45, ax=ax)
    sns.move_legend(ax, "upper left", bbox_to_anchor=(1, 1), title=None)
    ax.set(ylabel="")
    ax.grid(axis="y")
    text = (
        "The area under the ROC curve for the known anomalies, averaged over the seeds. Each detector is fitted to all "
        "rows, and never sees the labels."
    )
    table = areas.rename_axis(index="table", columns=None).reset_index()
    yield with_table(Section("Outliers", text, [style.save(figure, out, "outliers")]), out, "outliers", table)


def pooling(out: Path, records: pd.DataFrame, description: dict) -> Iterator[Section]:
    records = records.assign(coverage=records["error"].abs() <= records["half_width"])
    coverage = records.pivot_table("coverage", ["problem", "missing", "quantity"], "model", sort=False, margins=True)
    text = (
        "The share of 95% intervals that hold the true mean of y, and its true slope on x. 70% of y is missing: at "
        "random, or more often where x is high. Each interval pools 20 imputations by Rubin's rules. There are "
        f"{records['table'].nunique()} tables for each line."
    )
    table = coverage.drop(columns="All").rename_axis(columns=None).reset_index()
    yield with_table(Section("Pooling", text), out, "pooling", table)
