"""Bootstrap intervals for the sizes and means of a model's cells or clusters."""

import math
import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.optimize import linear_sum_assignment

from mdlbench import progress
from mdlbench.arrays.backends import NUMPY
from mdlbench.arrays.workers import taking_threads_from_blas
from mdlbench.data.data import Data
from mdlbench.data.schema import Schema
from mdlbench.engine.fit import fit, fit_batch_size
from mdlbench.engine.spec import Spec, Starts
from mdlbench.families import FAMILIES, ORDINAL
from mdlbench.model.model import Model

_MOST_ROWS = 4096
_DIGITS = 12
_RESAMPLES_A_REFIT = 8
_FEWEST_REFITS = 24
_NUMBERS_AT_A_TIME = 2**21

Measure = Callable[[np.ndarray], np.ndarray]  # of weighted `(resamples, groups, rows)` memberships


class _Quantities(NamedTuple):
    """What is estimated of each group besides its size: means and shares, and then any medians."""

    names: list[tuple]  # of each: its kind, its column and its level
    values: np.ndarray  # (rows, means and shares): a number, or a category's indicator
    for_medians: np.ndarray  # (medians, rows)

    @classmethod
    def of(cls, schema: Schema, numbers: np.ndarray, medians: Sequence[int]) -> "_Quantities":
        """`medians` are the positions of columns of numbers."""
        names, columns, by_position = [], [], schema.to_values(numbers).T[schema.places]
        for column, values in zip(schema.columns, by_position, strict=True):
            family, values = FAMILIES[column.kind], values[:, None]
            entries = family.entries(column)
            if column.levels:
                codes = np.arange(len(column.levels))[-len(entries) :]
                values = np.where(np.isnan(values), np.nan, values == codes)
            if column.kind == ORDINAL:  # which has a mean level
                values, entries = np.reshape(family.column_mean(column, values), (-1, 1)), (None,)
            names += [("mean" if level is None else "share", column.name, level) for level in entries]
            columns.append(values)
        names += [("median", schema.columns[position].name, None) for position in medians]
        for_medians = by_position[list(medians)]
        # A value that has been through a warp and back must be itself again, above all if it was 0.
        units = 10 ** np.ceil(np.log10(np.nanmean(np.abs(for_medians), 1, keepdims=True) + np.finfo(float).tiny))
        return cls(names, np.hstack(columns), (for_medians / units).round(_DIGITS) * units)

    def estimates(self, memberships: np.ndarray) -> np.ndarray:
        """`(..., groups, 1 + quantities)`, with the size first, from weighted `(..., groups, rows)` shares."""
        sizes = memberships.sum(-1, keepdims=True)
        with np.errstate(invalid="ignore", divide="ignore"):
            means = memberships @ np.nan_to_num(self.values) / (memberships @ ~np.isnan(self.values))
        medians = (_median(values, memberships) for values in self.for_medians)
        return np.concatenate([sizes / sizes.sum(-2, keepdims=True), means, *medians], -1)

    def limits(self) -> tuple[np.ndarray, np.ndarray]:
        """The least and the greatest value that the size and each quantity could have."""
        values = np.hstack([self.values, self.for_medians.T])
        return np.append(0, np.fmin.reduce(values)), np.append(1, np.fmax.reduce(values))


