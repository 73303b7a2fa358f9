"""Bootstrap intervals for the sizes and means of a model's cells or clusters."""

import math
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment

from mdlbench.arrays.backends import NUMPY
from mdlbench.data.data import Data
from mdlbench.data.schema import Schema
from mdlbench.engine.fit import fit, fit_batch_size
from mdlbench.engine.spec import Spec, Starts
from mdlbench.families import FAMILIES, ORDINAL
from mdlbench.model.model import Model

_MOST_ROWS = 4096


def _quantities(schema: Schema, numbers: np.ndarray) -> tuple[list[tuple], np.ndarray]:
    """Name what has a mean, and give its `(rows, quantities)` values: a number, or a category's indicator."""
    names, columns = [], []
    for column, values in zip(schema.columns, schema.to_values(numbers).T[schema.places], strict=True):
        family, values = FAMILIES[column.kind], values[:, None]
        entries = family.entries(column)
        if column.levels:
            codes = np.arange(len(column.levels))[-len(entries) :]
            values = np.where(np.isnan(values), np.nan, values == codes)
        if column.kind == ORDINAL:  # which has a mean level
            values, entries = np.reshape(family.column_mean(column, values), (-1, 1)), (None,)
        names += [("mean" if level is None else "share", column.name, level) for level in entries]
        columns.append(values)
    return names, np.hstack(columns)


def _estimates(memberships: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Each group's size and means, as `(..., groups, 1 + quantities)`, from weighted `(..., groups, rows)` shares."""
    sizes = memberships.sum(-1, keepdims=True)
    with np.errstate(invalid="ignore", divide="ignore"):
        means = memberships @ np.nan_to_num(values) / (memberships @ ~np.isnan(values))
    return np.concatenate([sizes / sizes.sum(-2, keepdims=True), means], -1)


def matched_groups(memberships: np.ndarray, original: np.ndarray) -> np.ndarray:
    """Put a refit's `(groups, rows)` memberships in the order of the original groups that they overlap most."""
    _, order = linear_sum_assignment(original @ memberships.T, maximize=True)
    return memberships[order]


def bootstrap_intervals(
    model: Model,
    spec: Spec,
    groups: np.ndarray,
    data: Data,
    resamples: int,
    confidence: float,
    random: np.random.Generator,
) -> pd.DataFrame:
    """Refit the model's cells by this spec, and measure the groups that they have these `(cells, groups)` links to.

    Resamples weigh the rows at random, as in Rubin's Bayesian bootstrap. Of a long table they see a sample, and their
    spread is then narrowed to that of all rows.
    """
    names, all_values = _quantities(model.schema, data.numbers[0])
    all_memberships = (model.mixture.responsibilities(data.numbers)[0] @ groups).T
    estimate = _estimates(all_memberships * data.row_weights, all_values)

    sample = data.at_most(_MOST_ROWS, random).rescaled()
    _, values = _quantities(model.schema, sample.numbers[0])
    (responsibilities,) = model.mixture.responsibilities(sample.numbers)
    original = groups.T @ responsibilities.T * sample.row_weights
    start = Starts.lone(0, responsibilities, soften=False)
    spec = replace(spec.with_one_restart(), warp=False, dtype="float64", backend="numpy", keeps_history=False)

    def estimates_of(weights: np.ndarray) -> np.ndarray:
        refits = fit(spec, sample.reweighted(weights), start._replace(seeds=np.zeros(len(weights), int)))
        is_sound = refits.outcome.sound
        memberships = groups.T @ refits.mixture.responsibilities(sample.numbers)[is_sound].mT
        matched = np.array([matched_groups(each, original) for each in memberships]).reshape(memberships.shape)
        return _estimates(matched * weights[is_sound, None], values)

    weights = random.gamma(sample.row_weights, size=(resamples, sample.rows))
    batches = np.array_split(weights, math.ceil(resamples / fit_batch_size(spec, model.schema, sample.rows)))
    resampled = np.concatenate(list(NUMPY.each(estimates_of, batches)))
    ends = np.quantile(resampled, [(1 - confidence) / 2, (1 + confidence) / 2], axis=0)
    narrowing = np.sqrt(sample.weights.sum() / data.weights.sum())
    low, high = estimate + (ends - _estimates(original, values)) * narrowing

    names = [("size", None, None), *names]
    table = pd.DataFrame(names * len(estimate), columns=["quantity", "column", "level"], dtype=object)
    table.insert(0, "cluster", np.arange(len(estimate)).repeat(len(names)))
    return table.assign(estimate=estimate.ravel(), low=low.ravel(), high=high.ravel())
