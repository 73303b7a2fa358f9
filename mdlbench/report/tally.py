"""What the report on a fit needs of all rows, in a form that adds up over the pieces of a table."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from mdlbench.estimators.base import MixtureEstimator
from mdlbench.estimators.clusters import ClusterN

_UNUSUAL_ROWS = 10
_GROUPS = ["cell", "cluster", "label"]


class Tally(NamedTuple):
    groups: pd.DataFrame  # for each cell, cluster and label: sums over its rows
    unusual: pd.DataFrame  # the rows of highest outlier score, by their places alone: the report is passed around
    weighted: bool

    @classmethod
    def of(
        cls,
        model: MixtureEstimator,
        rows: pd.DataFrame,
        places: pd.DataFrame,
        labels: pd.Series | None,
        weights: np.ndarray | None,
    ) -> "Tally":
        """`rows` is a part of `rows.csv`, and `places` are its first columns."""
        clusters, scores = isinstance(model, ClusterN), rows["outlier_score"]
        weight = np.ones(len(rows)) if weights is None else weights
        each = {"cell": rows["cell" if clusters else "cluster"], "cluster": rows["cluster"], "label": labels, "rows": 1}
        each |= {"weight": weight, "log_density": weight * rows["log_density"], "probability": rows["probability"]}
        each["outliers"] = scores > getattr(model, "noise_level_", np.inf)
        unusual = pd.concat([places, rows[["cluster", "outlier_score"]]], axis=1)
        return cls(_summed(pd.DataFrame(each)), _strangest(unusual), weights is not None)

    @property
    def rows(self) -> int:
        return int(self.groups["rows"].sum())

    def then(self, later: "Tally") -> "Tally":
        groups, unusual = pd.concat([self.groups, later.groups]), pd.concat([self.unusual, later.unusual])
        return Tally(_summed(groups), _strangest(unusual), self.weighted)

    def by(self, name: str, count: int) -> pd.DataFrame:
        """The sums for each "cell" or "cluster"."""
        return self.groups.drop(columns="label").groupby(name).sum().reindex(range(count), fill_value=0)


def _strangest(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.reset_index(drop=True).nlargest(_UNUSUAL_ROWS, "outlier_score")


def _summed(groups: pd.DataFrame) -> pd.DataFrame:
    return groups.groupby(_GROUPS, dropna=False, as_index=False).sum()
