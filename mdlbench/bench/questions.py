"""How well a model answers questions about held-out rows: conditional intervals, outliers, their causes, and drift."""

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingRegressor

from mdlbench.bench.models import Estimator
from mdlbench.datasets.sample import Rows, Sample
from mdlbench.families import GAUSSIAN
from mdlbench.model.drift import has_moved

_MOST_TIED = 0.1  # if a larger share of a column has one value, no interval of it can hold just 90%
_MOST_COLUMNS = 6


def _measured_columns(train: Rows, sample: Sample) -> list[int]:
    """The positions of the Gaussian columns that vary."""
    kinds = [(sample.families or {}).get(name, GAUSSIAN) for name in sample.names]
    varies = pd.DataFrame(train).nunique() > 1
    return np.flatnonzero(np.equal(kinds, GAUSSIAN) & varies.to_numpy()).tolist()


def _asked_columns(train: Rows, sample: Sample, random_state: int) -> list[int]:
    """Some of those that have few ties."""
    known = pd.DataFrame(train)
    untied = [i for i in _measured_columns(train, sample) if known.iloc[:, i].value_counts(True).max() < _MOST_TIED]
    return np.random.default_rng(random_state).permutation(untied)[:_MOST_COLUMNS].tolist()


def _column(rows: Rows, position: int) -> np.ndarray:
    return pd.DataFrame(rows).iloc[:, position].to_numpy(float)


def _with_column(rows: Rows, position: int, values: np.ndarray) -> Rows:
    changed = pd.DataFrame(rows).copy()
    changed.isetitem(position, values)
    return changed if isinstance(rows, pd.DataFrame) else changed.to_numpy()


def interval_coverage(
    model: Estimator, train: Rows, test: Rows, sample: Sample, random_state: int, rows: int = 200
) -> float | None:
    """The share of values that lie in their 90% interval, given the rest of their row."""
    if not hasattr(model, "conditional") or not (columns := _asked_columns(train, sample, random_state)):
        return None

    def are_held(position: int) -> np.ndarray:
        truth = _column(test[:rows], position)
        low, high = model.conditional(test[:rows], position).quantile([0.05, 0.95]).T
        return ((low <= truth) & (truth <= high))[~np.isnan(truth)]

    return float(np.concatenate(list(map(are_held, columns))).mean())


def _error(guesses: list[np.ndarray], train: Rows, test: Rows, columns: list[int]) -> float:
    """The root mean square miss, in training standard deviations, averaged over the columns."""
    misses = [(own - _column(test, i)) / np.nanstd(_column(train, i)) for own, i in zip(guesses, columns, strict=True)]
    return float(np.sqrt(np.nanmean(np.square(misses), 1)).mean())


def conditional_error(
    model: Estimator, train: Rows, test: Rows, sample: Sample, random_state: int, rows: int = 200
) -> float | None:
    """That of the conditional mean of each of some columns."""
    if not hasattr(model, "conditional") or not (columns := _asked_columns(train, sample, random_state)):
        return None
    return _error(
        [model.conditional(test[:rows], position).mean() for position in columns], train, test[:rows], columns
    )


def boosting_error(
    model: Estimator, train: Rows, test: Rows, sample: Sample, random_state: int, rows: int = 200
) -> float | None:
    """That of scikit-learn's gradient boosting, fitted anew for each of the same columns."""
    if not (columns := _asked_columns(train, sample, random_state)):
        return None
    known, held = (pd.DataFrame(own).rename(columns=str) for own in (train, test[:rows]))

    def guesses(name: str) -> np.ndarray:
        seen = known.dropna(subset=name)
        booster = HistGradientBoostingRegressor(random_state=random_state % 2**32)
        return booster.fit(seen.drop(columns=name), seen[name]).predict(held.drop(columns=name))

    return _error([guesses(known.columns[position]) for position in columns], train, test[:rows], columns)


def false_alarms(model: Estimator, train: Rows, test: Rows, level: float = 0.01) -> float | None:
    """The share of test rows whose outlier p-value is below the level."""
    return float(np.mean(model.outlier_pvalues(test) < level)) if hasattr(model, "outlier_pvalues") else None


def culprit_named(
    model: Estimator, train: Rows, test: Rows, sample: Sample, random_state: int, rows: int = 100
) -> float | None:
    """The share of mistyped rows in which `explain` marks the mistyped column.

    One number of each row gets a misplaced decimal point. That counts if it takes it outside the training range.
    """
    if not hasattr(model, "explain") or not (columns := _measured_columns(train, sample)):
        return None
    mistyped = test[:rows]
    culprits = np.random.default_rng(random_state).choice(columns, len(mistyped))
    counts = np.zeros(len(mistyped), bool)
    for position in columns:
        values, known = _column(mistyped, position), _column(train, position)
        is_wrong = (culprits == position) & ((10 * values > np.nanmax(known)) | (10 * values < np.nanmin(known)))
        mistyped, counts = _with_column(mistyped, position, np.where(is_wrong, 10 * values, values)), counts | is_wrong
    if not counts.any():
        return None
    return float(np.mean(np.nanargmin(model.explain(mistyped[counts]), 1) == culprits[counts]))


def _alarms(model: Estimator, rows: Rows) -> np.ndarray:
    """Those of `task=apply`: for each column, and then for the clusters' shares."""
    of_columns, of_clusters = model.changes(model.take_census(rows))
    return has_moved(np.array([change.p_value for change in (*of_columns, of_clusters)]))


def drift_alarm(model: Estimator, train: Rows, test: Rows) -> float | None:
    """1 if the test rows are said to have drifted, and otherwise 0."""
    return float(_alarms(model, test).any()) if hasattr(model, "drift") else None


def drift_found(model: Estimator, train: Rows, test: Rows, sample: Sample, factor: float = 2.54) -> float | None:
    """The share of the columns in which a change of units, such as from inches to centimetres, is noticed."""
    if not hasattr(model, "drift") or not (columns := _measured_columns(train, sample)):
        return None
    changed = {position: _with_column(test, position, factor * _column(test, position)) for position in columns}
    return float(np.mean([_alarms(model, rows)[position] for position, rows in changed.items()]))
