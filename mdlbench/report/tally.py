"""What the report on a fit needs of all rows, in a form that adds up over the pieces of a table."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from mdlbench.estimators.base import MixtureEstimator
from mdlbench.estimators.clustering.estimator import ClusterN

_UNUSUAL_ROWS = 10
_GROUPS = ["cell", "cluster", "label"]


class Tally(NamedTuple):
    groups: pd.DataFrame  # for each cell, cluster and label: sums over its rows
    unusual: pd.DataFrame  # the rows of highest outlier score, indexed by their positions
    scores: pd.Series  # theirs
    weighted: bool

    @classmethod
    def of(
        cls,
        model: MixtureEstimator,
        table: pd.DataFrame,
        rows: pd.DataFrame,
        labels: pd.Series | None,
        weights: np.ndarray | None,
    ) -> "Tally":
        """`rows` is the table's part of `rows.csv`."""
        clusters, scores = isinstance(model, ClusterN), rows["outlier_score"]
        weight = np.ones(len(rows)) if weights is None else weights
        each = {"cell": rows["cell" if clusters else "cluster"], "cluster": rows["cluster"], "label": labels, "rows": 1}
        each |= {"weight": weight, "log_density": weight * rows["log_density"], "probability": rows["probability"]}
        each["outliers"] = scores > getattr(model, "noise_level_", np.inf)
        highest = scores.nlargest(_UNUSUAL_ROWS)
        own = rows.loc[highest.index, :"outlier_score"].drop(columns=["probability", "log_density"])
        return cls(
            _summed(pd.DataFrame(each)),
            pd.concat([own, table.loc[highest.index]], axis=1),
            highest,
            weights is not None,
        )

    @property
    def rows(self) -> int:
        return int(self.groups["rows"].sum())

    def then(self, later: "Tally") -> "Tally":
        unusual, scores = (
            pd.concat([old, new.set_axis(new.index + self.rows)])
            for old, new in zip(self[1:3], later[1:3], strict=True)
        )
        highest = scores.nlargest(_UNUSUAL_ROWS)
        return Tally(
            _summed(pd.concat([self.groups, later.groups])), unusual.loc[highest.index], highest, self.weighted
        )

    def by(self, name: str, count: int) -> pd.DataFrame:
        """The sums for each "cell" or "cluster"."""
        return self.groups.drop(columns="label").groupby(name).sum().reindex(range(count), fill_value=0)


def _summed(groups: pd.DataFrame) -> pd.DataFrame:
    return groups.groupby(_GROUPS, dropna=False, as_index=False).sum()
