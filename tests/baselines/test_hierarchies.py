import numpy as np
import pytest
from scipy import integrate, stats
from sklearn.metrics import adjusted_rand_score

from mdlbench.baselines._gaussians import Mixture
from mdlbench.baselines.two_stage import divergences
from mdlbench.errors import InputError


@pytest.fixture
def nested():
    """Three distant pairs of blobs: the rows, and each row's blob."""
    blobs = np.arange(120) % 6
    centres = np.array([[0, 0], [8, 0], [60, 0], [68, 0], [30, 50], [38, 50]])
    return centres[blobs] + np.random.default_rng(0).standard_normal((120, 2)), blobs


@pytest.mark.parametrize("name", ["agglomerative", "two_stage"])
@pytest.mark.parametrize("covariance_type", ["full", "diag"])
def test_each_layer_finds_its_groups(build, nested, name, covariance_type):
    rows, blobs = nested
    model = build(name, layers=[6, 3, 1], covariance_type=covariance_type).fit(rows)
    for layer, truth in [(1, blobs), (2, blobs // 2), (3, blobs // 6)]:
        assert adjusted_rand_score(truth, model.predict(rows, layer=layer)) == 1
    with pytest.raises(InputError, match="layer must be one of 1, 2, 3"):
        model.predict(rows, layer=4)


def test_two_stage_has_the_density_of_the_flat_mixture(build, nested):
    rows = nested[0]
    flat, deep = (build(name, layers=[6, 3, 1]).fit(rows) for name in ("gmm", "two_stage"))
    np.testing.assert_array_equal(deep.score_samples(rows), flat.score_samples(rows))


def test_the_top_of_two_stage_has_the_moments_of_the_rows(build, nested):
    rows = nested[0]
    top = build("two_stage", layers=[6, 3, 1]).fit(rows).layers_[-1]
    np.testing.assert_allclose(top.means[0], rows.mean(axis=0))
    np.testing.assert_allclose(top.covariances[0], np.cov(rows.T, ddof=0) + 1e-3 * np.eye(2))


@pytest.mark.parametrize("shape", [(2, 1), (2, 1, 1)], ids=["diag", "full"])
def test_divergence_matches_quadrature(shape):
    mixture = Mixture(np.array([0.3, 0.7]), np.array([[0.0], [1.5]]), np.reshape([0.25, 4.0], shape))
    child, parent = stats.norm(0, 0.5), stats.norm(1.5, 2)
    expected = integrate.quad(lambda x: child.pdf(x) * (child.logpdf(x) - parent.logpdf(x)), -8, 8)[0]
    np.testing.assert_allclose(divergences(mixture, mixture)[0], [0, expected], atol=1e-8)


def test_unregularised_agglomerative_has_the_moments_of_its_clusters(build, clusters):
    rows, labels = clusters
    model = build("agglomerative", pooled_shares=[0], reg_covars=[0]).fit(rows)
    cluster = model.predict(rows[:1])[0]
    np.testing.assert_allclose(model.means_[cluster], rows[labels == 0].mean(axis=0))
    np.testing.assert_allclose(model.covariances_[cluster], np.cov(rows[labels == 0].T, ddof=0), atol=1e-4)
