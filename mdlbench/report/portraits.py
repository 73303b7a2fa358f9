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


def _trait(model: ClusterN, mark: pd.Series, own: pd.DataFrame) -> str:
    """The words for a mean or share that marks a cluster. `own` has all of its estimates in that column."""
    column = mark["column"]
    if mark["quantity"] == "share":
        level, here, overall = mark["level"], mark["estimate"], mark["overall"]
        if len(own) == 1 and here < overall:  # of two levels, name the one that it has more of
            level, here, overall = model.probabilities_[column].columns[0], 1 - here, 1 - overall
        name = f"{_named(column)} = {_named(level_name(level))}"
        return f"{name} in {in_words('share', here)} of its rows ({in_words('share', overall)} overall)"
    last = own.iloc[-1]  # the median, if there is one
    shown = last if (last["estimate"] - last["overall"]) * mark["contrast"] > 0 else mark
    here, overall = (in_words("mean", shown[key], digits_for(own)) for key in ("estimate", "overall"))
    size = "higher" if mark["contrast"] > 0 else "lower"
    return f"{size} {_named(column)} ({shown['quantity']} {here}, against {overall} overall)"


def _marks(own: pd.DataFrame) -> pd.DataFrame:
    """A cluster's means and shares that differ clearly from all rows: at most one a column, the strongest first."""
    has_mean = own["column"].isin(own.loc[own["quantity"] == "mean", "column"])
    candidates = own[own["quantity"] == np.where(has_mean, "mean", "share")]
    marks = candidates.loc[candidates.groupby("column", sort=False)["contrast"].idxmax()]
    is_sure = ~marks["overall"].between(marks["low"], marks["high"])
    is_large = marks["contrast"].abs() >= _LEAST_CONTRAST
    return marks[is_sure & is_large].sort_values("contrast", key=np.abs, ascending=False, kind="stable")


def _telling_marks(gaps: np.ndarray) -> list[int]:
    """The strongest mark, and then each time the one that differs most from the cluster which is still most alike.

    `gaps` is (marks, other clusters): how far each of those is from this cluster, in standard deviations.
    """
    chosen = [0] if len(gaps) else []
    while len(chosen) < min(_TRAITS, len(gaps)):
        most_alike = np.linalg.norm(gaps[chosen], axis=0).argmin()
        unused = np.setdiff1d(np.arange(len(gaps)), chosen)
        chosen.append(unused[gaps[unused, most_alike].argmax()])
    return chosen


def sentences(model: ClusterN, estimates: pd.DataFrame) -> Iterator[str]:
    """One for each cluster, from estimates that have their contrasts."""
    if model.n_clusters_ == 1:
        yield "Cluster 0, with 100% of the rows, is the whole table."
        return
    estimates = estimates.assign(entry=estimates.groupby("cluster").cumcount())
    contrasts = estimates.pivot(index="entry", columns="cluster", values="contrast")
    for cluster, own in estimates.groupby("cluster"):
        size = in_words("size", own.loc[own["quantity"] == "size", "estimate"].item())
        marks = _marks(own)
        gaps = contrasts.drop(columns=cluster).sub(contrasts[cluster], axis=0).abs()
        telling = marks.iloc[_telling_marks(gaps.loc[marks["entry"]].to_numpy())]
        traits = [_trait(model, mark, own[own["column"] == mark["column"]]) for _, mark in telling.iterrows()]
        said = f"has {listed(traits)}" if traits else "is close to the whole table in each column taken alone"
        yield f"Cluster {cluster}, with {size} of the rows, {said}."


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
