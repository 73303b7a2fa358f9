"""The networks as scikit-learn estimators."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from mdlbench import AutoN, HardN, SoftN
from mdlbench.data.scaling import centre_and_scale
from mdlbench.datasets.synthetic import blobs
from mdlbench.errors import InputError


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", [SoftN, HardN, AutoN])
def test_scikit_learns_checks(kind):
    shuffled = {"check_sample_weight_equivalence_on_dense_data": "the start depends on the order of rows"}
    results = check_estimator(kind(), expected_failed_checks=shuffled)
    assert sum(result["status"] == "passed" for result in results) > 35


def test_pipeline_grid_search_and_pickle(base):
    frame = pd.DataFrame(base, columns=["a", "b"])
    pipeline = make_pipeline(StandardScaler(), SoftN(random_state=0))
    search = GridSearchCV(pipeline, {"softn__blur": [1e-3, 5.0]}, cv=KFold(3, shuffle=True, random_state=0)).fit(frame)
    assert search.best_params_ == {"softn__blur": 1e-3}
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(search)).score_samples(frame), search.score_samples(frame))


def test_warns_when_it_does_not_converge(base):
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        assert not SoftN(max_iter=1).fit(base).converged_


def test_layer_2_finds_the_groups_of_blobs():
    sample = blobs(450, 0)
    net = SoftN((9, 3, 1), random_state=0).fit(sample.values)
    assert adjusted_rand_score(sample.groups, net.predict(sample.values, layer=2)) > 0.98
    np.testing.assert_allclose(net.predict_proba(sample.values, layer=2).sum(1), 1)
    assert [len(layer.weights) for layer in net.layers_] == [9, 3, 1]
    with pytest.raises(InputError, match="between 1 and 3"):
        net.predict(sample.values, layer=4)


def test_samples_follow_the_fitted_cells(base):
    net = SoftN(random_state=0).fit(base * [1, 100])
    rows, cells = net.sample(6000, random_state=0)
    for cell, (mean, covariance) in enumerate(zip(net.means_, net.covariances_, strict=True)):
        white = np.linalg.solve(np.linalg.cholesky(covariance), (rows[cells == cell] - mean).T)
        assert stats.kstest(np.sum(white**2, 0), stats.chi2(2).cdf).pvalue > 1e-3
    assert len(np.unique(rows, axis=0)) == 6000


def test_missing_values_are_marginalised_and_imputed_as_scipy_would():
    random = np.random.default_rng(0)
    rows = random.normal(size=(200, 3)) @ random.normal(size=(3, 3)) + random.choice([0, 5], (200, 1))
    rows[random.random(rows.shape) < 0.25] = np.nan
    net = SoftN((2, 1), random_state=0).fit(rows)
    assert np.diff(net.cost_history_).max() < 1e-12
    for row, score, filled in zip(rows, net.score_samples(rows), net.impute(rows), strict=True):
        if not (seen := ~np.isnan(row)).any():
            continue
        joint, guesses = [], []
        for weight, mean, covariance in zip(net.weights_, net.means_, net.covariances_, strict=True):
            block = covariance[np.ix_(seen, seen)]
            joint.append(weight * stats.multivariate_normal(mean[seen], block).pdf(row[seen]))
            guesses.append(mean + covariance[:, seen] @ np.linalg.solve(block, (row - mean)[seen]))
        assert score == pytest.approx(np.log(sum(joint)))
        np.testing.assert_allclose(filled, np.average(guesses, 0, joint), atol=1e-9)
        np.testing.assert_array_equal(filled[seen], row[seen])


def test_float32_is_close_to_float64(base):
    single, double = (SoftN(dtype=dtype, random_state=0).fit(base) for dtype in ("float32", "float64"))
    np.testing.assert_allclose(single.score_samples(base), double.score_samples(base), atol=2e-3)
    assert not np.array_equal(single.means_, double.means_)


def test_the_weighted_scale_is_that_of_repeated_rows():
    random = np.random.default_rng(0)
    rows, counts = (
        np.column_stack([random.normal(size=20), np.arange(20) == 3, np.ones(20)]),
        random.integers(1, 4, 20),
    )
    rows[5, 0] = np.nan
    repeated = np.repeat(rows, counts, 0)
    centre, scale = centre_and_scale(rows, counts.astype(float))
    np.testing.assert_allclose(centre, np.nanmedian(repeated, 0))
    np.testing.assert_allclose(
        scale, [stats.median_abs_deviation(repeated[:, 0], nan_policy="omit"), repeated[:, 1].std(), 1]
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"layers": (3, 0)}, "positive cell counts"),
        ({"covariance_type": "round"}, "'full', 'diag', 'spherical'"),
        ({"blur": -1}, "blur"),
        ({"link": "forward"}, "link must be one of"),
        ({"strength": (1, 2)}, "a pair only"),
        ({"backend": "torch"}, "'auto', 'numpy', 'jax'"),
        ({"dropout": 1}, "below 1"),
        ({"init": np.ones((7, 3))}, r"shape \(300, 3\)"),
        ({"init": np.full(300, 3)}, "cells 0 to 2"),
        ({"family": "gamma"}, "Unknown family"),
        ({"family": {"age": "poisson"}}, "age"),
        ({"family": "poisson"}, "not a count"),
        ({"family": "bernoulli"}, "needs two"),
    ],
)
def test_bad_arguments_are_named(base, arguments, message):
    net = SoftN(**arguments)
    with pytest.raises(InputError, match=message):
        net.fit(base)
    with pytest.raises(NotFittedError):
        net.predict(base)


def test_a_fit_too_large_for_memory_is_refused():
    with pytest.raises(InputError, match=r'limit is this machine.*covariance_type="diag"'):
        SoftN((9, 1)).fit(np.zeros((10, 200_000)))


def test_the_links_of_many_cells_count_as_memory(monkeypatch):
    monkeypatch.setenv("SLURM_MEM_PER_NODE", "1000")
    with pytest.raises(MemoryError, match=r"Slurm job's 1\.0 GB: use fewer cells"):
        SoftN(5000).fit(np.zeros((20_000, 2)))


def test_importing_changes_no_jax_setting():
    code = "import jax; before = dict(jax.config.values); from mdlbench import *; assert jax.config.values == before"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_blocks_without_gaps_collect_the_same_statistics(base, truth):
    base[::30, 0] = np.nan
    options = {"layers": (3,), "max_iter": 8, "tol": 1e-3, "blur": 0.1}
    one_block = SoftN(init=truth, **options).fit(base, sample_weight=8)
    many_blocks = SoftN(init=np.tile(truth, 8), **options).fit(np.tile(base, (8, 1)))
    np.testing.assert_allclose(many_blocks.covariances_, one_block.covariances_, rtol=1e-9)


@pytest.mark.parametrize("gaps", [0, 7])
def test_a_long_tables_units_are_its_median_and_deviation(gaps):
    rows = np.random.default_rng(0).exponential(size=(5000, 2))
    rows[:gaps, 0] = np.nan
    centre = np.nanmedian(rows, 0)
    np.testing.assert_allclose(centre_and_scale(rows), [centre, np.nanmedian(abs(rows - centre), 0)], rtol=1e-14)
