"""The views of a table that AutoN tries: the plain one, one with warped columns, and those with factors."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mdlbench.arrays import trees
from mdlbench.arrays.backends import choose_backend
from mdlbench.data.data import Data
from mdlbench.data.joint_warps import MOST_WARPED_COLUMNS, learn_joint_warps
from mdlbench.data.rounding import Spread
from mdlbench.search.density.options import DensityOptions
from mdlbench.search.held_out import HeldOutTrial
from mdlbench.search.rows import without_ties
from mdlbench.search.search import View

# A density should stay as sharp as the rounding allows.
DENSITY_SPREAD = Spread(step_quantile=0.1, fewest_repeats=0.1, spike_width=0.1)
MOST_ITERATIONS = 16  # of a candidate
_DISCRETE_ITERATIONS = 6
_TOL = 2e-3
_BLUR = 0.01  # times the "auto" blur, which would hide tight relations. The prior keeps cells open instead
_MANY_ROWS = 500

# Warps are learned within the cells of a guide, which has at most so many cells, and about so many rows for each.
_GUIDE_CELLS = 4
_GUIDE_ROWS_A_CELL = 30

_RANKS = (4, 12, 32)
_FEWEST_COLUMNS_FOR_FACTORS = 16
_COLUMNS_A_FACTOR = 3  # and as many rows
_MOST_RANK_WITH_MISSING = 12


def plain_view(data: Data, options: DensityOptions, random: np.random.Generator) -> View:
    """A blur that the user has set takes the place of dequantising."""
    is_float32_enough = not data.schema.continuous and data.rows >= _MANY_ROWS  # probabilities need few digits
    spec = replace(
        options.spec,
        tails=options.fits_tails and data.schema.continuous > 0,
        max_iter=MOST_ITERATIONS if data.schema.continuous else _DISCRETE_ITERATIONS,
        tol=_TOL,
        dtype="float32" if is_float32_enough else options.spec.dtype,
        backend=choose_backend(options.spec.backend).NAME,  # a search's small fits never repay compiling
        keeps_history=False,
    )
    if spec.blur is not None:
        return View(data, spec)
    is_gaussian = np.arange(len(data.schema.columns)) < data.schema.continuous
    is_sharpened = data.varying[0] & is_gaussian & (options.links == ("conjugate",))
    spec = replace(spec, blur_multipliers=tuple(np.where(is_sharpened, _BLUR, 1).tolist()))
    return View(without_ties(data, DENSITY_SPREAD, random), spec)


def warped_view(plain: View, plain_trials: Sequence[HeldOutTrial], may_warp: np.ndarray) -> View:
    """With the warps that suit one of the plain networks. There is a flag for each Gaussian column."""
    data, continuous = plain.data, plain.data.schema.continuous
    if not may_warp.any() or continuous > MOST_WARPED_COLUMNS:
        return plain
    cells = np.clip(data.rows // _GUIDE_ROWS_A_CELL, 1, _GUIDE_CELLS)
    nearest = min(plain_trials, key=lambda trial: abs(trial.cells - cells))
    guide = trees.for_fits(nearest.fits, np.s_[:1])
    weights = data.row_weights / data.row_weights.mean()
    responsibilities = guide.responsibilities(data.numbers)[0] * weights[:, None]
    filled = guide.fill(data.numbers)[0, :, :continuous]
    return View(data.warped(learn_joint_warps(filled, responsibilities, may_warp)), plain.spec)


def factor_views(plain: View, leader: View, options: DensityOptions) -> list[list[View]]:
    """One list of views by rising rank for each view that factors build on.

    Diagonal cells cannot show that a warp spoils a relation between columns, so beside them factors also try no warp.
    """
    if not options.tries_factors:
        return []
    tries_both = leader.is_warped and not leader.data.schema.family.coupled
    return list(map(_with_factors, [plain, leader] if tries_both else [leader]))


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
    spec = replace(view.spec, max_iter=MOST_ITERATIONS)  # loadings start faint, and take long to grow
    return [View(replace(data, schema=schema.with_factors(rank)), spec) for rank in ranks]
