import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import adjusted_rand_score

from mdlbench.bench.contract import check_model
from mdlbench.errors import InputError

NOT_COMPILED = [
    "gmm",
    "gmm_paper",
    "two_stage",
    "kde",
    "agglomerative",
    "gmm_bic",
    "gmm_stacked",
    "dp_sklearn",
    "gmm_map",
    "student_t",
    "independent",
    "chow_liu",
    "latent_class",
]


def test_keeps_the_contract(make_model):
    checks = check_model(lambda seed: make_model(seed, layers=(9, 3, 1)))
    assert [check for check in checks if not check.passed] == []


def test_comes_near_the_true_density_and_finds_the_clusters(make_model, clusters):
    rows, labels = clusters
    model = make_model().fit(rows)
    centres = np.array([rows[labels == label].mean(axis=0).round() for label in range(3)])
    fresh = np.repeat(centres, 200, axis=0) + np.random.default_rng(1).standard_normal((600, 2))
    true_score = -np.log(3) - 2 * stats.norm.entropy()
    # Independent columns also put mass in the fourth corner.
    true_score -= {"Independent": np.log(27 / 16) / 3}.get(type(model).__name__, 0)
    # A forest's leaves hold a few rows each, and their variances are noisy.
    true_score -= {"AdversarialForest": 0.4}.get(type(model).__name__, 0)
    assert model.score(fresh) == pytest.approx(true_score, abs=0.6)
    if hasattr(model, "predict"):
        assert adjusted_rand_score(labels, model.predict(rows)) > 0.85


def test_integer_rows_score_exactly_as_floats(make_model, clusters):
    integers = (clusters[0] * 200).astype(np.int16)
    floats = integers.astype(np.float64)
    expected = make_model().fit(floats).score_samples(floats)
    np.testing.assert_array_equal(make_model().fit(integers).score_samples(integers), expected)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_tied_and_constant_columns_do_not_collapse(make_model):
    rows = np.column_stack([np.arange(60) % 2, np.full(60, 7)])
    scores = make_model().fit(rows).score_samples(rows)
    peak_of_the_blur = 2 * stats.norm.logpdf(0, scale=np.sqrt(1e-3))
    assert np.all((scores > -2) & (scores < peak_of_the_blur))


def test_names_a_cell_that_is_not_finite(make_model, clusters):
    rows = clusters[0]
    rows[4, 1] = np.inf
    with pytest.raises(InputError, match="Row 4, column 1"):
        make_model().fit(rows)


@pytest.mark.parametrize("name", NOT_COMPILED)
@pytest.mark.parametrize("shape", [(13, 2), (20, 30)])
def test_fits_few_rows(build, name, shape):
    rows, fresh = np.random.default_rng(0).standard_normal((2, *shape))
    assert np.isfinite(build(name).fit(rows).score_samples(fresh)).all()


@pytest.mark.parametrize("name", ["gmm_paper", "two_stage", "agglomerative", "dp_sklearn", "student_t"])
def test_keeps_the_contract_with_diagonal_covariances(build, name):
    checks = check_model(lambda seed: build(name, seed, covariance_type="diag"))
    assert [check for check in checks if not check.passed] == []


@pytest.mark.parametrize("name", ["gmm", "gmm_paper", "two_stage", "agglomerative", "gmm_bic"])
@pytest.mark.parametrize("covariance_type", ["full", "diag"])
def test_parameters_describe_the_density_in_the_units_of_the_data(build, clusters, name, covariance_type):
    rows = clusters[0] * [10, 0.5]
    model = build(name, covariance_type=covariance_type).fit(rows)
    parts = zip(model.weights_, model.means_, model.covariances_, strict=True)
    density = sum(weight * stats.multivariate_normal(mean, cov).pdf(rows) for weight, mean, cov in parts)
    np.testing.assert_allclose(model.score_samples(rows), np.log(density))


@pytest.mark.parametrize(
    "name", ["kde", "agglomerative", "gmm_bic", "gmm_stacked", "dp_sklearn", "dp", "student_t", "chow_liu"]
)
def test_a_change_of_units_shifts_the_score_by_its_jacobian(build, clusters, name):
    rows, stretch = clusters[0], np.array([2.0**-20, 2.0**10])
    expected = build(name).fit(rows).score_samples(rows) - np.log(stretch).sum()
    np.testing.assert_allclose(build(name).fit(rows * stretch).score_samples(rows * stretch), expected)


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("gmm", {"layers": [61]}, "at least 61 rows"),
        ("gmm_paper", {"covariance_type": "tied"}, "covariance_type"),
        ("two_stage", {"layers": [2, 3]}, "wider"),
        ("kde", {"bandwidths": []}, "bandwidths"),
        ("agglomerative", {"linkage": "closest"}, "linkage"),
        ("agglomerative", {"layers": [61]}, "at least 61 rows"),
        ("gmm_bic", {"covariance_types": ["round"]}, "covariance_types"),
        ("gmm_stacked", {"n_folds": 1}, "n_folds"),
        ("dp_sklearn", {"prior_variances": [-1]}, "prior_variances"),
        ("dp", {"n_sticks": 1}, "n_sticks"),
        ("dp_nuts", {"n_draws": 2}, "n_draws"),
        ("dp", {"concentration": "auto"}, "concentration"),
        ("pitman_yor", {"discount": 1}, "discount"),
        ("mfa", {"n_factors": 0}, "n_factors"),
        ("student_t", {"shrinkages": [2]}, "shrinkages"),
        ("latent_class", {"prior_rows": 0}, "prior_rows"),
        ("gmm_bic", {"covariance_type": "diag", "covariance_types": ["full"]}, "leaves none"),
    ],
)
def test_refuses_bad_settings(build, clusters, name, settings, message):
    with pytest.raises(InputError, match=message):
        build(name, **settings).fit(clusters[0])
