"""A model from parameters that a user gives, in place of a fit."""

import numpy as np
from numpy.typing import ArrayLike

from mdlbench.arrays import trees
from mdlbench.errors import InputError, check_choice
from mdlbench.estimators.model import Model
from mdlbench.geometry import gaussians
from mdlbench.geometry.gaussian import Normal
from mdlbench.network.fitted import FittedNetwork
from mdlbench.network.problem import Layer
from mdlbench.tables.kinds import COVARIANCES, GAUSSIAN, Column, are_shares
from mdlbench.tables.schema import Schema

_BY_AXES = {1: "spherical", 2: "diag", 3: "full"}


def given_model(
    weights: ArrayLike, means: ArrayLike, covariances: ArrayLike, covariance_type: str | None, names: list | None
) -> Model:
    centres, spreads = np.asarray(means, float), np.asarray(covariances, float)
    if centres.ndim != 2:
        raise InputError(f"means needs a row for each cell; got an array of shape {centres.shape}.")
    (k, d), kind = centres.shape, covariance_type or _BY_AXES.get(spreads.ndim, "full")
    check_choice("covariance_type", kind, COVARIANCES)
    shape = {"full": (k, d, d), "diag": (k, d), "spherical": (k,), "tied": (d, d), "tied_diag": (d,)}[kind]
    if spreads.shape != shape:
        mend = "" if covariance_type else ' For one that all cells share, pass covariance_type="tied" or "tied_diag".'
        raise InputError(f"{kind} covariances need shape {shape}; got {spreads.shape}.{mend}")
    each = spreads[:, None] if kind == "spherical" else spreads
    members = gaussians(centres, np.broadcast_to(each, (k, d, d) if kind in ("full", "tied") else (k, d)))
    if not are_shares(shares := members.checked_weights(weights)):
        raise InputError(f"weights must sum to 1, not {shares.sum():g}.")
    schema = Schema(tuple(Column(name, GAUSSIAN) for name in names or range(d)), kind)
    # Centring keeps digits, as it does in a fit.
    centre = np.median(centres, axis=0)
    layer = Layer(shares / shares.sum(), (Normal(centres - centre, members.cells.covariance),))
    ending = np.zeros(0), np.array(0), np.array(True), np.zeros(k, bool), np.array(True)
    return Model(schema, trees.take(FittedNetwork(schema.observer, (centre, np.ones(d)), (layer,), (), *ending), None))
