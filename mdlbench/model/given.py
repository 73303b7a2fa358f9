"""A model from parameters that a user gives, in place of a fit."""

import numpy as np
from numpy.typing import ArrayLike

from mdlbench.arrays import trees
from mdlbench.data.scaling import Scaling
from mdlbench.data.schema import Schema
from mdlbench.errors import InputError, check_choice
from mdlbench.families.base.family import are_shares
from mdlbench.families.gaussian.choice import COVARIANCES
from mdlbench.families.gaussian.normal import Normal
from mdlbench.geometry.members import gaussians
from mdlbench.model.model import Layer, Model, Outcome

_TYPE_BY_AXES = {1: "spherical", 2: "diag", 3: "full"}


def _each_cells_covariance(covariances: np.ndarray, covariance_type: str, cells: int, columns: int) -> np.ndarray:
    if covariance_type == "spherical":
        covariances = covariances[:, None]
    is_full = covariance_type in ("full", "tied")
    return np.broadcast_to(covariances, (cells, columns, columns) if is_full else (cells, columns))


def given_model(
    weights: ArrayLike, means: ArrayLike, covariances: ArrayLike, covariance_type: str | None, names: list | None
) -> Model:
    """The arrays are shaped as in scikit-learn's `GaussianMixture`."""
    means, covariances = np.asarray(means, float), np.asarray(covariances, float)
    if means.ndim != 2:
        raise InputError(f"means needs a row for each cell; got an array of shape {means.shape}.")
    cells, columns = means.shape
    kind = covariance_type or _TYPE_BY_AXES.get(covariances.ndim, "full")
    check_choice("covariance_type", kind, COVARIANCES)
    shape = {
        "full": (cells, columns, columns),
        "diag": (cells, columns),
        "spherical": (cells,),
        "tied": (columns, columns),
        "tied_diag": (columns,),
    }[kind]
    if covariances.shape != shape:
        mend = "" if covariance_type else ' For one that all cells share, pass covariance_type="tied" or "tied_diag".'
        raise InputError(f"{kind} covariances need shape {shape}; got {covariances.shape}.{mend}")
    members = gaussians(means, _each_cells_covariance(covariances, kind, cells, columns))
    weights = members.checked_weights(weights)
    if not are_shares(weights):
        raise InputError(f"weights must sum to 1, not {weights.sum():g}.")

    scaling = Scaling(np.median(means, axis=0), np.ones(columns))  # centring keeps digits, as it does in a fit
    layer = Layer(weights / weights.sum(), (Normal(means - scaling.centre, members.cells.covariance),))
    outcome = Outcome(np.zeros(0), np.array(0), np.array(True), np.zeros(cells, bool), np.array(True))
    model = Model(Schema.of_measurements(names or range(columns), kind), scaling, (layer,), (), outcome)
    return trees.take(model, None)  # a batch of one
