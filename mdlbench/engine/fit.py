"""The one way to fit. Estimators, searches, sweeps and streams all call `fit`."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mdlbench.arrays import trees
from mdlbench.arrays.backends import choose_backend
from mdlbench.arrays.workers import taking_threads_from_blas
from mdlbench.data.data import Data
from mdlbench.data.schema import Schema
from mdlbench.engine.converge import batch_size, converge
from mdlbench.engine.passes import backend_for_passes, fit_long, is_long
from mdlbench.engine.plan import plan_for, settings_for
from mdlbench.engine.restarts import fit_from_varied_starts, with_varied_restarts
from mdlbench.engine.spec import Spec, Starts
from mdlbench.engine.warping import fit_with_warps
from mdlbench.errors import InputError
from mdlbench.model.model import Model


@taking_threads_from_blas()
def fit(spec: Spec | Sequence[Spec], data: Data, starts: Starts) -> Model:
    """Fit a network for each of the `starts`: to one spec, or to one each. It has no effect but its result.

    A fit whose arithmetic breaks down does not raise, so that the rest of its batch survives. See `require_sound`.
    """
    specs = [spec] if isinstance(spec, Spec) else list(spec)
    spec = specs[0]
    if len({each.shared_part() for each in set(specs)}) > 1:
        raise ValueError("The specs of one batch may differ only in their widths, strength and blur.")
    if spec.warp:
        unwarped = replace(spec, warp=False)
        return fit_with_warps(lambda rows: require_sound(fit(unwarped, rows, starts), spec), data)

    plan = plan_for(specs, data.schema, starts.soften)
    settings = settings_for(specs, data, starts.seeds)
    settings = settings._replace(first_strengths=trees.cast(starts.strengths, spec.dtype))
    if spec.restarts.count is None and starts.responsibilities is None:
        if spec.tol > 0 and is_long(plan, data.rows):
            return fit_long(plan, data, settings, backend_for_passes(spec, data.schema, data.rows))
        plan = with_varied_restarts(plan, data, fades_blur=len(spec.layers) == 1 and spec.blur is None)

    backend = choose_backend(spec.backend, len(starts.seeds), data.rows, spec.layers[0], plan.family.coupled)
    if plan.finalists:
        return fit_from_varied_starts(plan, data, settings, backend)
    return converge(plan, data, settings, backend, starts.responsibilities)


def breakdown_message(spec: Spec) -> str:
    return f"The fit broke down: a cell is singular in {spec.dtype}. Use more blur or fewer cells."


def require_sound(model: Model, spec: Spec) -> Model:
    """Return a lone model, unless its arithmetic broke down."""
    if not model.outcome.sound[0]:
        raise InputError(breakdown_message(spec))
    return model


def fit_one(spec: Spec, data: Data, seed: int, responsibilities: np.ndarray | None = None) -> Model:
    """`fit` one network, from a seed or from `(rows, cells)` responsibilities. Raise if it breaks down."""
    return require_sound(fit(spec, data, Starts.lone(seed, responsibilities)), spec)


def fit_batch_size(spec: Spec, schema: Schema, rows: int, extra_numbers: int = 0, shares_rows: bool = False) -> int:
    """How many fits to give `fit` at once, if the caller also holds this many numbers for each: a power of two."""
    return batch_size(plan_for([spec], schema), rows, extra_numbers, shares_rows)
