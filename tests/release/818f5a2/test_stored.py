"""What commit 818f5a2 stored opens whole, and answers as it did."""

import pickle
import runpy
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import mdlbench

HERE = Path(__file__).parent
made = runpy.run_path(HERE / "make_fixtures.py")
BASELINES = pickle.loads((HERE / "baselines.pickle").read_bytes())
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def assert_same(found, expected):
    assert sorted(found) == sorted(expected)
    for key in expected:
        if np.asarray(expected[key]).dtype.kind == "f":
            np.testing.assert_allclose(found[key], expected[key], rtol=1e-9, atol=1e-9, err_msg=key, strict=True)
        else:
            np.testing.assert_array_equal(found[key], expected[key], err_msg=key, strict=True)


def assert_answers(model, name):
    kind, arguments, rows = made["MODELS"][name]
    assert type(model).__name__ == kind
    arguments = ({"family": "gaussian"} if kind == "AutoN" else {}) | arguments  # that release's default
    assert model.get_params() == getattr(mdlbench, kind)(random_state=0, **arguments).get_params()
    assert_same(made["answers"](model, made["table"](rows)), np.load(HERE / f"{name}.answers.npz"))


@pytest.mark.parametrize("name", made["MODELS"])
def test_models_and_pickles_open_whole_and_are_stored_again(name, tmp_path):
    for model in (mdlbench.load(HERE / f"{name}.npz"), pickle.loads((HERE / f"{name}.pickle").read_bytes())):
        assert_answers(model, name)
        assert len(model.sample(5)[0]) == 5
        model.save(tmp_path / "again.npz")
        assert set(np.load(tmp_path / "again.npz")) == set(np.load(HERE / f"{name}.npz"))
        assert_answers(pickle.loads(pickle.dumps(mdlbench.load(tmp_path / "again.npz"))), name)


def test_a_stored_clustern_says_to_refit_for_the_tree_that_it_never_had():
    for model in (mdlbench.load(HERE / "clusters.npz"), pickle.loads((HERE / "clusters.pickle").read_bytes())):
        assert model.linkage_ is model.column_importance_ is None
        with pytest.raises(ValueError, match="Fit it again"):
            model.predict(made["table"](made["MODELS"]["clusters"][2]), n_clusters=2)


@pytest.mark.parametrize("name", ["stack", "clusters", "declared"])
def test_a_stored_model_answers_what_its_density_can_and_says_to_refit_for_the_rest(name):
    model, rows = mdlbench.load(HERE / f"{name}.npz"), made["table"](made["MODELS"][name][2])[:5]
    blanked = rows.assign(age=np.nan)
    np.testing.assert_allclose(model.conditional(rows, "age").mean(), model.impute(blanked)["age"])
    assert model.explain(rows).max(axis=None) <= 1
    with pytest.warns(UserWarning, match="too sure.*Refit"):
        assert len(model.impute(blanked, draws=2)) == 2
    for query in (model.outlier_pvalues, model.drift):
        with pytest.raises(ValueError, match="refit"):
            query(rows)


def test_the_stored_models_have_the_parts_that_they_stand_for():
    stack, wide = (mdlbench.load(HERE / f"{name}.npz").cv_results_ for name in ("stack", "stack_of_factors"))
    assert stack["share"][stack["warped"] & stack["fitted_tails"]].sum() > 0.1
    assert wide["share"][wide["factors"] > 0].sum() > 0.1
    factors = mdlbench.load(HERE / "factors.npz")
    assert factors.loadings_.shape == (3, 2, 4)
    assert "spend" in factors.warps_
    assert mdlbench.load(HERE / "clusters.npz").families_["grade"] == "ordinal"


@pytest.mark.parametrize("name", BASELINES)
def test_pickled_baselines_answer_as_they_did_and_are_pickled_again(name, monkeypatch):
    monkeypatch.syspath_prepend(HERE)
    pickled, rows, expected = BASELINES[name]
    for model in (pickle.loads(pickled), pickle.loads(pickle.dumps(pickle.loads(pickled)))):
        assert_same(made["baseline_answers"](model, made["table"](rows)), expected)


def test_a_fit_goes_on_from_the_checkpoint(tmp_path):
    rows, passes = made["long_table"](), []

    def batches():
        passes.append(None)
        return [rows]

    checkpoint = shutil.copy(HERE / "checkpoint.npz", tmp_path)
    model = mdlbench.SoftN(max_iter=3, **made["CHECKPOINTED"]).fit_batches(batches, checkpoint=checkpoint)
    np.testing.assert_allclose(model.cost_history_, np.load(HERE / "checkpoint.costs.npy"), rtol=1e-8)
    assert len(passes) == 3  # one for the sample, and the two that were left


def test_an_unfinished_partial_fit_goes_on_with_the_rows_that_it_held():
    rows = made["long_table"]()
    model, scores = pickle.loads((HERE / "unfinished.pickle").read_bytes())
    np.testing.assert_allclose(model.score_samples(rows[:20]), scores)
    unbroken = mdlbench.SoftN(3, random_state=0).partial_fit(rows[:400])
    assert model.partial_fit(rows[150:400]).score(rows[:400]) == pytest.approx(unbroken.score(rows[:400]), abs=1e-6)


def test_results_with_added_measures_open_whole_and_report(command):
    expected = pd.read_csv(HERE / "results.csv", dtype={"layers": str, "message": str}).fillna({"message": ""})
    shutil.copytree(HERE / "results", "old")
    found = mdlbench.load_results("old")
    assert found[["nmi", "outlier_auc"]].notna().all(axis=None)
    pd.testing.assert_frame_equal(
        found.dropna(axis=1, how="all"), expected.dropna(axis=1, how="all"), check_dtype=False
    )
    stored = {path: path.read_bytes() for path in Path("old/store").rglob("*.*")}
    assert command("task=report", "out=old", "show=nmi")[0] == 0
    pd.testing.assert_frame_equal(pd.read_csv("old/table_nmi.csv"), pd.read_csv(HERE / "table_nmi.csv"))
    assert Path("old/figures/network.png").exists()
    assert stored == {path: path.read_bytes() for path in Path("old/store").rglob("*.*")}
