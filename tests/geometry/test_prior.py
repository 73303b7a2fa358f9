import numpy as np
import pytest
from scipy import integrate, stats

from mdlbench.families.bernoulli import Bernoulli
from mdlbench.families.gaussian.diagonal import DiagonalGaussian
from mdlbench.families.gaussian.normal import Normal
from mdlbench.geometry.prior import code_length, gain, novelty

LINE = DiagonalGaussian(width=1)
REFERENCES, WEIGHTS = Normal(np.array([[[-1.0], [2.0]]]), np.array([[[0.25], [4.0]]])), np.array([0.3, 0.7])


def divergence_by_quadrature(first, second):
    return integrate.quad(lambda x: first.pdf(x) * (first.logpdf(x) - second.logpdf(x)), -30, 30)[0]


def test_the_papers_bernoulli_gain():
    assert gain(Bernoulli(width=1), *np.array([[0.1], [0.3], [0.5]])) == pytest.approx(0.17, abs=0.001)


def test_the_four_parts_of_the_code_length():
    own = stats.norm(0.5, 1.2)
    divergences = [divergence_by_quadrature(own, other) for other in (stats.norm(-1, 0.5), stats.norm(2, 2))]
    statistic_covariance = [[own.moment(i + j) - own.moment(i) * own.moment(j) for j in (1, 2)] for i in (1, 2)]
    expected = [
        -np.log(WEIGHTS @ np.exp(-np.array(divergences))),
        np.log(2 * np.pi),
        np.log(np.linalg.det(statistic_covariance)) / 2,
        -2 * np.log(0.01),
    ]
    found = code_length(LINE, Normal(np.array([[[0.5]]]), np.array([[[1.44]]])), REFERENCES, WEIGHTS[None], 0.01)
    np.testing.assert_allclose(list(map(np.squeeze, [*found, found.total])), [*expected, sum(expected)], rtol=1e-8)


def test_near_an_observation_the_prior_is_proportional_to_the_mixture_likelihood():
    points = np.array([[-1.0], [0.3], [4.0]])
    cells = Normal(points[None], np.full((1, 3, 1), 1e-12))
    novelties = novelty(LINE, cells, REFERENCES, WEIGHTS[None])
    assert np.ptp(novelties + np.log(stats.norm([-1, 2], [0.5, 2]).pdf(points) @ WEIGHTS)) < 1e-9
