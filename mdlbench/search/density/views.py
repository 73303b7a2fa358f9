"""The views of a table that AutoN tries: the plain one, sharper ones with warps and tails, and those with factors."""

from dataclasses import replace

import numpy as np

from mdlbench.arrays import trees
from mdlbench.arrays.backends import choose_backend
from mdlbench.data.data import Data
from mdlbench.data.joint_warps import learn_joint_warps
from mdlbench.data.rounding import Spread, dequantize
from mdlbench.data.warps import can_warp
from mdlbench.families.base.warp import Warp
from mdlbench.search.density.options import DensityOptions
from mdlbench.search.held_out import HeldOutTrial
from mdlbench.search.search import View

MANY_ROWS = 500
# A density should stay as sharp as the rounding allows.
DENSITY_SPREAD = Spread(step_quantile=0.1, fewest_repeats=0.1, spike_width=0.1)
# Candidates stop early: they are averaged, and further iterations mostly sharpen what is noise.
_MAX_ITER = 12
_TOL = 2e-3

# A sharper view keeps these shares of the "auto" blur. Its rows are dequantised, and blur hides tight relations.
_GAUSSIAN_BLUR = 0.01
_DISCRETE_BLUR = 0.05

# Warps are learned within the cells of a guide. By turns it has (at most so many cells, at least so many rows a cell).
_GUIDES = ((4, 30), (9, 10))
_MOST_WARPED_COLUMNS = 1024

_RANKS = (4, 12, 32)
_FEWEST_COLUMNS_FOR_FACTORS = 16
_COLUMNS_A_FACTOR = 3  # and as many rows
_MOST_RANK_WITH_MISSING = 12


def plain_view(data: Data, options: DensityOptions, random: np.random.Generator) -> View:
    """A blur that the user has set takes the place of dequantising."""
    is_float32_enough = not data.schema.continuous and data.rows >= MANY_ROWS  # probabilities need few digits
    spec = replace(
        options.spec,
        layers=(1, 1),
        max_iter=_MAX_ITER,
        tol=_TOL,
        dtype="float32" if is_float32_enough else options.spec.dtype,
        backend=choose_backend(options.spec.backend).NAME,  # a search's small fits never repay compiling
        keeps_history=False,
    )
    return View(dequantize(data, DENSITY_SPREAD, random) if spec.blur is None else data, spec)


def sharpened(plain: View, warps: dict[int, Warp], options: DensityOptions) -> View:
    """With these warps, with less blur unless the user has set it, and perhaps with fitted tails."""
    if not options.sharpens:
        return plain
    schema, (is_varying,) = plain.data.schema, plain.data.varying
    of_gaussians = np.where(is_varying, _GAUSSIAN_BLUR, 1)  # a constant column would only inflate the scores
    factors = np.where(np.arange(len(is_varying)) < schema.continuous, of_gaussians, _DISCRETE_BLUR)
    spec = replace(
        plain.spec,
        tails=options.fits_tails and schema.continuous > 0,
        blur_multipliers=tuple(factors.tolist()) if plain.spec.blur is None else None,
    )
    return View(plain.data.warped(warps), spec)


def guided_warps(plain_trials: list[HeldOutTrial], undequantised: Data, turn: int) -> dict[int, Warp]:
    """Learn the warps that suit one of the plain networks. `undequantised` is the table before it was dequantised."""
    data = plain_trials[0].view.data
    continuous = data.schema.continuous
    if not 0 < continuous <= _MOST_WARPED_COLUMNS:
        return {}
    most_cells, rows_a_cell = _GUIDES[turn % len(_GUIDES)]
    cells = np.clip(data.rows // rows_a_cell, 2, most_cells)
    nearest = min(plain_trials, key=lambda trial: (abs(trial.cells - cells), -trial.row_scores.sum()))
    guide = trees.for_fits(nearest.fits, np.s_[:1])
    weights = data.row_weights / data.row_weights.mean()
    responsibilities = guide.responsibilities(data.numbers)[0] * weights[:, None]
    filled = guide.fill(data.numbers)[0, :, :continuous]
    return learn_joint_warps(filled, responsibilities, can_warp(undequantised.numbers[0, :, :continuous]))


def factor_views(plain: View, leader: View, options: DensityOptions) -> list[list[View]]:
    """One list of views by rising rank for each view that factors build on: the leader, an unwarped one, or both.

    All are sharpened, since the plain blur would hide what factors can find. Diagonal cells cannot show that a warp
    spoils a relation between columns, so beside them factors also try no warp.
    """
    if not options.tries_factors:
        return []
    unwarped = sharpened(plain, {}, options)
    if not leader.is_warped:
        return [_with_factors(unwarped)]
    bases = [leader] if leader.data.schema.family.coupled else [unwarped, leader]
    return list(map(_with_factors, bases))


def _with_factors(view: View) -> list[View]:
    """Beside full covariances there is one rank, and for a narrow table none."""
    data, schema = view.data, view.data.schema
    most = min(schema.continuous, data.rows) // _COLUMNS_A_FACTOR
    if schema.continuous < _FEWEST_COLUMNS_FOR_FACTORS or not most:
        return []
    if np.isnan(data.numbers[..., : schema.continuous]).any():
        most = min(most, _MOST_RANK_WITH_MISSING)
    ranks = sorted({min(rank, most) for rank in _RANKS})
    if schema.family.coupled:
        ranks = ranks[-1:]
    return [View(replace(data, schema=schema.with_factors(rank)), view.spec) for rank in ranks]
