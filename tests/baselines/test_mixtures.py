import numpy as np
import pytest
from scipy import stats
from sklearn.cluster import KMeans
from sklearn.mixture import GaussianMixture

from mdlbench.baselines.gmm_stacked import SMALLEST_SHARE, STACKING_STEPS
from mdlbench.bench.contract import total_mass
from mdlbench.search.stacking import stacking_shares


def test_gmm_is_scikit_learns(build, clusters):
    rows = clusters[0]
    expected = GaussianMixture(5, reg_covar=1e-3, random_state=3).fit(rows).score_samples(rows)
    np.testing.assert_array_equal(build("gmm", 3, layers=[5]).fit(rows).score_samples(rows), expected)


def test_gmm_paper_starts_from_the_global_covariance(build, clusters):
    rows = clusters[0]
    means = KMeans(3, n_init=1, random_state=0).fit(rows).cluster_centers_
    covariance = np.cov(rows.T) + 1e-3 * np.eye(2)
    density = np.mean([stats.multivariate_normal(mean, covariance).pdf(rows) for mean in means], axis=0)
    assert build("gmm_paper").fit(rows).gmm_.lower_bounds_[0] == pytest.approx(np.log(density).mean())


def test_gmm_paper_runs_kmeans_once(build, clusters, monkeypatch):
    calls, fit = [], KMeans.fit
    monkeypatch.setattr(KMeans, "fit", lambda self, rows: calls.append(self) or fit(self, rows))
    build("gmm_paper").fit(clusters[0])
    assert len(calls) == 1


def test_bic_finds_three_round_clusters(build, clusters):
    chosen = build("gmm_bic", max_components=9).fit(clusters[0]).best_params_
    assert chosen["n_components"] == 3
    assert chosen["covariance_type"] in ("tied", "spherical")


def test_bic_puts_no_spikes_on_a_small_sample(build):
    rows, fresh = np.random.default_rng(0).standard_normal((2, 13, 2))
    assert build("gmm_bic", max_components=9).fit(rows).score(fresh) > -5


def test_stacking_recovers_the_shares_of_a_known_blend():
    rng = np.random.default_rng(0)
    values = np.concatenate([rng.normal(0, 1, 3000), rng.normal(3, 1, 1000)])
    shares = stacking_shares(
        stats.norm([[0], [3], [20]]).logpdf(values), np.ones(len(values)), STACKING_STEPS, SMALLEST_SHARE
    )
    np.testing.assert_allclose(shares, [0.75, 0.25, 0], atol=0.02)


def test_kde_is_scipys_at_the_best_leave_one_out_bandwidth(build, clusters):
    rows, bandwidths = clusters[0], [0.03, 0.1, 0.2, 0.5]

    def leave_one_out(bandwidth):
        kernel = stats.multivariate_normal(cov=bandwidth**2 * np.cov(rows.T, ddof=0))
        return sum(np.log(kernel.pdf(np.delete(rows, i, axis=0) - row).sum()) for i, row in enumerate(rows))

    best = max(bandwidths, key=leave_one_out)
    model = build("kde", bandwidths=bandwidths, correlation_shares=[1.0]).fit(rows)
    assert model.best_params_["bandwidth"] == best
    # SciPy's covariance divides by n - 1.
    expected = stats.gaussian_kde(rows.T, best * np.sqrt(59 / 60)).logpdf(rows.T)
    np.testing.assert_allclose(model.score_samples(rows), expected, atol=1e-3)


def test_dp_sklearn_scores_by_the_mean_density_of_its_posterior(build):
    rng = np.random.default_rng(0)
    rows = stats.zscore(rng.standard_normal((8, 2)))
    model = build("dp_sklearn", n_sticks=1).fit(rows)
    posterior = model.posterior_
    freedom, inflation = posterior.degrees_of_freedom_[0], 1 + 1 / posterior.mean_precision_[0]
    precisions = stats.wishart(freedom, posterior.precisions_[0] / freedom).rvs(20_000, rng) / inflation
    offsets = rows - posterior.means_[0]
    distances = np.einsum("ni,sij,nj->ns", offsets, precisions, offsets)
    density = (np.exp(-distances / 2) * np.sqrt(np.linalg.det(precisions)) / (2 * np.pi)).mean(axis=1)
    np.testing.assert_allclose(model.score_samples(rows), np.log(density), atol=0.03)


@pytest.mark.parametrize("covariance_type", ["full", "diag"])
def test_the_searches_follow_a_dataset_that_asks_for_diagonal_covariances(build, covariance_type):
    rows = np.random.default_rng(0).multivariate_normal([0, 0], [[1, 0.99], [0.99, 1]], 60)
    bic, stacked = (build(name, covariance_type=covariance_type).fit(rows) for name in ("gmm_bic", "gmm_stacked"))
    for kinds in ({bic.best_params_["covariance_type"]}, {kind for _, kind, _ in stacked.shares_}):
        assert bool(kinds & {"full", "tied"}) == (covariance_type == "full")


def test_one_student_t_is_the_likeliest_and_is_scored_as_in_scipy(build):
    rows = stats.multivariate_t([3, -2], [[4, 1], [1, 1]], df=3).rvs(400, random_state=0)
    model = build("student_t", component_counts=[1], dofs=[3, 30, 100], shrinkages=[0]).fit(rows)
    assert model.best_params_["dof"] == 3
    _, (mean, *_), (shape, *_) = model.leader_.in_data_units(model.units_)
    np.testing.assert_allclose(model.score_samples(rows), stats.multivariate_t(mean, shape, df=3).logpdf(rows))
    rivals = [
        stats.multivariate_t(mean + shift, shape * wider, df=3) for shift, wider in ((0.1, 1), (0, 1.1), (0, 0.9))
    ]
    assert model.score(rows) > max(rival.logpdf(rows).mean() for rival in rivals)


def test_the_flow_is_a_density_that_bends(build):
    pytest.importorskip("flowjax")
    rows, fresh = np.random.default_rng(0).standard_normal((2, 300, 2))
    for each in (rows, fresh):
        each[:] = np.column_stack([each[:, 0], each[:, 0] ** 2 + each[:, 1] / 4]) * [3, 0.5] + 10
    model = build("flow", n_layers=2, n_steps=300, n_folds=2).fit(rows)
    assert total_mass(model.score_samples, rows) == pytest.approx(1, abs=0.005)
    assert model.score(fresh) > stats.multivariate_normal(rows.mean(0), np.cov(rows.T)).logpdf(fresh).mean() + 1
