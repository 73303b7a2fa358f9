"""Minimum description length networks, and a fair benchmark of mixture models."""

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mdlbench.migrations import register_moved_classes

if TYPE_CHECKING:
    from mdlbench.adapters.numpyro_density import NumPyroDensity
    from mdlbench.adapters.warped import Warped
    from mdlbench.bench.store import load_results
    from mdlbench.estimators.auto import AutoN
    from mdlbench.estimators.clusters import ClusterN
    from mdlbench.estimators.loading import load
    from mdlbench.estimators.networks import HardN, SoftN

__version__ = "0.1.0"
__all__ = ["AutoN", "ClusterN", "HardN", "NumPyroDensity", "SoftN", "Warped", "load", "load_results"]

# In a checkout, conf/ and baselines/ lie beside the package; a wheel has them inside it.
if not (Path(__file__).parent / "conf").is_dir():
    __path__.append(str(Path(__file__).parent.parent))

register_moved_classes()

# Exported lazily, so that reading the configs or printing the help does not import JAX.
HOMES = {
    "AutoN": "estimators.auto",
    "ClusterN": "estimators.clusters",
    "HardN": "estimators.networks",
    "NumPyroDensity": "adapters.numpyro_density",
    "SoftN": "estimators.networks",
    "Warped": "adapters.warped",
    "load": "estimators.loading",
    "load_results": "bench.store",
}


def __getattr__(name: str) -> Any:
    if name not in HOMES:
        raise AttributeError(f"module 'mdlbench' has no attribute {name!r}")
    return getattr(import_module(f"mdlbench.{HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