def _median(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """`(..., 1)` for `(..., rows)` weights."""
    order = np.argsort(values)
    cumulative = (weights[..., order] * ~np.isnan(values[order])).cumsum(-1)
    total = cumulative[..., -1:]
    return np.where(total > 0, values[order][(cumulative < total / 2).sum(-1, keepdims=True)], np.nan)


def matched_groups(memberships: np.ndarray, original: np.ndarray) -> np.ndarray:
    """For each original group, the one of a refit's `(groups, rows)` memberships that overlaps it most."""
    _, order = linear_sum_assignment(original @ memberships.T, maximize=True)
    return order


class Resampling(NamedTuple):
    """Refits of a model's cells by a spec, which weigh the rows at random, as in Rubin's Bayesian bootstrap.

    Of a long table they see a sample, and their spread is then narrowed to that of all rows. They run on from the
    model and so lie to one side of it, which says nothing of its error. Only their spread about their median counts.
    """

    model: Model
    spec: Spec
    groups: np.ndarray  # (cells, groups) links to the groups that are measured
    data: Data
    sample: Data
    random: np.random.Generator

    @classmethod
    def of(cls, model: Model, spec: Spec, groups: np.ndarray, data: Data, random: np.random.Generator) -> "Resampling":
        dtype = model.mixture.cheapest_dtype()
        spec = replace(spec.with_one_restart(), warp=False, dtype=dtype, backend="numpy", keeps_history=False)
        return cls(model, spec, groups, data, data.at_most(_MOST_ROWS, random).rescaled(), random)

    def memberships(self, rows: Data) -> np.ndarray:
        """`(groups, rows)` under the model itself, times the rows' weights."""
        return (self.model.mixture.responsibilities(rows.numbers)[0] @ self.groups).T * rows.row_weights

    def _weights(self, resamples: int) -> np.ndarray:
        return self.random.gamma(self.sample.row_weights, size=(resamples, self.sample.rows))

    def _refitted(self, measure: Measure, weights: np.ndarray, responsibilities: np.ndarray) -> np.ndarray:
        """What is measured of a refit under each row of the weights, or NaN if that breaks down."""
        model, spec, groups, _, sample, _ = self
        start = Starts.lone(0, responsibilities, soften=False)
        original = (responsibilities @ groups).T * sample.row_weights

        def measured(weights: np.ndarray) -> np.ndarray:
            refits = fit(spec, sample.reweighted(weights), start._replace(seeds=np.zeros(len(weights), int)))
            is_sound = refits.outcome.sound
            memberships = groups.T @ refits.mixture.responsibilities(sample.numbers)[is_sound].mT
            matched = [each[matched_groups(each, original)] for each in memberships]
            of_sound = measure(np.reshape(matched, memberships.shape) * weights[is_sound, None])
            found = np.full((len(weights), *of_sound.shape[1:]), np.nan)
            found[is_sound] = of_sound
            progress.count("refits", len(weights))
            return found

        size = min(fit_batch_size(spec, model.schema, sample.rows, shares_rows=True), _FEWEST_REFITS // 2)
        with progress.step("resampling", len(weights), "refits"), taking_threads_from_blas():
            return np.concatenate(list(NUMPY.each(measured, np.array_split(weights, math.ceil(len(weights) / size)))))

    def _as_errors(self, resampled: np.ndarray) -> np.ndarray:
        return (resampled - _quantiles(resampled, 0.5)) * np.sqrt(self.sample.weights.sum() / self.data.weights.sum())

    def joint_errors(self, measure: Measure, refits: int) -> np.ndarray:
        """`(sound refits, …)` draws of the error of what is measured."""
        (responsibilities,) = self.model.mixture.responsibilities(self.sample.numbers)
        found = self._refitted(measure, self._weights(refits), responsibilities)
        return self._as_errors(found[~np.isnan(found).reshape(refits, -1).all(1)])

    def errors(self, measure: Measure, resamples: int) -> np.ndarray:
        """`(resamples, …)` draws of the error of each measured number on its own.

        A resample costs little while the rows keep their memberships. Only a few are also refitted, and these show
        what a refit adds.
        """
        refits = max(resamples // _RESAMPLES_A_REFIT, _FEWEST_REFITS)
        weights = self._weights(max(resamples, refits))
        (responsibilities,) = self.model.mixture.responsibilities(self.sample.numbers)
        memberships = (responsibilities @ self.groups).T
        pieces = min(weights.size * len(memberships) // _NUMBERS_AT_A_TIME + 1, len(weights))
        unrefitted = np.concatenate([measure(memberships * some[:, None]) for some in np.array_split(weights, pieces)])
        refitted = self._refitted(measure, weights[:refits], responsibilities)
        return self._as_errors(predicted_refits(unrefitted, refitted, self.random))


def predicted_refits(unrefitted: np.ndarray, refitted: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Draw what a refit would give in each resample, up to a constant. Only the first few were `refitted`.

    A refit adds a multiple of the `unrefitted` result's own deviation, and some noise. A regression learns both. The
    noise is Student t, since few refits tell its size.
    """
    added = np.ma.masked_invalid(refitted - unrefitted[: len(refitted)])
    seen = np.ma.masked_array(unrefitted[: len(refitted)], added.mask)
    added, seen = added - added.mean(0), seen - seen.mean(0)
    slope = ((added * seen).sum(0) / (seen * seen).sum(0)).filled(0)
    dof = np.maximum(added.count(0) - 2, 1)
    noise = np.ma.sqrt(((added - slope * seen) ** 2).sum(0) / dof).filled(np.nan)
    return (1 + slope) * (unrefitted - _quantiles(unrefitted, 0.5)) + noise * random.standard_t(dof, unrefitted.shape)


def _quantiles(resampled: np.ndarray, levels: ArrayLike) -> np.ndarray:
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # of a group that no refit has
        return np.nanquantile(resampled, np.asarray(levels), axis=0)


def bootstrap_intervals(
    resampling: Resampling, resamples: int, confidence: float, medians: Sequence[int]
) -> pd.DataFrame:
    """Each group's size, means and shares; and its medians of the columns at these positions."""
    data = resampling.data
    of_all_rows, of_sample = (
        _Quantities.of(data.schema, rows.numbers[0], medians) for rows in (data, resampling.sample)
    )
    limits = of_all_rows.limits()
    estimate = of_all_rows.estimates(resampling.memberships(data)).clip(*limits)
    errors = resampling.errors(of_sample.estimates, resamples)
    ends = _quantiles(errors, [(1 - confidence) / 2, (1 + confidence) / 2])
    low, high = np.clip(estimate + ends, *limits)

    names = [("size", None, None), *of_all_rows.names]
    table = pd.DataFrame(names * len(estimate), columns=["quantity", "column", "level"], dtype=object)
    table.insert(0, "cluster", np.arange(len(estimate)).repeat(len(names)))
    overall = np.tile(of_all_rows.estimates(data.weights).ravel(), len(estimate))
    return table.assign(estimate=estimate.ravel(), low=low.ravel(), high=high.ravel(), overall=overall)
