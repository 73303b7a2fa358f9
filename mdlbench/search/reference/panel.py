"""Fitting the panel of small mixtures that judges outliers, and noting how it scores the training rows."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from mdlbench.arrays import shares, trees
from mdlbench.data.data import Data
from mdlbench.data.options import WIDEST_FULL
from mdlbench.engine.fit import fit
from mdlbench.engine.spec import Spec, Starts
from mdlbench.model import conditioning
from mdlbench.model.mixture import Mixture
from mdlbench.model.model import Model
from mdlbench.model.outliers import (
    MEMBERS,
    Calibration,
    Margins,
    Panel,
    are_judges,
    harsher_verdict,
    likeliest_fill,
    row_hashes,
)
from mdlbench.model.survival import Survival

_WIDTHS = (1, 2, 4, 8)  # equally many members have each
_ROWS_A_CELL = 16
_ITERATIONS = 4
_USUAL_TAIL = 0.4  # the scale of the tail of its scores
_LEAST_MASS = 3  # rows. A lighter cell would shelter an odd row, and give it away


class Members(NamedTuple):
    """A batch of them."""

    mixtures: Mixture
    have_say: np.ndarray  # (fits,)


def _completed(model: Model, rows: Data, random: np.random.Generator) -> np.ndarray:
    """`(rows, columns)` numbers, with the model's draws in their gaps."""
    (numbers,), schema = rows.numbers, rows.schema
    (drawn,), _ = conditioning.conditional_draws((model.mixture,), schema.to_values(numbers), 1, random)
    return likeliest_fill(model.mixture, np.where(np.isnan(numbers), schema.to_numbers(drawn), numbers))


def _without_light_cells(mixtures: Mixture, masses: np.ndarray) -> Members:
    """Other cells take their places, with a weight of 0. A member that is left with none has no say."""
    is_kept = masses >= _LEAST_MASS
    have_say = masses.max(1) >= _LEAST_MASS
    fits = np.where(have_say, np.arange(len(masses)), masses.max(1).argmax())[:, None]
    cells = np.where(is_kept, np.arange(mixtures.width), masses.argmax(1)[:, None])[fits[:, 0]]
    weights = shares(np.where(is_kept | ~have_say[:, None], mixtures.weights, 0)[fits[:, 0]])
    return Members(mixtures._replace(weights=weights, cells=trees.take(mixtures.cells, (fits, cells))), have_say)


def _fit_members(table: Data, may_learn: np.ndarray, width: int, random: np.random.Generator) -> Members | None:
    """Each draws its rows by weight, from those that its row of `may_learn` flags. None if all broke down."""
    keys = np.where(may_learn, random.exponential(size=may_learn.shape) / table.row_weights, np.inf)
    size = min(width * _ROWS_A_CELL, max(may_learn.sum(1).max(), 1))
    chosen = np.argsort(keys)[:, :size]
    weights = np.take_along_axis(may_learn, chosen, 1).astype(float)
    spec = Spec((-(-size // _ROWS_A_CELL), 1), "conjugate", None, max_iter=_ITERATIONS, backend="numpy")
    own_rows = replace(table, numbers=table.numbers[0, chosen], weights=weights)
    fitted = fit(replace(spec, keeps_history=False), own_rows, Starts(random.integers(2**31, size=len(chosen))))
    masses = np.where(fitted.outcome.sound[:, None], fitted.mixture.weights * weights.sum(1, keepdims=True), 0)
    return _without_light_cells(fitted.predictive, masses) if masses.any() else None


def fit_panel(model: Model, rows: Data, untied: Data, random: np.random.Generator) -> list[Members]:
    """`untied` holds the same rows, dequantised. The list is empty if they are too few for a panel."""
    hashes = row_hashes(rows.scaling, rows.numbers[0])
    is_copy = np.ones(rows.rows, bool)
    is_copy[np.unique(hashes, return_index=True)[1]] = False
    # A row is hidden from its judges, but its copies are not. Or no judge of a common row would have seen its like.
    may_learn = ~are_judges(hashes) | is_copy

    covariance_type = "full" if rows.schema.continuous <= WIDEST_FULL else "diag"
    table = replace(untied, schema=replace(rows.schema, covariance_type=covariance_type, factors=0))
    table = table.with_rows(_completed(model, untied, random), untied.row_weights)
    by_width = zip(np.split(may_learn, len(_WIDTHS)), _WIDTHS, strict=True)
    batches = [members for flags, width in by_width if (members := _fit_members(table, flags, width, random))]
    return batches if sum(len(each.have_say) for each in batches) == MEMBERS else []


def calibrate(mixture: Mixture, batches: list[Members], margins: Margins, rows: Data) -> tuple[Panel, Calibration]:
    """The model's own `mixture` fills gaps, as it will for any row."""
    (numbers,), weights = rows.numbers, rows.row_weights
    have_say = np.array([each.have_say for each in batches], bool).ravel()
    panel = Panel(tuple(each.mixtures for each in batches), np.zeros(len(have_say)))
    surprises = panel.surprises(numbers, likeliest_fill(mixture, numbers))
    panel = panel._replace(typical=np.where(have_say, pd.DataFrame(surprises.T).median(), np.nan))

    scores = panel.scores(surprises)
    of_panel = Survival.of(scores, weights, _USUAL_TAIL)
    verdicts = harsher_verdict(of_panel.log_p(scores), margins.log_p(rows.schema, numbers))
    return panel, Calibration(of_panel, Survival.of(verdicts, weights, usual_scale=1))
