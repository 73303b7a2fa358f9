"""The public geometry, against SciPy, quadrature and a numerical optimiser."""

import numpy as np
import pytest
from scipy import integrate, optimize, stats
from sklearn.metrics import adjusted_rand_score
from sklearn.mixture import GaussianMixture

from mdlbench import SoftN, geometry
from mdlbench.errors import InputError

RANDOM = np.random.default_rng(0)
MEANS, COVARIANCES = 3 * RANDOM.normal(size=(4, 2)), stats.wishart(3, np.eye(2)).rvs(4, RANDOM)
CHANCES = RANDOM.dirichlet(np.ones(3), 4)


def test_divergences():
    first, second = stats.norm(0, 0.5), stats.norm(1.5, 2)
    both = geometry.gaussians([[0], [1.5]], [[[0.25]], [[4]]])
    expected = integrate.quad(lambda x: first.pdf(x) * (first.logpdf(x) - second.logpdf(x)), -8, 8)[0]
    np.testing.assert_allclose(geometry.divergence(both[0], both), [[0, expected]], atol=1e-8)
    topics = geometry.categoricals(CHANCES)
    np.testing.assert_allclose(
        geometry.divergence(topics, topics[:2]), stats.entropy(CHANCES[:, None], CHANCES[:2], axis=2), atol=1e-12
    )


def full_gaussian(numbers):
    root = np.array([[np.exp(numbers[2]), 0], [numbers[3], np.exp(numbers[4])]])
    return geometry.gaussians([numbers[:2]], [root @ root.T])


@pytest.mark.parametrize(
    ("members", "member", "size"),
    [
        (geometry.gaussians(MEANS, COVARIANCES), full_gaussian, 5),
        (geometry.gaussians(MEANS, CHANCES[:, :2]), lambda x: geometry.gaussians([x[:2]], [np.exp(x[2:])]), 4),
        (geometry.poissons(10 * CHANCES), lambda x: geometry.poissons([np.exp(x)]), 3),
        (geometry.bernoullis(CHANCES), lambda x: geometry.bernoullis([1 / (1 + np.exp(x))]), 3),
    ],
)
def test_the_centroid_is_the_optimisers(members, member, size):
    def cost(centre):
        left, right = geometry.divergence(members[:3], centre)[:, 0], geometry.divergence(centre, members[1:])[0]
        return left @ [1, 2, 0.5] + right @ [3, 1, 1]

    found = geometry.centroid(members[:3], members[1:], [1, 2, 0.5], [3, 1, 1])
    best = optimize.minimize(lambda numbers: cost(member(numbers)), np.zeros(size), tol=1e-9)
    assert cost(found) <= best.fun + 1e-10
    np.testing.assert_allclose(found.means, member(best.x).means, atol=1e-4)


def test_the_metric_is_the_covariance_of_the_statistic():
    nodes, weights = np.polynomial.hermite_e.hermegauss(5)
    grid, weights = np.stack(np.meshgrid(nodes, nodes), -1).reshape(-1, 2), np.outer(weights, weights).ravel()
    for spread, kept in ((COVARIANCES[0], [0, 1, 2, 3, 4]), (np.diag([2.0, 3.0]), [0, 1, 2, 4])):
        x, y = (MEANS[0] + grid @ np.linalg.cholesky(spread).T).T
        expected = np.cov(np.array([x, y, x * x, x * y, y * y])[kept], aweights=weights, ddof=0)
        members = geometry.gaussians(MEANS[:1], [spread if len(kept) == 5 else spread.diagonal()])
        np.testing.assert_allclose(geometry.fisher_metric(members)[0], expected, atol=1e-9)
        assert geometry.code_length(members, members, 1).volume == pytest.approx(np.linalg.slogdet(expected)[1] / 2)
    expected = stats.multinomial(1, CHANCES[1]).cov()[:2, :2]
    np.testing.assert_allclose(geometry.fisher_metric(geometry.categoricals(CHANCES))[1], expected)


def test_the_prior_has_about_unit_mass_and_gives_the_code_length():
    rates, step = geometry.poissons(np.arange(100, 700, 0.5)[:, None]), 0.5
    references = geometry.poissons([[300], [400], [9]])
    densities = np.exp(geometry.log_prior(rates, references, [1, 3, 0])) / np.sqrt(rates.means[:, 0])
    assert densities.sum() * step == pytest.approx(1, abs=1e-3)
    np.testing.assert_allclose(
        geometry.code_length(rates, references, step, [1, 3, 0]).total, -np.log(densities * step)
    )


@pytest.mark.parametrize("soft", [False, True])
def test_another_librarys_mixture_is_simplified(base, truth, soft):
    big = GaussianMixture(12, random_state=0).fit(base[:260])
    members = geometry.gaussians(big.means_, big.covariances_)
    (layer,) = geometry.fit_layers(members, 3, big.weights_, soft, random_state=0)
    small = SoftN.from_parameters(layer.weights, layer.members.means, layer.members.covariances)
    assert adjusted_rand_score(truth, small.predict(base)) == 1
    for cell, own in zip(small.predict(base[::100]), np.split(base[:260], [100, 200]), strict=True):
        assert layer.weights[cell] == pytest.approx(len(own) / 260, abs=1e-3)
        np.testing.assert_allclose(small.covariances_[cell], np.cov(own.T, ddof=0), atol=0.01)
    middle, top = geometry.fit_layers(members, (3, 1), big.weights_, soft, random_state=0)
    pulled = geometry.centroid(members, top.members, middle.links[:, 0] * big.weights_ * 12)
    np.testing.assert_allclose(middle.members[0].covariances, pulled.covariances, atol=1e-3)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: geometry.gaussians([[0, 0]], [[[1, 2], [2, 1]]]), "Covariance 0 .* positive definite"),
        (lambda: geometry.gaussians([0, 0], [1, 1]), "a row for each"),
        (lambda: geometry.categoricals([[0.5, 0.4]]), "sum to 1"),
        (lambda: geometry.poissons([[0]]), "strictly between"),
        (lambda: geometry.divergence(geometry.poissons([[1]]), geometry.bernoullis([[0.5]])), "one family"),
        (lambda: geometry.centroid(geometry.poissons([[1]]), left_weights=[1, 2]), "Expected 1 finite weights"),
        (lambda: geometry.fit_layers(geometry.poissons([[1]]), 2), "wider"),
        (lambda: geometry.fit_layers(MEANS, 2), "Make the distributions with"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()
