"""Experiments that are not sweeps of held-out error. Each is a module with a function `run(config, out)`."""

from importlib.util import find_spec

from mdlbench.errors import InputError

# The top-level folder benchmarks/, which only a checkout puts on the package's path.
_BENCHMARKS = "mdlbench.benchmarks"


def study_module(study: str) -> str:
    """Return the name of the module that runs a study. Refuse a study that this installation lacks."""
    if study != "speed":
        return f"{__name__}.{study}"
    if find_spec(_BENCHMARKS) is None:
        raise InputError(
            "experiment=speed needs the benchmarks/ folder of a source checkout, which is not part of the installed "
            "package. Run it in a checkout of mdlbench, after `pip install --editable .` there."
        )
    return f"{_BENCHMARKS}.speed"
