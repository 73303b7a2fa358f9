"""What the report on a fit needs of all rows, in a form that adds up over the pieces of a table."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from mdlbench.data.weights import count_scale
from mdlbench.estimators.base import MixtureEstimator
from mdlbench.estimators.clusters import ClusterN
from mdlbench.report.bch import OutcomeSums

ODD = 0.01  # the p-value below which a row is odd
_UNUSUAL_ROWS = 10
_GROUPS = ["cell", "cluster", "label"]


class Tally(NamedTuple):
    groups: pd.DataFrame  # for each cell, cluster and label: sums over its rows
    unusual: pd.DataFrame  # the oddest rows, by their places alone: the report is passed around
    weighted: bool
    outcomes: OutcomeSums | None

    @classmethod
    def of(
        cls,
        model: MixtureEstimator,
        rows: pd.DataFrame,
        places: pd.DataFrame,
        labels: pd.Series | None,
        weights: np.ndarray | None,
        outcomes: pd.DataFrame | None,
    ) -> "Tally":
        """`rows` is a part of `rows.csv`, and `places` are its first columns."""
        clusters = isinstance(model, ClusterN)
        is_outlier = rows["outlier_score"] > getattr(model, "noise_level_", np.inf)
        weight = np.ones(len(rows)) if weights is None else weights
        each = {"cell": rows["cell" if clusters else "cluster"], "cluster": rows["cluster"], "label": labels, "rows": 1}
        each |= {"weight": weight, "log_density": weight * rows["log_density"], "probability": rows["probability"]}
        each |= {"counted": weight > 0, "outliers": is_outlier, "odd": rows["outlier_pvalue"] < ODD}
        unusual = pd.concat([places, rows[["cluster", "outlier_pvalue", "outlier_reason"]]], axis=1)
        sums = None
        if outcomes is not None:
            memberships = rows[[f"probability_{i}" for i in range(model.model_.widths[model.cluster_layer - 1])]]
            sums = OutcomeSums.of(outcomes, memberships.to_numpy(), weight * ~is_outlier.to_numpy())
        return cls(
            _summed(pd.DataFrame(each)), _strangest(unusual.assign(is_outlier=is_outlier)), weights is not None, sums
        )

    @property
    def rows(self) -> int:
        return int(self.groups["rows"].sum())

    @property
    def count_scale(self) -> float:
        """What makes counts of the rows' weights."""
        return count_scale(self.groups["counted"].sum(), self.groups["weight"].sum())

    def then(self, later: "Tally") -> "Tally":
        groups, unusual = pd.concat([self.groups, later.groups]), pd.concat([self.unusual, later.unusual])
        outcomes = self.outcomes and later.outcomes and self.outcomes.then(later.outcomes)
        return Tally(_summed(groups), _strangest(unusual), self.weighted, outcomes)

    def by(self, name: str, count: int) -> pd.DataFrame:
        """The sums for each "cell" or "cluster"."""
        return self.groups.drop(columns="label").groupby(name).sum().reindex(range(count), fill_value=0)


def _strangest(rows: pd.DataFrame) -> pd.DataFrame:
    ordered = rows.sort_values(["is_outlier", "outlier_pvalue"], ascending=[False, True], kind="stable")
    return ordered.head(_UNUSUAL_ROWS).reset_index(drop=True)


def _summed(groups: pd.DataFrame) -> pd.DataFrame:
    return groups.groupby(_GROUPS, dropna=False, as_index=False).sum()
