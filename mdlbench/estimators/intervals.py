"""Bootstrap intervals for the sizes and means of a model's cells or clusters."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment

from mdlbench.arrays.backends import NUMPY
from mdlbench.estimators.model import Model
from mdlbench.estimators.training import Training, sampled
from mdlbench.network.driver import batch_size, fit_networks
from mdlbench.network.problem import Plan, Settings
from mdlbench.tables.kinds import KINDS, ORDINAL

_MOST_ROWS = 4096


class Refit(NamedTuple):
    """How to fit a model's cells again."""

    plan: Plan
    settings: Callable[[Training, np.ndarray], Settings]  # for these seeds
    standardize: bool
    groups: np.ndarray  # (cells, groups) the links to what is measured


def _measured(model: Model, numbers: np.ndarray) -> tuple[pd.DataFrame, np.ndarray]:
    """What has a mean, and its `(rows, quantities)` values in the data's units: a number, or a category's 0 or 1."""
    schema, names, columns = model.schema, [], []
    plain = schema.unmapped(numbers).T[np.argsort(schema.order)]
    for column, values in zip(schema.columns, plain, strict=True):
        kind, entries = KINDS[column.kind], KINDS[column.kind].entries(column)
        own = values[:, None]
        if column.levels:
            own = np.where(np.isnan(own), np.nan, own == np.arange(len(column.levels))[-len(entries) :])
        if column.kind == ORDINAL:
            own, entries = np.reshape(kind.mean(column, own), (-1, 1)), (None,)
        names += [("mean" if level is None else "share", column.name, level) for level in entries]
        columns.append(own)
    return pd.DataFrame(
        [("size", None, None), *names], columns=["quantity", "column", "level"], dtype=object
    ), np.hstack(columns)


def _estimates(links: np.ndarray, values: np.ndarray) -> np.ndarray:
    """`(..., groups, 1 + quantities)` from weighted `(..., groups, rows)` links."""
    sizes = links.sum(-1, keepdims=True)
    with np.errstate(invalid="ignore", divide="ignore"):
        means = links @ np.nan_to_num(values) / (links @ ~np.isnan(values))
    return np.concatenate([sizes / sizes.sum(-2, keepdims=True), means], -1)


def _matched(links: np.ndarray, original: np.ndarray) -> np.ndarray:
    """A refit's `(groups, rows)` links, in the order of the original groups that they overlap most."""
    return links[linear_sum_assignment(original @ links.T, maximize=True)[1]]


def intervals(
    model: Model,
    refit: Refit,
    numbers: np.ndarray,
    weights: np.ndarray,
    resamples: int,
    confidence: float,
    random: np.random.Generator,
) -> pd.DataFrame:
    """Resamples weigh the rows at random, as in Rubin's Bayesian bootstrap.

    Of a long table they see a sample, and their spread is narrowed to that of all rows.
    """
    density, groups = model.network.density, refit.groups
    numbers, weights = numbers[weights > 0], weights[weights > 0]
    names, values = _measured(model, numbers)
    estimate = _estimates((density.ask("posterior", numbers[None])[0] @ groups).T * weights, values)
    some, own = sampled(numbers, weights, _MOST_ROWS, random)
    values, start = _measured(model, some)[1], np.ascontiguousarray(density.ask("posterior", some[None])[0].T)
    original = groups.T @ start
    training = Training.of(model.schema, some[None], own, refit.standardize, "float64")
    plan = replace(refit.plan, restarts=1, finalists=0, softens_start=False, history=0, dtype="float64")

    def refits(counts: np.ndarray) -> np.ndarray:
        settings = refit.settings(training, np.zeros(len(counts)))
        fitted = fit_networks(plan, training.tables._replace(weights=counts), settings, NUMPY, start[None, None])
        links = groups.T @ fitted.density.ask("posterior", some[None])[fitted.sound].mT
        matched = np.array([_matched(each, original * own) for each in links]).reshape(links.shape)
        return _estimates(matched * counts[fitted.sound, None], values)

    counts = random.gamma(own, size=(resamples, len(own)))
    batches = np.array_split(counts, -(-resamples // batch_size(plan, len(some))))
    drawn, centre = np.concatenate(list(NUMPY.each(refits, batches))), _estimates(original * own, values)
    ends = np.quantile(drawn, [(1 - confidence) / 2, (1 + confidence) / 2], axis=0)
    low, high = estimate + (ends - centre) * np.sqrt(own.sum() / weights.sum())
    table = pd.concat([names] * len(estimate), ignore_index=True)
    table.insert(0, "cluster", np.arange(len(estimate)).repeat(len(names)))
    return table.assign(estimate=estimate.ravel(), low=low.ravel(), high=high.ravel())
