"""Each family's marginal likelihood and predictive, against quadrature and Monte Carlo."""

import numpy as np
import pytest
from scipy import integrate, stats
from scipy.special import logsumexp

from mdlbench.arrays import trees
from mdlbench.families.base.independent import Independent
from mdlbench.families.base.rows import Rows
from mdlbench.families.base.totals import Totals
from mdlbench.families.bernoulli import Bernoulli
from mdlbench.families.categorical import Categorical
from mdlbench.families.gaussian.conjugate import Location, NormalBelief, Scatter
from mdlbench.families.gaussian.diagonal import DiagonalGaussian, SphericalGaussian
from mdlbench.families.gaussian.full import FullGaussian
from mdlbench.families.gaussian.normal import Normal
from mdlbench.families.poisson import Poisson

DRAWS = 200_000


def lone(tree):
    """With axes for one fit and one cell."""
    return trees.apply(lambda leaf: leaf[None, None], tree)


def conjugate_for(family, cell, rows):
    return family.conjugate(np.array([[float(rows)]]), family.prepare(lone(cell)))


@pytest.mark.parametrize(
    ("family", "values", "prior", "draw", "log_mass"),
    [
        (Bernoulli(width=1), [1, 0, 1, 1, 1], (3.0, [0.9]), stats.beta(0.9, 2.1), stats.bernoulli.logpmf),
        (Poisson(width=1), [2, 0, 5, 3], (1.5, [4.0]), stats.gamma(4, scale=1 / 1.5), stats.poisson.logpmf),
    ],
)
def test_shares_and_rates_against_quadrature(family, values, prior, draw, log_mass):
    def marginal(values):
        return integrate.quad(lambda mean: draw.pdf(mean) * np.exp(log_mass(values, mean).sum()), *draw.support())[0]

    mass, rows = np.array([[len(values)]], float), family.cells_from_means(np.array([np.mean(values)]))
    conjugate, prior = conjugate_for(family, rows, len(values)), lone(Totals(np.array(prior[:1]), np.array(prior[1])))
    found = conjugate.log_marginal(conjugate.summarise(mass, lone(rows)), prior).item()
    log_base = family.log_base(np.array(values, float))
    assert found + (0 if log_base is None else log_base.sum()) == pytest.approx(np.log(marginal(values)), abs=1e-6)

    predictive = conjugate.estimate(mass, lone(rows), prior).predictive
    score = family.e_step(Rows(np.ones((1, 1, 1))), predictive, np.zeros((1, 1)), None).scores.item()
    assert score == pytest.approx(np.log(marginal([*values, 1]) / marginal(values)), abs=1e-6)


def test_categories_against_scipys_dirichlet_multinomial():
    family, counts, prior = Categorical(width=1, levels=(3,)), np.array([4.0, 0, 2]), np.array([0.5, 1, 2])
    conjugate = conjugate_for(family, counts / 6, 6)
    found = conjugate.log_marginal(lone(Totals(np.array([6.0]), counts)), lone(Totals(np.array([3.5]), prior)))
    orders = 15  # of these six values
    assert found.item() == pytest.approx(stats.dirichlet_multinomial.logpmf(counts, prior, 6) - np.log(orders))


def test_a_new_familys_default_normaliser_is_near_the_exact_one():
    family, count, total = Poisson(width=1), np.array([8.0]), np.array([30.0])
    assert Independent.log_normaliser(family, count, total) == pytest.approx(
        family.log_normaliser(count, total), abs=0.01
    )


@pytest.mark.parametrize("kind", [FullGaussian, DiagonalGaussian, SphericalGaussian])
def test_covariances_against_monte_carlo(kind):
    family, random = kind(width=2), np.random.default_rng(0)
    rows, prior_scatter, strength = random.normal(size=(5, 2)), np.array([[3.0, 1], [1, 2]]), 3.0
    if kind is FullGaussian:
        scatter = rows.T @ rows
        precisions = stats.wishart(strength + 1, np.linalg.inv(prior_scatter)).rvs(DRAWS, random)
    else:
        scatter, prior_scatter = (family.from_variances(each) for each in ((rows**2).sum(0), prior_scatter.diagonal()))
        shared = 2 if kind is SphericalGaussian else 1  # columns for each variance
        draws = random.gamma(shared * strength / 2, size=(DRAWS, 2 // shared))
        precisions = (draws / (shared * prior_scatter / 2))[..., None] * np.eye(2)
    log_likelihoods = (5 * np.linalg.slogdet(precisions)[1] - (precisions * (rows.T @ rows)).sum((1, 2))) / 2

    no_mean = Location(np.array(1.0), np.zeros(2), np.zeros(2))
    own = NormalBelief(Scatter(np.array(5.0), scatter), no_mean)
    prior = NormalBelief(Scatter(np.array(strength), prior_scatter), no_mean)
    conjugate = conjugate_for(family, Normal(np.zeros(2), family.from_variances(np.ones(2))), 5)
    found = conjugate.log_marginal(lone(own), lone(prior))[0, 0, 0]
    assert found == pytest.approx(logsumexp(log_likelihoods) - np.log(DRAWS), abs=0.01)


def test_a_gaussian_cells_evidence_and_predictive_against_monte_carlo():
    """The mean's prior is not tied to the cell's covariance, so neither has a closed form, and ours are approximate."""
    family, random = FullGaussian(width=2), np.random.default_rng(1)
    rows, new = random.multivariate_normal([1, 0], [[1, 0.5], [0.5, 1]], 12), np.array([2.5, -0.5])
    of_rows = Normal(rows.mean(0), np.cov(rows.T, bias=True))
    conjugate, mass = conjugate_for(family, of_rows, 12), np.array([[12.0]])
    prior_scatter, mean_rows = np.array([[4.0, 1], [1, 4]]), 0.2
    prior = lone(NormalBelief(Scatter(np.array(4.0), prior_scatter), Location(np.array(mean_rows), *np.zeros((2, 2)))))

    covariances = stats.invwishart(5, prior_scatter).rvs(DRAWS, random)

    def log_marginal(rows):
        """The mean is integrated exactly, given each covariance."""
        count, centred = len(rows), rows - rows.mean(0)
        within = (count - 1) * np.linalg.slogdet(2 * np.pi * covariances)[1] + 2 * np.log(count)
        within += (np.linalg.inv(covariances) * (centred.T @ centred)).sum((1, 2))
        spread, offset = of_rows.covariance / mean_rows + covariances / count, rows.mean(0) - of_rows.mean
        between = np.linalg.slogdet(2 * np.pi * spread)[1] + np.linalg.inv(spread) @ offset @ offset
        return logsumexp(-(within + between) / 2) - np.log(DRAWS)

    cells, predictive = conjugate.estimate(mass, lone(of_rows), prior)
    at_cell = stats.multivariate_normal(cells.mean[0, 0], cells.covariance[0, 0]).logpdf(rows).sum()
    own = conjugate.summarise(mass, lone(of_rows))
    price = conjugate.log_likelihood(mass, lone(of_rows), cells) - conjugate.log_marginal(own, prior).sum()
    assert at_cell - price.item() == pytest.approx(log_marginal(rows), abs=0.2)
    student = stats.multivariate_t(predictive.mean[0, 0], predictive.covariance[0, 0], predictive.dof.item())
    assert student.logpdf(new) == pytest.approx(log_marginal(np.vstack([rows, new])) - log_marginal(rows), abs=0.05)
