import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats
from scipy.spatial.distance import cdist
from sklearn.base import clone
from sklearn.metrics import adjusted_rand_score, silhouette_score

from mdlbench import AutoN, SoftN, load
from mdlbench.datasets.synthetic import blobs
from mdlbench.estimators import selection
from mdlbench.estimators.stacking import stacking_shares

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def test_it_finds_nine_cells_in_three_groups():
    sample = blobs(3000, 0)
    auto = AutoN(random_state=0).fit(sample.values)
    assert auto.best_estimator_.layers == (9, 3, 1)
    assert adjusted_rand_score(sample.groups, auto.predict(sample.values, layer=2)) > 0.99
    results = pd.DataFrame(auto.cv_results_)
    assert results["share"].sum() == pytest.approx(1)
    assert results["mean_test_score"].max() == pytest.approx(sample.true_log_density(sample.values).mean(), abs=0.04)


def test_its_density_beats_the_papers_network_on_few_rows_and_survives_saving(tmp_path, capsys):
    train, test = blobs(50, 0).values, blobs(500, 1).values
    auto = AutoN(random_state=0, verbose=True).fit(train)
    assert "AutoN" in capsys.readouterr().err
    assert auto.score(test) > SoftN((9, 3, 1), random_state=0).fit(train).score(test) + 0.5
    auto.save(tmp_path / "model.npz")
    again = load(tmp_path / "model.npz")
    assert set(vars(again)) == set(vars(auto))
    np.testing.assert_array_equal(again.score_samples(test), auto.score_samples(test))
    pd.testing.assert_frame_equal(pd.DataFrame(again.cv_results_), pd.DataFrame(auto.cv_results_))
    scaled = clone(auto).fit(train * [1e-3, 1e5] + 7)
    assert scaled.score(test * [1e-3, 1e5] + 7) == pytest.approx(auto.score(test) - np.log(100), abs=1e-5)


def test_samples_marginals_and_imputations_follow_the_density():
    auto = AutoN(max_cells=4, random_state=0).fit(blobs(40, 0).values)
    grid = np.sinh(np.linspace(-6, 6, 3001)) * 10
    joint = np.exp(auto.score_samples(np.column_stack([np.full_like(grid, 3), grid])))
    marginal = np.exp(auto.score_samples(np.column_stack([grid, np.full_like(grid, np.nan)])))
    assert np.exp(auto.score([[3, np.nan]])) == pytest.approx(np.trapezoid(joint, grid), rel=1e-4)
    expected = np.trapezoid(joint * grid, grid) / np.trapezoid(joint, grid)
    assert auto.impute([[3, np.nan]])[0, 1] == pytest.approx(expected, abs=1e-3)
    cumulative = np.cumsum(marginal * np.gradient(grid))
    assert stats.kstest(auto.sample(3000)[0][:, 0], lambda x: np.interp(x, grid, cumulative)).pvalue > 1e-3


def test_a_weighted_discrete_table_with_gaps():
    random, group = np.random.default_rng(0), np.arange(120) % 2
    rows = (random.random((120, 8)) < 0.1 + 0.8 * group[:, None]) * 1.0
    rows[random.random(rows.shape) < 0.1] = np.nan
    auto = AutoN(family="auto", max_cells=4, random_state=0).fit(rows, sample_weight=random.integers(0, 3, 120))
    assert auto.best_params_["link"] == "reverse"
    assert adjusted_rand_score(group, auto.predict(rows)) > 0.9
    assert np.exp(auto.score_samples(np.indices([2] * 8).reshape(8, -1).T)).sum() == pytest.approx(1)


def test_description_length_picks_the_width(base):
    auto = AutoN(criterion="mdl", max_cells=4, random_state=0).fit(base)
    assert auto.best_params_["layers"] == (3, 1)
    assert auto.cv_results_["mdl"].min() == pytest.approx(auto.mdl(base))


def test_stacking_approaches_the_best_blend():
    rows = np.random.default_rng(0).normal(np.repeat([0, 5], [70, 30]))
    trials = stats.norm([[0], [5], [20]]).logpdf(rows)
    densities = np.exp(trials[:2])
    best = optimize.minimize_scalar(lambda share: -np.log([share, 1 - share] @ densities).sum(), bounds=(0, 1)).x
    np.testing.assert_allclose(stacking_shares(trials, np.ones(100), 30, 0.004), [best, 1 - best, 0], atol=1e-4)


def test_silhouette_matches_scikit_learn():
    points, labels = np.random.default_rng(0).normal(size=(9, 2)), np.array([1, 1, 2, 2, 2, 1, 2, 1, 3])
    assert selection.silhouette(cdist(points, points), labels) == pytest.approx(silhouette_score(points, labels))
