"""From a network estimator's arguments to those of the compiled fit."""

from typing import TYPE_CHECKING, Any

import numpy as np

from mdlbench.errors import InputError
from mdlbench.estimators.base import Training
from mdlbench.estimators.encoding import Layout
from mdlbench.network.problem import Plan, Settings
from mdlbench.shapes import check_layers

if TYPE_CHECKING:
    from mdlbench.estimators.networks import Network

_SHORTEST_HISTORY = 1024


def make_plan(network: "Network", layout: Layout, missing: bool) -> Plan:
    """Arguments that mean the same give the same plan, and so share one compilation."""
    widths, discrete = check_layers(network.layers), layout.gaussians < len(layout.columns)
    if network.solver == "exact" and discrete:
        raise InputError('solver="exact" is for Gaussian columns only. Use solver="auto".')
    if network.link == "shape" and not layout.gaussians:
        raise InputError('link="shape" ties covariances, and no column is Gaussian. Use link="reverse".')
    if discrete and network.blur != "auto" and float(network.blur) >= 1:
        raise InputError(
            f"blur is a share of each row for discrete columns, so it must be below 1; got {network.blur}."
        )
    limit = 1 if network._hard else network.max_parents
    return Plan(
        family=layout.family(missing),
        widths=widths,
        link=network.link,
        max_parents=None if limit is None or limit >= widths[0] else int(limit),
        solver="natural_gradient" if network.solver == "natural_gradient" else "auto",
        learn_upper_weights=network.upper_weights == "learned",
        drops_links=network.dropout > 0,
        probes_columns=isinstance(network.init, str) and network.init == "auto" and layout.gaussians > 0,
        starts_wide=isinstance(network.init, str) and network.init == "global",
        restarts=int(network.n_init),
        history=max(_SHORTEST_HISTORY, 2 ** int(network.max_iter - 1).bit_length()),
    )


def make_settings(network: "Network", seed: int, unit: np.ndarray) -> Settings:
    def real(value: Any) -> np.ndarray:
        return np.array(value, network.dtype)

    return Settings(
        seed=np.array(seed, np.int64),
        cells=np.array(check_layers(network.layers)),
        blur=real(np.nan if network.blur == "auto" else network.blur),
        strength=real(np.broadcast_to(network.strength, 2)),
        unit=real(unit),
        dropout=real(network.dropout),
        tol=real(network.tol),
        max_iter=np.array(network.max_iter, np.int64),
    )


def check_start(network: "Network", training: Training, sample_weight: Any) -> np.ndarray:
    """The `(rows, cells)` starting links of the rows that count, from an `init` array."""
    start, cells = np.asarray(network.init, float), check_layers(network.layers)[0]
    rows = len(training.numbers) if isinstance(training.kept, slice) else len(sample_weight)
    if start.shape == (rows,):
        start = (start[:, None] == np.arange(cells)).astype(float)
    if start.shape != (rows, cells):
        raise InputError(f"An init array needs shape {(rows, cells)}, or {(rows,)} cell numbers; got {start.shape}.")
    start = start[training.kept]
    if not (np.isfinite(start).all() and (start >= 0).all() and start.any(1).all()):
        raise InputError(f"init must link every row to some of the cells 0 to {cells - 1}, by no negative amount.")
    return start / start.sum(1, keepdims=True)
