"""Public docstrings follow numpydoc, name every argument with its type, and have an example that runs."""

import doctest
import inspect
import sys
from importlib.resources import files

import matplotlib.pyplot as plt
import pytest
import yaml
from hydra.utils import get_object
from numpydoc.docscrape import NumpyDocString

import mdlbench
import mdlbench.geometry
import mdlbench.plots
from mdlbench.datasets.targets import installed

CONFIGS = [yaml.safe_load(path.read_text()) for path in files("mdlbench.conf").joinpath("model").iterdir()]
PUBLIC = sorted(
    {
        *(f"mdlbench.{name}" for name in mdlbench.__all__),
        *(f"mdlbench.geometry.{name}" for name in mdlbench.geometry.__all__),
        *(f"mdlbench.plots.{name}" for name in mdlbench.plots.__all__),
        *(config["_target_"] for config in CONFIGS if "_target_" in config),
        "mdlbench.datasets.files.read_table",
    }
)
METHODS = ["fit", "score_samples", "score", "predict", "predict_proba", "bic", "mdl", "impute", "sample", "save"]
METHODS += ["aic", "icl", "entropy", "bootstrap", "to_numpyro", "conditional", "explain", "outlier_pvalues", "drift"]
NEEDS = {config["_target_"]: config["needs"] for config in CONFIGS if "needs" in config and "clusterer" not in config}
OWN = [f"mdlbench.{kind}.{name}" for kind in ("SoftN", "AutoN", "ClusterN") for name in METHODS]
OWN += ["mdlbench.SoftN.fit_batches", "mdlbench.SoftN.partial_fit"]


@pytest.mark.parametrize("name", [*PUBLIC, *OWN])
def test_every_argument_and_result_has_a_type(name):
    target = get_object(name)
    parsed, signature = NumpyDocString(inspect.getdoc(target)), inspect.signature(target)
    typed = [each for entry in parsed["Parameters"] if entry.type for each in entry.name.split(", ")]
    assert typed == [argument for argument in signature.parameters if argument != "self"]
    assert bool(parsed["Returns"]) == (signature.return_annotation is not None)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", PUBLIC)
def test_the_example_runs(name, tmp_path, monkeypatch):
    if name in NEEDS and not installed(NEEDS[name]):
        pytest.skip(f"needs {NEEDS[name]}")
    monkeypatch.chdir(tmp_path)
    target = get_object(name)
    example = doctest.DocTestParser().get_doctest(
        target.__doc__, {**vars(sys.modules[target.__module__])}, name, None, 0
    )
    failed, attempted = doctest.DocTestRunner().run(example)
    plt.close("all")
    assert failed == 0 < attempted
