"""The views that AutoN's stack tries beside the plain one: warped, with fitted tails, and with factors."""

from typing import NamedTuple

import numpy as np

from mdlbench.arrays import trees
from mdlbench.estimators.candidates import Setup, Trial
from mdlbench.estimators.training import Training
from mdlbench.tables.joint_warps import learn_joint_warps
from mdlbench.tables.rounding import unrounded
from mdlbench.tables.warps import FEWEST_VALUES, Warp

# Of the "auto" blur. Repeated values are spread out, so little is needed; and the blur hides tight relations.
_MEASURED_BLUR, _DISCRETE_BLUR = 0.01, 0.05
_GUIDES = ((4, 30), (9, 10))  # the most cells, and the fewest rows for each
_MOST_WARPED_COLUMNS = 1024
_FEWEST_FACTORED_COLUMNS, _COLUMNS_A_FACTOR, _RANKS, _MOST_GAPPY_RANK = 16, 3, (4, 12, 32), 12


class Parts(NamedTuple):
    """Which of them are asked for."""

    warp: bool
    fits_tails: bool
    factors: bool

    @property
    def sharpen(self) -> bool:
        return self.warp or self.fits_tails


def without_repeats(training: Training, random: np.random.Generator) -> Training:
    """With rounded measurements spread over their step, in the same units."""
    schema, (numbers,) = training.schema, training.tables.numbers
    for place in range(schema.continuous):
        column = schema.columns[schema.order[place]]
        if (spread := unrounded(values := column.back(numbers[:, place]), random)) is not values:
            numbers = numbers.astype(float, copy=np.shares_memory(numbers, training.tables.numbers))
            numbers[:, place] = column.forward(column.bounds.reflected(spread) if column.bounds else spread)
    return training._replace(tables=training.tables._replace(numbers=numbers[None]))


def guided_warps(trials: list[Trial], rounded: Training, turn: int) -> dict[int, Warp]:
    """Those that suit a plain network: of few cells and of more, by turns. A column of few values is left alone."""
    plain = [trial for trial in trials if trial.setup is trials[0].setup]
    (schema, tables, *_), (most, rows_a_cell) = plain[0].setup.training, _GUIDES[turn % len(_GUIDES)]
    if not 0 < schema.continuous <= _MOST_WARPED_COLUMNS:
        return {}
    cells = np.clip(tables.weights.size // rows_a_cell, 2, most)
    nearest = min(plain, key=lambda trial: (abs(trial.candidate.cells - cells), -trial.held_out.sum()))
    guide = trees.for_fits(nearest.fits, np.s_[:1])
    links, weights = guide.ask("posterior", tables.numbers)[0], tables.weights[0] / tables.weights.mean()
    ordered = np.sort(rounded.tables.numbers[0, :, : schema.continuous], 0)
    bendable = 1 + (np.diff(ordered, axis=0) > 0).sum(0) >= FEWEST_VALUES
    return learn_joint_warps(guide.fill(tables.numbers)[0, :, : schema.continuous], links * weights[:, None], bendable)


def sharpened(plain: Setup, warps: dict[int, Warp], fits_tails: bool, standardize: bool) -> Setup:
    """With these warps, less blur unless the user has set it, and perhaps fitted tails."""
    schema, (varying,) = plain.training.schema, plain.training.tables.varying
    measured = np.where(varying, _MEASURED_BLUR, 1)  # a constant column would only inflate the scores
    shares = np.where(np.arange(len(varying)) < schema.continuous, measured, _DISCRETE_BLUR)
    training = plain.training.warped(warps, standardize) if warps else plain.training
    fits_tails = fits_tails and schema.continuous > 0
    blur_shares = shares if np.isnan(plain.blur) else None
    return plain._replace(training=training, fits_tails=fits_tails, blur_shares=blur_shares)


def factored(setup: Setup) -> list[Setup]:
    """By rising rank. Beside full covariances there is one, and none for a narrow table."""
    training, schema = setup.training, setup.training.schema
    most = min(schema.continuous // _COLUMNS_A_FACTOR, training.rows // _COLUMNS_A_FACTOR)
    if schema.continuous < _FEWEST_FACTORED_COLUMNS or not most:
        return []
    if np.isnan(training.tables.numbers[..., : schema.continuous]).any():
        most = min(most, _MOST_GAPPY_RANK)
    ranks = sorted({min(rank, most) for rank in _RANKS})[-1 if schema.observer.coupled else 0 :]
    return [setup._replace(training=training._replace(schema=schema.with_factors(rank))) for rank in ranks]
