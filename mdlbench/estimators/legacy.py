"""Opening the pickles of commit 1db1841, which name its modules and hold its objects."""

import sys
from types import ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from mdlbench.arrays import trees
from mdlbench.estimators.model import Model
from mdlbench.estimators.views import View
from mdlbench.network.density import Density
from mdlbench.network.fitted import FittedNetwork
from mdlbench.network.problem import Layer
from mdlbench.tables.kinds import Column
from mdlbench.tables.scaling import Scaling
from mdlbench.tables.schema import CellParameters, Schema

_MOVED: dict[str, dict[str, type]] = {
    "mdlbench.families": {"Column": Column},
    "mdlbench.estimators.encoding": {"CellParameters": CellParameters, "Layout": SimpleNamespace, "Units": Scaling},
    "mdlbench.estimators.mixture": {"Mixture": SimpleNamespace},
}


def register_old_modules() -> None:
    for name, contents in _MOVED.items():
        vars(sys.modules.setdefault(name, ModuleType(name))).update(contents)


def take_model(state: dict[str, Any]) -> Model:
    """Remove the old private objects from an estimator's state, and return what they held."""
    old = state.pop("_mixture")
    schema = Schema(old.layout.columns, old.layout.covariance_type)

    def parts(cells: object) -> object:
        return cells if len(schema.parts) > 1 else (cells,)

    if "best_estimator_" in state:
        stack = Density(schema.observer, old.units, old.weights, parts(old.cells), old.dof)
        return state["best_estimator_"]._model._replace(stack=(View(schema, trees.take(stack, None)),))
    layers = tuple(Layer(layer.weights, parts(layer.cells)) for layer in state.pop("_layers"))
    links = tuple(layer.links for layer in state["layers_"][:-1])
    collapsed = np.isin(np.arange(len(old.weights)), state["collapsed_cells_"])
    ending = np.array(state["n_iter_"]), np.array(state["converged_"]), collapsed, np.array(True)
    network = FittedNetwork(schema.observer, old.units, layers, links, state["cost_history_"], *ending)
    return Model(schema, trees.take(network, None))
