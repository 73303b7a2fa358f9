"""Plots of a fitted model. Each draws on the `ax` given, or on the current one, and returns it."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from mdlbench.plots.fitted import plot_layers, plot_network, plot_profiles
    from mdlbench.plots.tree import plot_tree

__all__ = ["plot_layers", "plot_network", "plot_profiles", "plot_tree"]


def __getattr__(name: str) -> object:
    """Lazily, since a sweep's workers take pictures but draw none."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module("mdlbench.plots.tree" if name == "plot_tree" else "mdlbench.plots.fitted"), name)
