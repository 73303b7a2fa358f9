import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats
from sklearn.base import clone
from sklearn.datasets import load_wine
from sklearn.metrics import adjusted_rand_score

from mdlbench import AutoN, SoftN, load
from mdlbench.datasets.synthetic import blobs
from mdlbench.search.stacking import stacking_shares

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
    assert (
        stats.kstest(auto.sample(3000, random_state=0)[0][:, 0], lambda x: np.interp(x, grid, cumulative)).pvalue > 1e-3
    )


def test_a_weighted_discrete_table_with_gaps():
    random, group = np.random.default_rng(0), np.arange(120) % 2
    rows = (random.random((120, 8)) < 0.1 + 0.8 * group[:, None]) * 1.0
    rows[random.random(rows.shape) < 0.1] = np.nan
    auto = AutoN(family="auto", max_cells=4, random_state=0).fit(rows, sample_weight=random.integers(0, 3, 120))
    assert auto.best_params_["link"] == "conjugate"
    assert adjusted_rand_score(group, auto.predict(rows)) > 0.9
    assert np.exp(auto.score_samples(np.indices([2] * 8).reshape(8, -1).T)).sum() == pytest.approx(1)


def test_description_length_picks_the_width(base):
    auto = AutoN(criterion="mdl", max_cells=4, random_state=0).fit(base)
    assert auto.best_params_["layers"] == (3, 1)
    assert auto.cv_results_["mdl"].min() == pytest.approx(auto.mdl(base))


def test_a_link_without_evidence_does_not_show_collapsed_cells():
    train, test = np.split(np.random.default_rng(0).permutation(load_wine().data), [53])
    auto = AutoN(links="kl", stack=False, tails=False, warp=False, random_state=0).fit(train)
    assert auto.score(test) > SoftN(1).fit(train).score(test) - 1


def test_stacking_approaches_the_best_blend():
    rows = np.random.default_rng(0).normal(np.repeat([0, 5], [70, 30]))
    trials = stats.norm([[0], [5], [20]]).logpdf(rows)
    densities = np.exp(trials[:2])
    best = optimize.minimize_scalar(lambda share: -np.log([share, 1 - share] @ densities).sum(), bounds=(0, 1)).x
    np.testing.assert_allclose(stacking_shares(trials, np.ones(100), 30, 0.004), [best, 1 - best, 0], atol=1e-4)


def test_warps_gain_on_skewed_columns_and_the_density_integrates_to_one():
    truth = stats.multivariate_normal([0, 0], [[1, 0.9], [0.9, 1]])
    train, test = np.exp(truth.rvs(200, 0)), np.exp(truth.rvs(2000, 1))
    auto = AutoN(max_cells=2, random_state=0).fit(train)
    assert auto.cv_results_["share"] @ auto.cv_results_["warped"] > 0.8
    assert auto.score(test) > np.mean(truth.logpdf(np.log(test)) - np.log(test).sum(1)) - 0.08
    steps = np.linspace(-9, 9, 301)
    grid, widths = 0.2 * np.sinh(steps), 0.2 * np.cosh(steps) * (steps[1] - steps[0])
    density = np.exp(auto.score_samples(np.reshape(np.meshgrid(grid, grid), (2, -1)).T)).reshape(301, 301)
    assert widths @ density @ widths == pytest.approx(1, abs=2e-3)
    hidden = np.where(np.arange(2000)[:, None] % 2 == [0, 1], np.nan, test)[:600]
    low, high = np.quantile(auto.impute(hidden, draws=200, random_state=0), [0.05, 0.95], axis=0)
    assert 0.87 < ((low < test[:600]) & (test[:600] < high))[np.isnan(hidden)].mean() < 0.93


def test_intervals_cover_the_gaps_of_the_training_rows_too():
    rows = load_wine().data[:, :8]
    hidden = np.random.default_rng(0).random(rows.shape) < 0.15
    gappy = np.where(hidden, np.nan, rows)
    drawn = AutoN(max_cells=4, random_state=0).fit(gappy).impute(gappy, draws=200, random_state=0)
    low, high = np.quantile(drawn, [0.05, 0.95], axis=0)
    assert 0.87 < ((low < rows) & (rows < high))[hidden].mean() < 0.93


def test_nothing_is_gained_by_closing_on_repeated_values():
    random = np.random.default_rng(0)
    exact = np.exp(random.normal(1, 0.6, (900, 2)))
    auto, test = AutoN(max_cells=9, random_state=0).fit(exact[:400].round()), exact[400:].round()
    assert auto.score(test) == pytest.approx(auto.score(test + random.uniform(-0.5, 0.5, test.shape)), abs=0.1)


def test_whitened_starts_find_long_groups_that_lie_side_by_side():
    random = np.random.default_rng(0)
    rows = random.normal(size=(600, 1)) + random.normal(0, 0.02, (600, 4)) + 0.2 * np.eye(4)[np.arange(600) % 2]
    cells = [stats.multivariate_normal(0.2 * mean, 1 + 0.02**2 * np.eye(4)).pdf(rows[200:]) for mean in np.eye(4)[:2]]
    assert AutoN(max_cells=2, random_state=0).fit(rows[:200]).score(rows[200:]) > np.log(np.mean(cells, 0)).mean() - 0.2


def test_a_wide_table_gets_factors():
    random = np.random.default_rng(0)
    loadings = random.normal(size=(3, 70))
    rows = random.normal(size=(400, 3)) @ loadings + random.normal(size=(400, 70))
    truth = stats.multivariate_normal(cov=loadings.T @ loadings + np.eye(70))
    auto = AutoN(max_cells=2, random_state=0).fit(rows[:150])
    assert auto.score(rows[150:]) > truth.logpdf(rows[150:]).mean() - 3


def test_a_long_table_gives_a_small_distant_group_its_cell():
    random = np.random.default_rng(0)
    rows = random.normal(size=(40_000, 3)) + 6 * (np.arange(40_000) % 2)[:, None]
    rows[:20] = random.normal([9, -7, 3], 1, (20, 3))
    auto = AutoN(max_cells=4, effort=0.1, random_state=0).fit(rows)
    cells = auto.predict(rows)
    assert np.flatnonzero(cells == cells[0]).tolist() == list(range(20))
    new = random.normal([9, -7, 3], 1, (200, 3))
    assert auto.score(new) == pytest.approx(
        np.log(20 / 40_000) + stats.norm.logpdf(new - [9, -7, 3]).sum(1).mean(), abs=0.5
    )
    assert auto.score(rows[20:]) == pytest.approx(np.log(0.5) - 3 * stats.norm.entropy(), abs=0.02)


def test_effort_adds_to_a_long_tables_stack_and_a_seed_decides_it():
    random = np.random.default_rng(0)
    rows = random.random((5500, 6)) < random.beta(0.3, 0.3, (5, 6))[np.arange(5500) % 5]
    slight, same, more = (
        AutoN(family="bernoulli", max_cells=3, effort=effort, random_state=0).fit(rows) for effort in (0.01, 0.01, 0.5)
    )
    np.testing.assert_array_equal(slight.score_samples(rows), same.score_samples(rows))
    assert more.model_.stack[0].width > slight.model_.stack[0].width
    assert np.exp(more.score_samples(np.indices([2] * 6).reshape(6, -1).T > 0)).sum() == pytest.approx(1)
