"""Each script in examples/ runs, and finds what it says that it finds."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Run an example in an empty folder, and return its variables by name."""
    monkeypatch.chdir(tmp_path)
    return lambda name: runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")


def test_every_example_is_tested_and_listed():
    index = (EXAMPLES / "README.md").read_text(encoding="utf-8")
    for script in EXAMPLES.glob("*.py"):
        assert f"test_{script.stem}" in globals()
        assert f"({script.name})" in index


def test_cluster_table(run):
    found = run("cluster_table")
    assert found["model"].n_clusters_ == 3
    assert adjusted_rand_score(found["cultivars"], found["model"].labels_) > 0.8
    assert found["is_outlier"].tolist() == [False, True, False]


def test_density_and_imputation(run):
    found = run("density_and_imputation")
    assert found["imputation_error"] < found["error_of_the_mean"] / 4
    assert found["coverage"] > 0.75


def test_hierarchy(run):
    found = run("hierarchy")
    assert found["blob_agreement"] > 0.95
    assert found["group_agreement"] > 0.95
    assert Path("hierarchy.png").read_bytes().startswith(b"\x89PNG")


def test_count_data(run):
    found = run("count_data")
    np.testing.assert_allclose(found["model"].means_, found["true_rates"], rtol=0.1, atol=0.1)
    np.testing.assert_array_equal(found["new_counts"], np.round(found["new_counts"]))


def test_mixed_table(run):
    found = run("mixed_table")
    assert found["model"].families_ == {"minutes": "gaussian", "bags": "poisson", "vehicle": "categorical"}
    assert found["completed"].loc[0, "vehicle"] == "train"
    assert found["completed"].loc[1, "minutes"] == pytest.approx(120, abs=10)


def test_larger_than_memory(run):
    found = run("larger_than_memory")
    np.testing.assert_allclose(found["converged"].means_, found["centres"], atol=0.05)
    np.testing.assert_allclose(found["online"].means_, found["centres"], atol=0.05)


def test_compare_densities(run):
    log_likelihoods = run("compare_densities")["log_likelihoods"]
    assert log_likelihoods["SoftN, shape link"] > log_likelihoods["GMM"] + 1
