"""ClusterN's clusters in plain words: a sentence for each, and a warning if they say nothing new."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from mdlbench.estimators.clusters import ClusterN
from mdlbench.report.estimates import digits_for, in_words, level_name
from mdlbench.search.clusters.columns import column_importance

_TRAITS = 3  # in a sentence
_LEAST_CONTRAST = 0.25
_NAMES_SHOWN = 6
# Shares of the uncertainty about a row's cluster, which a column removes.
_RESTATED = 0.8
_LEVEL = 0.05  # columns that differ by less are equally important
_SLIGHT = 0.15
_LARGELY = 0.5


def _named(name: object) -> str:
    """In quotation marks if it has several words, as a survey's question does."""
    return f"“{name}”" if " " in str(name) else str(name)


def listed(items: list[str]) -> str:
    if len(items) > _NAMES_SHOWN + 1:
        items = [*items[:_NAMES_SHOWN], f"{len(items) - _NAMES_SHOWN:,} others"]
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))


def with_contrasts(estimates: pd.DataFrame, model: ClusterN, table: pd.DataFrame) -> pd.DataFrame:
    """Add how far each mean or share is from that of all rows, in standard deviations: a half for any share."""
    columns = {column.name: column for column in model.model_.schema.shown}

    def deviation(name: str | int) -> float:
        values, levels = table.iloc[:, list(columns).index(name)], columns[name].levels
        is_text = levels and isinstance(levels[0], str)
        return (values.astype(object).map(levels.index, "ignore") if is_text else values).astype(float).std()

    deviations = {name: deviation(name) for name in estimates.loc[estimates["quantity"] == "mean", "column"].unique()}
    units = estimates["column"].map(deviations).astype(float).where(estimates["quantity"] != "share", 0.5)
    return estimates.assign(
        contrast=((estimates["estimate"] - estimates["overall"]) / units.where(units > 0)).fillna(0)
    )


def _trait(model: ClusterN, own: pd.DataFrame) -> tuple[float, str]:
    """How strongly one column marks a cluster, and the words for that. `own` has its estimates there."""
    if (own["quantity"] == "share").all():
        first = own.loc[own["contrast"].idxmax()]
        level, here, overall = first["level"], first["estimate"], first["overall"]
        if len(own) == 1 and here < overall:  # of two levels, name the one that it has more of
            level, here, overall = model.probabilities_[first["column"]].columns[0], 1 - here, 1 - overall
        name = f"{_named(first['column'])} = {_named(level_name(level))}"
        words = f"{name} in {in_words('share', here)} of its rows ({in_words('share', overall)} overall)"
    else:
        first = shown = own[own["quantity"] == "mean"].iloc[0]
        last = own.iloc[-1]  # the median, if there is one
        if (last["estimate"] - last["overall"]) * first["contrast"] > 0:
            shown = last
        here, overall = (in_words("mean", shown[key], digits_for(own)) for key in ("estimate", "overall"))
        size = "higher" if first["contrast"] > 0 else "lower"
        words = f"{size} {_named(first['column'])} ({shown['quantity']} {here}, against {overall} overall)"
    is_sure = not first["low"] <= first["overall"] <= first["high"]
    return abs(first["contrast"]) * is_sure, words


def sentences(model: ClusterN, estimates: pd.DataFrame) -> Iterator[str]:
    """One for each cluster, from estimates that have their contrasts."""
    for cluster, own in estimates.groupby("cluster"):
        size = in_words("size", own.loc[own["quantity"] == "size", "estimate"].item())
        # In a wide table, only the columns that could be among the first few are put into words.
        leading = own.loc[own["contrast"].abs().sort_values(ascending=False).index, "column"].dropna().unique()
        traits = [_trait(model, own[own["column"] == column]) for column in leading[: 4 * _TRAITS]]
        marked = [words for strength, words in sorted(traits, reverse=True)[:_TRAITS] if strength >= _LEAST_CONTRAST]
        said = f"has {listed(marked)}" if marked else "is close to the whole table in each column taken alone"
        yield f"Cluster {cluster}, with {size} of the rows, {said if model.n_clusters_ > 1 else 'is the whole table'}."


def _restated_columns(model: ClusterN) -> list[str]:
    """The leading ones, if they alone give the clusters away. A number counts only if the others add little."""
    assert model.column_importance_ is not None
    importance = model.column_importance_.sort_values(ascending=False)
    is_alone = (importance > _SLIGHT).sum() == 1
    telling = importance.index[importance >= max(_RESTATED, importance.max() - _LEVEL)]
    return [_named(name) for name in telling if is_alone or name in model.probabilities_]


def _skipped_columns(table: pd.DataFrame, labels: np.ndarray, weights: np.ndarray) -> list[str]:
    """Those whose gaps go with the clusters, if the pattern of a row's gaps largely gives its cluster away."""
    is_gap = table.isna().to_numpy()
    of_columns = column_importance(is_gap.astype(float), labels, weights)
    order = np.argsort(-of_columns)[: np.count_nonzero(of_columns > _SLIGHT)]
    if not len(order):
        return []
    _, patterns = np.unique(is_gap[:, order[:_NAMES_SHOWN]], axis=0, return_inverse=True)
    (together,) = column_importance(patterns.reshape(-1, 1).astype(float), labels, weights)
    return [_named(name) for name in table.columns[order]] if max(together, of_columns.max()) >= _LARGELY else []


def cautions(model: ClusterN, table: pd.DataFrame, weights: np.ndarray) -> Iterator[str]:
    """What a client should know before taking the clusters for a finding."""
    if model.n_clusters_ == 1:
        return
    if restated := _restated_columns(model):
        yield (
            f"The clusters only restate one column: {' or '.join(restated[:_NAMES_SHOWN])} alone all but gives a "
            "row's cluster. To see what else divides the rows, leave it out, or make it one of dataset.outcomes."
        )
    if skipped := _skipped_columns(table, model.predict_proba(table).argmax(1), weights):
        yield (
            f"The clusters largely restate which questions were skipped: whether {listed(skipped)} "
            f"{'is' if len(skipped) == 1 else 'are'} missing tells much of a row's cluster."
        )
