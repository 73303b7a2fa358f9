"""What commit 1db1841 stored opens whole, and answers as it did."""

import pickle
import pickletools
import runpy
import shutil
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import mdlbench

HERE = Path(__file__).parent
made = runpy.run_path(HERE / "make_fixtures.py")
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def as_released(name):
    kind, arguments, _ = made["MODELS"][name]
    return getattr(mdlbench, kind)(
        random_state=0, **({"family": "gaussian"} if kind == "AutoN" else {"n_init": 1}) | arguments
    )


def assert_answers(model, name, tolerance=1e-9):
    kind, _, rows = made["MODELS"][name]
    assert type(model).__name__ == kind
    assert model.get_params() == as_released(name).get_params()
    found, expected = made["answers"](model, made["table"](rows)), np.load(HERE / f"{name}.answers.npz")
    assert list(found) == list(expected)
    for key, value in expected.items():
        if value.dtype.kind == "f":
            np.testing.assert_allclose(found[key], value, rtol=tolerance, atol=tolerance, err_msg=key, strict=True)
        else:
            np.testing.assert_array_equal(found[key], value, err_msg=key, strict=True)


@pytest.mark.parametrize("name", made["MODELS"])
def test_models_and_pickles_open_whole_and_are_stored_again(name, tmp_path):
    for model in (mdlbench.load(HERE / f"{name}.npz"), pickle.loads((HERE / f"{name}.pickle").read_bytes())):
        assert_answers(model, name)
        assert len(model.sample(5)[0]) == 5
        assert_answers(pickle.loads(pickle.dumps(model)), name)
        model.save(tmp_path / "again.npz")
        assert set(np.load(tmp_path / "again.npz")) == set(np.load(HERE / f"{name}.npz"))
        assert_answers(mdlbench.load(tmp_path / "again.npz"), name)


@pytest.mark.parametrize("name", ["soft", "hard_diag", "shape", "auto_mdl"])
def test_a_new_fit_is_as_likely_as_the_stored_one(name):
    table = made["table"](made["MODELS"][name][2])
    assert as_released(name).fit(table).score(table) > mdlbench.load(HERE / f"{name}.npz").score(table) - 0.05


def test_a_new_search_predicts_held_out_rows_as_well_as_the_stored_one():
    new, stored = as_released("auto").fit(made["table"]("named")), mdlbench.load(HERE / "auto.npz")
    assert new.cv_results_["mean_test_score"].max() > stored.cv_results_["mean_test_score"].max() - 0.05


def test_pickled_baselines_score_and_cluster_as_they_did():
    X = made["table"]("array")
    for old, scores, clusters in pickle.loads((HERE / "baselines.pickle").read_bytes()):
        model = pickle.loads(pickle.dumps(old))
        np.testing.assert_allclose(model.score_samples(X), scores)
        np.testing.assert_array_equal(model.predict(X), clusters)
        assert model.get_params()["random_state"] == 0


def test_pickles_open_in_a_process_that_has_imported_nothing():
    code = """import pickle, sys
unfitted, layers = pickle.load(open(sys.argv[1], "rb")).values()
print(unfitted.fit([[0], [1], [2], [4], [7], [9]]), list(layers[0].cells.probabilities))"""
    printed = subprocess.run(
        [sys.executable, "-c", code, HERE / "others.pickle"], capture_output=True, text=True
    ).stdout
    assert printed == "HardN(blur=0.1, layers=(5, 1), n_init=1) ['smoker', 'town']\n"


def test_a_new_pickle_names_none_of_our_classes_but_the_estimators():
    stored = pickle.dumps(mdlbench.load(HERE / "auto.npz"))
    modules = {text for _, text, _ in pickletools.genops(stored) if str(text).startswith("mdlbench.")}
    assert modules == {"mdlbench.estimators.auto", "mdlbench.estimators.networks"}


def test_results_open_whole_report_and_come_out_the_same_again(command):
    expected = pd.read_csv(HERE / "results.csv", dtype={"layers": str, "message": str}).fillna({"message": ""})
    shutil.copytree(HERE / "results", "old")
    pd.testing.assert_frame_equal(mdlbench.load_results("old"), expected, check_dtype=False)
    assert command("task=report", "out=old")[0] == 0
    assert Path("old/figures/network.png").exists()
    assert command("dataset=iris,blobs", "model=softn,gmm", "repeats=4", "hydra/launcher=basic", "out=new")[0] == 0
    again, same = (
        mdlbench.load_results("new"),
        expected.columns.drop(["setting", "message", "fit_seconds", "compile_seconds"]),
    )
    pd.testing.assert_frame_equal(again[same], expected[same], check_dtype=False, rtol=1e-8)


@pytest.mark.parametrize(
    ("module", "names"),
    {
        "mdlbench": "AutoN HardN SoftN load load_results",
        "mdlbench.errors": "InputError UnknownKeyError RowError DataWarning describe_error check_choice check_number",
        "mdlbench.plots": "plot_layers plot_network plot_profiles",
        "mdlbench.cli": "main",
        "mdlbench.datasets.files": "read_table Table",
        "mdlbench.datasets.own": "read_file",
        "mdlbench.datasets.public": "diabetes digit1 faithful r_table wine",
        "mdlbench.datasets.synthetic": "blobs moons",
    }.items(),
)
def test_released_names_are_where_they_were(module, names):
    assert all(callable(getattr(import_module(module), name)) for name in names.split())
