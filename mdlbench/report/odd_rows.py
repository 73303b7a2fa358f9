"""Why a row is odd, in words. They name columns but no values, since the report is passed around."""

import numpy as np
import pandas as pd

from mdlbench.estimators.base import MixtureEstimator
from mdlbench.estimators.clusters import ClusterN
from mdlbench.report.page import Section
from mdlbench.report.tally import ODD, Tally

_MOST_EXPLAINED = 200  # rows at a time. Under a large stack each takes some milliseconds
_COLUMNS_NAMED = 3


def _faults(model: MixtureEstimator, rows: pd.DataFrame, position: int) -> np.ndarray:
    """For each row, what is wrong with its value of this column."""
    column = model.model_.schema.shown[position]
    if column.levels:
        return np.full(len(rows), "is an unusual answer" if len(column.levels) > 2 else "is unusual")
    usual = model.conditional(rows, column.name).quantile(0.5)
    return np.where(rows.iloc[:, position].to_numpy(float) > usual, "is too high", "is too low")


def reasons(model: MixtureEstimator, table: pd.DataFrame, p_values: np.ndarray, is_outlier: np.ndarray) -> np.ndarray:
    """For each row, a reason if it is odd or a known outlier, and otherwise no text."""
    order = np.lexsort((p_values, ~is_outlier))[:_MOST_EXPLAINED]
    odd, texts = order[(p_values[order] < ODD) | is_outlier[order]], np.full(len(table), "", object)
    if not len(odd):
        return texts
    tails = model.explain(table.iloc[odd]).fillna(2)
    names, culprits = tails.columns.astype(str), np.argsort(tails.to_numpy(), 1)[:, :_COLUMNS_NAMED]
    for row, columns in zip(odd, culprits, strict=True):
        texts[row] = f"no one value, but the whole row; most of all {', '.join(names[columns])}"
    has_culprit = tails.to_numpy().min(1) < ODD
    for position in np.unique(culprits[has_culprit, 0]):
        own = odd[has_culprit & (culprits[:, 0] == position)]
        texts[own] = [f"{names[position]} {fault}" for fault in _faults(model, table.iloc[own], position)]
    return texts


def section(model: MixtureEstimator, tally: Tally) -> Section:
    count = tally.groups["odd"].sum()
    text = (
        f"{count:,} of the {tally.rows:,} rows have a p-value below {ODD}, as about {ODD * tally.rows:,.0f} would by "
        "chance. The p-value is the share of ordinary rows that are at least as odd. "
    )
    if isinstance(model, ClusterN) and tally.groups["outliers"].any():
        text += "Check each outlier for a mistyped value: it lies far from its own cluster. "
    oddest = tally.unusual[tally.unusual["outlier_reason"] != ""]
    if oddest.empty:
        return Section("Unusual rows", text.strip())
    text += "A reason judges a value given the rest of its row. "
    text += "A row has its number in your file, and rows.csv has its identifiers."
    table = oddest.drop(columns=["is_outlier", "outlier_pvalue", "outlier_reason"]).astype(str)
    table["p-value"] = [f"{p:.2g}" if p >= 1e-9 else "< 1e-09" for p in oddest["outlier_pvalue"]]
    if oddest["is_outlier"].any():
        table["outlier"] = np.where(oddest["is_outlier"], "yes", "no")
    return Section("Unusual rows", text, table=table.assign(reason=oddest["outlier_reason"]))
