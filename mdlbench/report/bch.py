"""The mean of an outcome in each cluster, when it is uncertain which rows are in which.

Averaging over the rows that are assigned to a cluster mixes in those of its neighbours, and so hides differences.
The BCH correction (Bolck, Croon and Hagenaars, 2004; Vermunt, 2010) undoes that with the inverse of the matrix of
misclassification. Its standard errors are the sandwich's (Bakk and Vermunt, 2016).
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import chdtrc, ndtri

_Z = ndtri(0.975)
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


def compare_outcomes(found: OutcomeSums, count_scale: float = 1.0) -> pd.DataFrame:
    """A row for each outcome, level and cluster, with a 95% interval. `count_scale` makes counts of the weights."""
    (clusters,) = np.nonzero(found.confusion.sum(0))  # one that is no row's likeliest cannot be told from the others
    confusion = found.confusion[np.ix_(clusters, clusters)]
    bch = np.linalg.pinv(confusion / confusion.sum(1, keepdims=True))

    tables = []
    for outcome, of_outcome in (count_scale * found.sums).groupby("outcome", sort=False):
        weight = of_outcome["weight"].groupby("cluster").sum().reindex(clusters, fill_value=0).to_numpy()
        for level, own in of_outcome.groupby("level"):
            total, squares = (
                own.groupby("cluster").sum().reindex(clusters, fill_value=0)[["total", "squares"]].to_numpy().T
            )
            means, covariance = _corrected(bch, weight, total, squares)
            limits = (-np.inf, np.inf) if level == _NUMBER else (0, 1)
            if level != _NUMBER:  # a share that is 0 in a few rows is not surely 0
                covariance += np.diag((1.5 / np.maximum(weight @ bch, 1)) ** 2)
            reach = _Z * np.sqrt(covariance.diagonal().clip(0))
            estimates = {"estimate": means, "low": means - reach, "high": means + reach}
            table = pd.DataFrame({"outcome": outcome, "level": level, "cluster": clusters})
            tables.append(
                table.assign(
                    **{name: values.clip(*limits) for name, values in estimates.items()},
                    overall=total.sum() / weight.sum(),
                    p_value=_p_of_equal_means(means, covariance),
                )
            )
    return pd.concat(tables, ignore_index=True)
