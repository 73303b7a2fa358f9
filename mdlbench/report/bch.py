"""The mean of an outcome in each cluster, when it is uncertain which rows are in which.

Averaging over the rows that are assigned to a cluster mixes in those of its neighbours, and so hides differences.
The BCH correction (Bolck, Croon and Hagenaars, 2004; Vermunt, 2010) undoes that with the inverse of the matrix of
misclassification. Its variance is the sandwich's (Bakk and Vermunt, 2016), plus that which comes from the error of that
matrix. Where clusters overlap, the second is the larger.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import chdtrc, ndtri, stdtrit

from mdlbench.arrays import shares
from mdlbench.engine.misclassification import Doubts

_UPPER = 0.975  # the level of an interval's upper end
_FEWEST_TESTED = 10  # rows. A cluster with fewer values of an outcome has no part in its test
_NUMBER = ""  # the level of an outcome that is a number


def _sums(values: pd.Series, weights: np.ndarray, assigned: np.ndarray) -> pd.DataFrame:
    """Over the rows that have this outcome, by level and assigned cluster."""
    is_number = pd.api.types.is_numeric_dtype(values) and not pd.api.types.is_bool_dtype(values)
    numbers = values.to_numpy(float, na_value=np.nan) if is_number else 1.0
    terms = {"weight": weights, "total": weights * numbers, "squares": weights * numbers**2}
    keys = {
        "outcome": str(values.name),
        "level": _NUMBER if is_number else values.astype(str).to_numpy(),
        "cluster": assigned,
    }
    return pd.DataFrame(keys | terms)[values.notna().to_numpy()].groupby(list(keys)).sum()


class OutcomeSums(NamedTuple):
    """All that the correction needs to know of some rows. Their weights are counts."""

    confusion: np.ndarray  # (clusters, assigned clusters) the rows' probabilities of the first, by the second
    sums: pd.DataFrame

    @classmethod
    def of(cls, outcomes: pd.DataFrame, memberships: np.ndarray, weights: np.ndarray) -> "OutcomeSums":
        """`memberships` holds each row's probability of each cluster. A row is assigned to its likeliest."""
        assigned = memberships.argmax(1)
        confusion = np.array([np.bincount(assigned, weights * own, memberships.shape[1]) for own in memberships.T])
        return cls(confusion, pd.concat([_sums(values, weights, assigned) for _, values in outcomes.items()]))

    def then(self, later: "OutcomeSums") -> "OutcomeSums":
        sums = pd.concat([self.sums, later.sums]).groupby(self.sums.index.names, sort=False).sum()
        return OutcomeSums(self.confusion + later.confusion, sums)


def _corrected(
    bch: np.ndarray, weight: np.ndarray, total: np.ndarray, squares: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The clusters' means, and their covariance. `bch` is each assigned cluster's weight for each true one."""
    sizes = weight @ bch
    influence = bch / np.where(sizes > 0, sizes, np.nan)
    means = total @ influence
    # For each assigned cluster and each pair of means, the sum of its rows' products of residuals.
    sums, products = means[:, None] + means, np.outer(means, means)
    residuals = squares[:, None, None] - total[:, None, None] * sums + weight[:, None, None] * products
    return means, np.einsum("as,at,ast->st", influence, influence, residuals)


def _p_of_equal_means(means: np.ndarray, covariance: np.ndarray) -> float:
    """Wald's test."""
    contrasts = np.diff(np.eye(len(means))[np.isfinite(means)], axis=0)
    differences, spread = contrasts @ np.nan_to_num(means), contrasts @ np.nan_to_num(covariance) @ contrasts.T
    return (
        float(chdtrc(len(contrasts), differences @ np.linalg.pinv(spread) @ differences)) if len(contrasts) else np.nan
    )


def _of_level(bch: np.ndarray, weight: np.ndarray, sums: pd.DataFrame, is_share: bool) -> dict[str, np.ndarray | float]:
    """`bch` is the correction, and then those of the refits."""
    total, squares = sums[["total", "squares"]].to_numpy().T
    means, covariance = _corrected(bch[0], weight, total, squares)
    if len(bch) > 1:
        of_refits = np.nan_to_num([_corrected(each, weight, total, squares)[0] - means for each in bch[1:]])
        covariance += of_refits.T @ of_refits / len(of_refits)
    if is_share:  # which is not surely 0 for being 0 in a few rows. This is the rule of three
        covariance += np.diag((3 / ndtri(_UPPER) / np.maximum(weight @ bch[0], 1)) ** 2)
    # As in a t interval, which a cluster with one value has not.
    dof = np.where(weight > 1, weight - 1, np.nan)
    reach = stdtrit(dof, _UPPER) * np.sqrt(covariance.diagonal().clip(0) * weight / dof)
    means = np.where(weight > 0, means, np.nan)
    ends = np.clip([means, means - reach, means + reach], *((0, 1) if is_share else (None, None)))
    found = dict(zip(("estimate", "low", "high"), ends, strict=True))
    p_value = _p_of_equal_means(np.where(weight >= _FEWEST_TESTED, means, np.nan), covariance)
    return found | {"rows": weight, "overall": total.sum() / weight.sum(), "p_value": p_value}


def compare_outcomes(found: OutcomeSums, doubts: Doubts | None = None, count_scale: float = 1.0) -> pd.DataFrame:
    """A row for each outcome, level and cluster, with a 95% interval.

    Without `doubts`, the rows' probabilities are taken as exact. `count_scale` makes counts of the weights.
    """
    misclassification = shares(found.confusion)[None]
    if doubts:
        corrected = misclassification + doubts.correction
        misclassification = np.vstack([corrected, corrected + doubts.errors]).clip(0)
    (clusters,) = np.nonzero(found.confusion.sum(0))  # one that is no row's likeliest cannot be told from the others
    bch = np.linalg.pinv(shares(misclassification[:, clusters][:, :, clusters]))

    def by_cluster(sums: pd.DataFrame) -> pd.DataFrame:
        return sums.groupby("cluster").sum().reindex(clusters, fill_value=0)

    tables = []
    for outcome, of_outcome in (count_scale * found.sums).groupby("outcome", sort=False):
        weight = by_cluster(of_outcome)["weight"].to_numpy()
        for level, own in of_outcome.groupby("level") if weight.any() else ():
            estimates = _of_level(bch, weight, by_cluster(own), is_share=level != _NUMBER)
            tables.append(pd.DataFrame({"outcome": outcome, "level": level, "cluster": clusters, **estimates}))
    return pd.concat(tables, ignore_index=True)
